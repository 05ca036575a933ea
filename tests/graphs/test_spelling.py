"""Each operator prints by its public name, and computes the same bits as the operator does."""

import pytest
import torch
import torch.nn.functional as F  # noqa: F401 - for the calls below
from torch.fx.experimental.proxy_tensor import make_fx

from .checks import assert_agrees, quietly

# Each of these, traced, prints as itself.
CALLS = [
    "x + y",
    "1 - x",
    "x % 2 // y",
    "(-2) ** x",
    "x @ y.T",
    "~(x > y) | (x == 1)",
    "torch.add(x, y, alpha=2)",
    'torch.div(x, y, rounding_mode="floor")',
    "x[:, 1:]",
    "x[-1][::2]",
    "x[x > 1]",
    "x.view(3, 2).permute(1, 0)",
    "x.sum([0], keepdim=True)",
    "x.clamp(min=0.5)",
    "x.to(torch.int32)",
    "x.mul_(y)",
    "torch.cat([x, y], dim=1)",
    "torch.where(x > 1, x, y)",
    'torch.einsum("ab,cb->ac", x, y)',
    "torch.linalg.vector_norm(x, ord=1)",
    "torch.fft.rfft(x)",
    "F.linear(x, y)",
    "F.softmax(x, dim=-1)",
    'F.gelu(x, approximate="tanh")',
    "F.silu(x, inplace=True)",
    "F.layer_norm(x, [3], eps=0.1)",
    "F.dropout(x, 0.5)",
    'F.cross_entropy(x, y, reduction="sum")',
    "F.pad(x, [1, 0], value=2.0)",
]
# The function of the same name in Python has other defaults or other results than the operator.
TRAPS = [
    "F.mse_loss(x, y)",
    "F.kl_div(x, y, reduction='mean')",
    "F.binary_cross_entropy_with_logits(x, y)",
    "torch.unique_consecutive(x)",
    "torch.ops.aten.div.Tensor(7, x)",
    "torch.ops.aten.index.Tensor(x, [torch.tensor(1)]).add_(1)",
    "x.uniform_(0, 3)",
    "torch.norm(x, 3)",
    "torch.add(x, y, out=y)",
    "F.conv_transpose1d(x[None], y[:, None], stride=2)",
    "F.interpolate(x[None], scale_factor=2.0, mode='linear')",
    "F.batch_norm(x, y[0], y[1], training=True)",
]


def arguments():
    return torch.arange(1.0, 7).view(2, 3), torch.tensor([[3.0, 0.5, 7], [2, 5, 1]])


def function_of(text):
    return eval(f"lambda x, y: {text}", globals())


@pytest.mark.parametrize("text", CALLS)
def test_prints_as_it_was_written(text):
    module = make_fx(function_of(text), pre_dispatch=True)(*arguments())
    source = assert_agrees(module, function_of(text), [arguments()])
    assert source.replace("x_1", "x").replace("y_1", "y").endswith(f"    return {text}\n")


@pytest.mark.parametrize("text", CALLS + TRAPS)
def test_runs_the_same_at_every_level(text):
    with quietly():
        graphs = [
            make_fx(function_of(text), pre_dispatch=True)(*arguments()),
            make_fx(function_of(text))(*arguments()),
            torch.jit.trace(function_of(text), arguments(), check_trace=False),
        ]
        for graph in graphs:
            assert_agrees(graph, graph, [arguments()])
