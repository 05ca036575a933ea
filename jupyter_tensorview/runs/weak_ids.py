"""A dict that is keyed by identity and does not keep its keys alive."""

from __future__ import annotations

import weakref
from functools import partial
from typing import Generic, TypeVar

V = TypeVar("V")


class WeakIdDict(Generic[V]):
    """Unlike `WeakKeyDictionary`, it runs no Python code when a key dies.

    Python ignores an exception in a weak reference's callback, so an interrupt there is lost.
    """

    def __init__(self) -> None:
        self._entries: dict[int, tuple[object, V]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: object) -> V | None:
        entry = self._entries.get(id(key))
        return None if entry is None else entry[1]

    def put(self, key: object, value: V) -> V:
        # The callback's argument, the dead reference, serves as the default of `pop`.
        self._entries[id(key)] = weakref.ref(key, partial(self._entries.pop, id(key))), value
        return value

    def clear(self) -> None:
        self._entries.clear()
