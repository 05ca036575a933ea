"""Builds the expressions that every reader writes: names from libraries, calls and iterables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from .model import Apply, Attribute, Expr, Global, Subscript

#: The first parts of dotted names that are not simply the module to import.
_IMPORTS = {
    "F": "import torch.nn.functional as F",
    "jnp": "import jax.numpy as jnp",
    "lax": "from jax import lax",
    "np": "import numpy as np",
    "primitives": "from jax.extend.core import primitives",
}


@lru_cache(maxsize=4096)
def public(name: str) -> Global:
    """A builtin, or a name such as ``jnp.sin`` or ``math.log`` with its import."""
    module, dot, _ = name.partition(".")
    return Global(name, _IMPORTS.get(module, f"import {module}") if dot else "")


def call(name: str, /, *args: Expr, **keywords: Expr) -> Apply:
    return Apply(public(name), args, keywords)


def builtin(name: str, *args: Expr) -> Apply:
    return Apply(Global(name), args)


def method(owner: Expr, name: str, /, *args: Expr, **keywords: Expr) -> Apply:
    return Apply(Attribute(owner, name), args, keywords)


def zipped(iterables: Sequence[Expr], count: Expr = None) -> Expr:
    """What a loop over them all iterates over. With none, it runs `count` times."""
    if len(iterables) == 1:
        return iterables[0]
    return builtin("zip", *iterables) if iterables else builtin("range", count)


def directed(items: Expr, backwards: object) -> Expr:
    return Subscript(items, slice(None, None, -1)) if backwards else items
