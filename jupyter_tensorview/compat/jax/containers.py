"""Asks jax's pytree registry about a class, without importing jax."""

from __future__ import annotations

import sys
from typing import Any


def pytree_registry() -> Any:
    return getattr(sys.modules.get("jax.tree_util"), "default_registry", None)


def is_registered(cls: type) -> bool:
    # In jax 0.7 the registry has no `is_node`, but jax keeps a dict of the classes in Python.
    if hasattr(pytree_registry(), "is_node"):
        return bool(pytree_registry().is_node(cls))
    return cls in getattr(sys.modules.get("jax._src.tree_util"), "_registry", ())
