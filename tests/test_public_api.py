"""The public interface. A name, argument or flag may be added, and never changed or removed."""

import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.flags import FLAGS

SIGNATURES = {
    "assert_close": "(actual, expected, rtol=None, atol=None)",
    "compare": "(actual, expected, rtol=None, atol=None)",
    "controls": "(obj, **options)",
    "eager_print": "(scripted)",
    "get_options": "()",
    "load": "(path, trust=False)",
    "load_ipython_extension": "(shell)",
    "options": "(**changes)",
    "print": "(*objects, file=None, **options)",
    "probe": "(function, /, *args, backward=False, **kwargs)",
    "record": "(function, /, *args, backward=False, **kwargs)",
    "register_adapter": "(cls, unwrap=None)",
    "set_options": "(**changes)",
    "summarize": "(tensor, exact=False)",
    "to_python": "(graph, **options)",
    "unload_ipython_extension": "(shell)",
    "view": "(obj, **options)",
    "watch": "(model=None, optimizer=None, stop=False)",
}
CHECKS = {
    "batch": "(function, /, *args, axis=0, **kwargs)",
    "causal": "(function, /, *args, axis=1, **kwargs)",
    "compiled": "(function, /, *args, rtol=None, **kwargs)",
    "layers": "(actual, expected, /, *args, **kwargs)",
    "padding": "(function, /, *args, valid, **kwargs)",
}
X = np.ones(2)
ROOT = Path(__file__).parents[1]


def unannotated(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def public_names(obj):
    return {name for name in dir(obj) if not name.startswith("_")}


def test_names_and_signatures():
    others = {"check", "comptime", "Options", "Program", "Summary", "View"}
    assert set(tv.__all__) == {*SIGNATURES, *others}
    assert {name: unannotated(getattr(tv.check, name)) for name in public_names(tv.check)} == CHECKS
    assert {name: unannotated(getattr(tv, name)) for name in SIGNATURES} == SIGNATURES
    assert public_names(tv.comptime) == {"print_locals", "print_stack"}


@pytest.mark.parametrize(
    ("build", "names"),
    [
        (lambda: tv.view(X), "save"),
        (tv.watch, "findings first_anomaly log notes probe save"),
        (lambda: tv.check.batch(np.exp, X), "culprit save"),
        (lambda: tv.controls(X), "precision threshold edgeitems trailer view close"),
        (lambda: tv.compare(X, X), "mismatched max_abs_error worst_index relative_error save"),
        (
            lambda: tv.probe(torch.log, -torch.ones(1)),
            "output error first_nan first_inf culprit layers save",
        ),
        (
            lambda: tv.record(torch.sin, torch.ones(1)),
            "output error first_nan first_inf culprit keys layers save",
        ),
        (
            lambda: tv.compare(*[tv.record(torch.sin, torch.ones(1))] * 2),
            "mismatched first_divergence relative_error save",
        ),
        (lambda: tv.probe(torch.log, -torch.ones(1)).first_nan, "op module source"),
        (
            lambda: tv.to_python(torch.fx.symbolic_trace(torch.nn.ReLU())),
            "source segments constants load",
        ),
        (
            lambda: tv.summarize(X),
            "min max mean std nan_count inf_count zero_count nan_indices inf_indices exact",
        ),
        (
            tv.get_options,
            "precision threshold edgeitems linewidth sci_mode trailer stats "
            "axes axis_names labels image scale",
        ),
    ],
)
def test_attributes_of_results(build, names):
    assert public_names(build()) == set(names.split())


def test_flags_of_the_magic():
    assert " ".join(FLAGS) == (
        "precision threshold edgeitems linewidth sci-mode trailer stats axes axis-names image "
        "scale slice"
    )


def test_the_reference_gives_every_signature():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name, each in SIGNATURES.items() if f"tv.{name}{each}" not in reference] == []


@pytest.mark.parametrize("name", SIGNATURES)
def test_help_lists_the_arguments(name):
    function = getattr(tv, name)
    for parameter in inspect.signature(function).parameters:
        assert re.search(rf"^ +\**{parameter}\b.*:", inspect.getdoc(function), re.MULTILINE)


def test_help_names_every_option():
    assert [each for each in public_names(tv.get_options()) if each not in tv.view.__doc__] == []


def test_no_two_classes_share_a_name():
    sources = (path.read_text("utf-8") for path in (ROOT / "jupyter_tensorview").rglob("*.py"))
    names = Counter(re.findall(r"^class ([A-Z]\w*)", "\n".join(sources), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_importing_the_package_imports_no_framework():
    script = "import sys, jupyter_tensorview; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "jax", "onnx", "scipy", "IPython", "ipywidgets", "PIL"} & set(imported)
