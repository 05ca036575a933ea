"""Knows arrays that never change by their identity, without keeping them alive."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from ..adapters.registry import source_of
from ..graphs.model import Type, Value
from ..runs.reading import Reading, read_array, take_reading
from ..runs.records import ExternalTensor, ValueState, outside

#: numpy's scalars cannot be held weakly, so the latest few are held.
_MOST_SCALARS = 4096


class Arrays:
    def __init__(self) -> None:
        self._data: dict[int, tuple[object, ValueState]] = {}
        self._scalars: dict[int, tuple[object, ValueState]] = {}
        self._homes: dict[int, ExternalTensor] = {}

    def name(self, array: object, role: Any, name: str, module: str = "") -> None:
        """The first name of an array holds."""
        self._homes.setdefault(id(array), ExternalTensor(role, name, module, lambda: array))

    def known(self, array: object) -> ValueState | None:
        entry = self._data.get(id(array)) or self._scalars.get(id(array))
        if entry is None and id(array) in self._homes:
            return self._from_outside(array, self._homes[id(array)])
        return entry and entry[1]

    def find(self, array: object) -> ValueState:
        return self.known(array) or self._from_outside(array, ExternalTensor("constant"))

    def define(self, array: object, hint: str) -> ValueState:
        type, reading = _examined(array)
        return self.remember(array, ValueState(Value(hint, type), reading))

    def remember(self, array: object, datum: ValueState) -> ValueState:
        key, data = id(array), self._data
        if type(array).__weakrefoffset__:
            data[key] = weakref.ref(array, lambda _: data.pop(key, None)), datum
        else:
            self._scalars[key] = array, datum
            if len(self._scalars) > _MOST_SCALARS:
                del self._scalars[next(iter(self._scalars))]
        return datum

    def close(self) -> None:
        for table in (self._data, self._scalars, self._homes):
            table.clear()

    def _from_outside(self, array: object, home: ExternalTensor) -> ValueState:
        type, reading = _examined(array)
        return self.remember(array, outside(Value(home.name, type), reading, home))


def _examined(array: object) -> tuple[Type, Reading]:
    if isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "biufc":
        return Type(array.dtype.name, array.shape), read_array(np.asarray(array))
    source = source_of(array)
    if source is None:
        return Type(type(array).__name__), Reading(unread="not a tensor")
    return Type(source.metadata.dtype, source.metadata.shape), take_reading(source)
