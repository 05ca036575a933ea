"""The results of a run are those of the code that really runs."""

import copy
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.extend.core import Primitive
from jax.interpreters import mlir
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.runs.recording.calls import UserCall
from jupyter_tensorview.runs.recording.saved_state import SavedState

X = torch.linspace(-1, 1, 12).reshape(4, 3)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def scaled_by(factor):
    return lambda graph, _: lambda *args: [y * factor for y in graph(*args)]


def test_the_output_is_the_compiled_one():
    layer = nn.Sequential(nn.Linear(3, 3))
    wrong = torch.compile(layer, backend=scaled_by(1.5))
    run = tv.record(lambda x: wrong(x) + 1, X)
    assert torch.equal(run.output, layer(X) * 1.5 + 1) and torch.equal(run["output"], run.output)
    assert torch.equal(run["0"], layer(X)) and run._kept.compiled.differs


@pytest.mark.parametrize("factor", [1, 1 + 1e-6])
def test_rounding_is_no_difference(factor):
    run = tv.record(torch.compile(lambda x: x.exp(), backend=scaled_by(factor)), X)
    assert torch.equal(run["output"], X.exp() * factor)
    assert (run._kept.compiled.compiler, run._kept.compiled.differs) == ("torch.compile", False)
    assert "compiled(" not in str(run)


def test_the_verdict_is_about_the_compiled_result():
    broken = tv.probe(torch.compile(lambda x: x.exp(), backend=scaled_by(torch.nan)), X)
    assert broken.culprit.op == "compiled"
    mended = torch.compile(lambda x: x.log(), backend=lambda graph, _: lambda x: [x.abs()])
    result = tv.probe(mended, X)
    assert result.culprit is None and result.first_nan.op == "log"


def test_an_error_of_the_compiler_is_the_calls():
    result = tv.probe(torch.compile(lambda x: x.exp(), backend=lambda *_: 1 / 0), X)
    assert "ZeroDivisionError" in str(result.error) and result.culprit.op == "compiled"


class Training:
    """A step that changes every kind of state."""

    def __init__(self, backend=None):
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        self.model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())
        self.forward = torch.compile(self.model, backend=backend) if backend else self.model
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.steps, self.losses, self.total = 0, [], np.zeros(1)
        self.generators = np.random.default_rng(0), torch.Generator().manual_seed(0)

    def draw(self):
        own = self.generators[0].random() + torch.rand((), generator=self.generators[1]).item()
        return own + random.random() + np.random.rand() + torch.rand(()).item()

    def step(self, x):
        loss = self.forward(x.mul_(self.draw())).exp().mean()
        loss.backward()
        self.optimizer.step()
        self.model[0].bias.data = self.model[0].bias.data + 1
        self.steps += 1
        self.total += 1
        self.losses.append(loss.item())

    def state(self):
        grads = [weight.grad for weight in self.model.parameters()]
        moments = self.optimizer.state_dict()["state"]
        own = self.steps, self.losses, self.total, self.draw()
        return copy.deepcopy((self.model.state_dict(), grads, moments, own))


def test_state_and_random_numbers_advance_once():
    plain, x = Training(), X.clone()
    plain.step(x), plain.step(x)
    expected = plain.state()
    compiled, y = Training("eager"), X.clone()
    for _ in range(2):
        summary = tv.record(compiled.step, y)._kept.compiled
        assert (summary.differs, summary.is_random, summary.why_not_run) == (False, True, "")
    torch.testing.assert_close((compiled.state(), y), (expected, x), rtol=0, atol=0)


@pytest.mark.parametrize("call", [lambda f, x: f(x), tv.record])
def test_saved_state_undoes_any_number_of_calls(call):
    expected = Training().state()
    training, x = Training("eager"), X.clone()
    saved = SavedState(UserCall(training.step, [x], {}, False))
    with saved.op_by_op():
        call(training.step, x)
    saved.restore()
    training.step(x)
    assert training.steps == 1
    saved.restore()
    torch.testing.assert_close((training.state(), x), (expected, X), rtol=0, atol=0)


def test_a_call_that_reads_an_iterator_is_made_once():
    batches, double = iter([X, -X]), torch.compile(lambda x: x * 2, backend="eager")
    run = tv.record(lambda: double(next(batches)))
    assert torch.equal(run.output, X * 2) and torch.equal(next(batches), -X)
    assert "iterator batches" in run._kept.compiled.why_not_run


def test_a_lazy_module_is_initialised_once():
    model, plain = (nn.Sequential(nn.LazyBatchNorm1d()) for _ in range(2))
    run = tv.record(torch.compile(model, backend="eager"), X)
    assert torch.equal(run.output, plain(X)) and "lazy" in run._kept.compiled.why_not_run
    assert torch.equal(model[0].running_mean, plain[0].running_mean)


@pytest.mark.jax_graphs
def test_an_array_that_jit_gives_back_as_it_was_is_no_change():
    state = {"weight": jnp.ones(2), "count": jnp.zeros(())}
    step = jax.jit(lambda state: {**state, "count": state["count"] + 1})
    run = tv.record(lambda: state.update(step(state)))
    assert [name for name, _ in run._kept.changes] == ["state.count"]


def test_gradients_are_the_compiled_ones():
    x = X.clone().requires_grad_()
    run = tv.record(torch.compile(lambda x: x.sum(), backend=scaled_by(3)), x, backward=True)
    assert (run["x.grad"] == 3).all() and x.grad is None


@pytest.mark.jax_graphs
@pytest.mark.parametrize("backward", [False, True])
def test_jit_gives_its_own_result(backward):
    doubled_if_compiled = Primitive("doubled_if_compiled")
    doubled_if_compiled.def_impl(jnp.asarray)
    doubled_if_compiled.def_abstract_eval(lambda x: x)
    mlir.register_lowering(doubled_if_compiled, mlir.lower_fun(lambda x: 2 * x, False))
    function = jax.jit(lambda x: x.sum() * doubled_if_compiled.bind(jnp.ones(())))
    run = tv.record(function, jnp.ones(3), backward=backward)
    assert run["output"] == run.output == 6 and run["mul"] == 3
    assert not backward or run["x.grad"].tolist() == [2, 2, 2]
    assert (run._kept.compiled.compiler, run._kept.compiled.differs) == ("jax.jit", True)
