"""A model prints like its source: functions, loops, names, and nothing that does nothing."""

import ast
import copy
import random
import textwrap

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper
from torch import nn

import jupyter_tensorview as tv

from .checks import assert_agrees, assert_same, body_of, quietly

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

X = torch.linspace(-1, 1, 8).view(2, 4)


def exported(model, *args):
    return torch.export.export(model, copy.deepcopy(args or (X,)), strict=False)


def traced(model, *args):
    with quietly():
        return torch.jit.trace(model, copy.deepcopy(args or (X,)), check_trace=False, strict=False)


def symbolic(model, *args):
    return torch.fx.symbolic_trace(model)


def source_of(model, capture=exported, *args):
    return assert_agrees(capture(model, *args), model, [args or (X,)])


def lines(text):
    return textwrap.dedent(text).lstrip()


def module_of(forward, **children):
    module = type("Net", (nn.Module,), {"forward": forward})()
    for name, child in children.items():
        setattr(module, name, child)
    return module.eval()


class Block(nn.Module):
    def __init__(self, scale=2.0, width=8, act=nn.Tanh):
        super().__init__()
        self.up, self.down = nn.Linear(4, width, bias=False), nn.Linear(width, 4, bias=False)
        self.act, self.scale = act(), scale

    def forward(self, x):
        residual = x
        x = self.act(self.up(x))
        x = self.down(x) * self.scale
        return residual + x


class Stack(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def blocks(count):
    return [Block() for _ in range(count)]


@pytest.mark.parametrize("capture", [exported, traced])
def test_a_module_is_a_function_and_like_layers_are_a_loop(capture):
    assert source_of(Stack(*blocks(3)), capture) == lines(
        """
        import torch
        import torch.nn.functional as F


        def block(self, x):
            # Block: layers.0 and others
            residual = x
            up = F.linear(x, self.up.weight)
            x = torch.tanh(up)
            down = F.linear(x, self.down.weight)
            x = down * 2.0
            return residual + x


        def forward(self, x):
            for layer in self.layers:
                x = block(layer, x)
            return x
        """
    )


@pytest.mark.parametrize("capture", [exported, traced, symbolic])
def test_the_source_does_not_grow_with_depth(capture):
    assert source_of(Stack(*blocks(12)), capture) == source_of(Stack(*blocks(3)), capture)


@pytest.mark.parametrize("capture", [exported, traced, symbolic])
@pytest.mark.parametrize("odd", [{"scale": 2.5}, {"scale": 2}, {"act": nn.Sigmoid}])
def test_a_layer_that_differs_is_printed_apart(capture, odd):
    model = Stack(*blocks(2), Block(**odd), *blocks(3))
    program = tv.to_python(capture(model), trailer="off")
    assert_same(program.load()(X), model(X))
    assert "# Block: layers.2\n" in program.segments["block_1"]
    assert program.segments["forward"] == lines(
        """
        def forward(self, x):
            for layer in self.layers[:2]:
                x = block(layer, x)
            x = block_1(self.layers[2], x)
            for layer in self.layers[3:]:
                x = block(layer, x)
            return x
        """
    )


def test_a_wider_layer_shares_the_function_but_leaves_the_loop():
    program = tv.to_python(exported(Stack(*blocks(2), Block(width=5))))
    assert "x = block(self.layers[2], x)" in program.segments["forward"]
    assert "up = F.linear(x, self.up.weight)  # float32{2,?}" in program.segments["block"]


def test_the_original_module_can_be_self():
    model, namespace = Stack(Block(3.0), *blocks(3)), {}
    exec(tv.to_python(exported(model)).source, namespace)
    assert_same(namespace["forward"](model, X), model(X))


@pytest.mark.parametrize("capture", [exported, traced, symbolic])
def test_a_loop_holds_what_the_caller_does_around_its_layers(capture):
    def forward(self, x):
        outputs = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x))
            outputs.append(x)
        for _ in range(3):
            x = self.shared(x)
        return x, torch.stack(outputs), outputs[1]

    convs = nn.ModuleList(nn.Linear(4, 4) for _ in range(4))
    norms = nn.ModuleList(nn.LayerNorm(4) for _ in range(4))
    source = source_of(module_of(forward, convs=convs, norms=norms, shared=Block()), capture)
    assert "for conv, norm in zip(self.convs, self.norms):" in source
    assert "for _ in range(3):" in source
    assert "torch.stack(outputs), outputs[1]" in source


@pytest.mark.parametrize("capture", [exported, symbolic])
def test_alternating_layers_are_slices_with_a_step(capture):
    model = Stack(*(Block(2.0 + n % 2) for n in range(7)))
    source = source_of(model, capture)
    assert "in zip(self.layers[:5:2], self.layers[1::2]):" in source
    assert "block(self.layers[6], x)" in source


def test_like_modules_side_by_side_are_no_loop():
    def forward(self, x):
        return self.q(x) + self.k(x) + self.v(x)

    source = source_of(module_of(forward, q=Block(), k=Block(), v=Block()))
    assert "for " not in source
    assert "k = block(self.k, x)" in source


def test_modules_inside_a_region_are_recovered():
    def forward(self, x):
        with torch.no_grad():
            return self.stack(x)

    assert "for layer in self.layers:" in source_of(module_of(forward, stack=Stack(*blocks(3))))


class Tangle(nn.Module):
    """Random nesting, shared layers, skip connections, writes in place and several results."""

    def __init__(self, draw, depth):
        super().__init__()
        like = draw.random()
        self.layers = nn.ModuleList()
        for _ in range(draw.randint(1, 5)):
            seed = like if draw.random() < 0.75 else draw.random()
            leaf = depth == 0 or random.Random(seed).random() < 0.3
            self.layers.append(nn.Linear(4, 4) if leaf else Tangle(random.Random(seed), depth - 1))
        self.order = list(range(len(self.layers)))
        if draw.random() < 0.3:
            self.order = [draw.choice(self.order) for _ in range(4)]
        self.style, self.gain = draw.randrange(6), nn.Parameter(torch.rand(4))

    def forward(self, x, y):
        kept = [x]
        for index in self.order:
            layer = self.layers[index]
            x, y = (layer(x), y) if isinstance(layer, nn.Linear) else layer(x, y)
            if self.style == 1:
                x, y = y * self.gain, torch.tanh(x)
            elif self.style == 2:
                x = torch.tanh(x).add_(kept[0])
            elif self.style == 3:
                x = x - kept[-2:][0]
            kept.append(x)
        return (torch.stack(kept[1:]).mean(0), kept[len(kept) // 2]) if self.style == 4 else (x, y)


@pytest.mark.parametrize(("capture", "count"), [(symbolic, 60), (traced, 10), (exported, 4)])
def test_random_models_round_trip(capture, count):
    loops = 0
    for seed in range(count):
        model = Tangle(random.Random(seed), 1 + seed % 2)
        loops += source_of(model, capture, X, X.flip(0)).count("    for ")
    assert loops >= count // 2


def test_a_name_comes_from_the_source_then_the_module_then_the_op():
    def forward(self, x):
        query = self.q_proj(x).view(-1)
        low, high = x.chunk(2)
        return query, [torch.add(*[low.sin()] * 2), high]

    source = source_of(module_of(forward, q_proj=nn.Linear(4, 4, bias=False)))
    assert "q_proj = F.linear(x, self.q_proj.weight)\n    query = q_proj.view(-1)" in source
    assert "low, high = x.chunk(2)" in source
    assert "sin = torch.sin(low)" in source


def swapped(first, second):
    late = second * 3
    return first * 2, late


def test_names_are_not_swapped_where_a_helper_computes_its_results_out_of_order():
    def forward(self, x):
        a, b = x + 1, x - 1
        a, b = swapped(a, b)
        return a @ b.T

    assert "    b = b * 3\n    a = a * 2\n" in source_of(module_of(forward))


def test_a_name_is_reused_only_for_the_next_version_of_a_value():
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    for _ in range(2):
        product = graph.call_function(torch.mul, (x, x))
        product = graph.call_function(torch.mul, (product, product))
        x = graph.call_function(torch.add, (product, product))
    graph.output(graph.call_function(torch.sub, (x, x)))
    tree = ast.parse(tv.to_python(graph).source)
    targets = [node.targets[0].id for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    assert targets == ["mul", "mul", "add", "mul_1", "mul_1", "add_1"]


def test_dynamos_inputs_are_the_modules_weights():
    def forward(self, x, pair):
        return self.stack(x) + self.stack.layers[0].offset * pair[1]

    model, seen = module_of(forward, stack=Stack(*blocks(3))), []
    model.stack.layers[0].offset = torch.ones(4)
    torch.compiler.reset()
    torch.compile(model, backend=lambda *given: seen.append(given) or given[0])(X, [X, X + 1])
    ((graph, inputs),) = seen
    program = tv.to_python(graph, trailer="off")
    assert "L_" not in program.source
    assert "def forward(self, x, pair_1):" in program.source
    assert "F.linear(x, self.up.weight, None)" in program.source
    assert "self.stack.layers[0].offset * pair_1" in program.source
    others = [torch.rand_like(each) for each in inputs]
    assert_same(program.load()(*others), graph(*others))


def test_what_does_nothing_is_left_out_for_one_check_of_the_input():
    def forward(self, x, unchecked):
        wide = F.dropout(x.float().float(), 0.5, training=False)[...]
        return wide.to(torch.float64).to(torch.float64) + unchecked

    program = exported(module_of(forward), X, X.clone())
    assert body_of(assert_agrees(program, program.module(), [(X, X)])) == lines(
        """
        def forward(self, x, unchecked):
            expect(x, torch.float32, "cpu")
            return x.to(torch.float64) + unchecked
        """
    )
    function = tv.to_python(program).load()
    with pytest.raises(RuntimeError, match=r"exported for dense torch\.float32"):
        function(X.half(), X)
    with pytest.raises(RuntimeError, match="without autocast"), torch.autocast("cpu"):
        function(X, X)


def test_what_may_do_something_stays():
    def forward(self, x):
        copied, view = x.to(torch.float32, copy=True), x[...]
        view.unsqueeze_(0)
        return F.dropout(copied.mul_(2), 0.5), x + view

    source = source_of(module_of(forward))
    assert all(text in source for text in ("copy=True", "x[...]", "F.dropout"))
    cast = module_of(lambda self, x: x.float())
    assert tv.to_python(traced(cast)).load()(X.double()).dtype == torch.float32


def test_a_cast_stays_if_the_graph_was_exported_under_autocast():
    model = module_of(lambda self, x: self.fc(x).to(torch.bfloat16), fc=nn.Linear(4, 4))
    with torch.autocast("cpu", torch.bfloat16):
        program = exported(model)
        assert "to(torch.bfloat16)" in assert_agrees(program, model, [(X,)])


def test_subscripts_are_written_as_they_were():
    def forward(self, x):
        x[0] = 3
        x[1, 1:] = x[0, 1:]
        x[..., 2] = 0.1
        x[x > 2] = -1
        return x[..., 1:], x[:, None, :, ::2]

    source = source_of(module_of(forward), exported, torch.randn(2, 3, 4))
    assert body_of(source) == lines(
        """
        def forward(self, x):
            x[0] = 3
            x[1, 1:] = x[0, 1:]
            x[..., 2] = 0.1
            x[x > 2] = -1
            return x[..., 1:], x[:, None, :, ::2]
        """
    )
    assert "x[0] = 3\n" in source_of(module_of(forward), traced, torch.randn(2, 3, 4))


@pytest.mark.parametrize("capture", [exported, traced])
def test_random_subscripts(capture):
    draw = random.Random(0)
    items = [0, -1, None, slice(None), slice(1, None), slice(None, None, 2)]
    keys = [tuple(draw.choices(items, k=draw.randint(1, 3))) for _ in range(30)]
    keys = [(..., *key) if draw.random() < 0.3 else key for key in keys]

    def forward(self, x):
        results = [x[key][None, ..., None][0].clone() for key in keys]
        for number, key in enumerate(keys):
            x[key] = x[key] * 2 if number % 2 else number
        return results

    source_of(module_of(forward), capture, torch.randn(3, 3, 3, 3))


def test_onnx_layers_roll_up_though_their_weights_were_renamed_and_merged():
    nodes, weights, names = (
        [],
        [numpy_helper.from_array(np.ones(4, np.float32), "h.0.gain")],
        "abcde",
    )
    for n in range(4):
        weights.append(
            numpy_helper.from_array(np.eye(4, dtype=np.float32) + n, f"onnx::MatMul_{n}")
        )
        nodes += [
            helper.make_node(
                "MatMul", [names[n], weights[-1].name], [f"m_{n}"], f"/h.{n}/fc/MatMul"
            ),
            helper.make_node("Mul", [f"m_{n}", "h.0.gain"], [names[n + 1]], f"/h.{n}/Mul"),
        ]
    given, result = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [2, 4]) for n in "ae")
    model = helper.make_model(helper.make_graph(nodes, "main", [given], [result], weights))
    program = tv.to_python(model)
    assert "for layer in self.h:" in program.segments["main"]
    assert "def layer_forward(self, a):" in program.source
    assert "Only tv.to_python(graph).load() supplies it" in program.segments["header"]
    expected = X.numpy()
    for n in range(4):
        expected = expected @ (np.eye(4, dtype=np.float32) + n)
    np.testing.assert_array_equal(program.load()(X.numpy())[0], expected)


@pytest.mark.parametrize(
    "op", ["__eq__", "__class__", "__call__", "_run", "version", "sessions", "a b"]
)
def test_an_onnx_op_name_selects_no_python_attribute(op):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    model = helper.make_model(
        helper.make_graph([helper.make_node(op, ["x"], ["y"])], "g", [x], [y])
    )
    with pytest.raises(RuntimeError, match=f"{op} cannot run"):
        tv.to_python(model).load()(np.ones(2, np.float32))


def test_a_constant_that_nothing_reads_is_left_out():
    def forward(self, x):
        _ = torch.arange(3)[None, :, None], torch.rand(5), x.cos()
        return x + torch.arange(4)[None]

    source = tv.to_python(exported(module_of(forward))).source
    assert "arange(3" not in source
    assert all(kept in source for kept in ("arange(4", "rand(", "cos("))


@pytest.mark.parametrize("capture", [exported, traced, symbolic])
def test_a_loop_stops_before_an_item_that_has_no_weights(capture):
    model, namespace = nn.Sequential(Block(), Block(), Block(), nn.ReLU()), {}
    source = source_of(model, capture)
    exec(source, namespace)
    assert "for layer in self[:3]:" in source
    assert torch.equal(namespace["forward"](model, X), model(X))


def test_the_loops_of_several_stages_keep_the_name_of_their_line():
    class Stage(Stack):
        def forward(self, state):
            for layer in self.layers:
                state = layer(state)
            return state

    stages = (Stage(Block(scale), Block(), Block()) for scale in (3.0, 4.0))
    source = source_of(Stack(*stages))
    assert source.count("state = block(layer, state)") == 2


def test_the_parts_of_a_traced_split_have_the_names_of_their_line():
    def forward(self, x):
        query, key = self.fc(x).split(2, dim=1)
        return query * key

    source = source_of(module_of(forward, fc=nn.Linear(4, 4)), traced)
    assert "query, key = fc.split(2, dim=1)" in source


def test_results_that_are_cast_on_the_way_out_keep_their_names():
    class Rotary(nn.Module):
        def forward(self, x):
            cos = x.cos()
            sin = x.sin()
            return cos.double(), sin.double()

    def forward(self, x):
        both = self.rotary(x)
        return both[0] * both[1]

    assert "cos, sin = rotary(x)" in source_of(module_of(forward, rotary=Rotary()))


def test_a_dynamic_size_does_not_take_the_name_of_a_variable():
    class Inner(nn.Module):
        def forward(self, x, settings):
            ones = torch.ones(**settings)
            return x + ones

    def forward(self, x):
        return self.inner(x, {"size": (x.shape[0], 4)})

    model, dynamic = module_of(forward, inner=Inner()), ({0: torch.export.Dim("n")},)
    graph = torch.export.export(model, (X,), dynamic_shapes=dynamic, strict=False)
    assert "settings" not in tv.to_python(graph).source
