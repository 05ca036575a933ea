"""Decides what the display of a probe says."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ....graphs.display.document import GraphDocument
from ....graphs.display.graph_layout import lay_out_graph
from ....graphs.wrap import INDENT
from ....options import Options
from ....tensors.display.statistics import alarms_of
from ....tensors.display.tensor_layout import lay_out_tensor
from ....tensors.scan.statistics import Statistics
from ..snapshot import Finding, OperandSnapshot, RunSnapshot
from . import phrases
from .document import (
    CodeRow,
    FindingPanel,
    FoldRow,
    OperandPanel,
    ProbeDocument,
    ProgramRow,
    ValueSummary,
)
from .rows import ProgramRows, columns_of
from .strip import lay_out_strip

_HEADINGS = ("type", "min … max", "mean ± std")
#: Operands of up to this many values leave the program on the first screen.
_SMALL_OPERAND = 64
_FEW_DIGITS = 16
_BUNDLE_BYTES, _LEAST_PAYLOAD_BYTES = 500_000, 150_000
#: What the static output may spend on the markup of a row, on colours, and on a tensor.
_ROW_BYTES, _COLOUR_BYTES, _TENSOR_BYTES = 200, 60_000, 15_000


def lay_out_probe(snapshot: RunSnapshot, options: Options) -> ProbeDocument:
    program = lay_out_program(snapshot, options)
    values = tuple(
        _value(symbol.type, statistics, tone)
        for symbol, statistics, tone in zip(
            program.symbols, snapshot.statistics, _tones(snapshot), strict=True
        )
    )
    alarms = [finding for finding in snapshot.findings if not finding.harmless]
    marks = {f.statement: _mark(f) for f in reversed(alarms) if f.statement is not None}
    facts = snapshot.graph.facts
    layout = ProgramRows(program, values, marks, unfold_text=options.threshold is not None)
    rows = layout.rows(facts.input_count if facts else 0)
    findings = tuple(_finding(finding, snapshot, options) for finding in snapshot.findings)
    tensors = sum(bool(operand.tensor) for finding in findings for operand in finding.operands)
    return ProbeDocument(
        verdict=phrases.headline(snapshot) if snapshot.is_calm else "",
        findings=findings,
        strip=lay_out_strip("greatest magnitude", snapshot.strip, snapshot.ceiling),
        program=replace(program, payload_room=payload_room(rows, tensors)),
        values=values,
        rows=rows,
        columns=columns_of(_HEADINGS, rows),
    )


def lay_out_recorded_run(snapshot: RunSnapshot, options: Options) -> ProbeDocument:
    return replace(lay_out_probe(snapshot, options), opens_values=True)


def lay_out_program(snapshot: RunSnapshot, options: Options) -> GraphDocument:
    """The graph of a run, with a run's own title, notes and text for the ops left out."""
    program = lay_out_graph(snapshot.graph, options)
    statements = tuple(
        replace(each, text=f"{INDENT * each.depth}# {phrases.gap_text(snapshot, number)}")
        if each.omitted
        else each
        for number, each in enumerate(program.statements)
    )
    title, *facts = phrases.fact_phrases(snapshot)
    notes = tuple(phrases.closing_notes(snapshot))
    return replace(program, statements=statements, title=title, facts=tuple(facts), notes=notes)


def payload_room(rows: Sequence[ProgramRow], tensors: int) -> int:
    """The bytes left for the JSON beside the text and the HTML of these rows and tensors."""
    static = _static_bytes(rows, in_text=True) + _COLOUR_BYTES + tensors * _TENSOR_BYTES
    return max(_BUNDLE_BYTES - static, _LEAST_PAYLOAD_BYTES)


def _static_bytes(rows: Iterable[ProgramRow], in_text: bool) -> int:
    total = 0
    for row in rows:
        if isinstance(row, FoldRow):
            total += _static_bytes(row.rows, in_text and row.open_in_text) + _ROW_BYTES
        text = row.name + row.note if isinstance(row, FoldRow) else row.text
        total += (len(json.dumps(html.escape(text))) + _ROW_BYTES // 2) * (1 + in_text)
    return total


def _tones(snapshot: RunSnapshot) -> list[str]:
    """For each symbol "nan", "inf" or "". A harmless inf, such as a mask's, raises no alarm."""
    alarms = [finding for finding in snapshot.findings if not finding.harmless]
    blamed = {finding.kind for finding in alarms}
    infinite = {n for finding in alarms if finding.kind == "inf" for n in finding.path}
    harmless = {n for finding in snapshot.findings if finding.harmless for n in finding.path}
    harmless -= {n for finding in alarms for n in finding.path}
    return [
        ""
        if number in harmless
        else "nan"
        if statistics.nan_count and "nan" in blamed
        else "inf"
        if number in infinite or (statistics.positive_inf.count and "inf" in blamed)
        else ""
        for number, statistics in enumerate(snapshot.statistics)
    ]


def _value(type: str, statistics: Statistics, tone: str) -> ValueSummary:
    flaws = phrases.non_finite_text(statistics)
    return ValueSummary(
        type, phrases.range_text(statistics), phrases.spread_text(statistics), flaws, tone
    )


def _mark(finding: Finding) -> CodeRow:
    raised = finding.inputs if finding.kind == "error" else ()
    types = ", ".join(operand.type for operand in raised)
    return CodeRow("", mark=phrases.label(finding), tone=finding.kind, input_types=types)


def _finding(finding: Finding, snapshot: RunSnapshot, options: Options) -> FindingPanel:
    output = "" if finding.how == "brought" else "output"
    small = all(each.statistics.size <= _SMALL_OPERAND for each in finding.inputs + finding.outputs)
    return FindingPanel(
        tone="mask" if finding.harmless else finding.kind,
        label=phrases.label(finding),
        culprit=phrases.culprit(finding),
        explanation=phrases.explanation(finding),
        source=finding.location.text if finding.location else "",
        consequence=phrases.consequence(finding, snapshot).strip(),
        statement=finding.statement,
        operands=(
            *(_operand("input", each, options) for each in finding.inputs),
            *(_operand(output, each, options) for each in finding.outputs),
        ),
        open=small
        and finding is snapshot.findings[0]
        and finding.kind != "error"
        and not finding.harmless,
    )


def _operand(role: str, operand: OperandSnapshot, options: Options) -> OperandPanel:
    statistics, snapshot = operand.statistics, operand.snapshot
    shown = replace(options, trailer="short", threshold=None, edgeitems=None, stats="auto")
    digits, facts = None, [phrases.statistics_text(statistics)]
    if snapshot and not snapshot.elided and statistics.size <= _FEW_DIGITS:
        digits = lay_out_tensor(snapshot, Options(precision=options.precision, trailer="off"))
        facts = []
    elif snapshot:
        facts = [phrases.range_text(statistics), phrases.spread_text(statistics)]
        facts += map(str, alarms_of(operand.statistics, "float"))
    return OperandPanel(
        role=role,
        name=operand.name,
        summary=f"{operand.type} {phrases.statistics_text(statistics)}",
        tensor=lay_out_tensor(snapshot, shown) if snapshot else None,
        brief=", ".join(filter(None, [operand.type, *facts])),
        digits=digits,
    )
