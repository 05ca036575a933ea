import jax.numpy as jnp
from flax import nnx

import jupyter_tensorview as tv

from .tables import paths


def test_a_frameworks_bookkeeping_is_hidden():
    layer = nnx.Linear(2, 3, rngs=nnx.Rngs(0))
    assert paths(layer) == ["bias.value", "kernel.value"]
    assert "all finite" in str(tv.view(layer))
    layer.bias[...] = jnp.full(3, jnp.nan)
    assert "! bias.value: 3 NaN" in str(tv.view(layer))
