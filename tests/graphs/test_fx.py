"""torch.fx and torch.export: calling conventions, mutation and higher-order operators."""

import copy
from collections import namedtuple
from dataclasses import dataclass

import pytest
import torch
from torch import nn
from torch._higher_order_ops.while_loop import while_loop
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.split_module import split_module

import jupyter_tensorview as tv

from .cases import vec
from .checks import assert_agrees, assert_same, body_of

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

Pair = namedtuple("Pair", "a b")


@dataclass
class Batch:
    x: torch.Tensor
    y: torch.Tensor


torch.export.register_dataclass(Batch, serialized_type_name="tests.graphs.Batch")


def module_of(forward):
    module = type("Model", (nn.Module,), {"forward": forward})()
    module.fc = nn.Linear(2, 2)
    module.register_buffer("total", vec(0, 0))
    return module


def export(forward, *args, **kwargs):
    torch.manual_seed(0)
    return torch.export.export(module_of(forward), copy.deepcopy(args), kwargs)


def test_keyword_and_nested_arguments():
    def forward(self, table, pair, k, *, scale):
        return {"sum": table["a"][0] + table["b"] * scale, "pair": Pair(pair.b, pair.a * k)}

    args = {"a": [vec(1)], "b": vec(2)}, Pair(vec(3), vec(4)), 2
    program = export(forward, *args, scale=vec(5))
    function = tv.to_python(program).load()
    reordered = {"b": vec(2), "a": [vec(1)]}
    wanted = program.module()(*args, scale=vec(7))
    assert_same(function(reordered, *args[1:], scale=vec(7)), wanted)
    assert_same(tv.to_python(program.module()).load()(*args, scale=vec(7)), wanted)
    with pytest.raises(AssertionError, match="exported for k = 2"):
        function(*args[:2], 3, scale=vec(7))


def test_a_registered_dataclass_goes_in_and_comes_out():
    program = export(lambda self, batch: Batch(batch.y, batch.x + 1), Batch(vec(1), vec(5)))
    assert tv.to_python(program).load()(Batch(vec(2), vec(7))) == Batch(vec(7), vec(3))
    assert "2 outputs" in str(tv.view(program))
    assert "not shown" not in str(tv.view(program))


@pytest.mark.parametrize("functional", [False, True])
def test_inputs_and_buffers_are_mutated(functional):
    def forward(self, x, y):
        self.total.add_(x)
        y.mul_(2)
        x[0] = 5
        return self.total * y, y, None, 3

    def build():
        program = export(forward, vec(1, 2), vec(3, 4))
        return program.run_decompositions({}) if functional else program

    assert_agrees(build(), build().module(), [(vec(1, 2), vec(3, 4))] * 2)


@pytest.mark.needs(torch="2.9")  # Older releases also record the module within the body.
def test_while_loop():
    def forward(self, i, a, b):
        return while_loop(
            lambda i, a, b: i < 3, lambda i, a, b: (i + 1, b.clone(), self.fc(a) + b), (i, a, b)
        )

    calls = [(torch.tensor(n), vec(1, 2), vec(3, 4)) for n in (0, 2, 5)]
    program = export(forward, *calls[0])
    assert body_of(assert_agrees(program, program.module(), calls)) == (
        "def forward(self, i, a, b):\n"
        "    while i < 3:\n"
        "        i = i + 1\n"
        "        a, b = b.clone(), F.linear(a, self.fc.weight, self.fc.bias) + b\n"
        "    return i, a, b\n"
    )


def test_grad_and_autocast_regions():
    def forward(self, x):
        with torch.no_grad():
            frozen = self.fc(x)
        with torch.autocast("cpu", torch.bfloat16):
            return frozen, self.fc(frozen)

    frozen, low = tv.to_python(export(forward, vec(1, 2))).load()(vec(1, 2))
    assert (frozen.requires_grad, low.requires_grad, low.dtype) == (False, True, torch.bfloat16)


def test_an_effect_token_leaves_no_trace(capfd):
    def forward(self, x):
        torch.ops.aten._print("hello")
        return x + 1

    program = tv.to_python(export(forward, vec(1)).run_decompositions({}))
    capfd.readouterr()
    assert program.load()(vec(1)) == 2
    assert capfd.readouterr().out == "hello\n"


def test_defaults_and_starred_parameters():
    def forward(self, x, k=2, *args, **kwargs):
        hidden = nn.functional.softmax(self.fc(x) + vec(1, 2), dim=-1)
        return torch.linalg.norm(hidden) * k + args[0] + kwargs["z"]

    module = torch.fx.symbolic_trace(module_of(forward))
    program = tv.to_python(module)
    assert program.segments["forward"] == (
        "def forward(self, x, k=2, *args, **kwargs):\n"
        "    linalg_norm = torch.linalg.norm(F.softmax(self.fc(x) + CONSTANTS.c0, dim=-1))\n"
        '    return linalg_norm * k + args[0] + kwargs["z"]\n'
    )
    assert_same(program.load()(vec(1, 2), 3, 4, z=5), module(vec(1, 2), 3, 4, z=5))


def test_nested_graph_modules_become_functions():
    layers = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    module = split_module(torch.fx.symbolic_trace(layers), layers, lambda node: int(node.target))
    assert {*tv.to_python(module).segments} == {"submod_0", "submod_1", "forward"}
    assert_agrees(module, module, [(vec(1, 2),)])


def test_make_fx_with_nested_arguments():
    args = (vec(1),), {"x": vec(2)}
    module = make_fx(lambda pair, table: {"sum": pair[0] + table["x"]})(*args)
    assert tv.to_python(module).load()(*args) == {"sum": vec(3)}


def test_a_graph_without_its_module_displays_and_names_what_is_missing():
    graph = torch.fx.Graph()
    graph.output(graph.call_module("encoder.0", (graph.placeholder("x"),)))
    assert "return self.encoder[0](x)" in str(tv.view(graph))
    with pytest.raises(RuntimeError, match=r"encoder\.0 cannot run"):
        tv.to_python(graph).load()(vec(1))


def test_a_local_function_is_called_from_the_table():
    graph = torch.fx.Graph()
    graph.output(graph.call_function(lambda x: x + 1, (graph.placeholder("x"),)))
    assert tv.to_python(graph).load()(1) == 2


def test_showing_symbolic_sizes_adds_no_guard():
    dynamic = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(nn.ReLU(), (torch.ones(4, 2),), dynamic_shapes=dynamic)
    (node,) = program.graph.find_nodes(op="placeholder")
    size = node.meta["val"].shape[0]
    guards = list(size.node.shape_env.guards)
    assert f"float32{{{size},2}}" in str(tv.view(program))
    assert size.node.shape_env.guards == guards


def test_an_overload_that_the_public_function_lacks():
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    graph.output(graph.call_function(torch.ops.aten.bernoulli.Tensor, (x, x)))
    module = torch.fx.GraphModule({}, graph)
    assert_agrees(module, module, [(torch.full([8], 0.5),)])
