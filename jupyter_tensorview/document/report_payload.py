"""A report as data for the interactive view. ``schema/report.json`` describes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..line import line_payload
from ..payload import Json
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


class _StaticOnly(Exception):
    """An embedded document has no payload, so the static output must show the whole report."""


def to_payload(report: Report, embed: Callable[[Document], Json | None]) -> Json | None:
    try:
        return {"blocks": _blocks(report.blocks, embed)}
    except _StaticOnly:
        return None


def _blocks(blocks: Iterable[ReportBlock], embed: Callable[[Document], Json | None]) -> list[Json]:
    return [_block(block, embed) for block in blocks]


def _block(block: ReportBlock, embed: Callable[[Document], Json | None]) -> Json:
    match block:
        case Paragraph():
            return {"type": "paragraph", "line": line_payload(block.line)}
        case Section():
            return {
                "type": "section",
                "summary": line_payload(block.summary),
                "blocks": _blocks(block.blocks, embed),
                "open": block.open,
            }
        case SideBySide():
            return {"type": "columns", "columns": [_blocks(each, embed) for each in block.columns]}
        case PlainTable():
            return {
                "type": "table",
                "headings": list(map(printable, block.headings)),
                "rows": [list(map(line_payload, row)) for row in block.rows],
                "numeric": list(block.numeric),
            }
        case SourceCode(lines):
            return {
                "type": "code",
                "lines": [
                    [[text, kind] if kind else text for text, kind in each.tokens] for each in lines
                ],
                "marks": "".join(each.mark or " " for each in lines) if block.is_marked else "",
            }
        case Embedded():
            payload = embed(block.document)
            if payload is None:
                raise _StaticOnly
            return {"type": "embedded", "payload": payload, "key": block.key}
