"""The second reduction of a block: from its strips to the cells that it touches."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..source import Array, Index
from .grid import Grid, cell_of
from .host_block import HostBlock, ValuesChanged, as_double
from .moments import sum_of_squares
from .strips import MASKED, StripLayout, Strips, count_zeros, strips_of


@dataclass(frozen=True)
class BlockCells:
    """The arrays have a number for each cell, and their axes in the block's order."""

    block: HostBlock
    layout: StripLayout
    parts: list[Strips]
    #: The least and greatest value that is usable: finite and not masked.
    low: Array
    high: Array
    #: How many values are usable, and how many are not, by their flag.
    usable: Array
    excluded: dict[int, Array]
    flags: Array
    #: The sum of the squares of the block's values, if all are usable and it is known.
    squares: float | None

    @property
    def scattered(self) -> bool:
        largest = max(self.parts, key=lambda part: part.low.size)
        return largest.scattered and self.block.mask is None

    def count_zeros(self) -> int:
        views = zip(self.parts, self.layout.split(self.block.values), strict=True)
        zeros = sum(count_zeros(view[..., : part.end]) for part, view in views)
        masked = int(self.excluded[MASKED].sum()) if MASKED in self.excluded else 0
        return zeros - masked  # which the block holds as zeros

    def extremes(self) -> tuple[float, float]:
        """Of the usable values, of which there must be one."""
        lows, highs, block = self.low, self.high, self.block
        if block.mask is not None and block.values.dtype.kind != "f":
            lows = highs = block.values[~block.mask]  # the cells hold floats, which round integers
        low, high = np.fmin.reduce(lows, axis=None).item(), np.fmax.reduce(highs, axis=None).item()
        if not -math.inf < low <= high < math.inf:
            raise ValuesChanged
        return low, high

    def sums(self, terms: Array, *, squared: bool) -> tuple[Array, float]:
        """Of the terms in the places of usable values: the sum in each cell, and of all squares."""
        known = self.squares if terms is self.block.values else None
        views = zip(self.parts, self.layout.split(terms), strict=True)
        sums = [part.sums(view, squared and known is None) for part, view in views]
        totals = self.layout.cells([strips for strips, _ in sums], np.add).astype(np.float64)
        return totals, sum(squares for _, squares in sums) if known is None else known

    def as_grid(self, totals: Array, steps: Index) -> Grid:
        """The block's part of the tensor's grid. `totals` is the sum of each cell."""
        arrays = as_double(self.low), as_double(self.high), self.flags, totals, self.usable
        low, high, flags, total, count = map(self.block.in_tensor_order, arrays)
        return Grid(low, high, flags, cell_of(self.block.origin, steps), total, count)


def block_cells(block: HostBlock, steps: Index, *, scattered: bool, squared: bool) -> BlockCells:
    """`squared` says that the squares of the values themselves are likely to be needed."""
    # First, since nothing brings a block into the cache faster than BLAS.
    squares = sum_of_squares(block.values.reshape(-1)) if squared and not scattered else None
    layout = block.strip_layout(steps)
    views = layout.split(block.values)
    masks = [None] * len(views) if block.mask is None else layout.split(block.mask)
    parts = [strips_of(view, mask, scattered) for view, mask in zip(views, masks, strict=True)]

    usable, excluded = layout.cell_sizes, {}
    flags = np.zeros(usable.shape, np.uint8)
    for flag in {flag for part in parts for flag in part.excluded}:
        strips = [part.excluded.get(flag, np.zeros(part.low.shape, np.int32)) for part in parts]
        found = excluded[flag] = layout.cells(strips, np.add)
        usable = usable - found
        flags |= (found > 0) * np.uint8(flag)
        if found.min() < 0 or usable.min() < 0:
            raise ValuesChanged
    lowest, highest = (np.fmin, np.fmax) if excluded else (np.minimum, np.maximum)
    low = layout.cells([part.low for part in parts], lowest)
    high = layout.cells([part.high for part in parts], highest)
    return BlockCells(
        block, layout, parts, low, high, usable, excluded, flags, None if excluded else squares
    )
