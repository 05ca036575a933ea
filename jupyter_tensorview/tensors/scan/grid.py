"""Pools values into cells that keep their mean, their extremes and whether they hold NaN or inf."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..source import Array, Block, Index

# The bits of a cell's flags.
NAN, POSITIVE_INF, NEGATIVE_INF = 1, 2, 4

#: numpy is quick along a run of at least this many neighbours, and slow along a shorter one.
LONG_RUN = 32
#: A long strip with few values beside it is first folded onto rows of about this many.
_FOLDED_ROW = 2048


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells over all or part of a tensor. The arrays have the tensor's axes."""

    #: The least and greatest finite value of each cell, as float64; NaN where it has none.
    low: Array
    high: Array
    flags: Array
    #: The first cell's place in the grid of the whole tensor.
    corner: Index
    #: The sum and the number of each cell's finite values, as float64, if they are known.
    total: Array | None = None
    count: Array | None = None

    @classmethod
    def blank(cls, shape: Index, corner: Index) -> Grid:
        low, high, flags = np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, np.uint8)
        return cls(low, high, flags, corner, np.zeros(shape), np.zeros(shape))

    @cached_property
    def mean(self) -> Array | None:
        """The mean of each cell's finite values, NaN where it has none. For a finished grid."""
        if self.total is None or self.count is None:
            return None
        with np.errstate(all="ignore"):
            mean = self.total / self.count
            # A sum can overflow, or round to just outside its terms.
            mean = np.where(np.isfinite(mean), mean, self.low / 2 + self.high / 2)
            return np.minimum(np.maximum(mean, self.low), self.high)

    def mapped(self, change: Callable[[Array], Array]) -> Grid:
        """With each array rearranged in the same way."""
        low = change(self.low)
        total, count = (None if each is None else change(each) for each in (self.total, self.count))
        return Grid(low, change(self.high), change(self.flags), (0,) * low.ndim, total, count)

    def pooled(self, steps: Index) -> Grid:
        """With this many cells along each axis made into one."""
        origin = (0,) * len(steps)
        with np.errstate(all="ignore"):
            total, count = (
                None if each is None else pool(each, origin, steps, np.add)
                for each in (self.total, self.count)
            )
        return Grid(
            pool(self.low, origin, steps, np.fmin),
            pool(self.high, origin, steps, np.fmax),
            pool(self.flags, origin, steps, np.bitwise_or),
            origin,
            total,
            count,
        )

    def absorb(self, part: Grid) -> None:
        """Adds the cells of a part, in place: only for the scan that is filling this grid."""
        place: Block = tuple(
            slice(theirs - ours, theirs - ours + length)
            for theirs, ours, length in zip(part.corner, self.corner, part.low.shape, strict=True)
        )
        np.fmin(self.low[place], part.low, out=self.low[place])
        np.fmax(self.high[place], part.high, out=self.high[place])
        self.flags[place] |= part.flags
        assert self.total is not None and self.count is not None
        with np.errstate(all="ignore"):
            self.total[place] += part.total
        self.count[place] += part.count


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
        merged.absorb(grid)
    return merged


def pool(values: Array, origin: Sequence[int], steps: Sequence[int], ufunc: np.ufunc) -> Array:
    """Reduces the block at `origin` to one value for each cell that it touches.

    >>> pool(np.array([1, 5, 2, 4, 3]), origin=(1,), steps=(3,), ufunc=np.maximum)
    array([5, 4])
    """
    return pool_with(np, lambda groups: fold(groups, ufunc), values, origin, steps)


def pool_with(
    xp: Any, reduce: Callable[[Any], Any], values: Any, origin: Sequence[int], steps: Sequence[int]
) -> Any:
    """`pool` in any namespace. `reduce` removes the third axis of an array that has four."""
    # Outer axes first: they reduce whole rows at a time, and leave less for the slow inner ones.
    for axis, (start, step) in enumerate(zip(origin, steps, strict=True)):
        shape = values.shape
        if step > 1 and shape[axis] > 1:
            parts = [reduce(groups) for groups in groups_along(values, axis, start, step)]
            joined = parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=1)
            values = joined.reshape(*shape[:axis], -1, *shape[axis + 1 :])
    return values


def groups_along(values: Any, axis: int, start: int, step: int) -> list[Any]:
    """The values as arrays of shape (before, cells, step, after), for one axis of a block.

    There are up to three, since the block may begin and end inside a cell.
    """
    shape = values.shape
    before, length, after = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    slabs = values.reshape(before, length, after)
    head = min(-start % step, length)
    tail = length - (length - head) % step
    return [
        slabs[:, begin:end].reshape(before, -1, min(step, end - begin), after)
        for begin, end in ((0, head), (head, tail), (tail, length))
        if begin < end
    ]


def fold(groups: Array, ufunc: np.ufunc) -> Array:
    """Reduces the third axis of four, keeping the dtype, in whichever way numpy does quickly."""
    before, cells, step, after = groups.shape
    summing = ufunc is np.add and groups.dtype.char in "fd"
    rows = _FOLDED_ROW // after
    if step >= 4 * rows > 4 and (summing or after > 1):
        end = step - step % rows
        folded = fold(groups[:, :, :end].reshape(before, cells, -1, rows * after), ufunc)
        rest = [folded.reshape(before, cells, rows, after), groups[:, :, end:]]
        return fold(np.concatenate(rest, axis=2), ufunc)
    if summing and (after == 1 or step * after >= 4 * LONG_RUN):
        ones = np.ones(step, groups.dtype)
        return ones @ groups if after > 1 else (groups[..., 0] @ ones)[..., None]
    if after >= LONG_RUN:
        return ufunc.reduce(groups, axis=2, dtype=groups.dtype)
    if step >= 2 * LONG_RUN:
        runs = groups[..., 0][:, :, None] if after == 1 else groups.swapaxes(2, 3).copy()
        return ufunc.reduce(runs, axis=3, dtype=groups.dtype)
    outermost = groups.transpose(2, 3, 0, 1).copy()
    return ufunc.reduce(outermost, axis=0, dtype=groups.dtype).transpose(1, 2, 0)
