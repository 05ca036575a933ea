"""Lays out values as digits: the text, the tone and the shade of each cell."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from ...document.line import Tone
from ...document.markup import OPACITY
from ..cells import frozen_cells
from ..excerpt import BUDGET, Excerpt
from ..metadata import Metadata, kind_of, widened
from ..pictures.picture_layout import tick_texts
from ..source import Array, Block
from ..style import PrintStyle
from .digits import MASKED, numpy_writes, padded_cells
from .document import DigitsAxis, DigitsDocument, ExactFloats

#: More complex values than this keep their text alone: with both parts they would triple in size.
_MOST_COMPLEX = 512
_MOST_SHADED_ROWS = 500
_LARGEST = sys.float_info.max


def lay_out_excerpt(
    excerpt: Excerpt, metadata: Metadata, style: PrintStyle, *, first_slice_only: bool = False
) -> DigitsDocument:
    values = excerpt.values
    if first_slice_only and values.ndim > 2:
        values = values.reshape(-1, *values.shape[-2:])[:1]
    axes = [
        _axis(edges.length, edges.positions, metadata.ticks(axis))
        for axis, edges in enumerate(excerpt.edges)
    ]
    return replace(lay_out_values(values, metadata, style), axes=tuple(axes))


def lay_out_block(
    values: Array, block: Block, metadata: Metadata, style: PrintStyle
) -> DigitsDocument:
    """The values that were read from one block of a tensor."""
    axes = [
        _axis(int(length), range(part.start, part.stop), metadata.ticks(axis))
        for axis, (part, length) in enumerate(zip(block, metadata.shape or (), strict=True))
    ]
    return replace(lay_out_values(frozen_cells(values)[0], metadata, style), axes=tuple(axes))


def lay_out_values(values: Array, metadata: Metadata, style: PrintStyle) -> DigitsDocument:
    """The cells alone, with no axes."""
    padded = [cell.lstrip() for cell in padded_cells(values, metadata.spelling.dialect, style)[0]]
    floats = partial(_exact_floats, values.ravel(), padded, metadata, style)
    wide = widened(values)
    is_real = metadata.kind == "float" and wide.dtype.char in "efd" and type(values) is np.ndarray
    tones, shades = _marks(values, metadata)
    return DigitsDocument(
        (), metadata.kind, style, padded, tones, shades, floats, wide if is_real else None
    )


def _axis(length: int, positions: Sequence[int], ticks: Sequence[str] | None) -> DigitsAxis:
    return DigitsAxis(length, tuple(positions), tick_texts(ticks, positions) if ticks else None)


def _marks(values: Array, metadata: Metadata) -> tuple[list[Tone], list[float]]:
    """The tone and the shade of each value."""
    is_masked = isinstance(values, np.ma.MaskedArray)
    data = widened(np.asarray(values)).ravel()
    hidden = np.ma.getmaskarray(values).ravel() if is_masked else np.zeros(data.size, bool)
    if data.dtype.kind in "mM":
        hidden = hidden | np.isnat(data)
    tones: list[Tone] = ["faint" if masked else "" for masked in hidden.tolist()]
    shades = [0.0] * data.size
    if metadata.kind == "other" or kind_of(data.dtype) == "other":
        return tones, shades
    with np.errstate(all="ignore"):
        nan, finite = np.isnan(data) & ~hidden, np.isfinite(data) & ~hidden
        numbers = (np.abs(data) if metadata.kind == "complex" else data).astype(np.float64)
        # A long double, or the size of a complex value, may overflow a float64.
        numbers = np.where(finite, np.minimum(np.maximum(numbers, -_LARGEST), _LARGEST), 0)
        shares = numbers / np.abs(numbers).max(initial=0)
    # Shading tells values apart. One colour on all says nothing, and on thousands it is heavy.
    rows = math.prod(values.shape[:-1])
    if data.size <= BUDGET and rows <= _MOST_SHADED_ROWS and len(set(numbers[finite].tolist())) > 1:
        shades = np.round(shares * OPACITY["behindDigits"], 2).tolist()
    for at in np.flatnonzero(~finite & ~hidden).tolist():
        tones[at] = "nan" if nan[at] else "inf"
    return tones, shades


def _exact_floats(
    values: Array, cells: list[str], metadata: Metadata, style: PrintStyle
) -> tuple[ExactFloats, ...]:
    wide, dialect = widened(values), metadata.spelling.dialect
    # A long double has more digits than a browser can hold.
    if not values.size or wide.dtype.char not in "efdFD" or metadata.kind == "other":
        return ()
    shortest = dialect != "torch" and numpy_writes(values, style)
    if wide.dtype.kind == "f":
        return (_real_floats(wide, cells, shortest),)
    parts = (wide.real, wide.imag) if values.size <= _MOST_COMPLEX else ()
    return tuple(
        _real_floats(part, padded_cells(part, dialect, style)[0], shortest) for part in parts
    )


def _real_floats(values: Array, cells: list[str], shortest: bool) -> ExactFloats:
    """The notation is read from the cells, so that no framework's rule is repeated here."""
    finite = [cell for cell in map(str.strip, cells) if cell.lstrip("-")[:1].isdigit()]
    notation: Literal["fixed", "scientific", "whole"] = "fixed"
    if any("e" in cell for cell in finite):
        notation = "scientific"
    elif not shortest and finite and finite[0].endswith("."):
        notation = "whole"
    exact = np.where(np.ma.getmask(values), MASKED, np.ma.getdata(values).astype(str))
    return ExactFloats(exact.tolist(), values.dtype.itemsize * 8, notation, shortest)
