"""Decides what the display of a comparison of two runs says."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...comparison.display.layout import lay_out_comparison
from ...document.code import source_code
from ...document.line import Span
from ...document.report import (
    Embedded,
    Paragraph,
    PlainTable,
    Report,
    ReportBlock,
    Section,
    SideBySide,
)
from ...document.words import format_count
from ...options import Options
from ..probe.display.document import CodeRow, ProbeDocument, ValueSummary
from ..probe.display.layout import lay_out_program, payload_room
from ..probe.display.rows import ProgramRows, columns_of
from ..probe.display.strip import lay_out_strip
from . import phrases
from .snapshot import OpPlace, RunComparisonSnapshot, SymbolError

_HEADINGS = ("type", "error", "against")
#: The comparison of the two values takes about as much room as this many tensors.
_PICTURES = 8
_LONGEST_KEY, _LONGEST_OP = 26, 12


def lay_out_run_comparison(snapshot: RunComparisonSnapshot, options: Options) -> Report:
    return Report(
        (
            Paragraph(phrases.headline(snapshot)),
            *(Paragraph((sentence,)) for sentence in phrases.explanations(snapshot)),
            Paragraph((Span(" · ".join(phrases.closing_facts(snapshot)), "faint"),)),
            *_source_lines(snapshot),
            *_ranking(snapshot),
            *_values(snapshot, options),
            Embedded(_program(snapshot, options)),
        )
    )


def _source_lines(snapshot: RunComparisonSnapshot) -> Iterator[ReportBlock]:
    sides = ("actual", snapshot.actual), ("expected", snapshot.expected)
    columns = tuple(_source_line(side, place) for side, place in sides if place)
    if columns:
        yield SideBySide(columns)


def _source_line(side: str, place: OpPlace) -> tuple[ReportBlock, ...]:
    heading = Paragraph((Span(f"{side}: ", "faint"), phrases.op_text(replace(place, module=""))))
    return (
        (heading, source_code([place.location.text]))
        if place.location and place.location.text
        else (heading,)
    )


def _ranking(snapshot: RunComparisonSnapshot) -> Iterator[ReportBlock]:
    if not snapshot.ranking:
        return
    rows = tuple(
        ((each.module,), (phrases.format_error(each.added),), (phrases.format_error(each.error),))
        for each in snapshot.ranking
    )
    shown = f"the worst {len(rows)} of " * (len(rows) < snapshot.ranked)
    note = Span(f": {shown}{format_count(snapshot.ranked, 'module')}", "faint")
    table = PlainTable(("module", "adds", "error after it"), rows, numeric=(1, 2))
    yield Section((Span("Modules by the error that they add", "strong"), note), (table,), open=True)


def _values(snapshot: RunComparisonSnapshot, options: Options) -> Iterator[ReportBlock]:
    if snapshot.values is None:
        return
    ours, theirs = snapshot.value_keys
    summary = (Span(ours or "actual", "strong"), Span(" against ", "faint"), theirs or "expected")
    is_telling = snapshot.conclusion in ("diverge", "inputs", "drift") and not snapshot.ranking
    values = Embedded(lay_out_comparison(snapshot.values, options))
    yield Section(summary, (values,), open=is_telling)


def _program(snapshot: RunComparisonSnapshot, options: Options) -> ProbeDocument:
    run, statement = snapshot.program, snapshot.statement
    program = lay_out_program(run, options)
    values = _summaries([symbol.type for symbol in program.symbols], snapshot.errors)
    marks = {} if statement is None else {statement: CodeRow("", mark=phrases.LABEL, tone="nan")}
    layout = ProgramRows(program, values, marks, unfold_text=options.threshold is not None)
    rows = layout.rows(run.graph.facts.input_count if run.graph.facts else 0)
    omitted = format_count(run.graph.omitted, "op")
    notes = (f"{omitted} not shown, but all were compared",) * bool(run.graph.omitted)
    return ProbeDocument(
        verdict="",
        findings=(),
        strip=lay_out_strip("relative error", run.strip, marked=snapshot.bar),
        program=replace(program, notes=notes, payload_room=payload_room(rows, _PICTURES)),
        values=values,
        rows=rows,
        columns=columns_of(_HEADINGS, rows),
        mark=None if statement is None else (statement, phrases.LABEL),
        opens_values=True,
    )


def _summaries(
    types: Sequence[str], errors: Sequence[SymbolError | None]
) -> tuple[ValueSummary, ...]:
    """The heat runs over at least three decades, so that rounding alone stays pale."""
    decades = [math.log10(each.error) for each in errors if each and 0 < each.error < math.inf]
    is_any_exact = any(each and each.error == 0 for each in errors)
    low = min(decades, default=0.0) - 2 * is_any_exact
    span = max(max(decades, default=0.0) - low, 3.0)
    return tuple(
        ValueSummary(
            type,
            error=phrases.format_error(each.error),
            counterpart=_brief(each.counterpart),
            heat=min((math.log10(each.error) - low) / span, 1.0) if each.error else 0.0,
        )
        if each
        else ValueSummary(type)
        for type, each in zip(types, errors, strict=True)
    )


def _brief(key: str) -> str:
    """The end of a module's path says most, and the start of an op's name."""
    module, slash, op = key.rpartition("/") if "/" in key else (key, "", "")
    key = module + slash + (op if len(op) <= _LONGEST_OP else f"{op[: _LONGEST_OP - 1]}…")
    return key if len(key) <= _LONGEST_KEY else f"…{key[1 - _LONGEST_KEY :]}"
