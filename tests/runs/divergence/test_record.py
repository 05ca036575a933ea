"""What `record` keeps, and under which keys."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from onnx import TensorProto, helper
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.runs.values import store


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.act, self.skip = nn.Linear(4, 4), nn.ReLU(inplace=True), nn.Identity()
        self.rnn = nn.GRU(4, 3)

    def forward(self, x):
        hidden = self.act(self.fc(self.skip(x)))
        return self.rnn(self.act(hidden - 0.1))[0]


def test_a_module_gives_its_output_as_it_was_before_later_writes():
    torch.manual_seed(0)
    model, x = Block(), torch.randn(5, 4)
    run = tv.record(model, x)
    before = model.fc(x)
    assert before.min() < 0 and torch.equal(run["fc"], before)
    assert torch.equal(run["skip"], x)
    first, second = run["act"]
    assert torch.equal(first, before.relu()) and torch.equal(second, (first - 0.1).relu())
    assert torch.equal(run["rnn"], run.output) and torch.equal(run["rnn[1]"][0], run.output[-1])


def test_it_gives_the_result_and_the_display_of_a_probe():
    x = torch.tensor([1.0, -1.0])
    run, probe = tv.record(torch.log, x), tv.probe(torch.log, x)
    assert str(run) == str(probe) and run._repr_html_() == probe._repr_html_()
    assert run.first_nan == probe.first_nan and run.first_nan.op == "log"


def test_the_keys_and_a_wrong_one():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Tanh())
    run = tv.record(lambda x: model(x).tanh().tanh(), torch.ones(1, 2))
    keys = ["0", "1", "x", "output", "0/t", "0/mm", "1/tanh", "tanh", "tanh_1", "0.weight"]
    assert run.keys() == run._ipython_key_completions_() == keys and "0/mm" in run
    with pytest.raises(KeyError, match=r"no value '0\.wieght': did you mean '0\.weight'"):
        run["0.wieght"]


def test_nothing_that_happens_afterwards_changes_a_value():
    layer, x = nn.Linear(3, 2), torch.ones(3)
    weight = layer.weight.detach().clone()
    run = tv.record(lambda x: layer(x.mul_(2)), x)
    layer.weight.data.zero_()
    run["x"].zero_()
    assert torch.equal(run["layer.weight"], weight) and torch.equal(run["x"], torch.ones(3))


def test_views_and_writes_through_them():
    def fill(x):
        out = torch.zeros(2, 3)
        for row in range(2):
            out[row] = x * (row + 1)
        return out.T[1:].expand(4, 2, 2)

    run = tv.record(fill, torch.arange(3.0))
    assert torch.equal(run["zeros"], torch.zeros(2, 3))
    assert torch.equal(run["output"], fill(torch.arange(3.0)))


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.int16, torch.complex64]
)
def test_a_value_comes_back_in_its_dtype(dtype):
    x = torch.arange(6.0).reshape(2, 3).T
    value = tv.record(lambda x: x.to(dtype), x)["output"]
    assert value.dtype == dtype and torch.equal(value.to(torch.complex64).real, x)


@pytest.mark.jax_graphs
def test_a_named_scope_of_jax_is_a_module():
    def function(x):
        with jax.named_scope("inner"):
            y = jnp.tanh(x)
        return y * 2

    x = jnp.arange(3, dtype=jnp.bfloat16)
    value = tv.record(function, x)["inner"]
    assert isinstance(value, jax.Array) and value.dtype == jnp.bfloat16
    assert np.array_equal(value, jnp.tanh(x))


def test_gradients_have_keys():
    layer = nn.Linear(2, 1)
    run = tv.record(lambda x: layer(x).sum(), torch.tensor([[3.0, 4.0]]), backward=True)
    assert run["layer.weight.grad"].tolist() == [[3.0, 4.0]] and layer.weight.grad is None


def test_past_the_budget_values_go_to_a_file(monkeypatch):
    monkeypatch.setattr(store, "MEMORY_BUDGET", 1000)
    x = torch.randn(10, 20)
    run = tv.record(lambda x: (x.T.sin() > 0).sum(0) + 1, x)
    assert torch.equal(run["sin"], x.T.sin()) and torch.equal(run["output"], run.output)
    in_memory = [block for block in run._kept.blocks if isinstance(block.base, np.ndarray)]
    assert sum(block.nbytes for block in in_memory) <= 1000


def test_a_value_that_cannot_be_kept_says_why():
    run = tv.record(lambda x: x.to_sparse().to_dense(), torch.eye(2))
    with pytest.raises(LookupError, match="was not kept: it is sparse"):
        run["_to_sparse"]


def test_values_before_an_exception_are_kept():
    run = tv.record(lambda x: x.exp() @ x, torch.zeros(2, 3))
    assert isinstance(run.error, RuntimeError) and torch.equal(run["exp"], torch.ones(2, 3))


def test_a_comparison_keeps_no_run_alive():
    run = tv.record(torch.sin, torch.ones(20))
    kept = weakref.ref(run._kept)
    gc.disable()
    try:
        result = tv.compare(run, run)
        del run
        assert result and kept() is None
    finally:
        gc.enable()


def test_interleaved_onnx_modules_each_give_one_value():
    steps = [("a", "Neg", "x", "p"), ("b", "Abs", "x", "q"), ("a", "Exp", "p", "r")]
    nodes = [helper.make_node(op, [x], [y], f"/{module}/{op}") for module, op, x, y in steps]
    x, q, r = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xqr")
    model = helper.make_model(helper.make_graph(nodes, "graph", [x], [q, r]))
    assert tv.record(model, np.zeros(1, np.float32))["a"].tolist() == [1.0]
