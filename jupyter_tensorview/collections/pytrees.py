"""Opens the classes that are registered as pytree nodes, without importing jax."""

from __future__ import annotations

from typing import Any

from ..compat.jax.containers import is_registered, pytree_registry


def is_node_class(cls: type) -> bool:
    return cls is not type(None) and is_registered(cls)


def children_of(node: object) -> list[tuple[Any, Any]] | None:
    """The keys and children of a node. jax requires the function that lists them to be pure."""
    flatten = pytree_registry().flatten_one_level_with_keys
    try:
        pairs = list(flatten(node)[0])
    except Exception:  # noqa: BLE001 - the user's own flatten function may raise anything
        return None
    return [(_plain(key), child) for key, child in pairs]


def _plain(key: object) -> object:
    """The name, key or position inside one of jax's key entries."""
    return next((getattr(key, name) for name in ("name", "key", "idx") if hasattr(key, name)), key)
