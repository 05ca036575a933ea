"""Finds the values that enter and leave a run, and emits them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...collections.leaves import Named
from ...graphs.model import Value
from ..events import (
    BoundaryEvent,
    BoundaryRole,
    CallSite,
    EventStream,
    ExternalTensor,
    Operand,
    ValueState,
)
from ..facts import CallFacts
from ..results import KeptTensor, items_in
from .arrays import measured_state
from .calls import Recorder, contained
from .compiled import CompiledResults, largest_magnitude
from .outputs import OpenedOutput
from .state import Changes, HeldState, shown_name

#: A result's role and name, and how many earlier ones share them.
Key = tuple[BoundaryRole, str, int]

_PLAIN = (np.ndarray, np.generic, float, complex)


@dataclass
class CallResults:
    """All that the caller gets."""

    output: Any
    error: Exception | None
    opened: OpenedOutput
    tensors: dict[Key, Any]
    changes: Changes = field(default_factory=Changes)
    #: Those of the tensors' states that the recorders do not have.
    states: dict[Key, ValueState] = field(default_factory=dict)

    @classmethod
    def of(cls, output: Any, error: Exception | None = None) -> CallResults:
        """The output alone. There is one beside an error if the backward pass raised that."""
        opened = OpenedOutput(output)
        return cls(output, error, opened, dict(_keyed("output", opened.values)))


class Boundary:
    def __init__(self, events: EventStream, recorders: Sequence[Recorder], held: HeldState) -> None:
        self._events, self._recorders, self._held = events, recorders, held
        self._arguments = [pair for each in recorders for pair in each.arguments]
        taken = {id(tensor) for _, tensor in self._arguments}
        for name, value in contained(recorders[0].user_call.arguments()):
            if isinstance(value, np.ndarray) and id(value) not in taken:
                self._arguments.append((name, value))

    def enter(self, facts: CallFacts) -> None:
        operands = self._operands(dict(_keyed("argument", self._arguments)))
        for (role, name, _), operand in operands.items():
            self._events.boundary(BoundaryEvent(role, name, operand))
        facts.arguments = [*dict.fromkeys(each.state for each in operands.values())]

    def gather(self, output: Any, gradients: Sequence[Named]) -> CallResults:
        results, recorders = CallResults.of(output), self._recorders
        changes, returned = self._held.changes(), results.opened.values
        gradients = [*gradients, *(pair for each in recorders for pair in each.gradients())]
        changed = [pair for each in recorders for pair in each.changed_state(changes, returned)]
        results.tensors.update(_keyed("gradient", gradients))
        results.tensors.update(_keyed("state", changed + self._changed_arrays(changes)))
        results.changes = changes
        return results

    def copies(self, results: CallResults) -> dict[Key, Operand]:
        """The results as they are now, safe from later writes."""
        operands = self._operands(results.tensors)
        for operand in operands.values():
            for recorder in self._recorders:
                operand.tensor = recorder.copy_of(operand.tensor)
            if isinstance(operand.tensor, np.ndarray):
                operand.tensor = operand.tensor.copy()
        return operands

    def link(
        self,
        real: CallResults,
        stepped: CallResults,
        copies: Mapping[Key, Operand],
        compiled: CompiledResults,
    ) -> None:
        """Gives the results of the compiled call their states. No recorder saw it write."""
        held = {id(tensor) for _, tensor in real.changes.tensors}
        for key, tensor in stepped.tensors.items():
            if key[0] == "state" and id(tensor) in held:
                real.tensors.setdefault(key, tensor)
        # A gradient that is zero in theory is all rounding, so it is measured against the others.
        scales = {
            role: largest_magnitude([each for key, each in copies.items() if key[0] == role])
            for role in ("gradient", "state")
        }
        for key, tensor in real.tensors.items():
            scale = scales.get(key[0], 0.0)
            real.states[key] = compiled.link(copies.get(key), _as_array(tensor), CallSite(), scale)
        if real.tensors.keys() != copies.keys() or _exact_items(real) != _exact_items(stepped):
            compiled.note(differs=True)

    def leave(self, results: CallResults, facts: CallFacts) -> None:
        crossed: dict[str, list[tuple[str, ValueState]]] = {
            "output": [],
            "gradient": [],
            "state": [],
        }
        for (role, name, _), operand in self._operands(results.tensors, results.states).items():
            crossed[role].append((name, operand.state))
            if role == "output" and name in results.opened.in_objects:
                role, name = "state", f"output{name}"
            elif role == "output":
                facts.results.append(operand.state)
            self._events.boundary(BoundaryEvent(role, name, operand))
        changes = results.changes
        facts.result, facts.outputs = results.opened.tree, crossed["output"]
        facts.gradients = crossed["gradient"]
        facts.changes = [(changes.from_the_end(name), state) for name, state in crossed["state"]]
        facts.changed_values, facts.unwatched = changes.values, self._held.unwatched
        given = (*(tensor for _, tensor in self._arguments), *results.tensors.values())
        if not self._events.op_count and all(isinstance(each, _PLAIN) for each in given):
            facts.dialect, facts.sees_ops = Recorder.dialect, False

    def _changed_arrays(self, changes: Changes) -> list[Named]:
        labels = {id(tensor): f"argument {name}" for name, tensor in reversed(self._arguments)}
        named: dict[int, Named] = {}
        for path, array in changes.tensors:
            is_changed = path in changes.replaced or id(array) in changes.written
            if is_changed and isinstance(array, np.ndarray | np.generic):
                named.setdefault(id(array), (labels.get(id(array), shown_name(path)), array))
        return [*named.values()]

    def _operands(
        self, tensors: Mapping[Key, Any], linked: Mapping[Key, ValueState] = {}
    ) -> dict[Key, Operand]:
        asked = [None if key in linked else tensor for key, tensor in tensors.items()]
        known = [recorder.states_of(asked) for recorder in self._recorders]
        operands = {}
        for (key, tensor), *states in zip(tensors.items(), *known, strict=True):
            tensor, state = _as_array(tensor), next(filter(None, states), None)
            if state and state.external and isinstance(tensor, _PLAIN) and key[0] != "argument":
                state = None  # numpy may have written to it since
            state = linked.get(key) or state or self._unrecorded_state(key, tensor)
            operands[key] = Operand(state, tensor)
        return operands

    def _unrecorded_state(self, key: Key, tensor: object) -> ValueState:
        """For an array that no recorded op has made."""
        role, name, _ = key
        state = measured_state(tensor, name if role == "argument" else "result")
        if role == "argument":
            state.external = ExternalTensor("argument", name, value=state.value)
            return state
        # In the caller's array, only a NaN or an inf that it has gained is the call's doing.
        before = self._held.array_before(tensor) if role == "state" else None
        had = frozenset() if before is None else measured_state(before, "").non_finite
        is_old = had and state.non_finite <= had
        if is_old:
            state.value = Value("", state.value.type)
        state.external = ExternalTensor("constant" if is_old else "result", value=state.value)
        return state


def _keyed(role: BoundaryRole, named: Sequence[Named]) -> Iterator[tuple[Key, Any]]:
    earlier: Counter[str] = Counter()
    for name, tensor in named:
        yield (role, name, earlier[name]), tensor
        earlier[name] += 1


def _as_array(value: Any) -> Any:
    return np.asarray(value) if type(value) in (float, complex) else value


def _exact_items(results: CallResults) -> list[tuple[str, object]]:
    """The parts of the output that rounding does not touch."""
    items = items_in(results.opened.tree, "")
    return [(path, x) for path, x in items if not isinstance(x, KeptTensor | float | complex)]
