"""Digits as HTML tables, with index labels, shading and visible gaps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

from markupsafe import Markup, escape

from ...tensors.source import Index
from .. import markup
from ..markup import faint, joined, line, tag
from ..words import format_index, shortened
from .document import DigitsAxis, DigitsDocument

Item = TypeVar("Item")

_ROW_LENGTH = 10
#: Beyond this many, slices share one table: a table each would be mostly margins.
_MOST_TABLES = 48
_LONGEST_TICK = 12
_PAD = "padding:1px 6px"
_LABEL = f"{_PAD};font-weight:normal;opacity:.55"
_TONE_STYLES = {
    "nan": f"{markup.fill(markup.ALARM, 1)};color:#fff;font-weight:bold",
    "inf": f"{markup.fill(markup.INFINITE, 0.3)};font-weight:bold",
    "faint": markup.FAINT,
}


def digits_html(digits: DigitsDocument) -> Markup:
    if digits.nothing:
        return line(faint(digits.nothing))
    cells = _cells(digits)
    if not digits.axes:
        return _table([cells])
    *outer, columns = digits.axes
    if digits.entries is not None:
        pairs = zip(digits.entries, cells, strict=True)
        rows = [[_label(format_index(at)), cell] for at, cell in pairs]
        return _table(_gapped(rows, columns, [_gap("⋮"), _gap("⋮")]))
    return _matrices(cells, outer, columns) if outer else _vector(cells, columns)


def cell_styles(digits: DigitsDocument) -> list[str]:
    """The CSS that marks or shades each cell."""
    marks = zip(digits.tones, digits.shades, strict=True)
    return [_TONE_STYLES[tone] if tone else _shade(shade) for tone, shade in marks]


def _shade(opacity: float) -> str:
    colour = markup.POSITIVE if opacity > 0 else markup.NEGATIVE
    return markup.fill(colour, abs(opacity)) if abs(opacity) > 0.01 else ""


def _cells(digits: DigitsDocument) -> list[str]:
    pad = f"{_PAD};text-align:left" if digits.kind == "other" else _PAD
    return [
        f'<td style="{pad}{";" * bool(style)}{style}">{escape(text)}</td>'
        for text, style in zip(digits.padded, cell_styles(digits), strict=True)
    ]


def _matrices(cells: list[str], outer: list[DigitsAxis], columns: DigitsAxis) -> Markup:
    *leading, rows = outer
    heads = [_label(""), *_gapped(_ticks(columns), columns, _gap("⋯"))]
    lines = [_gapped(row, columns, _gap("⋯")) for row in _chunks(cells, len(columns.positions))]
    matrices = _chunks(lines, len(rows.positions))
    if len(matrices) > _MOST_TABLES:
        indexed = zip(itertools.product(*(axis.positions for axis in outer)), lines, strict=True)
        return _table([heads, *([_label(format_index(at)), *row] for at, row in indexed)])
    sides = _ticks(rows)
    gap_row = [_gap("⋮"), *_gapped([_gap("⋮")] * len(columns.positions), columns, _gap("⋱"))]
    slices = itertools.product(*(axis.positions for axis in leading))
    tables = []
    for index, matrix in zip(slices, matrices, strict=False):
        labelled = [[side, *row] for side, row in zip(sides, matrix, strict=True)]
        table = _table([heads, *_gapped(labelled, rows, gap_row)])
        tables.append(_captioned(table, index) if leading else table)
    shown, total = len(tables), math.prod(axis.length for axis in leading)
    left_out = line(faint(f"⋯ {shown:,} of {total:,} slices")) if shown < total else None
    return joined([*tables, left_out])


def _vector(cells: list[str], axis: DigitsAxis) -> Markup:
    heads, row = (_gapped(each, axis, _gap("⋯")) for each in (_ticks(axis), cells))
    if len(row) <= _ROW_LENGTH + 2:
        return _table([heads, row])
    if len(cells) < axis.length or axis.ticks:
        pairs = zip(_chunks(heads, _ROW_LENGTH), _chunks(row, _ROW_LENGTH), strict=True)
        return _table([half for pair in pairs for half in pair])
    rows = [
        [_label(str(at * _ROW_LENGTH)), *row] for at, row in enumerate(_chunks(row, _ROW_LENGTH))
    ]
    return _table([[_label(""), *(_label(f"+{at}") for at in range(_ROW_LENGTH))], *rows])


def _gapped(items: Sequence[Item], axis: DigitsAxis, gap: Item) -> list[Item]:
    """An item for each position on show, with `gap` where positions are left out."""
    if len(axis.positions) == axis.length:
        return list(items)
    head = sum(at == position for at, position in enumerate(axis.positions))
    return [*items[:head], gap, *items[head:]]


def _ticks(axis: DigitsAxis) -> list[str]:
    if axis.ticks is None:
        return [_label(str(at)) for at in axis.positions]
    pairs = zip(axis.ticks, axis.positions, strict=True)
    return [_label(shortened(tick, _LONGEST_TICK), str(at)) for tick, at in pairs]


def _label(text: str, title: str | None = None) -> str:
    return tag("th", text, style=_LABEL, title=title)


def _gap(sign: str) -> str:
    return f'<td style="{_LABEL};text-align:center">{sign}</td>'


def _table(rows: Sequence[Sequence[str]]) -> Markup:
    body = "".join(f'<tr style="{markup.ROW}">{"".join(row)}</tr>' for row in rows)
    return tag("table", Markup(body), style=f"{markup.TABLE};white-space:pre;text-align:right")


def _chunks(items: list[Item], length: int) -> list[list[Item]]:
    return [items[at : at + length] for at in range(0, len(items), length)]


def _captioned(table: Markup, index: Index) -> Markup:
    caption = tag("div", format_index([*index, ":", ":"]), style="font-weight:bold;opacity:.75")
    return tag("div", caption, table, style="display:inline-block;margin:2px 18px 6px 0")
