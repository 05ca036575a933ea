"""A run as static HTML: the findings, the strip, and the program with columns of values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from ..graph.highlight import highlighted
from ..markup import (
    ALARM,
    FAINT,
    INFINITE,
    NEGATIVE,
    POSITIVE,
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
from .document import (
    CommentRow,
    FindingPanel,
    FoldRow,
    OperandPanel,
    ProbeDocument,
    ProgramRow,
    RunStrip,
    StripBar,
    ValueSummary,
)

_COLOURS = {
    "error": ALARM,
    "nan": ALARM,
    "marked": ALARM,
    "inf": INFINITE,
    "forward": POSITIVE,
    "backward": NEGATIVE,
}
#: Longer code goes without colours, which triple its size.
_MOST_COLOURED = 28_000
_INSIDE = f"margin-left:3px;padding-left:10px;border-left:{RULE}"
_STRIP_HEIGHT, _STRIP_WIDTH, _WIDEST_BAR = 44, 768, 14
_SMALL = f"font-size:10px;line-height:12px;white-space:nowrap;{FAINT}"


def to_html(document: ProbeDocument) -> Markup:
    program = document.program
    length = sum(len(statement.text) for statement in program.statements)
    widths = [width for _, width in document.columns]
    writer = _RowWriter(widths, highlighted if length <= _MOST_COLOURED else escape)
    headings = "  ".join(heading.ljust(width) for heading, width in document.columns)
    return frame(
        line(tag("b", document.verdict)) if document.verdict else None,
        map(_finding, document.findings),
        _strip(document.strip) if document.strip else None,
        tag(
            "div",
            line(
                tag("span", headings, style=f"float:right;{FAINT}"),
                tag("b", program.title),
                faint(" · ", " · ".join(program.facts)),
                style=f"border-bottom:{RULE};padding-bottom:2px",
            ),
            writer.rows(document.rows),
            style="white-space:pre-wrap;min-width:54em;max-width:90em;margin-top:6px",
        ),
        (line(faint(note)) for note in program.notes),
    )


def _finding(finding: FindingPanel) -> Markup:
    why = finding.explanation and f"; {finding.explanation}"
    if finding.tone == "mask":
        return line(faint(f"{finding.label}: {finding.culprit}{why}"))
    colour = _COLOURS[finding.tone]
    operands = tag(
        "div", map(_operand, finding.operands), style="display:flex;flex-wrap:wrap;gap:4px 28px"
    )
    return tag(
        "div",
        line(badge(f"{finding.label}:", colour), " ", tag("b", finding.culprit), why),
        line(highlighted(finding.source)) if finding.source else None,
        line(finding.consequence, style="white-space:pre-wrap"),
        fold(faint("values"), operands, open=finding.open) if finding.operands else None,
        style=f"border-left:3px solid rgb({colour});{fill(colour, 0.06)};padding:3px 10px;"
        "margin-bottom:6px",
    )


def _operand(operand: OperandPanel) -> Markup:
    heading = line(faint(operand.role), " " * bool(operand.role), tag("b", operand.name))
    body = body_html(operand.tensor) if operand.tensor else line(operand.summary)
    return tag("div", heading, body)


def _strip(strip: RunStrip) -> Markup:
    width = min(_STRIP_WIDTH, _WIDEST_BAR * len(strip.bars))
    top = f"1px dashed rgba({INFINITE},.7)" if strip.at_ceiling else "0"
    bars = tag(
        "div",
        map(_bar, strip.bars),
        style=f"display:flex;align-items:flex-end;gap:1px;width:{width}px;"
        f"height:{_STRIP_HEIGHT}px;border-bottom:{RULE};border-top:{top}",
    )
    ticks = tag(
        "div",
        tag("div", strip.top),
        tag("div", strip.bottom),
        style=f"display:flex;flex-direction:column;justify-content:space-between;{_SMALL}",
    )
    swatches = [
        [tag("span", "■", style=f"color:rgb({_COLOURS[kind]});margin-left:1.2em"), f" {name}"]
        for kind, name in strip.legend
    ]
    chart = tag("div", bars, ticks, style="display:flex;gap:6px;margin-bottom:3px")
    caption = tag("div", strip.caption, *swatches, style=_SMALL)
    return tag("div", chart, caption, style="margin:8px 0")


def _bar(bar: StripBar) -> Markup:
    colour = _COLOURS[
        "marked" if bar.marked else bar.tone or ("backward" if bar.backward else "forward")
    ]
    height = _STRIP_HEIGHT if bar.tone else max(round(bar.height * _STRIP_HEIGHT), 1)
    title = {"nan": "NaN", "inf": "inf"}.get(bar.tone, bar.value)
    return tag("div", style=f"flex:1;height:{height}px;{fill(colour, 0.7)}", title=title)


@dataclass(frozen=True)
class _RowWriter:
    widths: Sequence[int]
    paint: Callable[[str], Markup]

    def rows(self, rows: Sequence[ProgramRow]) -> Markup:
        return joined(map(self._row, rows))

    def _row(self, row: ProgramRow) -> Markup:
        if isinstance(row, CommentRow):
            return tag("div", f"# {row.text}", style="opacity:.5")
        values = self._values(row.summary) if row.summary else None
        if isinstance(row, FoldRow):
            label = joined([values, tag("b", row.name), " " * bool(row.name), faint(row.note)])
            return fold(label, tag("div", self.rows(row.rows), style=_INSIDE), open=row.open)
        code = self.paint(printable(row.text))
        if not row.mark:
            return tag("div", values, code)
        colour = _COLOURS[row.tone]
        if row.tone == "error":
            values = tag("b", row.input_types, style="float:right")
        return tag("div", values, code, " ", badge(row.mark, colour), style=fill(colour, 0.14))

    def _values(self, summary: ValueSummary) -> Markup:
        type, span, last = (c.ljust(w) for c, w in zip(summary.cells, self.widths, strict=True))
        if not summary.tone:
            return tag("span", f"  {type}  {span}  {last}", style="float:right;opacity:.75")
        flaws = tag("b", last, style=f"color:rgb({_COLOURS[summary.tone]})")
        return tag("span", f"  {type}  {span}  ", flaws, style="float:right")
