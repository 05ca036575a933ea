"""Digits as HTML: tables or wrapped cells, with index labels, shading and visible gaps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

from markupsafe import Markup

from ...document import markup
from ...document.markup import escaped_text, faint, joined, line, tag
from ...document.words import format_index, shortened
from ..source import Index
from .document import DigitsAxis, DigitsDocument

Item = TypeVar("Item")

_ROW_LENGTH = 10
_LONGEST_TICK = 12
#: Each takes about 70 bytes.
_MOST_ELEMENTS, _MOST_SHADED_IN_TEXT = 320, 160
#: The style of a faint index takes more bytes than two values do.
_MOST_FAINT_INDICES = 64
#: The width of a character of a monospace font.
_EM = 0.6
_PAD = "padding:1px 6px"
_WRAPPED = "line-height:16px;max-width:140ch"
_LABEL = f"{_PAD};font-weight:normal;opacity:.55"
_TONE_STYLES = {
    "nan": f"{markup.fill(markup.ALARM, 1)};color:#fff;font-weight:bold",
    "inf": f"{markup.fill(markup.INFINITE, 0.3)};font-weight:bold",
    "faint": markup.FAINT,
}


def digits_html(digits: DigitsDocument) -> Markup:
    if digits.nothing:
        return tag("div", faint(digits.nothing))
    if not digits.axes:
        return scalar_html(digits)
    *outer, columns = digits.axes
    if digits.entries is not None:
        pairs = zip(digits.entries, _cells(digits), strict=True)
        rows = [[_label(format_index(at)), cell] for at, cell in pairs]
        return _table(_gapped(rows, columns, [_gap("⋮"), _gap("⋮")]))
    # One long row, such as a batch of one text's tokens, wraps as a vector does.
    is_row = all(axis.length == 1 and not axis.ticks for axis in outer)
    if not outer or (is_row and columns.length > _ROW_LENGTH):
        return _vector(digits, columns)
    if digits.has_long_rows:
        return _wrapped_rows(digits)
    if _is_heavy(digits) and not digits.elided:
        is_column = sum(axis.length > 1 for axis in digits.axes) == 1
        return _wrapped(digits) if is_column else _aligned_text(digits)
    return _matrices(_cells(digits), outer, columns)


def needs_repr(digits: DigitsDocument) -> bool:
    """Whether these are too many for tables, and have gaps, which plain rows lack."""
    return digits.entries is None and digits.elided and _is_heavy(digits)


def scalar_html(digits: DigitsDocument) -> Markup:
    return tag("b", digits.padded[0], style=f"white-space:pre;{_styles(digits)[0]}".rstrip(";"))


def _is_heavy(digits: DigitsDocument) -> bool:
    """Whether a style on each cell would outweigh the rest of the output. Labels excuse more."""
    counts = [len(axis.positions) for axis in digits.axes]
    if not digits.padded or not counts:
        return False
    rows = len(digits.padded) // counts[-1]
    slices = rows // counts[-2] if len(counts) > 2 else 1
    elements = len(digits.padded) + 2 * rows + slices * (counts[-1] + 6) * (len(counts) > 1)
    return elements > _MOST_ELEMENTS * (4 if any(axis.ticks for axis in digits.axes) else 1)


def _styles(digits: DigitsDocument) -> list[str]:
    """The CSS that marks or shades each cell."""
    marks = zip(digits.tones, digits.shades, strict=True)
    return [_TONE_STYLES[tone] if tone else _shade(shade) for tone, shade in marks]


def _shade(opacity: float) -> str:
    colour = markup.POSITIVE if opacity > 0 else markup.NEGATIVE
    return markup.fill(colour, abs(opacity)) if abs(opacity) > 0.01 else ""


def _cells(digits: DigitsDocument) -> list[str]:
    pad = f"{_PAD};text-align:left" if digits.kind == "other" else _PAD
    styles = (f"{pad};{style}" if style else pad for style in _styles(digits))
    pairs = zip(digits.padded, styles, strict=True)
    return [f'<td style="{style}">{escaped_text(text)}</td>' for text, style in pairs]


def _matrices(cells: list[str], outer: list[DigitsAxis], columns: DigitsAxis) -> Markup:
    *leading, rows = outer
    heads = [_label(""), *_gapped(_ticks(columns), columns, _gap("⋯"))]
    lines = [_gapped(row, columns, _gap("⋯")) for row in _chunks(cells, len(columns.positions))]
    matrices = _chunks(lines, len(rows.positions))
    sides = _ticks(rows)
    gap_row = [_gap("⋮"), *_gapped([_gap("⋮")] * len(columns.positions), columns, _gap("⋱"))]
    slices = itertools.product(*(axis.positions for axis in leading))
    tables, total = [], math.prod(axis.length for axis in leading)
    for index, matrix in zip(slices, matrices, strict=False):
        labelled = [[side, *row] for side, row in zip(sides, matrix, strict=True)]
        table = _table([heads, *_gapped(labelled, rows, gap_row)])
        tables.append(_captioned(table, index) if total > 1 else table)
    shown = len(tables)
    left_out = line(faint(f"⋯ {shown:,} of {total:,} slices")) if shown < total else None
    return tag("div", tables, left_out)


def _vector(digits: DigitsDocument, axis: DigitsAxis) -> Markup:
    """Only labels and gaps call for an index row."""
    if not (axis.ticks or digits.elided):
        return _table([_cells(digits)]) if digits.is_narrow else _wrapped(digits)
    heads, row = (_gapped(each, axis, _gap("⋯")) for each in (_ticks(axis), _cells(digits)))
    length = _ROW_LENGTH if len(row) > _ROW_LENGTH + 2 else len(row)
    pairs = zip(_chunks(heads, length), _chunks(row, length), strict=True)
    return _table([half for pair in pairs for half in pair])


def _wrapped(digits: DigitsDocument) -> Markup:
    """Cells of one width, as many to a line as the window has room for."""
    return tag("div", Markup(" ".join(_unbroken_cells(digits))), style=_WRAPPED)


def _wrapped_rows(digits: DigitsDocument) -> Markup:
    """Each row as a paragraph of cells, beside its index."""
    *outer, columns = digits.axes
    indices = itertools.product(*(axis.positions for axis in outer))
    rows = zip(indices, _chunks(_unbroken_cells(digits), columns.length), strict=True)
    lines = (tag("div", faint(format_index(at)), " ", Markup(" ".join(row))) for at, row in rows)
    # Each line inherits the hanging indent, which is about as wide as the last index.
    indent = _EM * (len(format_index(axis.length - 1 for axis in outer)) + 1)
    return tag(
        "div", lines, style=f"{_WRAPPED};padding-left:{indent:.1f}em;text-indent:-{indent:.1f}em"
    )


def _unbroken_cells(digits: DigitsDocument) -> list[str]:
    margin = len(digits.padded) <= _MOST_SHADED_IN_TEXT  # inside a shade
    width = 0 if digits.kind == "other" else max(map(len, digits.padded)) + margin
    texts = [escaped_text(text.rjust(width)) for text in digits.padded]
    # No-break spaces keep a cell in one piece, and keep its padding where styles are dropped.
    return _marked([text.replace(" ", "\xa0") for text in texts], digits)


def _aligned_text(digits: DigitsDocument) -> Markup:
    """A whole tensor as lines of text, each after its index along the outer axes."""
    *outer, columns = (
        [shortened(tick, _LONGEST_TICK) for tick in axis.ticks or map(str, axis.positions)]
        for axis in digits.axes
    )
    rows = [",".join(index) for index in itertools.product(*outer)]
    if len(rows) > _MOST_FAINT_INDICES:
        rows = [f"{row}:" for row in rows]
    write_index = escaped_text if len(rows) > _MOST_FAINT_INDICES else faint
    width, margin = max(map(len, [*digits.padded, *columns])), max(map(len, rows))
    cells = _marked([escaped_text(text.rjust(width)) for text in digits.padded], digits)
    heads = faint(" ".join([" " * margin, *(column.rjust(width) for column in columns)]))
    lines = (
        Markup(" ".join([write_index(side.rjust(margin)), *row]))
        for side, row in zip(rows, _chunks(cells, len(columns)), strict=True)
    )
    return markup.preformatted(joined([heads, *lines], "\n"), style="line-height:16px")


def _marked(cells: list[str], digits: DigitsDocument) -> list[str]:
    """Escaped cells, in a span where they have a style. Of very many, only NaN and inf do."""
    styles = _styles(digits)
    if len(cells) > _MOST_SHADED_IN_TEXT:
        is_few = sum(map(bool, digits.tones)) <= _MOST_SHADED_IN_TEXT
        styles = [_TONE_STYLES[tone] if tone and is_few else "" for tone in digits.tones]
    pairs = zip(cells, styles, strict=True)
    return [f'<span style="{style}">{cell}</span>' if style else cell for cell, style in pairs]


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
    caption = tag(
        "div",
        format_index([*index, ":", ":"]),
        style="font-weight:bold;opacity:.75;line-height:16px",
    )
    return tag(
        "div", caption, table, style="display:inline-block;vertical-align:top;margin-right:18px"
    )
