"""A probe as static HTML: the findings, the strip, and the program with a column of values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup, escape

from ...options import Options
from ...runs.snapshot import Finding, OperandSnapshot, RunSnapshot
from ..graph.highlight import highlighted
from ..markup import (
    ALARM,
    FAINT,
    INFINITE,
    NEUTRAL,
    RULE,
    badge,
    faint,
    fill,
    fold,
    frame,
    joined,
    line,
    tag,
)
from ..tensor.html import body_html
from ..words import printable
from . import phrases
from .document import ProbeDocument
from .rows import Code, Group, Row, Summary, rows_of
from .strip import strip_html

_COLOURS = {"error": ALARM, "nan": ALARM, "inf": INFINITE, "mask": NEUTRAL}
#: Longer code goes without colours, which triple its size.
_MOST_COLOURED = 28_000
_INSIDE = f"margin-left:3px;padding-left:10px;border-left:{RULE}"
_HEADS = ("type", "min … max", "mean ± std")
_WIDEST_COLUMNS = (26, 22, 20)


def to_html(document: ProbeDocument) -> Markup:
    snapshot, options = document.snapshot, document.options
    rows = rows_of(snapshot)
    widths = _widths(rows)
    length = sum(len(statement.text) for statement in snapshot.graph.statements)
    code = _Program(widths, highlighted if length <= _MOST_COLOURED else escape).rows(rows)
    name, *facts = phrases.fact_phrases(snapshot)
    columns = zip(_HEADS, widths, strict=True)
    heads = "  ".join(head[:width].ljust(width) for head, width in columns)
    return frame(
        line(tag("b", phrases.headline(snapshot))) if snapshot.is_calm else None,
        (_finding(finding, snapshot, options) for finding in snapshot.findings),
        strip_html(snapshot),
        tag(
            "div",
            line(
                tag("span", heads, style=f"float:right;{FAINT}"),
                tag("b", name),
                faint(" · ", " · ".join(facts)),
                style=f"border-bottom:{RULE};padding-bottom:2px",
            ),
            code,
            style="white-space:pre-wrap;min-width:54em;max-width:90em;margin-top:6px",
        ),
        (line(faint(note)) for note in phrases.closing_notes(snapshot)),
    )


def _finding(finding: Finding, snapshot: RunSnapshot, options: Options) -> Markup:
    colour, why = _COLOURS[finding.kind], phrases.explanation(finding)
    if finding.kind == "mask":
        return line(faint(f"{phrases.title(finding)}; {why}"))
    source = finding.location.text if finding.location else ""
    roles = [
        ("input", finding.inputs),
        ("" if finding.how == "brought" else "output", finding.outputs),
    ]
    exhibits = [_exhibit(role, each, options) for role, group in roles for each in group]
    shown = tag("div", exhibits, style="display:flex;flex-wrap:wrap;gap:4px 28px")
    return tag(
        "div",
        line(
            badge(f"{phrases.label(finding)}:", colour),
            " ",
            tag("b", phrases.culprit(finding)),
            why and f"; {why}",
        ),
        line(highlighted(source)) if source else None,
        line(phrases.consequence(finding, snapshot).strip(), style="white-space:pre-wrap"),
        fold(faint("values"), shown, open=is_compact(finding, snapshot)) if exhibits else None,
        style=f"border-left:3px solid rgb({colour});{fill(colour, 0.06)};padding:3px 10px;"
        "margin-bottom:6px",
    )


def is_compact(finding: Finding, snapshot: RunSnapshot) -> bool:
    """Whether the values leave the program on the first screen."""
    small = all(each.reading.size <= 64 for each in (*finding.inputs, *finding.outputs))
    return small and finding is snapshot.findings[0] and finding.kind != "error"


def _exhibit(role: str, exhibit: OperandSnapshot, options: Options) -> Markup:
    heading = line(faint(role), " " * bool(role), tag("b", exhibit.name))
    if exhibit.snapshot is None:
        return tag("div", heading, line(f"{exhibit.type} {phrases.reading_text(exhibit.reading)}"))
    return tag("div", heading, body_html(exhibit.snapshot, exhibit_options(options)))


def exhibit_options(options: Options) -> Options:
    return replace(options, trailer="off", threshold=None, edgeitems=None, stats="auto")


def _cells(summary: Summary) -> tuple[str, str, str]:
    """NaN and inf take the place of the mean, which says little beside them."""
    reading = summary.reading
    flaws = ", ".join(text for _, text in phrases.flaw_texts(reading))
    return summary.type, phrases.range_text(reading), flaws or phrases.spread_text(reading)


def _summaries(rows: Sequence[Row]) -> Iterator[Summary]:
    for row in rows:
        if isinstance(row, Code | Group) and row.summary:
            yield row.summary
        if isinstance(row, Group):
            yield from _summaries(row.rows)


def _widths(rows: Sequence[Row]) -> list[int]:
    cells = [_HEADS, *map(_cells, _summaries(rows))]
    columns = zip(zip(*cells, strict=True), _WIDEST_COLUMNS, strict=True)
    return [min(max(map(len, column)), most) for column, most in columns]


@dataclass(frozen=True)
class _Program:
    widths: Sequence[int]
    paint: Callable[[str], Markup]

    def rows(self, rows: Sequence[Row]) -> Markup:
        return joined(map(self._row, rows))

    def _row(self, row: Row) -> Markup:
        if isinstance(row, Group):
            label = [self._values(row.summary), tag("b", row.name), " " * bool(row.name)]
            inside = tag("div", self.rows(row.rows), style=_INSIDE)
            return fold(joined([*label, faint(row.note)]), inside, open=row.open)
        if not isinstance(row, Code):
            return tag("div", f"# {row.text}", style="opacity:.5")
        code = self.paint(printable(row.text))
        if row.finding is None:
            return tag("div", self._values(row.summary), code)
        colour = _COLOURS[row.finding.kind]
        values = self._values(row.summary)
        if row.finding.kind == "error":
            types = ", ".join(given.type for given in row.finding.inputs)
            values = tag("b", types, style="float:right")
        mark = badge(phrases.label(row.finding), colour)
        return tag("div", values, code, " ", mark, style=fill(colour, 0.14))

    def _values(self, summary: Summary | None) -> Markup | None:
        if summary is None:
            return None
        type, span, last = (c.ljust(w) for c, w in zip(_cells(summary), self.widths, strict=True))
        if not summary.tone:
            return tag("span", f"  {type}  {span}  {last}", style="float:right;opacity:.75")
        flaws = tag("b", last, style=f"color:rgb({_COLOURS[summary.tone]})")
        return tag("span", f"  {type}  {span}  ", flaws, style="float:right")
