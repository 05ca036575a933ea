"""Harm that leaves no NaN in the output."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv

ROWS = torch.tensor([[300.0, 1.0], [2.0, 1.0]]).half()


def normed(x):
    """Its first row overflows, and comes out as zeros."""
    return x * x.pow(2).mean(-1, keepdim=True).rsqrt()


@pytest.mark.parametrize(
    ("select", "is_harm"),
    [
        (lambda y, first: torch.where(first, y, 1), True),
        (lambda y, first: torch.where(first, 1, y), False),
        (lambda y, first: torch.where(~first, 1, y), True),
        (lambda y, first: y.masked_fill(first, 1), False),
        (lambda y, first: y.masked_fill(~first, 1), True),
        (lambda y, first: torch.where(first, y @ y, 1), True),
        (lambda y, first: torch.where(first & False, y @ y, 1), False),
        (lambda y, first: y[0], True),
    ],
)
def test_an_overflow_is_harm_if_it_is_selected(select, is_harm):
    first = torch.tensor([[True], [False]])
    culprit = tv.probe(lambda x: select(normed(x), first), ROWS).culprit
    assert (culprit and culprit.op) == ("pow" if is_harm else None)


@pytest.mark.jax_graphs
def test_an_overflow_that_jax_selects():
    x = jnp.array([300.0, 1.0], jnp.float16)
    assert tv.probe(lambda x: jnp.where(x > 9, 1 / (x * x), x), x).culprit
    assert not tv.probe(lambda x: jnp.where(x > 9, x, 1 / (x * x)), x).culprit


def assigned(x, out):
    out[:] = x.log().numpy()
    return x


def through_torch(x, out):
    torch.from_numpy(out).copy_(x).log_()
    return x


@pytest.mark.parametrize("function", [assigned, through_torch])
def test_a_nan_left_in_a_numpy_array(function):
    result = tv.probe(function, -torch.ones(2), np.zeros(2, np.float32))
    assert result.culprit.op.startswith("log") and "left in argument out" in str(result)


def test_a_nan_that_an_array_had_before_is_not_the_calls():
    def function(x, log):
        log[0] = x.sum()
        return x

    assert tv.probe(function, torch.ones(2), np.full(3, np.nan)).culprit is None


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("rows", [1, 3, 0])
def test_a_large_weight_is_blamed_even_if_it_meets_only_zeros(bad, rows):
    layer = torch.nn.Linear(200, 200)
    layer.weight.data[3, 4] = bad
    result = tv.probe(lambda x: layer(x).isnan().any(), torch.zeros(rows, 200))
    assert result.culprit.op == "weight layer.weight" and "at [3, 4]" in str(result)
