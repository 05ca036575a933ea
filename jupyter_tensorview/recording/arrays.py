"""The state of each immutable array (jax's, or an ONNX value), in a weak cache keyed by id."""

from __future__ import annotations

import numpy as np

from ..adapters.registry import source_of
from ..graphs.model import Type, Value
from ..runs.events import ExternalTensor, Role, ValueState
from ..runs.measure import REQUEST, NotRead, measure
from ..runs.weak_ids import WeakIdDict
from ..tensors.scan.passes import scan_array
from ..tensors.scan.statistics import Statistics

#: numpy's scalars cannot be held weakly, so the latest few are held.
_MOST_SCALARS = 4096


class ArrayStates:
    def __init__(self) -> None:
        self._states: WeakIdDict[ValueState] = WeakIdDict()
        self._scalars: dict[int, tuple[object, ValueState]] = {}
        self._externals: dict[int, ExternalTensor] = {}

    def register(self, array: object, role: Role, name: str, module: str = "") -> None:
        """Names an array from outside the run, unless it has a name already."""
        self._externals.setdefault(id(array), ExternalTensor(role, name, module, lambda: array))

    def known(self, array: object) -> ValueState | None:
        """None unless it was registered, or an op returned it."""
        state = self._states.get(array) or self._scalars.get(id(array), (None, None))[1]
        if state is None and id(array) in self._externals:
            return self._first_sight(array, self._externals[id(array)])
        return state

    def find(self, array: object) -> ValueState:
        """As `known`, but any other array becomes a constant."""
        return self.known(array) or self._first_sight(array, ExternalTensor("constant"))

    def define(self, array: object, hint: str) -> ValueState:
        """Reads an op's output."""
        type, statistics = _read(array)
        return self.remember(array, ValueState(Value(hint, type), statistics))

    def remember(self, array: object, state: ValueState) -> ValueState:
        if type(array).__weakrefoffset__:
            self._states.put(array, state)
        else:
            self._scalars[id(array)] = array, state
            if len(self._scalars) > _MOST_SCALARS:
                del self._scalars[next(iter(self._scalars))]
        return state

    def close(self) -> None:
        for table in (self._states, self._scalars, self._externals):
            table.clear()

    def _first_sight(self, array: object, external: ExternalTensor) -> ValueState:
        type, statistics = _read(array)
        external.value = Value(external.name, type)
        return self.remember(array, ValueState(external.value, statistics, external))


def _read(array: object) -> tuple[Type, Statistics]:
    if isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "biufc":
        statistics = scan_array(np.asarray(array), REQUEST).statistics
        return Type(array.dtype.name, array.shape), statistics
    source = source_of(array)
    if source is None:
        return Type(type(array).__name__), NotRead(reason="not a tensor")
    return Type(source.metadata.dtype, source.metadata.shape), measure(source)
