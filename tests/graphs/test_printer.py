"""The printer, given the model directly."""

import textwrap
from itertools import pairwise

import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.graphs.model import (
    INT,
    Apply,
    Block,
    Carry,
    Constant,
    Function,
    Global,
    Graph,
    Helper,
    If,
    Loop,
    Op,
    Operator,
    Origin,
    Parameter,
    Type,
    Unavailable,
    Value,
    Weight,
)
from jupyter_tensorview.graphs.printer import print_graph

SQRT = Global("math.sqrt", "import math")


def graph_of(inputs, body, result, **extras):
    method = "weights" in extras
    entry = Function("f", tuple(map(Parameter, inputs)), tuple(body), result, method)
    return Graph(entry, "test", **extras)


def assert_prints(graph, text, **options):
    assert print_graph(graph, **options).source == textwrap.dedent(text).lstrip()


def test_an_op_does_not_move_past_an_effect():
    items, size, other = Value("items"), Value(), Value()
    body = [
        Op((size,), Apply(Global("len"), (items,)), Origin("size")),
        Op((), Apply(Global("list.clear"), (items,)), effect=True),
        Op((other,), Apply(Global("len"), (items,))),
    ]
    text = """
        def f(items):
            size = len(items)
            list.clear(items)
            return size - len(items)
    """
    assert_prints(graph_of([items], body, Operator("-", (size, other))), text)


def test_effects_keep_their_order():
    items, first, second = Value("items"), Value("first"), Value("second")
    body = [Op((v,), Apply(Global("list.pop"), (items,)), effect=True) for v in (first, second)]
    text = """
        def f(items):
            first = list.pop(items)
            return list.pop(items) - first
    """
    assert_prints(graph_of([items], body, Operator("-", (second, first))), text)


def test_carries_are_assigned_in_parallel():
    n, a, b, total, last = Value("n"), Value("a"), Value("b"), Value(), Value()
    carries = Carry(0, a, b, last), Carry(1, b, total, Value())
    body = (Op((total,), Operator("+", (a, b))),)
    graph = graph_of([n], [Loop(body, carries, Apply(Global("range"), (n,)))], last)
    text = """
        def f(n):
            a = 0
            b = 1
            for _ in range(n):
                a, b = b, a + b
            return a
    """
    assert_prints(graph, text)
    assert tv.to_python(graph).load()(10) == 55


def test_a_branch_with_many_arms_is_flat():
    index, picked = Value("index", INT), Value("picked")
    conditions = tuple(Operator("==", (index, k)) for k in range(2000))
    blocks = tuple(Block((), (k * k,)) for k in range(2001))
    graph = graph_of([index], [If((picked,), conditions, blocks)], [picked])
    assert print_graph(graph).source.count("\n    elif index == ") == 1999


def test_the_header_holds_only_what_the_bodies_need():
    unused, x, y = Helper("unused", "def unused(): ..."), Value("x"), Value()
    half = Helper("half", "def half(x):\n    return math.sqrt(x) / 2", (SQRT,))
    dead = Block((Op((), Apply(unused), effect=True),))
    table = Constant(lambda: 3, Type("int64", ()))
    graph = graph_of(
        [x], [If((), (False,), (dead, Block())), Op((y,), Apply(half, (x,)))], (y, table)
    )
    text = """
        import math

        # load() supplies CONSTANTS:
        #   c0  int64{}


        def half(x):
            return math.sqrt(x) / 2


        def f(x):
            return half(x), CONSTANTS.c0
    """
    assert_prints(graph, text)
    assert tv.to_python(graph).load()(16) == (2, 3)


def test_a_parameter_that_loses_its_name_can_still_be_passed_by_it():
    x = Value("math")
    program = tv.to_python(graph_of([x], [], Apply(SQRT, (x,))))
    assert program.segments["f"] == "def f(math_):\n    return math.sqrt(math_)\n"
    assert program.load()(math=9) == 3


def test_functions_that_print_alike_are_printed_once():
    def adds(step):
        x = Value("x")
        return Function("add", (Parameter(x),), (), Operator("+", (x, step)))

    program = tv.to_python(graph_of([], [], [Apply(adds(step), (0,)) for step in (1, 2, 1)]))
    assert list(program.segments) == ["add", "add_1", "f"]
    assert program.load()() == [1, 2, 1]


def test_an_op_that_cannot_run_is_named_when_it_is_reached():
    x, y = Value("x"), Value()
    function = tv.to_python(graph_of([x], [Op((y,), Apply(Unavailable("acme::fuse"), (x,)))], y))
    assert function.segments["f"] == "def f(x):\n    return acme_fuse(x)\n"
    with pytest.raises(NotImplementedError, match="acme::fuse cannot run"):
        function.load()(1)


def test_a_missing_weight_is_named_with_its_op():
    weight, y = Weight(("fc", 0, "bias"), None), Value()
    graph = graph_of([], [Op((y,), Operator("-", (weight,)), Origin("Neg"))], y, weights=(weight,))
    with pytest.raises(RuntimeError, match=r"Neg cannot run: .* self\.fc\[0\]\.bias"):
        tv.to_python(graph).load()()


@pytest.mark.parametrize(
    ("trailer", "comment"),
    [("off", ""), ("short", r"  # x: f32{2,n\n}"), ("full", r"  # x: f32{2,n\n} cpu")],
)
def test_trailers(trailer, comment):
    x = Value("x", Type("f32", (2, "n\n"), "cpu"))
    source = print_graph(graph_of([x], [], x), trailer=trailer).source
    assert source == f"def f(x):{comment}\n    return x\n"


def test_a_long_chain_neither_recurses_nor_makes_one_long_line():
    values = [Value("x") for _ in range(5001)]
    body = [Op((new,), Operator("+", (old, 1))) for old, new in pairwise(values)]
    program = tv.to_python(graph_of(values[:1], body, values[-1]))
    assert max(map(len, program.source.splitlines())) <= 100
    assert program.load()(0) == 5000


def test_nesting_that_python_cannot_hold_is_refused():
    x, body = Value("x"), ()
    for _ in range(2000):
        body = (If((), (x,), (Block(body), Block())),)
    with pytest.raises(ValueError, match="too deeply"):
        tv.to_python(graph_of([x], body, x))
