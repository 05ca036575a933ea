import json

import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.graphs.model import (
    Apply,
    Function,
    Global,
    Graph,
    Location,
    Op,
    Origin,
    Parameter,
    Scope,
    Value,
    With,
)
from jupyter_tensorview.view import PAYLOAD_TYPE

from .. import models
from ..graphs.random_programs import SsaWriter
from .payloads import bundle_of, content_of


def spelled(graph, spell=lambda number, name: name):
    """Each statement, with its symbols written by `spell`."""
    names = graph["symbols"]["names"]
    return [
        "".join(p if isinstance(p, str) else spell(p, names[p]) for p in statement["code"])
        for statement in graph["statements"]
    ]


def numbered(graph):
    return spelled(graph, lambda number, name: f"<{name} {number}>")


def chain(length, origin_of):
    values = [Value("x", named=True) for _ in range(length + 1)]
    body = tuple(
        Op((values[at + 1],), Apply(Global("abs"), (values[at],)), origin_of(at))
        for at in range(length)
    )
    return Graph(Function("chain", (Parameter(values[0]),), body, values[-1]), "test")


def test_names_are_linked_but_not_in_strings_keywords_or_attributes():
    first, second, third = (Value("x", named=True) for _ in range(3))
    call = Apply(Global("np.x", "import numpy as np"), ("x", first), {"x": first})
    scoped = With(Apply(Global("open"), (second,)), (Op((), Apply(third), effect=True),), third)
    entry = Function("x2", (Parameter(first, (1,)),), (Op((second,), call), scoped), None)
    assert numbered(content_of(tv.to_python(Graph(entry, "test")))) == [
        "import numpy as np",
        "def x2(<x 0>=1):",
        '    <x 1> = np.x("x", <x 0>, x=<x 0>)',
        "    with open(<x 1>) as <x 2>:",
        "        <x 2>()",
    ]


@pytest.mark.parametrize("seed", range(30))
def test_statements_spell_the_source(seed):
    program = tv.to_python(SsaWriter(seed).graph())
    graph = content_of(program)
    entry = graph["segments"][-1]
    lines = spelled(graph)[entry["start"] : entry["stop"]]
    assert "\n".join(lines) + "\n" == program.segments[entry["name"]]


def test_a_module_is_named_from_its_fold_so_that_layers_share_origins():
    def origin(at):
        scope = Scope(f"h.{at // 4}", "Block"), Scope(f"h.{at // 4}.act{at % 2}", "Act")
        return Origin("abs", scope, Location("/home/someone/net.py", 7, "x = act(x)"))

    graph = content_of(tv.to_python(chain(12, origin)))
    assert graph["origins"] == [
        {"ops": ["abs"], "module": module, "relative": True, "kind": "Act", "source": 0}
        for module in (".act0", ".act1")
    ]
    assert graph["sources"] == [{"file": "net.py", "line": 7, "text": "x = act(x)"}]


def test_every_weight_of_resnet50_is_linked_within_the_size_target():
    view = tv.view(models.exported(models.resnet50))
    graph = content_of(view)
    assert not any("self." in line for line in spelled(graph, lambda number, name: ""))
    assert len(json.dumps(bundle_of(view))) <= 150_000


def test_sources_give_way_when_the_bundle_is_full():
    def origin(at):
        return Origin("abs", (), Location(f"{'é' * 70}.py", at, "é" * 110))

    view = tv.to_python(chain(1200, origin))
    graph = content_of(view)
    assert graph["sources"] == []
    assert graph["notes"] == [
        "202 statements left out: to_python(…).source has them all",
        "Modules and source lines are left out to save space",
    ]
    assert len(json.dumps(bundle_of(view))) < 512_000


def test_a_graph_with_no_room_for_a_payload_keeps_its_static_output():
    bundle = bundle_of(tv.to_python(chain(900, lambda at: Origin(f"{'é' * 150}{at}"))))
    assert "text/html" in bundle
    assert PAYLOAD_TYPE not in bundle
