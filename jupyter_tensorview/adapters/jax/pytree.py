"""Opens the classes that are registered as pytree nodes, without importing jax."""

from __future__ import annotations

import sys
from typing import Any


def _registry() -> Any:
    return getattr(sys.modules.get("jax.tree_util"), "default_registry", None)


def is_node_class(cls: type) -> bool:
    is_node = getattr(_registry(), "is_node", None)
    return cls is not type(None) and is_node is not None and is_node(cls)


def children_of(node: object) -> tuple[list[Any], list[Any]] | None:
    """The keys and children of a node. jax requires the function that lists them to be pure."""
    flatten = _registry().flatten_one_level_with_keys
    try:
        pairs = list(flatten(node)[0])
    except Exception:  # noqa: BLE001 - the user's own flatten function may raise anything
        return None
    return [_plain(key) for key, _ in pairs], [child for _, child in pairs]


def _plain(key: object) -> object:
    """The name, key or position inside one of jax's key entries."""
    return next((getattr(key, name) for name in ("name", "key", "idx") if hasattr(key, name)), key)
