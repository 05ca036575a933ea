"""A run as static HTML: the findings, the strip, and the program with columns of values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape

from ....document.markup import (
    ALARM,
    FAINT,
    INFINITE,
    NEGATIVE,
    POSITIVE,
    ROW,
    RULE,
    TABLE,
    badge,
    faint,
    fill,
    fold,
    frame,
    joined,
    line,
    tag,
)
from ....document.words import printable
from ....graphs.display.highlight import highlighted
from ....tensors.display.tensor_html import body_html
from ....tensors.pictures.bitmap import image_tag, indexed_png
from .document import (
    CommentRow,
    FindingPanel,
    FoldRow,
    OperandPanel,
    ProbeDocument,
    ProgramRow,
    RunStrip,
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
#: Values stand at the right of their line, or below it where both do not fit.
_BESIDE = "float:right"
_INSIDE = f"clear:both;margin-left:3px;padding-left:10px;border-left:{RULE}"
_STRIP_HEIGHT, _STRIP_WIDTH, _WIDEST_BAR = 44, 512, 14
#: The strip's colours, after a transparent one.
_PALETTE = np.array(
    [[0] * 4] + [[*map(int, c.split(",")), 180] for c in _COLOURS.values()], np.uint8
)
_CODES = {kind: code for code, kind in enumerate(_COLOURS, 1)}
_SMALL = f"font-size:10px;line-height:12px;{FAINT}"
_CELL = "padding:0 6px 3px 0;border:0;text-align:left;white-space:nowrap"


def to_html(document: ProbeDocument) -> Markup:
    program = document.program
    length = sum(len(statement.text) for statement in program.statements)
    widths = [width for _, width in document.columns]
    writer = _RowWriter(widths, highlighted if length <= _MOST_COLOURED else escape)
    headings = "".join(f"  {heading.ljust(width)}" for heading, width in document.columns)
    return frame(
        line(tag("b", document.verdict)) if document.verdict else None,
        map(_finding, document.findings),
        _strip(document.strip) if document.strip else None,
        tag(
            "div",
            line(
                tag("b", program.title),
                faint(" · ", " · ".join(program.facts)),
                tag("span", headings, style=f"{_BESIDE};{FAINT}"),
                style=f"border-bottom:{RULE};padding-bottom:2px;overflow:auto",
            ),
            writer.rows(document.rows),
            style="white-space:pre-wrap;max-width:100em;margin-top:6px",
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
    """A table with a picture, since bars made of styled elements vanish with their styles."""
    pitch = min(_STRIP_WIDTH // len(strip.bars), _WIDEST_BAR)
    codes = np.zeros((_STRIP_HEIGHT, pitch * len(strip.bars)), np.uint8)
    for number, bar in enumerate(strip.bars):
        height = _STRIP_HEIGHT if bar.tone else max(round(bar.height * _STRIP_HEIGHT), 1)
        kind = "marked" if bar.marked else bar.tone or ("backward" if bar.backward else "forward")
        codes[-height:, number * pitch : (number + 1) * pitch - 1] = _CODES[kind]
    if strip.at_ceiling:
        codes[0, np.arange(codes.shape[1]) % 6 < 3] = _CODES["inf"]
    image = image_tag(indexed_png(codes, _PALETTE), codes.shape[1], _STRIP_HEIGHT, strip.blocks)
    chart = tag("td", image, rowspan=2, style=_CELL)
    top, bottom = (
        tag("td", text, style=f"{_CELL};{_SMALL};vertical-align:{end}")
        for text, end in ((strip.top, "top"), (strip.bottom, "bottom"))
    )
    swatches = [
        [" ", tag("span", "■", style=f"color:rgb({_COLOURS[kind]});margin-left:.6em"), f" {name}"]
        for kind, name in strip.legend
    ]
    rows = tag("tr", chart, top, style=ROW), tag("tr", bottom, style=ROW)
    caption = tag("div", strip.caption, *swatches, style=_SMALL)
    return tag("div", tag("table", rows, style=TABLE), caption, style="margin:8px 0")


@dataclass(frozen=True)
class _RowWriter:
    widths: Sequence[int]
    paint: Callable[[str], Markup]

    def rows(self, rows: Sequence[ProgramRow]) -> Markup:
        return joined(map(self._row, rows))

    def _row(self, row: ProgramRow) -> Markup:
        if isinstance(row, CommentRow):
            return tag("div", f"# {row.text}", style="opacity:.5;clear:both")
        values = self._values(row.summary) if row.summary else None
        if isinstance(row, FoldRow):
            label = joined([tag("b", row.name), " " * bool(row.name), faint(row.note), values])
            inside = tag("div", self.rows(row.rows), style=_INSIDE)
            return tag("div", fold(label, inside, open=row.open), style="clear:both")
        code = self.paint(printable(row.text))
        if not row.mark:
            return tag("div", code, values, style="clear:both")
        colour = _COLOURS[row.tone]
        if row.tone == "error":
            values = tag("b", " ", row.input_types, style=_BESIDE)
        style = f"clear:both;overflow:auto;{fill(colour, 0.14)}"
        return tag("div", code, " ", badge(row.mark, colour), values, style=style)

    def _values(self, summary: ValueSummary) -> Markup:
        """In italics only where styles are removed, to set them off from the code."""
        type, middle, last = (c.ljust(w) for c, w in zip(summary.cells, self.widths, strict=True))
        if summary.heat:
            middle = tag("span", middle, style=fill(POSITIVE, 0.45 * summary.heat))
        if summary.tone:
            last = tag("b", last, style=f"color:rgb({_COLOURS[summary.tone]})")
        style = f"{_BESIDE};font-style:normal{'' if summary.tone else ';opacity:.75'}"
        return tag("i", f"  {type}  ", middle, "  ", last, style=style)
