"""A report as text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from textwrap import indent
from typing import TYPE_CHECKING

from ..line import line_text
from ..words import printable
from .document import (
    Embedded,
    Paragraph,
    PlainTable,
    Report,
    ReportBlock,
    Section,
    SideBySide,
    SourceCode,
)

if TYPE_CHECKING:
    from ..writers import Document


def to_text(report: Report, embed: Callable[[Document], str]) -> str:
    return "\n".join(_lines(report.blocks, embed))


def _lines(blocks: Iterable[ReportBlock], embed: Callable[[Document], str]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph(line):
                yield line_text(line)
            case Section() if not _has_text(block):
                continue
            case Section(summary, _, False):
                yield f"▸ {line_text(summary)}"
            case Section(summary, inner, True):
                yield line_text(summary)
                yield from (indent(line, "  ") for line in _lines(inner, embed))
            case SideBySide(columns):
                yield from (line for column in columns for line in _lines(column, embed))
            case PlainTable():
                yield from _table(block)
            case SourceCode(lines):
                gutter = 2 * block.is_marked
                for each in lines:
                    yield each.mark.ljust(gutter) + "".join(text for text, _ in each.tokens)
            case Embedded(document, _, True):
                yield embed(document)


def _has_text(block: ReportBlock) -> bool:
    """False for a section that holds pictures alone."""
    match block:
        case Section(_, inner, _):
            return not inner or any(map(_has_text, inner))
        case SideBySide(columns):
            return any(_has_text(each) for column in columns for each in column)
        case _:
            return not isinstance(block, Embedded) or block.in_text


def _table(table: PlainTable) -> Iterator[str]:
    rows = [[line_text(cell) for cell in row] for row in table.rows]
    if table.headings:
        rows.insert(0, [printable(heading) for heading in table.headings])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            cell.rjust(width) if at in table.numeric else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
