"""The verdict on two runs is that on all their results, whatever the ops between them."""

import copy
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.notebook.requests import answer
from jupyter_tensorview.runs.facts import Precision
from jupyter_tensorview.tensors.live import handles
from jupyter_tensorview.view import PAYLOAD_TYPE

from .test_verdicts import X, compare, lines, mlp

F = mlp(depth=1)
HALF = copy.deepcopy(F).bfloat16()


@pytest.mark.parametrize(
    ("actual", "expected", "headline"),
    [
        (
            lambda x: (F(x), 3),
            lambda x: (F(x), 4),
            "The outputs differ: output[1] is 3, against 4.",
        ),
        (
            lambda x: {"y": F(x), "mode": "train"},
            lambda x: {"y": F(x), "mode": "eval"},
            "The outputs differ: output.mode is 'train', against 'eval'.",
        ),
        (
            lambda x: (F(x), None),
            lambda x: (F(x), x),
            "The outputs differ: output[1] is None, against a tensor of shape (8, 16).",
        ),
        (
            lambda x: F(x)[None],
            F,
            "The outputs differ: output has shape (1, 8, 16), against (8, 16).",
        ),
        (
            lambda x: (F(x), [*range(9)]),
            lambda x: (F(x), [*range(8), 0]),
            "The outputs differ: output[1] differs in 11% of its values: "
            "it has 8 at [8], where 0 is expected.",
        ),
        (
            lambda x: (F(x), x),
            F,
            "Incomplete: output[1] is returned only by the actual run.",
        ),
        (
            lambda x: {"a": F(x)},
            lambda x: {"b": F(x)},
            "Incomplete: output.a is returned only by the actual run.",
        ),
        (
            lambda x: F(x)[:-1],
            F,
            "Incomplete: output agrees with [0:7] of the expected one, "
            "whose rest has no counterpart.",
        ),
        (
            lambda x: F(x) is None or None,
            lambda x: F(x) is None or None,
            "Incomplete: output is None in both runs, and neither changed anything.",
        ),
    ],
)
def test_what_differs_or_is_not_compared(actual, expected, headline):
    result = compare(actual, expected)
    assert lines(result)[0] == headline and not result and result.mismatched


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (lambda x: (F(x), 1), lambda x: {"y": F(x), "n": 1}),
        (lambda x: {"n": 1, "y": F(x)}, lambda x: SimpleNamespace(y=F(x), n=1)),
        (F, lambda x: SimpleNamespace(loss=None, logits=F(x))),
        (lambda x: F(x).flatten().tolist(), lambda x: (F(x) / 3 * 3).flatten().tolist()),
        (lambda x: F(x.mul_(1)), F),
    ],
)
def test_results_that_agree_in_another_container(actual, expected):
    assert compare(actual, expected, X.clone())


def in_bfloat16(x):
    return HALF(x.bfloat16()).float()


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (lambda x: (F(x), x), lambda x: (x, F(x))),
        (lambda x: {1: F(x)}, lambda x: {2: F(x)}),
        (lambda x: ((F(x), x), x), lambda x: (F(x), (x, x))),
        (lambda x: F(x).round().long(), lambda x: F(x).round()),
        (lambda x: torch.fft.fft(x).conj(), torch.fft.fft),
        (lambda x: (in_bfloat16(x), 0.1), lambda x: (in_bfloat16(x), 0.103)),
        (lambda x: in_bfloat16(x).sum().item() * 1.03, lambda x: in_bfloat16(x).sum().item()),
        (lambda x: (x * 1.2).masked_fill(x > -1, 1e9), lambda x: x.masked_fill(x > -1, 1e9)),
    ],
)
def test_results_that_only_look_alike(actual, expected):
    assert not compare(actual, expected)


def test_a_python_value_may_carry_the_rounding_of_a_tensor():
    assert compare(lambda x: 2 ** in_bfloat16(x).mean().item(), lambda x: 2 ** F(x).mean().item())
    assert compare(lambda x: in_bfloat16(x)[:, :3].tolist(), lambda x: F(x)[:, :3].tolist())


def test_a_value_that_is_stored_under_another_key():
    def run(key):
        return tv.record(lambda x, store: store.update({key: F(x)}) or x, X, {})

    assert tv.compare(run("keys"), run("keys")) and not tv.compare(run("keys"), run("values"))


def test_another_order_of_axes_agrees_and_is_named():
    result = compare(
        lambda x: F(x).view(2, 1, 4, 16).movedim(3, 1), lambda x: F(x).view(2, 1, 4, 16)
    )
    assert result
    assert "The layouts differ: output agrees with its axes in the order (0, 2, 3, 1)." in lines(
        result
    )


def test_an_agreement_gives_its_error_and_what_its_dtype_could_hide():
    result = compare(in_bfloat16, F)
    assert lines(result)[:2] == [
        f"The runs agree: the outputs are {100 * result.relative_error:.2g}% apart, "
        "as bfloat16 explains.",
        "bfloat16 could hide a small fault, such as a wrong eps. To find one, run both in float32.",
    ]


def train(how):
    model = mlp(depth=2)
    optimizer = torch.optim.SGD((model[2] if how == "last layer" else model).parameters(), lr=0.5)

    def step(x):
        for part in x.chunk(2 if how == "accumulated" else 1):
            hidden = model[:2](part)
            (
                model[2:](hidden.detach() if how == "detached" else hidden).square().sum() / 8
            ).backward()
        if how != "no step":
            optimizer.step()

    return tv.record(step, X)


@pytest.mark.parametrize(
    ("how", "headline"),
    [
        (
            "no step",
            "The runs leave different state: weight 0.weight is changed only by the expected",
        ),
        ("last layer", "The runs leave different state: weight 0.weight is changed only by the"),
        ("detached", "The gradients differ: 0.bias.grad is computed only by the expected run."),
        ("accumulated", "The runs agree: "),
    ],
)
def test_a_training_step(how, headline):
    result = tv.compare(train(how), train("whole"))
    assert str(result).startswith(headline) and bool(result) == (how == "accumulated")


def test_a_write_to_the_wrong_argument():
    def run(target):
        def write(x, keys, values):
            (keys, values)[target][3] = F(x)[0].detach()

        return tv.record(write, X, torch.zeros(4, 16), torch.zeros(4, 16))

    assert tv.compare(run(0), run(0)) and not tv.compare(run(0), run(1))


def test_the_gradients_of_layers_that_have_other_numbers():
    def run(model):
        return tv.record(lambda x: model(x).sum(), X, backward=True)

    shifted = nn.Sequential(nn.Identity(), nn.Identity(), *mlp())
    assert tv.compare(run(shifted), run(mlp()))
    shifted[7] = nn.ReLU()
    assert tv.compare(run(shifted), run(mlp())).first_divergence.module == "7"


def test_a_function_of_plain_numpy_is_judged_by_its_results():
    def run(eps):
        return tv.record(lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True) + eps), X.numpy())

    same, other = tv.compare(run(1e-6), run(1e-6)), tv.compare(run(1e-4), run(1e-6))
    assert same and "judged by their results alone" in str(same)
    assert not other and other.first_divergence is None


def test_a_wrong_compiler_is_blamed_and_no_op_is():
    def backend(graph, inputs):
        return lambda *args: [y * 1.5 for y in graph(*args)]

    result = compare(torch.compile(F, backend=backend), F)
    assert lines(result)[0] == "Compilation makes the difference: output is 50% off."
    assert "tv.check.compiled" in lines(result)[1] and result.first_divergence is None


@pytest.mark.jax_graphs
def test_the_op_that_reads_a_wrong_compiled_result_is_not_blamed():
    import jax
    from jax.extend.core import Primitive
    from jax.interpreters import mlir

    double = Primitive("double")
    double.def_impl(lambda x: x * 2)
    double.def_abstract_eval(lambda x: x)
    mlir.register_lowering(double, mlir.lower_fun(lambda x: x * 2.02, multiple_results=False))

    x = jax.numpy.linspace(1, 2, 50)
    actual = tv.record(lambda x: jax.numpy.sin(jax.jit(lambda x: double.bind(x))(x)), x)
    result = tv.compare(actual, tv.record(lambda x: jax.numpy.sin(double.bind(x)), x))
    assert lines(result)[0].startswith("Compilation makes the difference")
    assert result.first_divergence is None


def test_tf32_is_rounding_only_where_it_was_allowed():
    def rounded(x):
        return (x.view(torch.int32) & -(2**13)).view(torch.float32)

    class Tf32(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            is_product = func is torch.ops.aten.addmm.default
            return func(*(map(rounded, args) if is_product else args), **kwargs or {})

    with Tf32():
        actual = tv.record(F, X)
    assert tv.compare(actual, tv.record(F, X)).first_divergence.op == "addmm"
    actual._kept = dataclasses.replace(actual._kept, precision=Precision(("cuda",), matmul="tf32"))
    assert "as tf32 explains" in lines(tv.compare(actual, tv.record(F, X)))[0]


class Adapted(nn.Module):
    def __init__(self, base, size):
        super().__init__()
        self.base, self.down, self.up = base, nn.Linear(16, 4, False), nn.Linear(4, 16, False)
        self.up.weight.data *= size

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


@pytest.mark.parametrize("size", [0.0, 0.01])
def test_an_adapter_that_was_not_loaded_differs_unless_it_is_untrained(size):
    tuned = nn.Sequential(Adapted(F[0], size), F[1])
    result = compare(HALF, tuned, X.bfloat16())
    assert bool(result) == (size == 0)
    assert ("2 weights that the actual run lacks: 0.down.weight" in str(result)) == (size > 0)


def test_a_comparison_of_temporaries_can_be_explored(monkeypatch):
    monkeypatch.setattr(handles.listening, "is_set", lambda: True)
    result = compare(lambda x: F(x) * 2, lambda x: F(x) * 3)
    _, metadata = result._repr_mimebundle_()
    token = metadata[PAYLOAD_TYPE]["token"]
    del result
    for key in ("actual", "expected", "0"):
        assert "result" in answer({"ask": "tensor", "key": key, "token": token})


def test_the_weights_of_an_output_that_is_not_compared_are_no_mismatch():
    pooler = mlp(seed=1, depth=1)
    result = compare(in_bfloat16, lambda x: (F(x), pooler(x)))
    assert lines(result)[0] == "Incomplete: output[1] is returned only by the expected run."


def test_objects_of_two_classes_do_not_agree_by_their_attributes():
    def run(distribution):
        return tv.record(lambda x: {"policy": distribution(x.tanh(), 1.0)}, torch.ones(3))

    normal, laplace = torch.distributions.Normal, torch.distributions.Laplace
    result = tv.compare(run(normal), run(laplace))
    assert not result and "output.policy is a Normal, against a Laplace" in str(result)
    assert tv.compare(run(normal), run(normal))
