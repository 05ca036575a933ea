"""An excerpt as HTML tables: aligned digits, index labels, shading and visible gaps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from markupsafe import Markup, escape

from ...tensors.excerpt import BUDGET, Edges, Excerpt
from ...tensors.metadata import Metadata, kind_of, widened
from ...tensors.source import Array, Index
from ...tensors.style import PrintStyle
from .. import markup
from ..markup import faint, joined, line, tag
from ..words import format_index, printable, shortened
from .digits import padded_cells

Item = TypeVar("Item")

_ROW_LENGTH = 10
#: Beyond this many, slices share one table: a table each would be mostly margins.
_MOST_TABLES = 48
_MOST_SHADED_ROWS = 500
_LONGEST_TICK = 12
_DARKEST = 0.3
_PAD = "padding:1px 6px"
_LABEL = f"{_PAD};font-weight:normal;opacity:.55"
_ALARM = f"{markup.fill(markup.ALARM, 1)};color:#fff;font-weight:bold"
_INFINITE = f"{markup.fill(markup.INFINITE, 0.3)};font-weight:bold"


def styled_cells(
    values: Array, metadata: Metadata, style: PrintStyle
) -> tuple[list[str], list[str]]:
    """The text of each value, and the CSS that marks it."""
    cells = padded_cells(values, metadata.spelling.dialect, style)[0]
    # Cells are set to the right, where numpy's padding lines their decimal points up.
    return [cell.lstrip() for cell in cells], _shades(values, metadata)


def _shades(values: Array, metadata: Metadata) -> list[str]:
    data = widened(np.ma.getdata(values)).ravel()
    hidden = np.broadcast_to(np.ma.getmask(values), values.shape).ravel()
    if data.dtype.kind in "mM":
        hidden = hidden | np.isnat(data)
    shades = [markup.FAINT if masked else "" for masked in hidden.tolist()]
    if metadata.kind == "other" or kind_of(data.dtype) == "other":
        return shades
    with np.errstate(all="ignore"):
        nan, finite = np.isnan(data) & ~hidden, np.isfinite(data) & ~hidden
        numbers = (np.abs(data) if metadata.kind == "complex" else data).astype(np.float64)
        numbers = np.nan_to_num(np.where(finite, numbers, 0))
        strengths = np.round(np.abs(numbers) / np.abs(numbers).max(initial=0) * _DARKEST, 2)
    # Shading tells values apart. One colour on all says nothing, and on thousands it is heavy.
    rows = math.prod(values.shape[:-1])
    if data.size <= BUDGET and rows <= _MOST_SHADED_ROWS and np.unique(numbers[finite]).size > 1:
        for at in np.flatnonzero(strengths > 0.01).tolist():
            colour = markup.POSITIVE if numbers[at] > 0 else markup.NEGATIVE
            shades[at] = markup.fill(colour, strengths[at])
    for at in np.flatnonzero(~finite & ~hidden).tolist():
        shades[at] = _ALARM if nan[at] else _INFINITE
    return shades


def _cells(values: Array, metadata: Metadata, style: PrintStyle) -> list[str]:
    pad = f"{_PAD};text-align:left" if metadata.kind == "other" else _PAD
    return [
        f'<td style="{pad}{";" * bool(shade)}{shade}">{escape(text)}</td>'
        for text, shade in zip(*styled_cells(values, metadata, style), strict=True)
    ]


def _gapped(items: Sequence[Item], axis: Edges, gap: Item) -> list[Item]:
    return [*items[: axis.head], *[gap] * axis.cut, *items[axis.head :]]


def _label(text: str, title: str | None = None) -> str:
    return tag("th", text, style=_LABEL, title=title)


def _gap(sign: str) -> str:
    return f'<td style="{_LABEL};text-align:center">{sign}</td>'


def _table(rows: Sequence[Sequence[str]]) -> Markup:
    body = "".join(f'<tr style="{markup.ROW}">{"".join(row)}</tr>' for row in rows)
    return tag("table", Markup(body), style=f"{markup.TABLE};white-space:pre;text-align:right")


def _ticks(excerpt: Excerpt, metadata: Metadata, axis: int) -> list[str]:
    positions, ticks = excerpt.edges[axis].positions, metadata.ticks(axis)
    if ticks is None:
        return [_label(str(at)) for at in positions]
    return [_label(shortened(printable(ticks[at]), _LONGEST_TICK), str(at)) for at in positions]


def _chunks(items: list[Item], length: int) -> list[list[Item]]:
    return [items[at : at + length] for at in range(0, len(items), length)]


def entries_html(
    excerpt: Excerpt, entries: Sequence[Index], metadata: Metadata, style: PrintStyle
) -> Markup:
    cells = _cells(excerpt.values, metadata, style)
    rows = [[_label(format_index(at)), cell] for at, cell in zip(entries, cells, strict=True)]
    return _table(_gapped(rows, excerpt.edges[0], [_gap("⋮"), _gap("⋮")]))


def grid_html(
    excerpt: Excerpt, metadata: Metadata, style: PrintStyle, most_slices: int | None = None
) -> Markup:
    """The digits of a tensor that has at least one axis and one value on show."""
    values = excerpt.values
    if values.ndim > 2:
        values = values.reshape(-1, *values.shape[-2:])[:most_slices]
    cells = _cells(values, metadata, style)
    *outer, columns = excerpt.edges
    heads = _gapped(_ticks(excerpt, metadata, len(outer)), columns, _gap("⋯"))
    if not outer:
        return _vector(cells, heads, columns, metadata)
    *leading, rows = outer
    lines = [_gapped(row, columns, _gap("⋯")) for row in _chunks(cells, columns.count)]
    slices = list(itertools.product(*(axis.positions for axis in leading)))
    if len(slices) > _MOST_TABLES and most_slices is None:
        indices = itertools.product(*(axis.positions for axis in outer))
        labelled = [
            [_label(format_index(at)), *row] for at, row in zip(indices, lines, strict=True)
        ]
        return _table([[_label(""), *heads], *labelled])
    sides = _ticks(excerpt, metadata, len(leading))
    gap_row = [_gap("⋮"), *_gapped([_gap("⋮")] * columns.count, columns, _gap("⋱"))]
    tables = []
    for index, matrix in zip(slices[:most_slices], _chunks(lines, rows.count), strict=False):
        labelled = [[side, *row] for side, row in zip(sides, matrix, strict=True)]
        table = _table([[_label(""), *heads], *_gapped(labelled, rows, gap_row)])
        tables.append(_captioned(table, index) if leading else table)
    return joined([*tables, _left_out(len(tables), leading)])


def _vector(cells: list[str], heads: list[str], axis: Edges, metadata: Metadata) -> Markup:
    row = _gapped(cells, axis, _gap("⋯"))
    if len(row) <= _ROW_LENGTH + 2:
        return _table([heads, row])
    if axis.cut or metadata.ticks(0):
        pairs = zip(_chunks(heads, _ROW_LENGTH), _chunks(row, _ROW_LENGTH), strict=True)
        return _table([half for pair in pairs for half in pair])
    rows = [
        [_label(str(at * _ROW_LENGTH)), *row] for at, row in enumerate(_chunks(row, _ROW_LENGTH))
    ]
    return _table([[_label(""), *(_label(f"+{at}") for at in range(_ROW_LENGTH))], *rows])


def _captioned(table: Markup, index: Index) -> Markup:
    caption = tag("div", format_index([*index, ":", ":"]), style="font-weight:bold;opacity:.75")
    return tag("div", caption, table, style="display:inline-block;margin:2px 18px 6px 0")


def _left_out(shown: int, leading: list[Edges]) -> Markup | None:
    total = math.prod(axis.length for axis in leading)
    return line(faint(f"⋯ {shown:,} of {total:,} slices")) if shown < total else None
