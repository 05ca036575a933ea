"""What a recorder tells any consumer."""

import jax
import jax.numpy as jnp
import pytest
import torch
from torch import nn

from jupyter_tensorview.options import Options
from jupyter_tensorview.runs.events import EventConsumer
from jupyter_tensorview.runs.recording.calls import UserCall
from jupyter_tensorview.runs.recording.driver import run_probe


class Log(EventConsumer):
    keeps_values = True

    def __init__(self, function, *args, backward=False):
        self.ops, self.modules, self.boundaries = [], [], []
        self.on_op, self.on_module = self.ops.append, self.modules.append
        self.on_boundary = self.boundaries.append
        self.outcome = run_probe(UserCall(function, args, {}, backward), Options(), [self])


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.skip = nn.Tanh(), nn.Identity()

    def forward(self, x):
        return self.skip(self.cell(self.cell(x))).sum()


def test_each_call_of_a_module_gives_its_own_value():
    log = Log(Twice(), torch.ones(2, requires_grad=True), backward=True)
    tanh = [op.call.op for op in log.ops if op.call.site.scope]
    assert tanh == ["tanh", "tanh", "tanh_backward", "tanh_backward"]
    first, second = (op.outputs[0].state for op in log.ops[:2])
    assert [(each.scope.path, each.outputs) for each in log.modules] == [
        ("cell", [("", first)]),
        ("cell", [("", second)]),
        ("skip", [("", second)]),
    ]
    crossed = [(each.role, each.name) for each in log.boundaries]
    assert crossed == [("argument", "x"), ("output", ""), ("gradient", "x")]
    assert not torch.nn.modules.module._global_forward_hooks


@pytest.mark.jax_graphs
def test_a_named_scope_gives_its_last_value():
    def function(x):
        for _ in range(2):
            with jax.named_scope("block"):
                x = jnp.sin(jnp.cos(x))
            x = jnp.exp(x)
        return x

    log = Log(function, jnp.ones(2))
    sines = [op.outputs[0].state for op in log.ops if op.call.op == "sin"]
    assert [each.outputs[0][1] for each in log.modules] == sines


def test_a_write_through_a_view_is_an_input_of_the_base_that_is_read_later():
    def function(x):
        cache = torch.zeros(2, 2)
        cache[0] = x
        return cache + 1

    ops = {op.call.op: op for op in Log(function, torch.ones(2)).ops}
    sources = [ops[name].outputs[0].state for name in ("zeros", "copy_")]
    assert [each.state for each in ops["update"].inputs] == sources
    assert ops["add"].inputs[0].state is ops["update"].outputs[0].state


def test_listed_ops_are_matched_to_events():
    log = Log(lambda x: x.exp().sum(), torch.ones(2))
    listed = log.outcome.snapshot.program.ops
    for op in log.ops:
        assert listed[op.index].outputs == [log.outcome.values[op.outputs[0].state]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("offset", [0, 5, 1e4])
def test_the_statistics_of_a_large_value_agree_with_float64(dtype, offset):
    x = (torch.randn(300, 700, generator=torch.Generator().manual_seed(0)) + offset).to(dtype)
    for op in Log(lambda x: (x.t() * 1)[::2].clone(), x).ops:
        (output,) = op.outputs
        found, exact = output.state.statistics, output.tensor.double()
        assert (found.size, found.min, found.max) == (exact.numel(), exact.min(), exact.max())
        assert found.mean == pytest.approx(exact.mean().item(), rel=1e-5, abs=1e-6)
        assert found.std == pytest.approx(exact.std(correction=0).item(), rel=1e-4)
