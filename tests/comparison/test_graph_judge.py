"""Two graphs match only if they compute the same. Running both is the oracle."""

import copy
import io
import random
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx import symbolic_trace

import jupyter_tensorview as tv
from jupyter_tensorview.comparison.verdict import Verdict

X = torch.linspace(-2, 2, 8).view(2, 4)


def to_onnx(model, *inputs, **options):
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, inputs or (X,), file, dynamo=False, **options)
    return onnx.load_from_string(file.getvalue())


CAPTURES = {
    "export": lambda model: torch.export.export(model, (X,), strict=False),
    "fx": symbolic_trace,
    "trace": lambda model: torch.jit.trace(model, X),
    "script": torch.jit.script,
    "onnx": to_onnx,
}


def first_line(result):
    return repr(result).split("\n")[0]


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False)
        self.norm, self.act, self.scale = nn.BatchNorm1d(4), nn.LeakyReLU(), 0.5
        self.register_buffer("shift", torch.randn(4), persistent=False)

    def forward(self, x):
        return self.a(x) * self.scale - self.act(self.norm(self.b(x))) + self.shift


def network(seed=0, depth=3):
    torch.manual_seed(seed)
    return nn.Sequential(*(Layer() for _ in range(depth))).eval()


def swap(layer):
    layer.a, layer.b = layer.b, layer.a


CHANGES = [
    swap,
    lambda layer: layer.a.weight.data[1, 2].add_(1e-3),
    lambda layer: layer.b.weight.data.copy_(layer.b.weight.data.T.clone()),
    lambda layer: layer.norm.running_var.mul_(2),
    lambda layer: layer.shift.neg_(),
    lambda layer: setattr(layer.norm, "eps", 1e-2),
    lambda layer: setattr(layer.act, "negative_slope", 0.2),
    lambda layer: setattr(layer, "act", nn.GELU().eval()),
    lambda layer: setattr(layer, "scale", 0.25),
    lambda layer: setattr(layer.b, "weight", layer.a.weight),
    lambda layer: setattr(layer.a, "bias", nn.Parameter(torch.ones(4))),
]


@pytest.mark.parametrize("name", CAPTURES)
def test_a_copy_matches_and_any_one_change_does_not(name):
    capture, generator, model = CAPTURES[name], random.Random(name), network(depth=2)
    expected = capture(model)
    assert tv.compare(capture(copy.deepcopy(model)), expected)._verdict is Verdict.MATCH
    for change in CHANGES:
        changed = copy.deepcopy(model)
        change(generator.choice(changed))
        assert not torch.equal(changed(X), model(X))
        result = tv.compare(capture(changed), expected)
        assert result._verdict is Verdict.MISMATCH and not result, CHANGES.index(change)
        assert "no statement reads differently" not in repr(result)


def random_jaxpr(seed, changed=None):
    """Each choice is drawn from `seed`, and the one numbered `changed` is then made otherwise."""
    generator, count = random.Random(seed), iter(range(100))

    def choose(*options):
        return options[
            (generator.randrange(len(options)) + (next(count) == changed)) % len(options)
        ]

    table = np.arange(4.0, dtype=np.float32)

    def function(x, y):
        a, b = choose((x, y), (y, x))
        step, bias = choose(jnp.sin, jnp.tanh, jax.nn.relu), choose(table, table[::-1].copy())
        z = jax.lax.fori_loop(0, choose(2, 3), lambda _, v: step(v) + bias, a - b)
        factor = choose(2.0, 3.0)
        z = jax.lax.cond(z[0] > -9, jax.jit(lambda v: v * factor), jnp.cos, z)
        return jax.lax.cumsum(z, reverse=choose(True, False)), choose(a, z)

    return jax.make_jaxpr(function)(table, table)


@pytest.mark.jax_graphs
@pytest.mark.parametrize("seed", range(3))
def test_a_jaxpr_matches_its_copy_and_no_other(seed):
    expected = random_jaxpr(seed)
    assert tv.compare(random_jaxpr(seed), expected)
    assert not any(tv.compare(random_jaxpr(seed, choice), expected) for choice in range(7))


def test_a_leaf_counts_with_its_hooks_functions_and_code():
    def traced(activation=F.relu, hook=None):
        torch.manual_seed(0)
        layer = nn.TransformerEncoderLayer(4, 2, 8, activation=activation)
        if hook:
            layer.linear1.register_forward_hook(hook)
        return symbolic_trace(nn.Sequential(layer))

    assert tv.compare(traced(), traced())
    assert "0.activation" in first_line(tv.compare(traced(F.silu), traced()))
    doubled = traced(hook=lambda module, args, output: output * 2)
    assert "0.linear1 (number of forward hooks)" in first_line(tv.compare(doubled, traced()))
    assert not tv.compare(traced(hook=lambda module, args, output: output * 3), doubled)


def test_a_leaf_whose_class_was_defined_again():
    class Opaque(torch.fx.Tracer):
        def is_leaf_module(self, module, name):
            return True

    def traced(forward):
        root = nn.Sequential(type("Leaf", (nn.Module,), {"forward": forward})())
        return torch.fx.GraphModule(root, Opaque().trace(root))

    assert tv.compare(traced(lambda self, x: x + 1), traced(lambda self, x: x + 1))
    assert not tv.compare(traced(lambda self, x: x + 2), traced(lambda self, x: x + 1))


@pytest.mark.parametrize("capture", [symbolic_trace, CAPTURES["export"]], ids=["fx", "export"])
def test_a_hook_on_the_module_itself(capture):
    plain, hooked = (getattr(g, "module", lambda g=g: g)() for g in map(capture, [network()] * 2))
    assert tv.compare(hooked, plain)
    hooked.register_forward_hook(lambda module, args, output: -output)
    assert not tv.compare(hooked, plain)


def test_one_buffer_is_not_two_equal_ones():
    class Counting(nn.Module):
        def __init__(self, shared):
            super().__init__()
            self.register_buffer("a", torch.zeros(4))
            self.register_buffer("b", self.a if shared else torch.zeros(4))

        def forward(self, x):
            self.a.add_(1)
            return x + self.b

    one, two = (torch.jit.script(Counting(shared)) for shared in (True, False))
    assert "a and b  shared only in actual" in repr(tv.compare(one, two))
    assert not torch.equal(one(X), two(X))


def test_a_tolerance_applies_to_weights_and_not_to_settings():
    close, other = network(), network()
    close[1].a.weight.data += 1e-4
    other[1].norm.eps += 1e-6
    for capture in (symbolic_trace, to_onnx):
        expected = capture(network())
        assert not tv.compare(capture(close), expected)
        assert not tv.compare(capture(close), expected, rtol=0, atol=1e-5)
        result = tv.compare(capture(close), expected, atol=1e-3)
        assert result and "1 tensor changed within the tolerance" in first_line(result)
        assert result.max_abs_error == pytest.approx(1e-4, rel=0.01)
        assert not tv.compare(capture(other), expected, atol=1e-3)


def test_an_opset_counts():
    def softmax(version):
        return onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["": {version}]>'
            "g (float[2,2,2] x) => (float[2,2,2] y) { y = Softmax<axis=1>(x) }"
        )

    x = {"x": np.arange(8, dtype=np.float32).reshape(2, 2, 2)}
    old, new = (onnxruntime.InferenceSession(softmax(v).SerializeToString()) for v in (11, 13))
    assert not np.allclose(old.run(None, x), new.run(None, x))
    assert "opset  13 against 11" in repr(tv.compare(softmax(13), softmax(11)))
    assert not tv.compare(softmax(14), softmax(13))


def test_the_names_that_a_caller_must_use_count():
    class Difference(nn.Module):
        def forward(self, a, b):
            return a - b, a * 2

    def exported(inputs, outputs):
        return to_onnx(Difference(), X, X + 1, input_names=[*inputs], output_names=[*outputs])

    expected = exported("ab", "cd")
    assert tv.compare(exported("ab", "cd"), expected)
    assert "naming of inputs differs" in first_line(tv.compare(exported("pq", "cd"), expected))
    assert "naming of outputs differs" in first_line(tv.compare(exported("ab", "rs"), expected))
    assert "order of inputs" in repr(tv.compare(exported("ba", "cd"), expected))
    assert not tv.compare(exported("ab", "dc"), expected)

    class Summing(nn.Module):
        def forward(self, **inputs):
            return sum(inputs.values())

    a, again, b = (torch.export.export(Summing(), (), {name: X}) for name in "aab")
    assert tv.compare(a, again) and not tv.compare(a, b)


def test_parameters_may_be_renamed_but_not_change_places():
    expected = symbolic_trace(lambda a, b: a - b)
    assert tv.compare(symbolic_trace(lambda p, q: p - q), expected)
    assert "order of inputs differs" in repr(
        tv.compare(symbolic_trace(lambda b, a: b - a), expected)
    )


def test_what_was_not_compared_is_named(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(to_onnx(network()), path, save_as_external_data=True, size_threshold=0)
    bare = [onnx.load(path, load_external_data=False) for _ in range(2)]
    result = tv.compare(*bare)
    assert result._verdict is Verdict.INCOMPLETE and not result
    assert first_line(result).startswith("incomplete: ") and "onnx_MatMul" in first_line(result)
    with pytest.raises(AssertionError, match="could not be compared"):
        tv.assert_close(*bare)


def test_python_code_in_a_script_is_not_compared():
    class Ignoring(nn.Module):
        @torch.jit.ignore
        def helper(self, x: torch.Tensor) -> torch.Tensor:
            return x

        def forward(self, x):
            return self.helper(x)

    result = tv.compare(torch.jit.script(Ignoring()), torch.jit.script(Ignoring()))
    assert result._verdict is Verdict.INCOMPLETE and "helper" in first_line(result)


def test_the_range_of_a_dynamic_size_counts():
    def exported(most):
        shapes = ({0: torch.export.Dim("batch", max=most)},)
        return torch.export.export(nn.ReLU(), (X,), dynamic_shapes=shapes)

    assert tv.compare(exported(8), exported(8)) and not tv.compare(exported(8), exported(64))


@pytest.mark.parametrize("name", CAPTURES)
def test_a_removed_layer_is_named(name):
    whole, pruned = network(depth=5), network(depth=5)
    del pruned[2]
    actual, expected = CAPTURES[name](pruned), CAPTURES[name](whole)
    headline = first_line(tv.compare(actual, expected))
    assert headline.startswith("mismatch: module 2 was removed · ") and "also in" not in headline
    assert "weights unchanged" in headline
    assert first_line(tv.compare(expected, actual)).startswith("mismatch: module 2 was added · ")


def test_a_removed_layer_is_named_after_fine_tuning():
    pruned = network(depth=5)
    del pruned[1]
    for parameter in pruned.parameters():
        parameter.data *= 1.01
    result = tv.compare(*map(CAPTURES["export"], (pruned, network(depth=5))))
    assert first_line(result).startswith("mismatch: module 1 was removed · ")


def test_one_changed_block_of_a_script_is_named_by_its_path():
    def scripted(activation):
        stages = nn.Sequential(network(), network(1))
        stages[1][1].act = activation
        return torch.jit.script(stages)

    result = tv.compare(scripted(nn.Tanh()), scripted(nn.LeakyReLU()))
    assert result.mismatched == 1 and " differs, in 1.1.act · " in first_line(result)


def test_python_code_counts_with_its_globals_and_its_class():
    def calling(function):
        graph = torch.fx.Graph()
        graph.output(graph.call_function(function, (graph.placeholder("x"),)))
        return graph

    def scaling(factor):
        return calling(eval("lambda x: x * FACTOR", {"FACTOR": factor}))

    def custom(factor):
        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                return x * factor

        return torch.jit.trace(lambda x: Scale.apply(x), X)

    assert tv.compare(scaling(2), scaling(2))
    assert not tv.compare(scaling(3), scaling(2)) and not tv.compare(custom(3), custom(2))


@pytest.mark.jax_graphs
def test_the_keys_of_a_traced_functions_result_count():
    def traced(key):
        return jax.jit(lambda x: {key: x + 1}).trace(1.0)

    assert tv.compare(traced("loss"), traced("loss")) and not tv.compare(traced("a"), traced("b"))


@pytest.mark.parametrize("name", CAPTURES)
def test_the_sign_of_a_zero_counts_unless_a_tolerance_is_given(name):
    class Reciprocal(nn.Module):
        def __init__(self, zero):
            super().__init__()
            self.register_buffer("scale", torch.tensor([zero, 1, 2, 3]))

        def forward(self, x):
            return 1 / (x * self.scale)

    assert not torch.equal(Reciprocal(-0.0)(X), Reciprocal(0.0)(X))
    actual, expected = (CAPTURES[name](Reciprocal(zero)) for zero in (-0.0, 0.0))
    result = tv.compare(actual, expected)
    assert not result and "the sign of a zero" in repr(result)
    assert tv.compare(actual, expected, atol=0)


@pytest.mark.jax_graphs
def test_a_weakly_typed_result_counts():
    functions = lambda: jnp.full(3, 2.0), lambda: jnp.full(3, 2.0, jnp.float32)
    assert len({(function() * jnp.bfloat16(1)).dtype for function in functions}) == 2
    result = tv.compare(*(jax.make_jaxpr(function)() for function in functions))
    assert not result and "weak type of outputs" in first_line(result)


@pytest.mark.jax_graphs
def test_a_custom_derivative_rule_counts():
    def forwards(factor):
        rounded = jax.custom_jvp(jnp.floor)
        rounded.defjvps(lambda tangent, result, x: tangent * factor)
        return rounded

    def backwards(factor):
        double = jax.custom_vjp(lambda x: x * 2)
        double.defvjp(lambda x: (x * 2, None), lambda _, cotangent: (cotangent * factor,))
        return double

    def compared(*functions):
        def looped(function):
            return lambda x: jax.lax.while_loop(lambda v: v < 9, function, jax.nn.relu(x))

        return tv.compare(*(jax.make_jaxpr(looped(each))(1.0) for each in functions))

    for custom in (forwards, backwards):
        assert compared(custom(2.0), custom(2.0))
        assert "custom derivative rule differs" in first_line(compared(custom(3.0), custom(2.0)))
    assert compared(backwards(None), backwards(None))._verdict is Verdict.INCOMPLETE


@pytest.mark.jax_graphs
def test_where_a_result_is_made_counts():
    def constant(device):
        table = jax.device_put(jnp.arange(3.0), device)
        return jax.make_jaxpr(lambda x: x + table)(np.ones(3, np.float32))

    def placed(device):
        sharding = jax.sharding.SingleDeviceSharding(device)
        return jax.make_jaxpr(jax.jit(jnp.sin, out_shardings=sharding))(1.0)

    first, second = jax.devices()[:2]
    for capture in (constant, placed):
        assert tv.compare(capture(first), capture(first))
        assert not tv.compare(capture(second), capture(first))


@pytest.mark.jax_graphs
def test_a_body_among_the_constants_is_compared_as_a_graph():
    def reduced(combine):
        def body(a, b):
            return a[0] + b[0], combine(a[1], b[1])

        return jax.make_jaxpr(lambda x: jax.lax.reduce((x, x), (0.0, 0.0), body, [0]))(jnp.ones(3))

    assert tv.compare(reduced(jnp.maximum), reduced(jnp.maximum))
    assert not tv.compare(reduced(jnp.minimum), reduced(jnp.maximum))


def reloaded(scripted):
    file = io.BytesIO()
    torch.jit.save(scripted, file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("name", ["trace", "script"])
def test_a_loaded_program_matches_the_live_one_and_no_other(name):
    loaded, changed = reloaded(CAPTURES[name](network())), network()
    assert tv.compare(loaded, CAPTURES[name](network()))
    changed[1].scale = 0.25
    assert not tv.compare(CAPTURES[name](changed), loaded)


def test_a_traces_example_inputs_do_not_count():
    trace = CAPTURES["trace"](network())
    assert tv.compare(torch.jit.trace(network(), X[:1]), trace)
    assert tv.compare(reloaded(trace).forward, trace.forward)


def test_a_trace_that_saving_changes_does_not_match_its_file():
    scaled, floored = (
        torch.jit.trace(f, X.long()) for f in (lambda x: x * 0.5, lambda x: x // 0.5)
    )
    assert tv.compare(reloaded(scaled), scaled)
    assert tv.to_python(reloaded(scaled)).load()(X.long()).dtype == reloaded(scaled)(X.long()).dtype
    assert reloaded(floored)(X.long()).dtype != floored(X.long()).dtype
    assert not tv.compare(reloaded(floored), floored)


def test_a_dropout_that_starts_to_train_is_no_new_layer():
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 4))
    result = tv.compare(*(CAPTURES["export"](model.train(mode)) for mode in (True, False)))
    assert first_line(result).startswith("mismatch: 1 of 5 statements differs, in module 1 · ")
