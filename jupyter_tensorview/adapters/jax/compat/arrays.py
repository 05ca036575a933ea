"""What reading a jax array needs that is private, or that differs between releases."""

from __future__ import annotations

from typing import Any


def key_words(keys: Any) -> Any:
    """The integers behind an array of random keys.

    `jax.random.key_data` would be recorded by a trace, and would count as a use of the key.
    """
    return keys._base_array


def has_unreduced_axes(sharding: Any) -> bool:
    """Whether the shards are partial sums, which they cannot be before jax 0.6."""
    return bool(getattr(getattr(sharding, "spec", None), "unreduced", None))
