"""Reduces logged jax arrays with one compiled function and one transfer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

#: A checksum is cut to what a float32 holds exactly.
_CHECKSUMS = 2**24


def reduced(arrays: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    """For each array of numbers: its L2 norm, or its one real value; and a checksum of its bits."""
    numeric = {
        name: array
        for name, array in arrays.items()
        if array.size and (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool)
    }
    rows = _reduced([*numeric.values()]).tolist() if numeric else []
    return {name: (norm, checksum) for name, (norm, checksum) in zip(numeric, rows, strict=True)}


@jax.jit
def _reduced(arrays: Sequence[Any]) -> Any:
    return jnp.array([(_norm(wide), _checksum(wide)) for wide in map(_widened, arrays)])


def _widened(array: Any) -> Any:
    real = jnp.abs(array) if jnp.iscomplexobj(array) else array
    return real.ravel().astype(jnp.promote_types(real.dtype, jnp.float32))


def _norm(wide: Any) -> Any:
    if wide.size == 1:
        return wide[0]
    # Scaled, so that squares neither overflow nor vanish.
    largest = jnp.abs(wide).max()
    is_ordinary = jnp.isfinite(largest) & (largest > 0)
    return jnp.where(is_ordinary, largest * jnp.linalg.norm(wide / largest), jnp.abs(wide).sum())


def _checksum(wide: Any) -> Any:
    total = jax.lax.bitcast_convert_type(wide, jnp.uint32).sum()
    return ((total + total // _CHECKSUMS) % _CHECKSUMS).astype(wide.dtype)
