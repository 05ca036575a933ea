"""A report as static HTML."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from markupsafe import Markup

from .. import markup
from ..line import line_html
from ..markup import fold, frame, joined, line, tag
from .document import (
    Embedded,
    Paragraph,
    PlainTable,
    Report,
    ReportBlock,
    Section,
    SideBySide,
    SourceCode,
    TokenizedLine,
)

if TYPE_CHECKING:
    from ..writers import Document

_TOKEN_STYLES = {
    "comment": markup.FAINT,
    "string": "color:#b9770e",
    "keyword": "color:#2e9a4e",
    "call": "color:#3a86d9",
}
_MARK_COLOURS = {"+": markup.POSITIVE, "-": markup.NEGATIVE, ">": markup.NEUTRAL}
_COLUMNS = "display:flex;flex-wrap:wrap;gap:4px 24px"
_CODE = "margin:2px 0;padding:0;background:none;font:inherit;white-space:pre;overflow-x:auto"


def to_html(report: Report, embed: Callable[[Document], Markup]) -> Markup:
    return frame(_blocks(report.blocks, embed))


def _blocks(blocks: Iterable[ReportBlock], embed: Callable[[Document], Markup]) -> Markup:
    return joined(_block(block, embed) for block in blocks)


def _block(block: ReportBlock, embed: Callable[[Document], Markup]) -> Markup:
    match block:
        case Paragraph():
            return line(line_html(block.line))
        case Section():
            inner = tag("div", _blocks(block.blocks, embed), style="margin-left:14px")
            return fold(line_html(block.summary), inner, open=block.open)
        case SideBySide():
            cells = (tag("div", _blocks(c, embed), style="max-width:100%") for c in block.columns)
            return tag("div", cells, style=_COLUMNS)
        case PlainTable():
            return _table(block)
        case SourceCode():
            lines = (_source_line(each, block.is_marked) for each in block.lines)
            return tag("pre", joined(lines, "\n"), style=_CODE)
        case Embedded():
            return embed(block.document)


def _table(table: PlainTable) -> Markup:
    def row(name: str, cells: Iterable[str], style: str) -> Markup:
        written = (
            tag(name, cell, style=_cell_style(at in table.numeric)) for at, cell in enumerate(cells)
        )
        return tag("tr", written, style=style)

    heading = f"{markup.ROW};{markup.FAINT};border-bottom:{markup.RULE}"
    rows = [row("th", table.headings, heading)] if table.headings else []
    rows += (row("td", map(line_html, cells), markup.ROW) for cells in table.rows)
    return tag("table", rows, style=markup.TABLE)


def _cell_style(numeric: bool) -> str:
    side = "right" if numeric else "left"
    return f"text-align:{side};vertical-align:top;padding:1px 16px 1px 0;font-weight:normal"


def _source_line(source: TokenizedLine, gutter: bool) -> Markup:
    tokens = [
        tag("span", text, style=_TOKEN_STYLES[kind]) if kind else text
        for text, kind in source.tokens
    ]
    written = joined([source.mark.ljust(2 * gutter), *tokens]) or Markup(" ")
    if not source.mark:
        return written
    return tag("span", written, style=markup.fill(_MARK_COLOURS[source.mark], 0.18))
