"""Writes the ops of a run as one function of the graph model, and prints that."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...graphs.lines import printable, type_text
from ...graphs.model import (
    Apply,
    Constant,
    Expr,
    Function,
    Global,
    Graph,
    Op,
    Origin,
    Parameter,
    Path,
    Value,
    Weight,
)
from ...graphs.passes.variables import Variable
from ...graphs.printer import print_graph
from ...graphs.snapshot import Facts, Fold, GraphSnapshot, Statement, snapshot_segments
from ...graphs.walk import is_atom, subexpressions, substitute
from ...options import Options
from ..events import ValueState
from ..facts import CallFacts
from ..measure import NotRead
from .history import HistoryEntry, OmittedOps, OpHistory

#: The most statements that are shown, and the most bytes that their escaped text may take.
MOST_STATEMENTS = 520
_MOST_BYTES = 110_000
_LONGEST_STATEMENT, _LONGEST_LABEL = 240, 160
_MOST_PARAMETERS, _MOST_RESULTS = 32, 8
_UNWRAPPED = 10**9
#: Stands for a constant of an op's spelling, such as a callback.
_OPAQUE = ValueState(Value(), NotRead(reason="not a tensor"))

_Atom = Value | Weight | Constant


@dataclass(frozen=True)
class ProgramListing:
    """The printed run: the signature, one statement for each of `entries`, and the `return`."""

    entries: Sequence[HistoryEntry]
    graph: GraphSnapshot
    #: What each of `graph.symbols` stands for.
    states: Sequence[ValueState]

    def statement_of(self, op_index: int) -> int:
        """The statement of an op, or the gap that stands for it."""
        statement = bisect_right(self.entries, op_index, key=lambda entry: entry.index)
        return min(statement, len(self.graph.statements) - 1)

    def name_of(self, value: Value, statement: int) -> str:
        """The variable that holds a value, as that statement spells it."""
        near = self.graph.statements[statement]
        numbers = (*near.uses, *near.defines, *range(len(self.states)))
        names = (self.graph.symbols[n].name for n in numbers if self.states[n].value is value)
        return next(names, short_label(value.hint))

    def opened_at(self, statements: Collection[int]) -> GraphSnapshot:
        """The graph with just the folds around these statements open, if there are any."""
        return replace(self.graph, segments=(self._opened(self.graph.segments[0], statements),))

    def _opened(self, fold: Fold, marked: Collection[int]) -> Fold:
        inside = self.graph.statements[fold.start : fold.stop]
        return replace(
            fold,
            size=sum(statement.omitted or bool(statement.ops) for statement in inside),
            open=any(fold.start <= n < fold.stop for n in marked) if marked else fold.open,
            children=tuple(self._opened(child, marked) for child in fold.children),
        )


def list_program(history: OpHistory, facts: CallFacts, focus: Collection[int]) -> ProgramListing:
    """As many ops as fit in a display, among them those whose indices are in `focus`."""
    most = MOST_STATEMENTS
    while not (listing := _print(history.select(focus, most), facts, force=most < 10)):
        most = most * 2 // 3
    return replace(listing, graph=replace(listing.graph, facts=_header(facts, history.op_count)))


def _print(entries: Sequence[HistoryEntry], facts: CallFacts, force: bool) -> ProgramListing | None:
    """None if it would be too large."""
    bad_gradients = [state for _, state in facts.gradients if not state.is_finite]
    results = [*facts.results[:_MOST_RESULTS], *bad_gradients[:_MOST_RESULTS]]
    writer = _Writer({state.value: f"grad_{name}" for name, state in facts.gradients})
    function = writer.function(entries, facts.arguments, results)
    printed = print_graph(
        Graph(function, facts.dialect), linewidth=_UNWRAPPED, trailer="off", inline=False
    )
    segment = printed.segments[-1]
    lines = [replace(line, text=clipped(line.text, _LONGEST_STATEMENT)) for line in segment.lines]
    if facts.error:
        del lines[len(entries) + 1 :]
    graph = snapshot_segments(printed, [replace(segment, lines=lines)], Options())
    if not force and (graph.omitted or sum(map(_escaped_size, graph.statements)) > _MOST_BYTES):
        return None
    states: dict[int, ValueState] = {}
    statements = list(graph.statements)
    for line, statement in zip(lines, statements, strict=True):
        defined = zip(statement.defines, line.defines, strict=False)
        for number, symbol in (*defined, *zip(statement.uses, line.uses, strict=False)):
            atom = symbol.values[0] if isinstance(symbol, Variable) else symbol
            states[number] = writer.states.get(atom, _OPAQUE)
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, OmittedOps):
            left_out = entry.ops.total()
            statements[number] = replace(
                statements[number], text="", ops=(), keys=(), omitted=left_out
            )
    graph = replace(graph, statements=tuple(statements))
    return ProgramListing(entries, graph, [states[number] for number in range(len(states))])


def _header(facts: CallFacts, op_count: int) -> Facts:
    inputs, outputs = (
        tuple(short_label(type_text(state.value.type)) for state in states[:_MOST_RESULTS])
        for states in (facts.arguments, facts.results)
    )
    title, counts = short_label(facts.title), (len(facts.arguments), len(facts.results))
    return Facts(title, facts.dialect, inputs, counts[0], outputs, counts[1], op_count, 0)


def _escaped_size(statement: Statement) -> int:
    place, scope = statement.location, statement.scope
    text = (
        statement.text + (place.file + place.text if place else "") + (scope.path if scope else "")
    )
    escaped = len(text.encode("ascii", "backslashreplace")) + 4 * sum(map(text.count, "\"'<>&\\"))
    return escaped + 20 * (len(statement.defines) + len(statement.uses) // 2)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def short_label(text: str) -> str:
    return clipped(printable(text), _LONGEST_LABEL)


@dataclass
class _Writer:
    #: Names to use in place of some values' hints.
    names: Mapping[Value, str]
    nodes: list[Op] = field(default_factory=list)
    #: What each value, weight and constant of the function stands for.
    states: dict[_Atom, ValueState] = field(default_factory=dict)
    #: For the place of each gap among the nodes, its values that later ops read.
    hidden: dict[int, list[Value]] = field(default_factory=dict)
    known: dict[object, _Atom] = field(default_factory=dict)

    def function(
        self,
        entries: Sequence[HistoryEntry],
        arguments: Sequence[ValueState],
        results: Sequence[ValueState],
    ) -> Function:
        """Each node's key is its op's index."""
        parameters = [Parameter(self.define(state)) for state in arguments[:_MOST_PARAMETERS]]
        for entry in entries:
            self.add(entry)
        returned = tuple(self.operand(state, "") for state in results)
        for place, outputs in self.hidden.items():
            self.nodes[place] = replace(self.nodes[place], outputs=tuple(outputs))
        result = returned[0] if len(returned) == 1 else returned or None
        is_method = any(isinstance(atom, Weight) for atom in self.states)
        return Function("run", tuple(parameters), tuple(self.nodes), result, is_method)

    def add(self, entry: HistoryEntry) -> None:
        origin = Origin("…", entry.folds, None, str(entry.index))
        if isinstance(entry, OmittedOps):
            self.hidden[len(self.nodes)] = []
            self.nodes.append(Op((), Apply(Global("gap")), origin, effect=True))
            return
        call = entry.call
        spelled = call.spell()
        # An update names only a few of its inputs, of which it may have thousands.
        named = {part for part in subexpressions([spelled]) if isinstance(part, Value)}
        inputs = (state for state in entry.inputs if state.value in named)
        operands = {state.value: self.operand(state, call.site.module) for state in inputs}
        expr: Expr = substitute(spelled, operands)
        location = call.site.location and call.site.location.shortened()
        origin = replace(origin, op=call.op or "raise", location=location)
        outputs = tuple(self.define(d, named=not n) for n, d in enumerate(entry.outputs))
        # The printer drops a mere copy, unless it has an effect.
        self.nodes.append(Op(outputs, expr, origin, is_atom(expr)))

    def define(self, state: ValueState, named: bool = True) -> Value:
        """Unless it is `named`, a value that nothing reads prints as `_`."""
        old = state.value
        value = self.known[old] = Value(self.names.get(old, old.hint), old.type, named)
        self.states[value] = state
        return value

    def operand(self, state: ValueState, module: str) -> _Atom:
        value, external = state.value, state.external if state.is_external else None
        if value in self.known:
            return self.known[value]
        if external is None and self.hidden:
            defined = self.define(state)
            self.hidden[max(self.hidden)].append(defined)
            return defined
        owned = external is not None and external.role in ("weight", "buffer")
        path = _path(external.name.removeprefix(f"{module}.")) if external and owned else None
        if (value, path) not in self.known:
            made = Constant(None, value.type) if path is None else Weight(path, None, value.type)
            self.known[value, path], self.states[made] = made, state
        return self.known[value, path]


def _path(dotted: str) -> Path:
    return tuple(int(part) if part.isdecimal() else part for part in dotted.split("."))
