"""Reduces logged jax arrays with one compiled function and one transfer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp


def is_numeric(array: Any) -> bool:
    if isinstance(array, jax.core.Tracer):
        raise TypeError("watch.log needs values: call it outside jit, on what the step returns")
    return jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool


def norms(arrays: Sequence[Any]) -> list[float]:
    """The L2 norm of each array, or its own value if it is one real number."""
    return _norms(arrays).tolist()


@jax.jit
def _norms(arrays: Sequence[Any]) -> Any:
    return jnp.stack([_norm(array) for array in arrays])


def _norm(array: Any) -> Any:
    real = jnp.abs(array) if jnp.iscomplexobj(array) else array
    wide = real.ravel().astype(jnp.promote_types(real.dtype, jnp.float32))
    if wide.size == 1:
        return wide[0]
    # Scaled, so that squares neither overflow nor vanish.
    largest = jnp.abs(wide).max()
    is_ordinary = jnp.isfinite(largest) & (largest > 0)
    return jnp.where(is_ordinary, largest * jnp.linalg.norm(wide / largest), jnp.abs(wide).sum())
