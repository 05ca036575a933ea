"""Digits for the payload: Python's text for each value, and enough to write it at any precision."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...tensors.cells import frozen_cells
from ...tensors.excerpt import Excerpt
from ...tensors.metadata import Metadata, widened
from ...tensors.source import Array, Block
from ...tensors.style import PrintStyle
from ..payload import Json, present
from ..words import printable, shortened
from .digits import MASKED, numpy_writes, padded_cells

_LONGEST_TICK = 24
#: More complex values than this keep their text alone: with both parts they would triple in size.
_MOST_COMPLEX = 512


def excerpt_payload(
    excerpt: Excerpt, metadata: Metadata, style: PrintStyle, most_cells: int | None = None
) -> Json:
    """The corners of a tensor, or the first `most_cells` of them."""
    axes = [
        _axis(edges.positions, metadata.ticks(axis)) for axis, edges in enumerate(excerpt.edges)
    ]
    return {"axes": axes, **cells_payload(excerpt.values.ravel()[:most_cells], metadata, style)}


def block_payload(values: Array, block: Block, metadata: Metadata, style: PrintStyle) -> Json:
    """The values that were read from one block."""
    axes = [
        _axis(range(part.start, part.stop), metadata.ticks(axis)) for axis, part in enumerate(block)
    ]
    return {"axes": axes, **cells_payload(frozen_cells(values)[0].ravel(), metadata, style)}


def cells_payload(values: Array, metadata: Metadata, style: PrintStyle) -> Json:
    dialect = metadata.spelling.dialect
    cells = _texts(values, dialect, style)
    wide = widened(values)
    floats = None
    # A long double has more digits than a browser can hold.
    if values.size and wide.dtype.char in "efdFD" and metadata.kind != "other":
        shortest = dialect != "torch" and numpy_writes(values, style)
        if wide.dtype.kind == "f":
            floats = [_floats(wide, cells, shortest)]
        elif values.size <= _MOST_COMPLEX:
            parts = (wide.real, wide.imag)
            floats = [_floats(part, _texts(part, dialect, style), shortest) for part in parts]
    return {"cells": cells, **present(floats=floats)}


def tick_texts(ticks: Sequence[str], positions: Sequence[int]) -> list[str]:
    return [shortened(printable(ticks[at]), _LONGEST_TICK) for at in positions]


def _texts(values: Array, dialect: str, style: PrintStyle) -> list[str]:
    return [cell.strip() for cell in padded_cells(values, dialect, style)[0]]


def _floats(values: Array, cells: list[str], shortest: bool) -> Json:
    """Read from the cells, the notation is the framework's choice with no rule repeated here."""
    finite = [cell for cell in cells if cell.lstrip("-")[:1].isdigit()]
    notation = "fixed"
    if any("e" in cell for cell in finite):
        notation = "scientific"
    elif not shortest and finite and finite[0].endswith("."):
        notation = "whole"
    exact = np.where(np.ma.getmask(values), MASKED, np.ma.getdata(values).astype(str))
    bits = values.dtype.itemsize * 8
    return present(values=exact.tolist(), bits=bits, notation=notation, shortest=shortest)


def _axis(positions: Sequence[int], ticks: Sequence[str] | None) -> Json:
    runs: list[list[int]] = []
    for at in positions:
        if runs and runs[-1][1] == at:
            runs[-1][1] += 1
        else:
            runs.append([at, at + 1])
    return {"runs": runs, **present(ticks=ticks and tick_texts(ticks, positions))}
