"""Sets panels side by side, and says where each cell falls on the page."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..source import Array
from ..tiling import MOST_TICKS, Tiling
from .canvas import LINE

_LARGEST_CELL = 20
#: A long, thin panel is stretched across to about this many pixels.
_THINNEST_PANEL, _ELONGATED = 56, 3
_GAP = 5
#: More panels than this are labelled by row, and not one by one.
_MOST_CAPTIONS = 24
#: Enlarging more cells than this takes too many bytes, and they are too small to look blurred.
_MOST_ENLARGED = 4200

Pair = tuple[int, int]


@dataclass(frozen=True)
class Mosaic:
    """Each pair is down and then across."""

    count: int
    panels: Pair
    #: In one panel.
    cells: Pair
    #: In pixels of the page, as are the gaps between panels.
    cell: Pair
    gap: Pair
    #: Whether the last panel axis runs across and the others down. Otherwise panels wrap.
    tabular: bool
    #: Whether there is room for a line above each panel.
    captioned: bool
    #: The pixels of the page that one pixel of the bitmap covers.
    pixel: Pair

    def panel(self, axis: int) -> int:
        return self.cells[axis] * self.cell[axis]

    def pitch(self, axis: int) -> int:
        return self.panel(axis) + self.gap[axis]

    def extent(self, axis: int) -> int:
        return self.panels[axis] * self.pitch(axis) - self.gap[axis]

    def corner(self, panel: int) -> Pair:
        down, across = divmod(panel, self.panels[1])
        return down * self.pitch(0), across * self.pitch(1)

    def centre(self, panel: int, row: int, column: int) -> tuple[float, float]:
        top, left = self.corner(panel)
        return top + (row + 0.5) * self.cell[0], left + (column + 0.5) * self.cell[1]

    def assemble(self, panels: Array, background: int) -> Array:
        """One bitmap from pixels by panel, row, column and perhaps channel."""
        for axis in (0, 1):
            if self.cell[axis] > self.pixel[axis]:
                panels = panels.repeat(self.cell[axis] // self.pixel[axis], axis + 1)
        if self.count == 1:
            return panels[0]
        height, width, *depth = panels.shape[1:]
        tall, wide = (self.pitch(axis) // self.pixel[axis] for axis in (0, 1))
        down, across = self.panels
        spaced = np.full((down * across, tall, wide, *depth), background, np.uint8)
        spaced[: self.count, :height, :width] = panels
        rows = spaced.reshape(down, across, tall, wide, *depth).swapaxes(1, 2)
        bitmap = rows.reshape(down * tall, across * wide, *depth)
        return bitmap[: down * tall - tall + height, : across * wide - wide + width]


def plan_mosaic(
    tiling: Tiling, room: Pair, least: Pair = (1, 1), *, named: bool = False, sharp: bool = False
) -> Mosaic:
    """The largest cells that fit in `room`, but of at `least` the pixels that ticks need.

    Panels with ticks stand in one row. `named` panels have labels, so more of them get a caption.
    A `sharp` bitmap has a pixel for each pixel of the page.
    """
    assert tiling.rows is not None
    cells = tiling.cells[tiling.rows], tiling.cells[tiling.columns]
    counts = [n for axis in tiling.panel_axes if (n := tiling.cells[axis]) > 1]
    count, ticked = math.prod(counts), max(least) > 1
    tabular = len(counts) > 1 and counts[-1] * (cells[1] + _GAP) <= room[1] and not ticked
    tabular = tabular and count // counts[-1] <= _MOST_CAPTIONS
    captioned = not tabular and 1 < count <= (MOST_TICKS if named or ticked else _MOST_CAPTIONS)
    gap = (LINE + _GAP if captioned else _GAP), _GAP

    def zoom(across: int) -> float:
        panels = -(-count // across), across
        fits = ((room[a] + gap[a]) / panels[a] - gap[a] for a in (0, 1))
        return min(fit / n for fit, n in zip(fits, cells, strict=True))

    if tabular or ticked:
        across = counts[-1] if tabular else count
    else:
        fitting = max((room[1] + _GAP) // (cells[1] + _GAP), 1)
        # Larger cells first, then full rows, then few rows.
        across = max(
            range(1, min(count, fitting) + 1),
            key=lambda n: (min(int(zoom(n)), _LARGEST_CELL) * (1 + 0.3 * (count % n == 0)), n),
        )
    size = max(min(int(zoom(across)), _LARGEST_CELL), min(least))
    panels = -(-count // across), across
    down, wide = (
        _stretched(size, cells[a], room[a] // panels[a] - gap[a])
        if cells[a] * _ELONGATED <= cells[1 - a]
        else size
        for a in (0, 1)
    )
    down, wide = max(down, least[0]), max(wide, least[1])
    enlarged = sharp or count * math.prod(cells) <= _MOST_ENLARGED
    pixel = (1, 1) if enlarged else (down, wide)
    gap = -(-gap[0] // pixel[0]) * pixel[0], -(-gap[1] // pixel[1]) * pixel[1]
    return Mosaic(count, panels, cells, (down, wide), gap, tabular, captioned, pixel)


def plan_chart(tiling: Tiling, width: int) -> Mosaic:
    """One panel about `width` pixels wide, with a line of text for each row."""
    rows, columns = tiling.cells
    cell = LINE, max(min(width // columns, 2 * _LARGEST_CELL), 1)
    return Mosaic(1, (1, 1), (rows, columns), cell, (0, 0), False, False, (1, 1))


def _stretched(size: int, cells: int, room: int) -> int:
    return max(size, min(min(_THINNEST_PANEL, room) // cells, _LARGEST_CELL))
