"""Cuts a tensor into blocks that are cheap to read, or down to one window."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..accelerator import Deferred, Transfers
from ..source import Array, Block, Index, Source, whole

#: Large enough to hide the cost of Python, small enough that later passes find it in the cache.
BLOCK_SIZE = 2**19


def memory_order(shape: Index, strides: Index | None) -> list[int]:
    """The axes, from the one that moves farthest in memory to the one that moves least."""
    axes = range(len(shape))
    if strides is None:
        return list(axes)
    return sorted(axes, key=lambda axis: -abs(strides[axis]))


def blocks(
    shape: Index, strides: Index | None = None, most: int = BLOCK_SIZE, steps: Index | None = None
) -> Iterator[Block]:
    """Blocks of at most `most` values that cover a shape, in memory order.

    Where it can, a block ends at a multiple of `steps`.

    >>> [(rows.start, rows.stop) for rows, columns in blocks((5, 2), most=4)]
    [(0, 2), (2, 4), (4, 5)]
    """
    size = math.prod(shape)
    if size <= most:
        yield from [whole(shape)] if size else []
        return
    order = memory_order(shape, strides)
    extents = block_shape(shape, order, most)
    if steps:
        along = zip(extents, steps, shape, strict=True)
        extents = tuple(n - n % step if step < n < length else n for n, step, length in along)
    for starts in itertools.product(*(range(0, shape[axis], extents[axis]) for axis in order)):
        placed = sorted(zip(order, starts, strict=True))
        yield tuple(slice(start, min(start + extents[axis], shape[axis])) for axis, start in placed)


def block_shape(shape: Index, order: list[int], most: int) -> Index:
    """The largest shape of at most `most` values that fills the innermost axes first."""
    extents = list(shape)
    for axis in reversed(order):
        extents[axis] = max(1, min(shape[axis], most))
        most //= shape[axis]
    return tuple(extents)


def even_spacing(size: int, count: int, total: int | None = None) -> int:
    """How far apart to take at most `count` of `total` values, `size` of which are in one array.

    It shares no factor with the size, so it meets every column equally often.
    """
    spacing = -(-(total or size) // count)
    while math.gcd(spacing, size) != 1:
        spacing += 1
    return spacing


def origin_of(block: Block) -> Index:
    return tuple(part.start for part in block)


class Window(Source):
    """One block of a tensor, as a tensor. Its indices count from the block's corner."""

    def __init__(self, source: Source, block: Block) -> None:
        self._source = source
        self._ranges = [
            range(length)[part] for length, part in zip(source.shape, block, strict=True)
        ]
        shape = tuple(map(len, self._ranges))
        super().__init__(replace(source.metadata, shape=shape, tick_labels=()), source.unavailable)
        self.residence = source.residence
        self.strides = source.strides
        self.accelerator = source.accelerator
        self.automatic_limit = source.automatic_limit

    def read(self, block: Block) -> Array:
        return self._source.read(self._outer(block))

    def read_widened(self, block: Block, buffer: Array) -> Array:
        return self._source.read_widened(self._outer(block), buffer)

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        return self._source.start_read(self._outer(block), transfers)

    def resident(self, block: Block) -> tuple[Any, Block]:
        return self._source.resident(self._outer(block))

    def _outer(self, block: Block) -> Block:
        inner = (positions[part] for positions, part in zip(self._ranges, block, strict=True))
        return tuple(slice(run.start, run[-1] + 1 if run else run.start, run.step) for run in inner)
