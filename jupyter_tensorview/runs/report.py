"""Turns the journal of a finished run into its snapshot."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..graphs.lines import printable, type_text
from ..graphs.model import Graph, Value
from ..graphs.passes.variables import Variable
from ..graphs.printer import print_graph
from ..graphs.snapshot import Facts, Fold, GraphSnapshot, Statement, snapshot_segments
from ..options import Options
from .journal import Journal
from .program import labelled, write_program
from .reading import Reading
from .records import Fault, RecordedOp, ValueState
from .selection import select
from .snapshot import Finding, Kind, OperandSnapshot, RunSnapshot
from .trail import OmittedOps
from .verdict import Verdict

#: The most statements that are shown, and what their text may weigh once it is escaped.
MOST_STATEMENTS = 520
_MOST_WEIGHT = 110_000
_LONGEST_STATEMENT, _LONGEST_MESSAGE = 240, 600
_MOST_RESULTS = 8
_MOST_SNAPSHOTS, _FEW_DIGITS = 4, 64
_UNWRAPPED = 10**9
#: Stands for a constant of an op's spelling, such as a callback.
_OPAQUE = ValueState(Value(), Reading(unread="not a tensor"))


@dataclass
class Run:
    """What is known of a call besides its ops."""

    title: str
    dialect: str
    arguments: list[ValueState] = field(default_factory=list)
    results: list[ValueState] = field(default_factory=list)
    #: By the name of what each is the gradient of.
    gradients: list[tuple[str, ValueState]] = field(default_factory=list)
    error: tuple[str, str] | None = None


def report(journal: Journal, run: Run, verdict: Verdict) -> RunSnapshot:
    focus = {fault.step for _, fault in verdict.shown}
    most = MOST_STATEMENTS
    page = _print(select(journal.trail.entries(), focus, most), run)
    while page is None:
        most = most * 2 // 3
        page = _print(select(journal.trail.entries(), focus, most), run, force=most < 10)
    findings = tuple(_finding(kind, fault, page, verdict, run) for kind, fault in verdict.shown)
    marked = {f.statement for f in findings if f.statement is not None and f.kind != "mask"}
    graph = page.graph
    whole = _reopened(graph.segments[0], graph, marked)
    return RunSnapshot(
        replace(graph, facts=_facts(run, journal.count), segments=(whole,)),
        tuple(datum.reading for datum in page.data),
        tuple(_trimmed(finding, number) for number, finding in enumerate(findings)),
        tuple(
            replace(bar, statement=page.statement(bar.statement)) for bar in journal.strip.bars()
        ),
        journal.strip.ceiling(),
        tuple(
            (number, tuple((_label(op), times) for op, times in entry.ops.most_common(3)))
            for number, entry in enumerate(page.entries, 1)
            if isinstance(entry, OmittedOps)
        ),
        journal.unread,
        any(d.is_garbage and not d.reading.finite and not d.origins for d in run.results),
    )


@dataclass(frozen=True)
class _Page:
    """The printed steps: the signature, and then one statement for each entry."""

    entries: Sequence[RecordedOp | OmittedOps]
    graph: GraphSnapshot
    #: One for each symbol.
    data: Sequence[ValueState]

    def statement(self, step: int) -> int:
        return bisect_right(self.entries, step, key=lambda entry: entry.index)

    def name(self, value: Value, statement: int) -> str:
        near = self.graph.statements[statement]
        numbers = (*near.uses, *near.defines, *range(len(self.data)))
        names = (self.graph.symbols[n].name for n in numbers if self.data[n].value is value)
        return next(names, _label(value.hint))


def _print(
    entries: Sequence[RecordedOp | OmittedOps], run: Run, force: bool = False
) -> _Page | None:
    """None if it would be too heavy."""
    flawed = [datum for _, datum in run.gradients if not datum.reading.finite]
    results = [*run.results[:_MOST_RESULTS], *flawed[:_MOST_RESULTS]]
    names = {datum.value: f"grad_{name}" for name, datum in run.gradients}
    program = write_program(entries, run.arguments, results, names)
    listing = print_graph(
        Graph(program.function, run.dialect), linewidth=_UNWRAPPED, trailer="off", inline=False
    )
    segment = listing.segments[-1]
    lines = [replace(line, text=_clipped(line.text)) for line in segment.lines]
    if run.error:
        del lines[len(entries) + 1 :]
    graph = snapshot_segments(listing, [replace(segment, lines=lines)], Options())
    if not force and (graph.omitted or sum(map(_weight, graph.statements)) > _MOST_WEIGHT):
        return None
    data: dict[int, ValueState] = {}
    statements = list(graph.statements)
    for line, statement in zip(lines, statements, strict=True):
        defined = zip(statement.defines, line.defines, strict=False)
        for number, thing in (*defined, *zip(statement.uses, line.uses, strict=False)):
            operand = thing.values[0] if isinstance(thing, Variable) else thing
            data[number] = program.data.get(operand, _OPAQUE)
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, OmittedOps):
            left_out = entry.ops.total()
            statements[number] = replace(
                statements[number], text="", ops=(), keys=(), omitted=left_out
            )
    graph = replace(graph, statements=tuple(statements))
    return _Page(entries, graph, [data[number] for number in range(len(data))])


def _clipped(text: str, most: int = _LONGEST_STATEMENT) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def _label(text: str) -> str:
    return _clipped(printable(text), 160)


def _weight(statement: Statement) -> int:
    place, scope = statement.location, statement.scope
    text = (
        statement.text + (place.file + place.text if place else "") + (scope.path if scope else "")
    )
    escaped = len(text.encode("ascii", "backslashreplace")) + 4 * sum(map(text.count, "\"'<>&\\"))
    return escaped + 20 * (len(statement.defines) + len(statement.uses) // 2)


def _reopened(fold: Fold, graph: GraphSnapshot, marked: Collection[int]) -> Fold:
    inside = graph.statements[fold.start : fold.stop]
    return replace(
        fold,
        size=sum(statement.omitted or bool(statement.ops) for statement in inside),
        open=any(fold.start <= number < fold.stop for number in marked) if marked else fold.open,
        children=tuple(_reopened(child, graph, marked) for child in fold.children),
    )


def _facts(run: Run, op_count: int) -> Facts:
    inputs, outputs = (
        tuple(_label(type_text(datum.value.type)) for datum in data[:_MOST_RESULTS])
        for data in (run.arguments, run.results)
    )
    counts = len(run.arguments), len(run.results)
    return Facts(_label(run.title), run.dialect, inputs, counts[0], outputs, counts[1], op_count, 0)


def _finding(kind: Kind, fault: Fault, page: _Page, verdict: Verdict, run: Run) -> Finding:
    statement = min(page.statement(fault.step), len(page.graph.statements) - 1)
    inputs, outputs = (
        tuple(replace(exhibit, name=page.name(value, statement)) for value, exhibit in exhibits)
        for exhibits in (fault.inputs, fault.outputs)
    )
    heirs = [nan for _, nan in verdict.shown if nan.cause is fault]
    error = run.error if kind == "error" else None
    return Finding(
        kind,
        _label(fault.op),
        _label(fault.module),
        labelled(fault.location),
        statement,
        inputs,
        outputs,
        fault.how,
        fault.backward,
        _label(fault.reaches),
        later=kind in ("nan", "inf") and fault not in (verdict.nan, verdict.inf),
        became_nan=bool(heirs),
        path=tuple(n for n, datum in enumerate(page.data) if _carries(datum, fault)),
        error=error and (_label(error[0]), _clipped(error[1], _LONGEST_MESSAGE)),
        deliberate=fault.excuse == "mask",
        kernel="".join(page.graph.statements[statement].ops[-1:]),
    )


def _carries(datum: ValueState, fault: Fault) -> bool:
    faults: Mapping[Any, Fault] = datum.origins or (datum.home.faults if datum.home else {})
    return any(datum.has(flaw) and origin is fault for flaw, origin in faults.items())


def _trimmed(finding: Finding, number: int) -> Finding:
    """Only the headline has room for pictures, and for more than a few digits."""
    room = _MOST_SNAPSHOTS

    def trim(exhibit: OperandSnapshot) -> OperandSnapshot:
        nonlocal room
        snapshot, room = exhibit.snapshot, room - 1
        if snapshot is None or (number == 0 and room >= 0):
            return exhibit
        if room < 0 or snapshot.excerpt is None or snapshot.excerpt.values.size > _FEW_DIGITS:
            return replace(exhibit, snapshot=None)
        survey = snapshot.survey and replace(snapshot.survey, overview=None, scale=None)
        return replace(exhibit, snapshot=replace(snapshot, survey=survey))

    outputs = tuple(map(trim, finding.outputs))
    return replace(finding, outputs=outputs, inputs=tuple(map(trim, finding.inputs)))
