"""ONNX control flow, functions and operators: the printed text, and onnxruntime's results."""

import sys

import numpy as np
import onnx
import pytest

import jupyter_tensorview as tv

from .jaxpr_checks import f32, lines
from .onnx_checks import assert_same_arrays, parsed, printed

ROWS = f32(1, 2, 3, 4, 5, 6).reshape(3, 2)
YES, NO = np.array(True), np.array(False)


def scalars(*values):
    return tuple(np.array(value, np.float32) for value in values)


def test_a_counted_loop_swaps_its_carries():
    text = """
    swap (int64 n, float[1] a, float[1] b) => (float[1] p, float[1] q) {
        yes = Constant<value = bool {1}>()
        p, q = Loop(n, yes, a, b) <body = step (int64 i, bool go, float[1] u, float[1] v)
                => (bool again, float[1] v2, float[1] u2) {
            again = Identity(go)
            v2 = Identity(v)
            u2 = Identity(u)
        }>
    }"""
    assert printed(text, *[(np.array(n), f32(1), f32(2)) for n in range(4)]) == lines(
        """
        def swap(n, a, b):
            for _ in range(n):
                a, b = b, a
            return [a, b]
        """
    )


def test_a_loop_with_no_trip_count_returns_an_old_carry():
    text = """
    fib (float a, float b, float limit) => (float p, float q) {
        start = Less(a, limit)
        p, q = Loop("", start, a, b) <body = step (int64 i, bool go, float u, float v)
                => (bool again, float w, float u) {
            w = Add(u, v)
            again = Less(w, limit)
        }>
    }"""
    assert printed(text, scalars(1, 1, 20), scalars(1, 1, 0)) == lines(
        """
        def fib(a, b, limit):
            while a < limit:
                a, b = a + b, a
            return [np.asarray(a), np.asarray(b)]
        """
    )


def test_a_scan_calls_a_function_that_forwards_an_attribute():
    text = """
    sweep (float[2] start, float[3, 2] rows) => (float[2] last, float[3, 2] history) {
        last, history = Scan(start, rows) <num_scan_inputs = 1,
                body = step (float[2] c, float[2] r) => (float[2] next, float[2] seen) {
            next = local.Leak<slope = 0.25>(c, r)
            seen = Identity(c)
        }>
    }
    <domain: "local", opset_import: ["": 21]>
    Leak <slope> (a, b) => (y) {
        d = Sub(a, b)
        k = Constant<value_float: float = @slope>()
        y = Mul(d, k)
    }"""
    assert printed(text, (f32(1, 9), ROWS)) == lines(
        """
        def leak(a, b, *, slope=None):
            return (a - b) * np.float32(slope)

        def sweep(start, rows):
            history = []
            for r in rows:
                history.append(start)
                start = leak(start, r, slope=0.25)
            return [start, np.stack(history)]
        """
    )


def test_awkward_names_an_omitted_input_and_integer_division():
    model = parsed("""
    names (float[2] a, float[2] b, int64[2] k) => (float[2] y, int64[2] z)
            <float top = {inf}, int64 two = {2}> {
        c = Sub(a, b)
        d = Clip(c, , top)
        e = Mul(d, a)
        y = Add(e, b)
        z = Div(k, two)
    }""")
    rename = {"a": "x.1", "b": "x_1", "c": "lambda", "d": "/block/0", "e": "np", "y": "0"}
    for value in (*model.graph.input, *model.graph.output):
        value.name = rename.get(value.name, value.name)
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [rename.get(name, name) for name in names]
    assert printed(model, (f32(5, 7), f32(1, 2), np.array([-7, 7]))) == lines(
        """
        def names(x_1_1, x_1, k):
            clip = op.Clip(x_1_1 - x_1, None, np.float32(float("inf")))
            return [clip * x_1_1 + x_1, op.Div(k, 2)]
        """
    )


def test_a_loop_that_stops_early_stacks_what_it_yielded_even_if_nothing():
    text = """
    climb (int64 n, bool start, float[2] x) => (float[2] y, float[?, 2] seen, int64[?] steps) {
        y, seen, steps = Loop(n, start, x) <body = step (int64 i, bool go, float[2] u)
                => (bool again, float[2] v, float[2] was, int64 at) {
            two = Constant<value_int = 2>()
            again = Less(i, two)
            step = Cast<to = 1>(i)
            v = Add(u, step)
            was = Identity(u)
            at = Identity(i)
        }>
    }"""
    calls = [
        (np.array(n), start, f32(1, 2)) for n, start in ((9, YES), (2, YES), (0, YES), (9, NO))
    ]
    assert printed(text, *calls) == lines(
        """
        def climb(n, start, x):
            seen = []
            steps = []
            for i in range(n):
                if not start:
                    break
                seen.append(x)
                steps.append(np.int64(i))
                start = np.int64(i) < 2
                x = x + np.float32(i)
            return [
                x, stack(seen, empty=np.empty((0, 2), np.float32)),
                stack(steps, empty=np.empty((0,), np.int64))
            ]
        """
    )


def test_a_loop_with_no_first_condition_heeds_its_body():
    text = """
    grow (int64 n, float[1] x) => (float[?] y) {
        y = Loop(n, "", x) <body = step (int64 i, bool go, float[?] u) => (bool again, float[?] v) {
            v = Concat<axis = 0>(u, u)
            size = Size(v)
            most = Constant<value_int = 4>()
            again = Less(size, most)
        }>
    }"""
    printed(text, *[(np.array(n), f32(1)) for n in (0, 1, 5)])


def test_a_condition_that_is_always_true_leaves_a_plain_for():
    text = """
    twice (int64 n, float[1] x) => (float[1] y) <bool yes = {1}> {
        start = Cast<to = 9>(yes)
        y = Loop(n, start, x) <body = step (int64 i, bool go, float[1] u)
                => (bool again, float[1] v) {
            again = Cast<to = 9>(yes)
            v = Add(u, u)
        }>
    }"""
    assert "break" not in printed(text, (np.array(3), f32(1)))


def test_branches_capture_outer_values_and_reuse_names():
    text = """
    pick (bool p, bool[1] q, float[2] x) => (float[2] y) {
        y = If(p) <then_branch = a () => (float[2] out) {
            out = If(q) <
                then_branch = b () => (float[2] t) { t = Neg(x) },
                else_branch = c () => (float[2] t) { t = Identity(x) }>
        }, else_branch = d () => (float[2] out) <float[2] w = {3, 4}> { out = Div(x, w) }>
    }"""
    calls = [(p, q[None], f32(1, 2)) for p in (YES, NO) for q in (YES, NO)]
    assert printed(text, *calls) == lines(
        """
        def pick(self, p, q, x):
            if p:
                if q:
                    x = -x
            else:
                x = x / self.w
            return [x]
        """
    )


def test_scan_axes_and_directions():
    text = """
    sweep (float[3] start, float[3, 2] a, float[2, 3] b)
            => (float[3] last, float[3, 2] sums, float[2, 3] seen) {
        last, sums, seen = Scan(start, a, b) <num_scan_inputs = 2,
                scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
                scan_output_axes = [1, 0], scan_output_directions = [0, 1],
                body = step (float[3] c, float[3] x, float[3] y)
                => (float[3] next, float[3] sum, float[3] old) {
            sum = Add(x, y)
            next = Mul(c, sum)
            old = Identity(c)
        }>
    }"""
    assert printed(text, (f32(1, 2, 3), ROWS, ROWS.reshape(2, 3))) == lines(
        """
        def sweep(start, a, b):
            sums = []
            seen = []
            for x, y in zip(np.moveaxis(a, -1, 0)[::-1], b):
                sum_ = x + y
                sums.append(sum_)
                seen.append(start)
                start = start * sum_
            return [start, np.stack(sums, axis=1), np.stack(seen[::-1])]
        """
    )


def test_sequences_are_lists_that_are_never_changed_in_place():
    text = """
    lists (float[2] x, int64 at) => (seq(float[2]) one, seq(float[2]) all, float[2] y, int64 n) {
        none = SequenceEmpty()
        one = SequenceInsert(none, x)
        minus = Neg(x)
        two = SequenceInsert(one, minus, at)
        rest = SequenceErase(two, at)
        all = SequenceMap(two, x) <body = f (float[2] item, float[2] k) => (float[2] out) {
            out = Mul(item, k)
        }>
        y = SequenceAt(two, at)
        n = SequenceLength(rest)
    }"""
    assert printed(text, *[(f32(1, 2), np.array(at)) for at in (-1, 0, 1)]) == lines(
        """
        def lists(x, at):
            one = [] + [x]
            two = one[:at] + [-x] + one[at:]
            rest = op.SequenceErase(two, at)
            all_ = []
            for item in two:
                all_.append(item * x)
            return [one, all_, two[at], np.asarray(np.int64(len(rest)))]
        """
    )


def test_an_optional_is_its_value_or_none():
    text = """
    shift (float[2] x, optional(float[2]) bias) => (float[2] y) {
        given = OptionalHasElement(bias)
        y = If(given) <
            then_branch = a () => (float[2] t) { b = OptionalGetElement(bias)  t = Add(x, b) },
            else_branch = c () => (float[2] t) { t = Identity(x) }>
    }"""
    assert printed(text, (f32(1, 2), f32(3, 4)), (f32(1, 2), None)) == lines(
        """
        def shift(x, bias):
            if bias is not None:
                x = x + bias
            return [x]
        """
    )


def test_functions_with_defaults_omitted_inputs_and_reserved_attribute_names():
    text = """
    main (float[3] x) => (float[3] a, float[3] b) <float top = {1}> {
        a = local.Gate<np = 0.5>(x, top)
        b = local.Gate(x)
    }
    <domain: "local", opset_import: ["": 21]>
    Gate <np, x: float = 2.0> (x, top) => (y) {
        leaky = LeakyRelu<alpha: float = @np>(x)
        bent = Elu<alpha: float = @x>(leaky)
        y = Clip(bent, , top)
    }"""
    assert printed(text, (f32(-4, 0, 4),)) == lines(
        """
        def gate(x_1, top, *, np_=None, x=2.0):
            bent = op.Elu(op.LeakyRelu(x_1, alpha=np_), alpha=x)
            return op.Clip(bent, None, top)

        def main(x):
            return [gate(x, np.float32(1.0), np_=0.5), gate(x, None)]
        """
    )


def test_an_attribute_that_shapes_a_loop_is_written_into_the_function():
    text = """
    main (float[3, 2] x) => (float[3, 2] a, float[3, 2] b) {
        a = local.Copy<back = [0]>(x)
        b = local.Copy<back = [1]>(x)
    }
    <domain: "local", opset_import: ["": 21]>
    Copy <back> (x) => (y) {
        y = Scan(x) <num_scan_inputs = 1, scan_input_directions: ints = @back,
            body = step (float[2] row) => (float[2] out) { out = Neg(row) }>
    }"""
    assert "for row in x[::-1]:" in printed(text, (ROWS,))


@pytest.mark.parametrize(
    ("opset", "nodes", "spelled"),
    [
        (11, "y = Softmax(x)", "op.Softmax(x)"),
        (10, "y = Clip<min = 2.5>(x)", "op.Clip(x, min=2.5)"),
        (11, "u = Unsqueeze<axes = [0]>(x)  y = Squeeze<axes = [0]>(u)", "axes=[0]"),
        (21, "a, y = Split<axis = 1, num_outputs = 2>(x)", "op.Split(x, axis=1, num_outputs=2)"),
        (11, "a, y = Split<axis = 2>(x)", "op.Split(x, axis=2, n_outputs=2)"),
        (21, "y = com.microsoft.FastGelu(x)", "microsoft.FastGelu(x)"),
        (21, "y = ai.onnx.ml.Binarizer<threshold = 2.0>(x)", "ml.Binarizer(x, threshold=2.0)"),
        (
            21,
            "s = Shape(x)  y = ConstantOfShape<value = float[1] {0.1}>(s)",
            "np.array([0.1], np.float32)",
        ),
        (21, "s = Cast<to = 8>(x)  y = Cast<to = 1>(s)", "to=onnx.TensorProto.STRING"),
        (21, "h = Cast<to = 16>(x)  y = Cast<to = 1>(h)", "to=onnx.TensorProto.BFLOAT16"),
        (
            21,
            "y = MaxPool<kernel_shape = [2], strides = [1], pads = [0, 0]>(x)",
            "(x, kernel_shape=[2])",
        ),
        (
            21,
            "s = Constant<value_ints = [3, -1, 1]>()  y = Reshape(x, s)",
            "op.Reshape(x, (3, -1, 1))",
        ),
    ],
)
def test_an_operator_means_what_its_opset_and_domain_say(opset, nodes, spelled):
    model = parsed(f"f (float[1, 3, 2] x) => (float[?, ?, ?] y) {{ {nodes} }}", opset)
    assert spelled in printed(model, (ROWS[None],))


def test_operators_run_without_onnxruntime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    program = tv.to_python(parsed("f (float[2] x) => (float[2] y) { y = Relu(x) }"))
    assert_same_arrays(program.load()(f32(-1, 2)), [f32(0, 2)])


@pytest.mark.parametrize("op", ["local.Mystery", "Mystery"])
def test_an_unknown_operator_displays_and_fails_by_name(op):
    model = parsed(f"f (float[2] x) => (float[2] y) {{ y = {op}<depth = 3>(x) }}")
    assert "Mystery(x, depth=3)" in str(tv.view(model))
    with pytest.raises(RuntimeError, match=f"{op} cannot run"):
        tv.to_python(model).load()(f32(1, 2))


def test_a_graph_alone_gets_an_opset_that_fits_it():
    model = parsed(
        "f (float[3, 2] x) => (float[3] y) { y = ReduceSum<axes = [1], keepdims = 0>(x) }", 11
    )
    assert_same_arrays(tv.to_python(model.graph).load()(ROWS), [f32(3, 7, 11)])
    assert "ONNX opset 12 (assumed)" in str(tv.view(model.graph))


def test_a_branch_alone_takes_what_it_captured():
    graph = onnx.parser.parse_graph("branch () => (float[1] y) { y = Sub(outer, other) }")
    assert_same_arrays(tv.to_python(graph).load()(f32(5), f32(2)), [f32(3)])


def test_a_function_alone_takes_its_attributes_by_keyword():
    function = onnx.parser.parse_function("""
    <domain: "local", opset_import: ["": 21]>
    Leak <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }""")
    assert_same_arrays(tv.to_python(function).load()(f32(-4, 1), slope=0.5), [f32(-2, 1)])


def test_nodes_out_of_order_are_sorted_and_a_cycle_is_refused():
    printed("f (float[2] x) => (float[2] y) { y = Neg(t)  t = Relu(x) }", (f32(-1, 2),))
    with pytest.raises(ValueError, match=r"cycle.*Neg"):
        tv.to_python(parsed("f (float[2] x) => (float[2] y) { y = Neg(t)  t = Relu(y) }"))


def test_an_input_with_an_initializer_is_optional():
    text = "f (float[2] x, float[2] k) => (float[2] y) <float[2] k = {2, 3}> { y = Mul(x, k) }"
    run = tv.to_python(parsed(text)).load()
    assert_same_arrays([run(f32(1, 1)), run(f32(1, 1), f32(5, 6))], [[f32(2, 3)], [f32(5, 6)]])
