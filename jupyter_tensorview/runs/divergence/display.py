"""Lays out a comparison of two runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...comparison.display.layout import lay_out_comparison
from ...comparison.verdict import Verdict
from ...document.code import source_code
from ...document.line import Span
from ...document.report import (
    Embedded,
    Headline,
    Paragraph,
    Report,
    ReportBlock,
    Section,
    SideBySide,
)
from ...document.table import plain_table
from ...document.words import format_count
from ...frames import Author, author_of
from ...options import Options
from ..layers.places import format_layer, format_place
from .annotated_program import lay_out_annotated_program
from .closeness import format_percent
from .snapshot import RunComparisonSnapshot, SourceLine


def lay_out_run_comparison(snapshot: RunComparisonSnapshot, options: Options) -> Report:
    facts = Span(" · ".join(snapshot.facts), "faint")
    return Report(
        (
            Headline(snapshot.headline),
            *(Paragraph((sentence,)) for sentence in snapshot.explanations),
            *([Paragraph((facts,))] if snapshot.facts else ()),
            *_source_lines(snapshot),
            *_results(snapshot),
            *_ranking(snapshot),
            *_values(snapshot, options),
            *(lay_out_annotated_program(snapshot.program, options) if snapshot.program else ()),
        )
    )


def _source_lines(snapshot: RunComparisonSnapshot) -> Iterator[ReportBlock]:
    columns = tuple(filter(None, map(_source_line, snapshot.sources)))
    if columns:
        yield SideBySide(columns)


def _source_line(source: SourceLine) -> tuple[ReportBlock, ...]:
    """The user's line, or else a library's. One inside torch or jax tells nothing."""
    site = source.site
    location = site.caller or site.location
    if location and author_of(location.file) >= Author.FRAMEWORK:
        site, location = replace(site, location=None), None
    heading = Paragraph((Span(f"{source.side}: ", "faint"), format_place(site, source.op)))
    if location and location.text:
        return heading, source_code([location.shortened().text])
    return (heading,)


def _results(snapshot: RunComparisonSnapshot) -> Iterator[ReportBlock]:
    """A single result is in the sentences above."""
    if snapshot.failed < 2:
        return
    rows = tuple((Span(each.path, "strong"), each.reason) for each in snapshot.results)
    note = _count_note("the first", len(rows), snapshot.failed, "result")
    summary = Span("Results that differ or were not compared", "strong"), note
    yield Section(summary, (plain_table(("", ""), rows),), open=snapshot.culprit is None)


def _ranking(snapshot: RunComparisonSnapshot) -> Iterator[ReportBlock]:
    if not snapshot.ranking:
        return
    rows = tuple(
        (each.module, format_percent(each.added), format_percent(each.error))
        for each in snapshot.ranking
    )
    note = _count_note("the largest", len(rows), snapshot.ranked, "module")
    table = plain_table(("module", "local error", "with what it inherits"), rows, numeric=(1, 2))
    hint = "This is each module's own error, and not its effect on the output: see tv.check.layers."
    summary = Span("Modules by their local error", "strong"), note
    yield Section(summary, (table, Paragraph((Span(hint, "faint"),))), open=True)


def _count_note(which: str, shown: int, total: int, noun: str) -> Span:
    part = f"{which} {shown} of " if shown < total else ""
    return Span(f": {part}{format_count(total, noun)}", "faint")


def _values(snapshot: RunComparisonSnapshot, options: Options) -> Iterator[ReportBlock]:
    if snapshot.values is None:
        return
    ours, theirs = snapshot.value_keys
    where = (
        "in both runs"
        if ours == theirs
        else f"against {format_layer(theirs) or 'the expected value'}"
    )
    summary = (
        "The values of ",
        Span(format_layer(ours) or "the result", "strong"),
        Span(f" {where}", "faint"),
    )
    is_telling = snapshot.verdict is Verdict.MISMATCH and not snapshot.ranking
    values = Embedded(lay_out_comparison(snapshot.values, options))
    yield Section(summary, (values,), open=is_telling and snapshot.values.mismatched > 0)
