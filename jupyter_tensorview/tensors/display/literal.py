"""Sets an excerpt out as the framework's repr does: brackets, line breaks and suffixes."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...document.words import format_shape, printable, printable_lines
from ..excerpt import Edges, Excerpt
from ..metadata import Metadata
from ..source import Array
from ..style import PrintStyle
from .digits import numpy_arguments, numpy_writes, padded_cells

_NUMPY = np.lib.NumpyVersion(np.__version__)


class _Spacing(NamedTuple):
    cell_width: int
    linewidth: int
    #: Between slices there is a line break for each axis within, up to this many.
    most_breaks: int


def write_literal(
    metadata: Metadata, excerpt: Excerpt | None, style: PrintStyle, in_place: str = "..."
) -> str:
    """The whole repr. Without an excerpt, `in_place` and the shape stand for the values."""
    spelling = metadata.spelling
    opening = printable(spelling.opening)
    body = in_place if excerpt is None else _body(excerpt, spelling.dialect, opening, style)
    suffixes = [printable(suffix) for suffix in spelling.suffixes]
    if _states_shape(metadata, excerpt, style):
        word = "size" if spelling.dialect == "torch" else "shape"
        after_device = sum(suffix.startswith("device=") for suffix in suffixes)
        suffixes.insert(after_device, f"{word}={format_shape(metadata.shape)}")
    close = {"torch": _close_torch, "numpy": _close_numpy, "jax": _close_jax}[spelling.dialect]
    text = close(opening, body, suffixes, style.linewidth)
    text = f"{spelling.wrapper}({text})" if spelling.wrapper else text
    return f"{spelling.heading}\n{text}" if spelling.heading else text


def _states_shape(metadata: Metadata, excerpt: Excerpt | None, style: PrintStyle) -> bool:
    spelling = metadata.spelling
    if metadata.shape is None or any(suffix.startswith("size=") for suffix in spelling.suffixes):
        return False
    if excerpt is None:
        return True
    if metadata.size == 0:
        return spelling.dialect == "jax" or metadata.shape != (0,)
    if spelling.dialect == "torch":
        return not style.edgeitems
    if spelling.dialect == "jax" or not excerpt.summarised:
        return False
    return _NUMPY >= "2.2.0" and np.get_printoptions()["legacy"] in (False, "2.2")


def _body(excerpt: Excerpt, dialect: str, opening: str, style: PrintStyle) -> str:
    if any(axis.length == 0 for axis in excerpt.edges):
        return "[]"
    values = excerpt.values
    unusual = excerpt.over_budget or isinstance(values, np.ma.MaskedArray)
    if dialect == "torch" or unusual or not values.size or not numpy_writes(values, style):
        cells, width = padded_cells(values, dialect, style)
        spacing = _Spacing(width, style.linewidth, 2 if excerpt.over_budget else values.ndim)
        return _nested(iter(cells), excerpt.edges, len(opening), spacing)
    # From the excerpt and not the style, which differs when a view is written again.
    starts = [axis.head for axis in excerpt.edges if axis.tail]
    written = np.array2string(
        _with_gaps(excerpt) if excerpt.unshown is None else excerpt.unshown,
        max_line_width=style.linewidth,
        separator=", ",
        prefix=opening,
        suffix=")",
        threshold=0 if starts else sys.maxsize,
        edgeitems=max(starts, default=0),
        **numpy_arguments(style),
    )
    return printable_lines(written)


def _with_gaps(excerpt: Excerpt) -> Array:
    """The values with one filler in each gap, which numpy elides just as it would the rest."""
    values = excerpt.values
    for position, axis in enumerate(excerpt.edges):
        if axis.cut:
            values = values.take([*range(axis.head), 0, *range(axis.head, axis.count)], position)
    return values


def _nested(cells: Iterator[str], edges: tuple[Edges, ...], column: int, spacing: _Spacing) -> str:
    """The next cells, in brackets that open at the given column."""
    if not edges:
        return next(cells)
    axis, inner = edges[0], edges[1:]
    margin = " " * (column + 1)
    if inner:
        items = [_nested(cells, inner, column + 1, spacing) for _ in range(axis.count)]
        if axis.cut:
            items.insert(axis.head, "...")
        return "[" + ("," + "\n" * min(len(inner), spacing.most_breaks) + margin).join(items) + "]"
    items = list(islice(cells, axis.count))
    if axis.cut:
        items.insert(axis.head, " ..." if axis.head else "...")
    per_line = max((spacing.linewidth - column) // (spacing.cell_width + 2), 1)
    lines = [", ".join(items[at : at + per_line]) for at in range(0, len(items), per_line)]
    return "[" + f",\n{margin}".join(lines) + "]"


def _last_line(text: str) -> int:
    return len(text) - text.rfind("\n") - 1


def _close_torch(opening: str, body: str, suffixes: list[str], linewidth: int) -> str:
    text = opening + body
    slack = 2  # torch keeps this much spare on the line where the values end
    for suffix in suffixes:
        if _last_line(text) + slack + len(suffix) + 2 > linewidth:
            text, slack = f"{text},\n{' ' * len(opening)}{suffix}", 0
        else:
            text = f"{text}, {suffix}"
    return text + ")"


def _close_numpy(opening: str, body: str, suffixes: list[str], linewidth: int) -> str:
    if _NUMPY < "2.2.0" and body == "[]" and suffixes[:1] and suffixes[0].startswith("shape="):
        body, suffixes = f"[], {suffixes[0]}", suffixes[1:]  # it never wraps before the shape
    if not suffixes:
        return f"{opening}{body})"
    text, rest = f"{opening}{body},", ", ".join(suffixes) + ")"
    fits = _last_line(text) + 1 + len(rest) <= linewidth
    return text + (" " if fits else "\n" + " " * len(opening)) + rest


def _close_jax(opening: str, body: str, suffixes: list[str], linewidth: int) -> str:
    *shape, dtype = suffixes
    body = ", ".join([body, *shape])
    # Where the dtype does not fit, jax writes the indent but no line break.
    fits = _last_line(body) + len(dtype) + 4 <= linewidth
    return f"{opening}{body},{' ' if fits else ' ' * len(opening)}{dtype})"
