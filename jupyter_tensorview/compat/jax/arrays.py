"""What reading a jax array needs that is private, or that differs between releases."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import ml_dtypes


def on_one_device(device: Any) -> AbstractContextManager[object]:
    """Replaces the user's mesh, if one is set: under it, jit refuses a shard on its own."""
    names = vars(jax.sharding)  # since a deprecated attribute warns when it is looked up
    mesh = names["get_abstract_mesh"]() if "get_abstract_mesh" in names else None
    if mesh is None or mesh.empty or mesh.manual_axes:
        return nullcontext()
    set_mesh = vars(jax).get("set_mesh") or names["use_mesh"]  # renamed in jax 0.7.1
    return set_mesh(jax.sharding.Mesh([device], ("device",)))


def is_sub_byte(dtype: Any) -> bool:
    """Whether jax packs several values in a byte. `jax.dtypes.itemsize_bits` is too new to use."""
    if dtype.type.__module__ != "ml_dtypes" or dtype.itemsize > 1:
        return False
    info = ml_dtypes.finfo if "float" in dtype.name else ml_dtypes.iinfo
    return info(dtype).bits < 8


def key_words(keys: Any) -> Any:
    """The integers behind an array of random keys.

    `jax.random.key_data` would be recorded by a trace, and would count as a use of the key.
    """
    return keys._base_array


def has_unreduced_axes(sharding: Any) -> bool:
    """Whether the shards are partial sums, which they cannot be before jax 0.6."""
    return bool(getattr(getattr(sharding, "spec", None), "unreduced", None))
