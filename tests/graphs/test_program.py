"""`tv.to_python` and its `Program`."""

import ast
import pickle
import traceback

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .cases import CASES, vec
from .checks import quietly


class Scaler(nn.Module):
    def forward(self, x):
        return self.double(x) + 1

    @torch.jit.export
    def double(self, x):
        return x * 2


def test_the_public_surface():
    program = tv.to_python(torch.fx.symbolic_trace(nn.ReLU()))
    public = [name for name in dir(program) if not name.startswith("_")]
    assert public == ["constants", "load", "segments", "source"]
    assert str(program) == program.source


def test_segments_make_up_the_source_and_each_stands_alone():
    with quietly():
        program = tv.to_python(CASES["ts_module_state"]()[0])
    assert list(program.segments) == ["header", "Statistics", "Ledger"]
    assert "\n\n".join(program.segments.values()) == program.source
    statistics = program.segments["Statistics"]
    assert ast.parse(statistics).body[0].name == "Statistics"
    assert "Statistics" in statistics._repr_html_()
    assert "Ledger" not in statistics._repr_html_()
    assert pickle.loads(pickle.dumps(statistics)) == statistics


def test_each_method_is_a_segment():
    with quietly():
        program = tv.to_python(torch.jit.script(Scaler()))
    assert program.segments["Scaler.double"] == "def double(self, x):\n    return x * 2\n"


def test_load_runs_the_source_and_not_the_graph():
    module = torch.fx.symbolic_trace(lambda x: x @ x.T + 1)
    program = tv.to_python(module)
    module.graph, module.forward = torch.fx.Graph(), None
    assert program.load()(torch.eye(1)) == 2
    with pytest.raises(AttributeError) as caught:
        program.load()(3)
    assert "return x @ x.T + 1" in "".join(traceback.format_tb(caught.tb))


def test_weights_and_constants_are_shared_and_not_copied():
    layer, offset = nn.Linear(2, 2, bias=False), vec(1, 2)
    with quietly():
        program = tv.to_python(torch.export.export(layer, (vec(1, 1),)))
        traced = tv.to_python(torch.jit.trace(lambda x: x + offset, vec(0, 0)))
    function = program.load()
    nn.init.ones_(layer.weight)
    assert function(vec(1, 2)).tolist() == [3, 3]
    assert traced.constants["c0"].data_ptr() == offset.data_ptr()


def test_each_load_has_state_of_its_own():
    with quietly():
        module = CASES["ts_module_state"]()[0]
    program = tv.to_python(module)
    first, second = program.load(), program.load()
    assert [function(vec(1, 2))[2] for function in (first, first, second)] == [0, 1, 0]
    assert module.statistics.calls == 0


@pytest.mark.parametrize("name", ["ts_early_exits", "ts_fork_and_with", "fx_nested_cond"])
def test_the_graph_is_not_modified(name):
    with quietly():
        graph = CASES[name]()[0]
    before = str(graph.graph)
    tv.to_python(graph)._repr_mimebundle_()
    assert str(graph.graph) == before


def test_defaults_and_a_view_of_the_program_set_its_options():
    exported = torch.export.export(nn.ReLU(), (vec(1, 2),))
    with tv.options(trailer="off"):
        program = tv.to_python(exported)
    assert "float32" not in program.source + repr(program)
    assert "# float32{2} cpu" in str(tv.view(program, trailer="full"))


def test_what_is_no_graph_is_refused_by_name():
    with pytest.raises(TypeError, match="cannot print a Linear as Python: expected a graph"):
        tv.to_python(nn.Linear(1, 1))
