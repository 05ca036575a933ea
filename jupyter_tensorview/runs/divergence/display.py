"""Decides what the display of a comparison of two runs says."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...comparison.display.layout import lay_out_comparison
from ...document.code import source_code
from ...document.line import Span
from ...document.report import (
    Embedded,
    Paragraph,
    Report,
    ReportBlock,
    Section,
    SideBySide,
)
from ...document.table import plain_table
from ...document.words import format_count
from ...options import Options
from . import phrases
from .annotated_program import lay_out_annotated_program
from .snapshot import OpPlace, RunComparisonSnapshot


def lay_out_run_comparison(snapshot: RunComparisonSnapshot, options: Options) -> Report:
    return Report(
        (
            Paragraph(phrases.headline(snapshot)),
            *(Paragraph((sentence,)) for sentence in phrases.explanations(snapshot)),
            Paragraph((Span(" · ".join(phrases.closing_facts(snapshot)), "faint"),)),
            *_source_lines(snapshot),
            *_ranking(snapshot),
            *_values(snapshot, options),
            *lay_out_annotated_program(snapshot.program, options),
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
    table = plain_table(("module", "adds", "error after it"), rows, numeric=(1, 2))
    yield Section((Span("Modules by the error that they add", "strong"), note), (table,), open=True)


def _values(snapshot: RunComparisonSnapshot, options: Options) -> Iterator[ReportBlock]:
    if snapshot.values is None:
        return
    ours, theirs = snapshot.value_keys
    summary = (Span(ours or "actual", "strong"), Span(" against ", "faint"), theirs or "expected")
    is_telling = snapshot.conclusion in ("diverge", "inputs", "drift") and not snapshot.ranking
    values = Embedded(lay_out_comparison(snapshot.values, options))
    yield Section(summary, (values,), open=is_telling)
