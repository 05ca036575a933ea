"""The state of each immutable array (jax's, or an ONNX value), in a weak cache keyed by id."""

from __future__ import annotations

from collections.abc import Sequence

from ...graphs.model import Type, Value
from ...tensors.readers.registry import source_of
from ...tensors.scan.statistics import Statistics
from ..events import ExternalTensor, Role, ValueState
from ..measure import NotRead, measure_many
from ..weak_ids import WeakIdDict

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
        state = self._seen(array)
        if state is None and id(array) in self._externals:
            return self.find(array)
        return state

    def find(self, array: object) -> ValueState:
        """As `known`, but any other array becomes a constant."""
        return self._seen(array) or self.read_together([array])[0]

    def read_together(self, arrays: Sequence[object]) -> list[ValueState]:
        """The states of those arrays that are new to the run, with one transfer for a device."""
        new = [*{id(array): array for array in arrays if not self._seen(array)}.values()]
        states = []
        for array, (type, statistics) in zip(new, _read(new), strict=True):
            external = self._externals.get(id(array)) or ExternalTensor("constant")
            external.value = Value(external.name, type)
            states.append(self.remember(array, ValueState(external.value, statistics, external)))
        return states

    def define(self, array: object, hint: str) -> ValueState:
        """Reads an op's output."""
        return self.remember(array, measured_state(array, hint))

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

    def _seen(self, array: object) -> ValueState | None:
        return self._states.get(array) or self._scalars.get(id(array), (None, None))[1]


def measured_state(array: object, hint: str) -> ValueState:
    ((type, statistics),) = _read([array])
    return ValueState(Value(hint, type), statistics)


def _read(arrays: Sequence[object]) -> list[tuple[Type, Statistics]]:
    sources = [source_of(array) for array in arrays]
    measured = iter(measure_many([source for source in sources if source]))
    return [
        (Type(source.metadata.dtype, source.metadata.shape), next(measured))
        if source
        else (Type(type(array).__name__), NotRead(reason="not a tensor"))
        for array, source in zip(arrays, sources, strict=True)
    ]
