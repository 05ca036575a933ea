"""Refers to a tensor without keeping it alive."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable

from ..source import Source
from .registry import source_of

#: Opens the tensor again, or returns None once it is gone.
Reopen = Callable[[], Source | None]


def weak_reference(tensor: object, source: Source) -> Reopen | None:
    """How to open again a tensor that is open as `source`. None if it allows no weak reference."""
    if issubclass(type(tensor), getattr(sys.modules.get("torch"), "Tensor", ())):
        from .torch.weak import storage_reference

        return storage_reference(tensor, source)
    if not type(tensor).__weakrefoffset__:
        return None
    reference = weakref.ref(tensor)
    return lambda: source_of(reference())
