import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass
from unittest.mock import MagicMock

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.display import tensor_html as html

ONES = "tensor([[1., 1.],\n        [1., 1.]])\n[ CPUFloatType{2,2} ]"


def shown(shell, obj, **how):
    return shell.display_formatter.format(obj, **how)[0]


class Tagged(torch.Tensor):
    pass


class Metres(np.ndarray):
    def __repr__(self):
        return f"{self.tolist()} m"


class Drawn(np.ndarray):
    def _repr_html_(self):
        return "<i>mine</i>"


@dataclass
class Batch:
    x: object


@dataclass
class DrawnBatch(Batch):
    def _repr_html_(self):
        return "<i>mine</i>"


@pytest.mark.parametrize(
    "build",
    [
        lambda: np.ones(2),
        lambda: np.ma.masked_equal([1.0, 2.0], 2.0),
        lambda: torch.ones(2),
        lambda: torch.nn.Parameter(torch.ones(2)),
        lambda: torch.ones(2).as_subclass(Tagged),
        lambda: torch.nn.LazyLinear(2).weight,
        lambda: jnp.ones(2),
        lambda: Batch(torch.ones(2)),
        lambda: namedtuple("Pair", "a b")(np.ones(2), 3),
        lambda: torch.nn.Linear(2, 2),
        pytest.param(lambda: jax.make_jaxpr(jnp.sin)(1.0), marks=pytest.mark.jax_graphs),
        lambda: torch.fx.symbolic_trace(torch.nn.Linear(2, 2)),
    ],
)
def test_what_is_ours_displays_as_its_view(shell, build):
    obj = build()
    data = shown(shell, obj)
    assert data["text/plain"] == str(tv.view(obj))
    assert data["text/html"] == tv.view(obj)._repr_html_()


@pytest.mark.parametrize(
    "build",
    [
        lambda: [1, {"a": (2.0, "b")}],
        lambda: np.float32(1.5),
        lambda: np.ndarray,
        lambda: Batch(3),
        lambda: DrawnBatch(np.ones(2)),
        lambda: np.ones(2).view(Metres),
        lambda: pd.DataFrame({"a": [1.0]}),
        lambda: MagicMock(spec=[]),
    ],
)
def test_other_objects_display_as_before(bare_shell, build):
    obj = build()
    before = shown(bare_shell, obj)
    bare_shell.run_cell("%load_ext jupyter_tensorview")
    assert shown(bare_shell, obj) == before


def test_html_of_a_subclass_a_library_or_the_user_wins(shell):
    assert shown(shell, np.ones(2).view(Drawn))["text/html"] == "<i>mine</i>"
    assert "xr-wrap" in shown(shell, xr.DataArray(np.ones(2)))["text/html"]
    shell.display_formatter.formatters["text/html"].for_type(np.ndarray, lambda array: "chosen")
    assert shown(shell, np.ones(2))["text/html"] == "chosen"


def test_a_printer_that_declines_an_array_leaves_it_to_us(shell):
    """Colab registers one that draws images, and returns None for every other array."""
    display = shell.display_formatter
    display.formatters["text/html"].for_type(np.ndarray, lambda a: "<img>" if a.ndim == 3 else None)
    assert display.format(np.ones((2, 2, 3)))[0]["text/html"] == "<img>"
    assert display.format(np.ones(2))[0]["text/html"] == tv.view(np.ones(2))._repr_html_()


def test_nested_tensors_line_up(shell):
    nested = {"w": torch.ones(2, 2), "rest": [np.arange(2), 5]}
    assert shown(shell, nested)["text/plain"].splitlines() == [
        "{'w': tensor([[1., 1.],",
        "              [1., 1.]])",
        "      [ CPUFloatType{2,2} ],",
        " 'rest': [array([0, 1])",
        "          [ numpy int64{2} ],",
        "  5]}",
    ]


def test_a_long_list_of_tensors_is_bounded(shell):
    assert len(shown(shell, [torch.ones(30, 30) for _ in range(300)])["text/plain"]) < 30_000


def test_a_long_string_beside_a_tensor_is_cut(shell):
    assert len(shown(shell, {"x": np.ones(2), "corpus": "word " * 10**5})["text/plain"]) < 1000


@pytest.mark.parametrize("default", [{"axes": (2, 3)}, {"axis_names": "a b"}, {"image": True}])
def test_a_default_that_does_not_fit_a_tensor_is_set_aside(shell, default):
    tv.set_options(**default)
    *usual, note = shown(shell, np.arange(2))["text/plain"].splitlines()
    assert usual == ["array([0, 1])", "[ numpy int64{2} ]"]
    assert note.startswith(f"not applied: {next(iter(default))}: ")
    with pytest.raises(ValueError, match=next(iter(default))):
        tv.view(np.arange(2))


def test_include_and_exclude(shell):
    assert shown(shell, torch.ones(2, 2), include=["text/plain"]) == {"text/plain": ONES}
    assert "text/html" not in shown(shell, torch.ones(2, 2), exclude=["text/html"])
    assert "text/plain" not in shown(shell, [torch.ones(2, 2)], exclude=["text/plain"])


def test_unloading_restores_everything(bare_shell):
    def state():
        display = bare_shell.display_formatter
        printers = [dict(each.type_printers) for each in display.formatters.values()]
        magics = {kind: set(table) for kind, table in bare_shell.magics_manager.magics.items()}
        samples = [shown(bare_shell, obj) for obj in (torch.ones(2), [np.ones(2)])]
        return (
            samples,
            printers,
            magics,
            display.format,
            type(display.formatters["text/plain"].type_printers),
        )

    state()  # the first use moves IPython's deferred printers
    before = state()
    bare_shell.run_cell("%load_ext jupyter_tensorview\n%reload_ext jupyter_tensorview")
    assert state() != before
    bare_shell.run_cell("%unload_ext jupyter_tensorview")
    assert state() == before


def test_unloading_under_another_wrapper_passes_everything_on(shell):
    ours = shell.display_formatter.format
    shell.display_formatter.format = lambda obj, **how: ours(obj, **how)
    shell.run_cell("%unload_ext jupyter_tensorview")
    assert shown(shell, np.arange(2)) == {"text/plain": "array([0, 1])"}


def test_a_fault_of_ours_gives_the_native_repr_and_is_named(shell, monkeypatch):
    monkeypatch.setattr(html, "to_html", lambda *_: 1 / 0)
    assert shown(shell, np.arange(2)) == {
        "text/plain": "array([0, 1])\n"
        "[jupyter_tensorview could not show this: ZeroDivisionError: division by zero]"
    }


def test_terminal_with_a_framework_imported_afterwards(tmp_path):
    cell = (
        "%load_ext jupyter_tensorview\n"
        "import sys; assert not {'torch', 'jax', 'PIL', 'ipywidgets'} & set(sys.modules)\n"
        "import torch; display(torch.ones(2, 2))\n"
        "%tensorview --precision 1 torch.tensor([0.25])"
    )
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", cell]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"{ONES}\ntensor([0.2])\n[ CPUFloatType{{1}} ]\n" in printed


@pytest.mark.parametrize("side", [30, 300])
@pytest.mark.parametrize("include", [None, {"text/plain"}])
def test_the_text_of_a_constant_is_one_line_until_its_digits_are_asked_for(shell, side, include):
    def text():
        return shown(shell, ones, include=include)["text/plain"]

    ones = torch.ones(side, side)
    assert text() == f"tensor(all 1., size=({side}, {side})) [ CPUFloatType{{{side},{side}}} ]"
    assert str(tv.view(ones)).startswith(repr(ones))
    for asked in ({"stats": "off"}, {"threshold": 1000}):
        with tv.options(**asked):
            assert text().startswith(repr(ones))
    ones[9, 9] = 2
    assert text().startswith(repr(ones))
