"""Searches a live tensor for NaN, infinities, extremes and the largest error."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..comparison.tensors import compare_tensors
from ..tensors.scan.blocks import BLOCK_SIZE, Window, origin_of
from ..tensors.scan.host_block import real_values
from ..tensors.scan.passes import LIMITS, scan
from ..tensors.scan.result import ScanRequest
from ..tensors.scan.statistics import Statistics, unravelled
from ..tensors.source import Array, Block, Index, Source

#: How many values one search reads before it gives up.
REACH = LIMITS["memory"]


@dataclass(frozen=True)
class Found:
    index: Index | None
    #: Whether no value that could have been the answer was left unread.
    exact: bool = True


def find_next(source: Source, test: Callable[[Array], Array], after: Index | None) -> Found:
    """The first unmasked value after an index that passes a test, row-major and wrapping round."""
    shape = source.shape
    size, corner = math.prod(shape), (0,) * len(shape)
    start = 0 if after is None else int(np.ravel_multi_index(after, shape)) + 1
    done = 0
    while done < min(size, REACH):
        block = _contiguous_block(unravelled((start + done) % size, shape, corner), shape)
        values = source.read(block)
        with np.errstate(all="ignore"):
            passing = test(real_values(np.ma.getdata(values))) & ~np.ma.getmask(values)
        if passing.any():
            return Found(unravelled(int(passing.argmax()), values.shape, origin_of(block)))
        done += values.size
    return Found(None, exact=size <= REACH)


def _contiguous_block(index: Index, shape: Index) -> Block:
    """The longest block that starts at an index and is unbroken in row-major order."""
    axis, inner = len(shape) - 1, 1
    while axis and not index[axis] and inner * shape[axis] <= BLOCK_SIZE:
        inner *= shape[axis]
        axis -= 1
    run = slice(index[axis], min(index[axis] + BLOCK_SIZE // inner, shape[axis]))
    outer = (slice(at, at + 1) for at in index[:axis])
    return (*outer, run, *(slice(0, length) for length in shape[axis + 1 :]))


def find_in(source: Source, block: Block, pick: Callable[[Statistics], Index | None]) -> Found:
    """The index that `pick` chooses from the statistics of a block, or a sample of a huge one."""
    found = scan(Window(source, block), ScanRequest(extremes=True))
    return Found(_offset_by(pick(found.statistics), block), found.exact)


def find_worst_error(actual: Source, expected: Source, block: Block) -> Found:
    """In a block: the first disagreement about a NaN or an inf, or else the largest error."""
    windows = Window(actual, block), Window(expected, block)
    if math.prod(windows[0].shape) > REACH:
        return Found(None, exact=False)
    difference = compare_tensors(*windows, (None, None)).difference
    if difference is None:
        return Found(None)
    places = [found.first[0] for name, found in difference.specials if name != "nan_in_both"]
    places += [difference.worst_absolute.index] if difference.worst_absolute else []
    return Found(_offset_by(places[0], block) if places else None)


def _offset_by(index: Index | None, block: Block) -> Index | None:
    return index and tuple(at + part.start for at, part in zip(index, block, strict=True))


def most_notable(statistics: Statistics) -> Index | None:
    """The first NaN, or else the first infinity, or else the value farthest from zero."""
    for occurrences in (statistics.nan, statistics.inf):
        if occurrences.first:
            return occurrences.first[0]
    moments = statistics.moments
    return statistics.high_at if moments and moments.high >= -moments.low else statistics.low_at
