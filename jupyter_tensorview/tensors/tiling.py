"""Decides how a tensor is laid out in a picture, and how many values share a cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .source import Index

#: The cells of a whole picture. Noise takes about three bits a cell in a PNG.
CELLS = 25_000
#: Enough for one panel, and for a huge tensor, whose panels show only broad patterns at any size.
_FEWER_CELLS, _HUGE = 128 * 128, 2**26
#: Enough for one panel whose cells are pooled in any case.
_POOLED_CELLS = 100 * 100
#: A labelled axis of up to this length keeps a cell for each label, within this many cells.
MOST_TICKS, _LABELLED_CELLS = 64, 72_000
_MOST_ROWS, _MOST_COLUMNS, _MOST_POINTS = 200, 360, 320
_MOST_PANELS = 256
#: Fewer cells than this along a side, or in a panel, show no pattern.
_SHORTEST_SIDE, _SMALLEST_PANEL = 24, 225
_KERNEL_AREA = 64


@dataclass(frozen=True)
class Tiling:
    """Rows and columns are two axes; each cell of the other axes is a panel."""

    shape: Index
    #: How many values along each axis share a cell. The last cell may have fewer.
    steps: Index
    #: ``None`` for a curve along the columns.
    rows: int | None
    columns: int
    #: In an image, the axis of the colours.
    channels: int | None = None

    @property
    def cells(self) -> Index:
        return tuple(-(-n // step) for n, step in zip(self.shape, self.steps, strict=True))

    @property
    def panel_axes(self) -> tuple[int, ...]:
        drawn = (self.rows, self.columns, self.channels)
        return tuple(axis for axis in range(len(self.shape)) if axis not in drawn)

    @property
    def pooled(self) -> int:
        """How many values share a cell."""
        return math.prod(self.steps)

    def span(self, axis: int, cell: int) -> range:
        """The positions along an axis that one cell stands for."""
        step = self.steps[axis]
        return range(cell * step, min((cell + 1) * step, self.shape[axis]))

    def panel_cell(self, panel: int) -> Index:
        """Where a panel stands along each of `panel_axes`, in cells."""
        counts = [self.cells[axis] for axis in self.panel_axes]
        return tuple(map(int, np.unravel_index(panel, counts))) if counts else ()

    def coarsened(self, factors: Index) -> Tiling:
        along = zip(self.steps, factors, self.shape, strict=True)
        return replace(self, steps=tuple(min(step * factor, n) for step, factor, n in along))


def plan_tiling(shape: Index, axes: tuple[int, ...] | None = None, cells: int = CELLS) -> Tiling:
    """A tiling of at most `cells` cells, for a shape with at least one axis and one value.

    >>> plan_tiling((8, 12, 128, 128)).cells
    (8, 12, 16, 16)
    """
    *rows, columns = axes or _natural_axes(shape)
    steps = list(shape)
    if not rows:
        steps[columns] = _step(shape[columns], min(cells, _MOST_POINTS))
        return Tiling(shape, tuple(steps), None, columns)
    panels = math.prod(shape) // (shape[rows[0]] * shape[columns])
    if panels == 1 or math.prod(shape) >= _HUGE:
        is_pooled = panels == 1 and math.prod(shape) > _FEWER_CELLS
        cells = min(cells, _POOLED_CELLS if is_pooled else _FEWER_CELLS)
    return tile_panels(Tiling(shape, shape, rows[0], columns), cells)


def plan_labelled_tiling(
    shape: Index, axes: tuple[int, ...] | None, labels: Sequence[Sequence[str] | None]
) -> Tiling:
    """Like `plan_tiling`, but short labelled axes are not pooled if the cells allow it."""
    tiling = plan_tiling(shape, axes)
    if tiling.rows is None:
        return tiling
    along = zip(tiling.steps, labels, strict=True)
    steps = tuple(1 if ticks and len(ticks) <= MOST_TICKS else step for step, ticks in along)
    finer = replace(tiling, steps=steps)
    return finer if math.prod(finer.cells) <= _LABELLED_CELLS else tiling


def tile_panels(
    tiling: Tiling, cells: int, most: tuple[int, int] = (_MOST_ROWS, _MOST_COLUMNS)
) -> Tiling:
    """Chooses the steps of a tiling whose axes are chosen. A panel has at `most` this shape."""
    assert tiling.rows is not None
    shape, steps = tiling.shape, [1] * len(tiling.shape)
    height, width = shape[tiling.rows], shape[tiling.columns]
    room = min(max(cells // min(height * width, _SMALLEST_PANEL), 1), _MOST_PANELS)
    for axis in reversed(tiling.panel_axes):  # heads stay apart longer than the batch does
        steps[axis] = _step(shape[axis], room)
        panels = -(-shape[axis] // steps[axis])
        room, cells = room // panels, cells // panels
    steps[tiling.rows], steps[tiling.columns] = _panel_steps(height, width, cells, most)
    return replace(tiling, steps=tuple(steps))


def _natural_axes(shape: Index) -> tuple[int, ...]:
    """The last two that have a length; for a bank of small kernels, the two longest."""
    axes = [axis for axis, length in enumerate(shape) if length > 1] or [len(shape) - 1]
    area = math.prod(shape[axis] for axis in axes[-2:])
    if area <= _KERNEL_AREA and math.prod(shape) > area * _MOST_PANELS:
        axes = sorted(sorted(axes, key=shape.__getitem__)[-2:])
    return tuple(axes[-2:])


def _panel_steps(height: int, width: int, cells: int, most: tuple[int, int]) -> tuple[int, int]:
    """Square cells, unless they would leave a long, thin tensor too few across."""
    step = max(math.isqrt(height * width // cells), _step(height, most[0]), _step(width, most[1]))
    shortest = min(_SHORTEST_SIDE, math.isqrt(cells) // 2) or 1
    while True:
        down, across = (min(step, max(length // shortest, 1)) for length in (height, width))
        if -(-height // down) * -(-width // across) <= cells and step in (down, across):
            return down, across
        if down < step and across < step:
            return _step(height, math.isqrt(cells)), _step(width, math.isqrt(cells))
        step += max(step // 16, 1)


def _step(length: int, cells: int) -> int:
    return -(-length // max(cells, 1))
