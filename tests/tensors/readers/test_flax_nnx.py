"""flax lets an nnx model change its state only under the trace that made it."""

import jax.numpy as jnp
import pytest
from flax import nnx

import jupyter_tensorview as tv

pytestmark = pytest.mark.jax_graphs


class Noisy(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.norm, self.dropout = nnx.BatchNorm(3, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, x):
        return self.dropout(self.norm(x))


@pytest.mark.parametrize("wrap", [lambda function: function, nnx.jit])
def test_a_probe_advances_the_state_of_an_nnx_model_as_a_call_does(wrap):
    x, call = jnp.arange(12.0).reshape(4, 3), wrap(lambda model, x: jnp.log(model(x) - 5))
    probed, plain = Noisy(), Noisy()
    result = tv.probe(call, probed, x)
    call(plain, x)
    assert (result.error, result.first_nan.op) == (None, "log")
    assert jnp.allclose(probed.norm.mean[...], plain.norm.mean[...])
    assert jnp.allclose(probed(x), plain(x))


def test_an_nnx_model_that_is_made_under_a_probe_works_afterwards():
    made, x = [], jnp.ones((4, 3))
    assert tv.probe(lambda x: made.append(Noisy()) or x, x).error is None
    assert made[0](x).shape == (4, 3)
