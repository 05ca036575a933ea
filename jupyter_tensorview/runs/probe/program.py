"""The ops of a finished run, with a name for each value. An op is spelled only if it is shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ...graphs.expressions import Speller, spell_path
from ...graphs.model import Value, path_of
from ...graphs.names import Namer, is_name
from ..events import ValueState
from ..facts import CallFacts
from ..layers.model import LayerNode, Nesting, RunValue
from ..layers.tally import LayerTally
from .history import HistoryEntry, ModuleReturn, OmittedOps, OpHistory, RecordedOp

Entry = HistoryEntry[RunValue]
Alarm = Literal["", "nan", "inf"]

#: The names that spelled ops use for the frameworks.
_RESERVED = ("self", "torch", "F", "jax", "jnp", "lax", "np", "op")


@dataclass(frozen=True, eq=False)
class RecordedProgram:
    """It holds no tensor."""

    dialect: str
    op_count: int
    entries: Sequence[Entry]
    #: The name of each value of the ops' expressions.
    names: Mapping[Value, str]
    arguments: Sequence[RunValue]
    #: Each with its path in the output.
    results: Sequence[tuple[str, RunValue]]
    layers: LayerNode

    @cached_property
    def ops(self) -> dict[int, RecordedOp[RunValue]]:
        """By their index in the run."""
        return {each.index: each for each in self.entries if isinstance(each, RecordedOp)}

    @cached_property
    def listings(self) -> Mapping[Nesting, Sequence[Entry]]:
        """What each module ran itself: its own ops, and its calls of other modules."""
        listings: dict[Nesting, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            listings[entry.nesting].append(entry)
        return listings

    @cached_property
    def _speller(self) -> Speller:
        names = self.names

        def name_of(atom: Any) -> str:
            return names.get(atom, "...") if type(atom) is Value else getattr(atom, "name", "...")

        return Speller(name_of)

    def code_of(self, op: RecordedOp[RunValue]) -> str:
        return self._speller.spell(op.call.spell())


class ProgramBuilder:
    """Turns the states of a run, which may lead to tensors, into plain values."""

    def __init__(self, facts: CallFacts, alarm_of: Callable[[ValueState], Alarm]) -> None:
        self.values: dict[ValueState, RunValue] = {}
        self._facts, self._alarm_of = facts, alarm_of
        self._names: dict[Value, str] = {}
        self._namer = Namer(_RESERVED)
        self._hints = {state.value: f"grad_{name}" for name, state in facts.gradients}

    def build(self, history: OpHistory, tally: LayerTally) -> RecordedProgram:
        facts = self._facts
        arguments = [*map(self._value, facts.arguments)]
        entries = [*map(self._entry, history.entries)]
        paths = {state: path for path, state in reversed(facts.outputs)}
        results = [
            (paths.get(state, ""), self._value(state)) for state in dict.fromkeys(facts.results)
        ]
        layers = tally.finish(facts, self._value)
        return RecordedProgram(
            facts.dialect, history.op_count, entries, self._names, arguments, results, layers
        )

    def _entry(self, entry: HistoryEntry[ValueState]) -> Entry:
        if isinstance(entry, OmittedOps):
            return entry
        if isinstance(entry, ModuleReturn):
            return ModuleReturn(entry.nesting, entry.module, [*map(self._value, entry.outputs)])
        inputs = [*map(self._value, entry.inputs)]
        if entry.call.kind == "update":
            self._names.setdefault(entry.outputs[0].value, inputs[0].name)
        return RecordedOp(entry.index, entry.call, inputs, [*map(self._value, entry.outputs)])

    def _value(self, state: ValueState) -> RunValue:
        known = self.values.get(state)
        if known is None:
            value = state.value
            name = self._names.get(value) or self._names.setdefault(value, self._name(state))
            alarm = "" if state.is_finite else self._alarm_of(state)
            known = self.values[state] = RunValue(name, value.type, state.statistics, alarm)
        return known

    def _name(self, state: ValueState) -> str:
        external = state.external if state.is_external else None
        if external and external.role in ("weight", "buffer") and external.name:
            return spell_path(path_of(external.name))
        name = external.name if external and external.role != "uninitialised" else ""
        # A path such as `batch.ids` says more than any variable would.
        if name and (not is_name(name) or self._namer.claim(name)):
            return name
        hint = self._hints.get(state.value, state.value.hint) or "constant"
        return self._namer.fresh(hint.replace("scaled_dot_product_", ""))
