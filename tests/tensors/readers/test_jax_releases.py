"""What depends on the release of jax."""

import jax
import jax.numpy as jnp
import numpy as np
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


def test_the_constants_of_a_jaxpr_are_tensors():
    closed = jax.make_jaxpr(lambda x: x * np.array([1, np.nan], np.float32))(jnp.ones(2))
    assert tv.summarize(closed.consts[0]).nan_indices == ((1,),)


@pytest.mark.jax_graphs
def test_a_probe_reads_a_numpy_operand():
    table = np.array([1, -1], np.float32)
    for function in (lambda x: jnp.log(x * table), jax.jit(lambda x: jnp.log(x * table))):
        assert "float32{2} -1 … 1" in " ".join(str(tv.probe(function, jnp.ones(2))).split())
        assert tv.probe(function, jnp.ones(2)).first_nan.op == "log"
