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


def test_a_list_of_layers_is_opened():
    """It inherits from a dataclass that has no fields."""
    model = nnx.Sequential(nnx.Linear(2, 3, use_bias=False, rngs=nnx.Rngs(0)), nnx.relu)
    assert "layers[0].kernel.value" in paths(model)
    twin = nnx.Sequential(nnx.Linear(2, 3, use_bias=False, rngs=nnx.Rngs(1)), nnx.relu)
    assert tv.compare(model, twin).mismatched == 6
