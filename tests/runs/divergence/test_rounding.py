"""Each rule's estimate of the error that an op passes on, against the error that it really does."""

import pytest
import torch
from torch.nn import functional

import jupyter_tensorview as tv
from jupyter_tensorview.runs.divergence import rounding
from jupyter_tensorview.runs.divergence.dataflow import Dataflow

GIVEN = 1e-3
A, B = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0))
ILL_CONDITIONED = torch.linalg.qr(A).Q * torch.logspace(0, -3.5, 64) @ torch.linalg.qr(B).Q
#: For each kind: an op, and an input at which its gain is unlike that of other kinds.
CASES = {
    "move": (lambda x: x.double(), A),
    "slice": (lambda x: x[:32], A),
    "select": (lambda x: x.flip(0), A),
    "add": (lambda x: x - 20, A + 20),
    "sum": (lambda x: x.sum(1), A - 0.95 * A.mean(1, keepdim=True)),
    "mean": (lambda x: x.mean(1), A - 0.95 * A.mean(1, keepdim=True)),
    "matmul": (lambda x: x @ B, A),
    "conv": (lambda x: functional.conv1d(x, B.view(16, 64, 4)[..., :3]), A[None]),
    "attention": (
        lambda x: functional.scaled_dot_product_attention(x, B[None, None], B.flip(0)[None, None]),
        A[None, None],
    ),
    "exp": (torch.exp, A / 10 + 20),
    "log": (torch.log, A / 50 + 1),
    "activation": (torch.relu, A),
    "step": (torch.round, A.repeat(16, 1)),
    "product": (lambda x: x * B, A),
    "norm": (lambda x: functional.layer_norm(x, [64]), A + 1),
    "solve": (torch.inverse, ILL_CONDITIONED),
    "other": (lambda x: x**3, A),
}


@pytest.mark.parametrize("kind", rounding._RULES)
def test_an_estimate_is_within_a_factor_of_two(kind):
    result, ratio = estimated(*CASES[kind])
    assert result.kind == kind and 0.5 < ratio < 2


def test_a_finite_mask_adds_nothing_to_the_estimate_for_a_softmax():
    mask = torch.full((64, 64), -1e6).triu(1)
    assert 0.5 < estimated(lambda x: (x + mask).softmax(-1), A)[1] < 2


def test_a_product_of_a_batch_sums_over_one_axis_alone():
    left, right = A.view(256, 4, 4), B.view(256, 4, 4)
    assert 0.5 < estimated(lambda x: torch.bmm(x, right), left)[1] < 2


def test_each_item_of_a_foreach_op_has_its_own_rounding():
    flow = Dataflow(tv.record(lambda x: torch._foreach_sin([x.half(), x]), A)._kept)
    assert {result.coarsest for result in flow.results} == {"float16", "float32"}


def estimated(function, x):
    """The result's node, and its estimated error over the real one, for an input that is off."""
    exact = function(x)
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(1))
    real = (function(x * (1 + GIVEN * noise)) - exact).norm() / exact.norm()
    flow = Dataflow(tv.record(function, x)._kept)
    given = {flow.node_of[value]: GIVEN for _, value in flow.run.arguments}
    (result,) = flow.results
    return result, rounding.explained_errors(flow.nodes, given)[result.index] / real
