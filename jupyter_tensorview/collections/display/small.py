"""Lays out a small collection as Python writes it, in about the lines of its plain repr."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from markupsafe import Markup

from ...document.line import Line, Span, line_html, line_payload, line_text
from ...document.markup import joined, preformatted, tag
from ...document.payload import Json, present
from ...document.report import Report, ReportBlock
from ...document.words import format_shape, shortened
from ...options import Options
from ...tensors.display.tensor_layout import lay_out_tensor
from ..snapshot import CollectionSnapshot, ContainerLiteral, LiteralItem, Row
from .findings import Problem
from .totals import size_phrases

#: IPython gives each item its own line in a container that is longer than this.
_WIDTH = 79
_MOST_LINES, _LONG_LABEL = 30, 12
_NON_FINITE = re.compile(r"(?<![\w.])(nan|-?inf)\b")

_PIECE = "white-space:pre-wrap;word-break:normal;line-height:16px;margin-right:7px"

Lines = list[Line]


@dataclass(frozen=True)
class SmallValue(ReportBlock):
    """A small collection as Python writes it."""

    #: Blocks of preformatted lines. They stand side by side as far as the width allows.
    pieces: tuple[tuple[Line, ...], ...]
    #: One line under them. May be empty.
    summary: Line
    #: The usual display. Text has this alone, and the interactive view a button for it.
    behind: Report

    def text_lines(self) -> Iterator[str]:
        yield from self.behind.to_text().split("\n")

    def to_html(self) -> Markup:
        pieces = (
            preformatted(joined(map(line_html, lines), "\n"), style=_PIECE) for lines in self.pieces
        )
        flow = tag("div", pieces, style="display:flex;flex-wrap:wrap;align-items:flex-start")
        return joined([flow, tag("div", line_html(self.summary)) if self.summary else None])

    def to_json(self) -> Json:
        return {
            "type": "literal",
            "pieces": [list(map(line_payload, lines)) for lines in self.pieces],
            **present(summary=line_payload(self.summary)),
            "behind": [block.to_json() for block in self.behind.blocks],
        }

    def narrowed(self, width: int) -> SmallValue:
        return replace(self, behind=self.behind.narrowed(width))


def lay_out_small(
    snapshot: CollectionSnapshot, problems: Sequence[Problem], options: Options, behind: Report
) -> SmallValue | None:
    """``None`` for a collection that needs a table."""
    literal = snapshot.literal
    if literal is None:
        return None
    plain = replace(options, trailer="off")
    blocks = [_lines(literal, plain, 0)] if literal.stacks else _item_blocks(literal, plain, 0)
    if sum(map(len, blocks)) > _MOST_LINES:
        return None
    return SmallValue(tuple(map(tuple, blocks)), _summary(snapshot, problems, options), behind)


def _lines(item: LiteralItem, options: Options, column: int) -> Lines:
    """The text of an item that starts in this column."""
    if isinstance(item, str):
        return [(line,) for line in item.split("\n")]
    if not isinstance(item, ContainerLiteral):
        lines = lay_out_tensor(item, options).plain().literal.split("\n")
        return [_toned(line) if item.metadata.kind != "other" else (line,) for line in lines]
    blocks = _item_blocks(item, options, column)
    if all(len(block) == 1 for block in blocks):
        flat = tuple(span for block in blocks for span in (" ", *block[0]))[1:]
        if not item.stacks or column + len(line_text(flat)) <= _WIDTH:
            return [flat]
    margin = " " * len(item.opening)
    return [*blocks[0], *((margin, *line) for block in blocks[1:] for line in block)]


def _item_blocks(container: ContainerLiteral, options: Options, column: int) -> list[Lines]:
    """The lines of each item, with the punctuation that goes before and after it."""
    blocks = []
    for at, (label, item) in enumerate(container.items):
        before = label if at else container.opening + label
        after = container.closing if at == len(container.items) - 1 else ","
        first, *rest = _lines(item, options, column + len(container.opening) + len(label))
        block = [(before, *first), *((" " * len(before), *line) for line in rest)]
        # Beside a long label, rows that fill a line would wrap twice.
        if rest and len(before) > _LONG_LABEL and max(len(line_text(x)) for x in block) > _WIDTH:
            block = [(before.rstrip(),), *(("  ", *line) for line in (first, *rest))]
        blocks.append([*block[:-1], (*block[-1], after)])
    return blocks


def _toned(line: str) -> Line:
    return tuple(
        Span(piece, "nan" if piece == "nan" else "inf") if at % 2 else piece
        for at, piece in enumerate(_NON_FINITE.split(line))
    )


def _summary(snapshot: CollectionSnapshot, problems: Sequence[Problem], options: Options) -> Line:
    """One short line: the first row with NaN or inf, or else the dtypes and shapes."""
    if problems:
        more = snapshot.problem_count - 1
        line = problems[0].line
        return (*line, Span(f" · and {more} more with NaN or inf", "faint")) if more else line
    if options.trailer == "off":
        return ()
    rows = [line for line in snapshot.lines if isinstance(line, Row) and not line.is_storage]
    types = map(_type_of, rows)
    runs = [(text, len(list(run))) for text, run in groupby(types)]
    said = " · ".join(f"{count} × {text}" if count > 1 else text for text, count in runs)
    is_short = len(said) <= _WIDTH - 15  # it shares the line with a button
    return (Span(said if is_short else " · ".join(size_phrases(snapshot.totals)[:3]), "faint"),)


def _type_of(row: Row) -> str:
    metadata = row.metadata
    name = metadata.type_name if row.own_repr else metadata.dtype
    return f"{shortened(name, 24)} {format_shape(metadata.shape)}"
