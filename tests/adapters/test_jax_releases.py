"""What depends on the release of jax."""

import jax
import jax.numpy as jnp
import pytest

import jupyter_tensorview as tv


@pytest.mark.parametrize(
    "feature", [tv.view, tv.to_python, lambda jaxpr: tv.probe(jaxpr, jnp.ones(2))]
)
def test_a_feature_that_an_old_jax_cannot_run_names_the_release_that_can(feature, monkeypatch):
    jaxpr = jax.make_jaxpr(jnp.sin)(jnp.ones(2))
    monkeypatch.setattr(jax, "__version_info__", (0, 6, 2))
    with pytest.raises(RuntimeError, match=r"needs jax 0\.7 or later"):
        str(feature(jaxpr))
    assert tv.summarize(jnp.arange(3.0)).mean == 1
