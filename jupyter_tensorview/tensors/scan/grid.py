"""Pools values into cells that keep their extremes, so that nothing unusual is averaged away."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..source import Array, Block, Index

# The bits of a cell's flags.
NAN, POSITIVE_INF, NEGATIVE_INF = 1, 2, 4

#: numpy is quick along a run of at least this many neighbours, and slow along a shorter one.
_LONG_RUN = 32


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells over all or part of a tensor. The arrays have the tensor's axes."""

    #: The least and greatest finite value of each cell, as float64; NaN where it has none.
    low: Array
    high: Array
    flags: Array
    #: The first cell's place in the grid of the whole tensor.
    corner: Index

    @classmethod
    def blank(cls, shape: Index, corner: Index) -> Grid:
        flags = np.zeros(shape, np.uint8)
        return cls(np.full(shape, np.nan), np.full(shape, np.nan), flags, corner)

    def mapped(self, change: Callable[[Array], Array]) -> Grid:
        """With each array rearranged in the same way."""
        low = change(self.low)
        return Grid(low, change(self.high), change(self.flags), (0,) * low.ndim)

    def pooled(self, steps: Index) -> Grid:
        """With this many cells along each axis made into one."""
        origin = (0,) * len(steps)
        return Grid(
            pool(self.low, origin, steps, np.fmin),
            pool(self.high, origin, steps, np.fmax),
            pool(self.flags, origin, steps, np.bitwise_or),
            origin,
        )

    def absorb(self, corner: Index, low: Array, high: Array, flags: Array | None) -> None:
        """Adds the cells of a part, in place: only for the pass that is filling this grid."""
        place: Block = tuple(
            slice(theirs - ours, theirs - ours + length)
            for theirs, ours, length in zip(corner, self.corner, low.shape, strict=True)
        )
        np.fmin(self.low[place], low, out=self.low[place])
        np.fmax(self.high[place], high, out=self.high[place])
        if flags is not None:
            self.flags[place] |= flags


def grid_over(shape: Index, origin: Index, steps: Index) -> Grid:
    """The blank cells that a part of this shape, at this origin, touches."""
    corner = cell_of(origin, steps)
    last = cell_of(tuple(start + n - 1 for start, n in zip(origin, shape, strict=True)), steps)
    return Grid.blank(tuple(b - a + 1 for a, b in zip(corner, last, strict=True)), corner)


def cell_of(index: Index, steps: Index) -> Index:
    return tuple(position // step for position, step in zip(index, steps, strict=True))


def merge_grids(grids: Sequence[Grid]) -> Grid:
    if len(grids) == 1:
        return grids[0]
    start = np.min([grid.corner for grid in grids], axis=0)
    stop = np.max([np.add(grid.corner, grid.low.shape) for grid in grids], axis=0)
    merged = Grid.blank(tuple((stop - start).tolist()), tuple(start.tolist()))
    for grid in grids:
        merged.absorb(grid.corner, grid.low, grid.high, grid.flags)
    return merged


def pool(values: Array, origin: Sequence[int], steps: Sequence[int], ufunc: np.ufunc) -> Array:
    """Reduces the block at `origin` to one value for each cell that it touches.

    >>> pool(np.array([1, 5, 2, 4, 3]), origin=(1,), steps=(3,), ufunc=np.maximum)
    array([5, 4])
    """
    return pool_with(np, lambda groups: _fold(groups, ufunc), values, origin, steps)


def pool_with(
    xp: Any, fold: Callable[[Any], Any], values: Any, origin: Sequence[int], steps: Sequence[int]
) -> Any:
    """`pool` in any namespace. `fold` reduces the third axis of an array that has four."""
    shape = list(values.shape)
    # Outer axes first: they reduce whole rows at a time, and leave less for the slow inner ones.
    for axis, (start, step) in enumerate(zip(origin, steps, strict=True)):
        length = shape[axis]
        if step == 1 or length == 1:
            continue
        before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        slabs = values.reshape(before, length, after)
        head = min(-start % step, length)
        tail = length - (length - head) % step
        parts = [
            fold(slabs[:, begin:end].reshape(before, -1, min(step, end - begin), after))
            for begin, end in ((0, head), (head, tail), (tail, length))
            if begin < end
        ]
        values = parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=1)
        shape[axis] = values.shape[1]
    return values.reshape(shape)


def _fold(groups: Array, ufunc: np.ufunc) -> Array:
    """Reduces the third axis, after moving whatever is long to where numpy wants it."""
    _, _, step, after = groups.shape
    if after >= _LONG_RUN:
        return ufunc.reduce(groups, axis=2)
    if step >= 2 * _LONG_RUN:
        runs = groups[..., 0][:, :, None] if after == 1 else groups.swapaxes(2, 3).copy()
        return ufunc.reduce(runs, axis=3)
    return ufunc.reduce(groups.transpose(2, 3, 0, 1).copy(), axis=0).transpose(1, 2, 0)
