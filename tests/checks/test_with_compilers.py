"""tv.check.compiled with inductor, which needs a C++ compiler, and on a real fault of XLA."""

import jax
import jax.numpy as jnp
import torch
from torch import nn

import jupyter_tensorview as tv

from .test_compiled import jax_model, reproduce


def test_inductor_on_dropout_and_an_argument_that_is_written():
    def function(x):
        return nn.functional.dropout(x.mul_(2).softmax(-1))

    x = torch.randn(8, 50)
    before = x.clone(), torch.get_rng_state()
    result = tv.check.compiled(torch.compile(function), x)
    assert result and result.culprit is None
    assert torch.equal(x, before[0]) and torch.equal(torch.get_rng_state(), before[1])


def test_xla_drops_a_rounding():
    def rounded(x):
        return (x * 3 + 12582912.0) - 12582912.0

    result = tv.check.compiled(jax.jit(jax_model, static_argnums=1), jnp.eye(8), rounded)
    assert "add + sub in quantize" in str(result)
    reproduce(result)
