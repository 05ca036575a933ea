"""The blocks of the report on two runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...comparison.display.layout import lay_out_comparison
from ...comparison.snapshot import TensorComparison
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
from ..events import CallSite
from ..layers.places import format_layer, format_place, short_label
from . import phrases
from .annotated_program import AnnotatedProgram
from .closeness import format_percent
from .dataflow import Node
from .matching import Match
from .ranking import ModuleError
from .verdict import RunFindings

#: The most rows of a table.
_MOST_ROWS = 10


@dataclass(frozen=True)
class RunComparisonSnapshot:
    """All that the display of a comparison of two runs needs: plain, bounded and frozen."""

    #: The sentences and tables that come first.
    findings: tuple[ReportBlock, ...]
    #: The two values that the headline speaks of, the key of each, and whether they start open.
    values: TensorComparison | None
    value_keys: tuple[str, ...]
    opens_values: bool
    #: None if the actual run has no ops.
    program: AnnotatedProgram | None


def lay_out_run_comparison(snapshot: RunComparisonSnapshot, options: Options) -> Report:
    program = snapshot.program.lay_out(options) if snapshot.program else ()
    return Report((*snapshot.findings, *_values(snapshot, options), *program))


def lay_out_findings(
    findings: RunFindings,
    matches: Mapping[Node, Match],
    ranking: Sequence[ModuleError],
    key_of: Callable[[Node], str],
) -> Iterator[ReportBlock]:
    """`matches` are those that are shown. `key_of` gives the key of a node of the expected run."""
    yield Headline(phrases.headline(findings))
    yield from (Paragraph((sentence,)) for sentence in phrases.explanations(findings, key_of))
    if facts := " · ".join(phrases.closing_facts(findings, matches)):
        yield Paragraph((Span(facts, "faint"),))
    if blame := findings.blame:
        sides = ("actual", blame.actual_op), ("expected", blame.expected_op)
        lines = [(side, phrases.op_name(op), op.site) for side, op in sides if op]
        if len(lines) > 1 and lines[0][1:] == lines[1][1:]:
            lines = [("both", *lines[0][1:])]
        if lines:
            yield SideBySide(tuple(_source_line(*line) for line in lines))
    yield from _results(findings)
    yield from _ranking(ranking)


def _source_line(side: str, op: str, site: CallSite) -> tuple[ReportBlock, ...]:
    """The user's line, or else a library's. One inside torch or jax tells nothing."""
    location = site.caller or site.location
    if location and author_of(location.file) >= Author.FRAMEWORK:
        site, location = replace(site, location=None), None
    heading = Paragraph((Span(f"{side}: ", "faint"), format_place(site, op)))
    if location and location.text:
        return heading, source_code([location.shortened().text])
    return (heading,)


def _results(findings: RunFindings) -> Iterator[ReportBlock]:
    """A single result is in the sentences above."""
    failed = findings.judged.having(Verdict.MISMATCH) + findings.judged.having(Verdict.INCOMPLETE)
    if len(failed) < 2:
        return
    rows = tuple(
        (Span(short_label(each.name), "strong"), phrases.brief(each.reason))
        for each in failed[:_MOST_ROWS]
    )
    note = _count_note("the first", len(failed), "result")
    summary = Span("Results that differ or were not compared", "strong"), note
    is_placed = findings.blame and findings.blame.actual_op
    yield Section(summary, (plain_table(("", ""), rows),), open=not is_placed)


def _ranking(ranking: Sequence[ModuleError]) -> Iterator[ReportBlock]:
    if not ranking:
        return
    rows = tuple(
        (short_label(each.module), format_percent(each.added), format_percent(each.error))
        for each in ranking[:_MOST_ROWS]
    )
    note = _count_note("the largest", len(ranking), "module")
    table = plain_table(("module", "local error", "with what it inherits"), rows, numeric=(1, 2))
    hint = "This is each module's own error, and not its effect on the output: see tv.check.layers."
    summary = Span("Modules by their local error", "strong"), note
    yield Section(summary, (table, Paragraph((Span(hint, "faint"),))), open=True)


def _count_note(which: str, total: int, noun: str) -> Span:
    part = f"{which} {_MOST_ROWS} of " if total > _MOST_ROWS else ""
    return Span(f": {part}{format_count(total, noun)}", "faint")


def _values(snapshot: RunComparisonSnapshot, options: Options) -> Iterator[ReportBlock]:
    if snapshot.values is None:
        return
    ours, theirs = map(format_layer, snapshot.value_keys)
    where = " in both runs" if ours == theirs else f" against {theirs or 'the expected value'}"
    summary = "The values of ", Span(ours or "the result", "strong"), Span(where, "faint")
    values = Embedded(lay_out_comparison(snapshot.values, options))
    yield Section(summary, (values,), open=snapshot.opens_values and snapshot.values.mismatched > 0)
