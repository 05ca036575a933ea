"""The first reduction of a block: to strips, which are runs of values along one axis of a cell.

numpy is many times slower at leaving out NaN and inf than at reducing. Under a mask or padding
nearly every strip is all finite or all one infinity, so only the others are read value by value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce

import numpy as np

from ..source import Array, Index
from .grid import LONG_RUN, NAN, NEGATIVE_INF, POSITIVE_INF, fold, groups_along, pool
from .moments import sum_of_squares

#: Counted beside the three kinds that have a flag, and with no flag of its own.
MASKED = 0
#: If a larger share of strips is mixed, gathering them costs more than reading all by value.
_MOST_MIXED = 1 / 8
#: `reduceat` is one call, where `pool` is several, but it is slow for each cell and each strip.
_REDUCEAT_CELLS, _REDUCEAT_STRIPS = 2**10, 2**15
#: einsum adds one term after another, which loses digits of a longer float32 sum.
_MOST_SEQUENTIAL_TERMS = 1024
#: Rows at least this long are worth cutting short where a mask begins.
_WORTH_TRIMMING = 1024
_BITS = {"f": np.int32, "d": np.int64}


class StripLayout:
    """How a C-contiguous block is cut into strips. It starts `phase` values into a cell."""

    def __init__(self, shape: Index, phase: Index, steps: Index) -> None:
        self._shape, self._phase, self._steps = shape, phase, steps
        self._axis = axis = max(range(len(shape)), key=self._quick_length)
        along = zip(shape, phase, steps, strict=True)
        edges = [np.arange(-at, n + step, step).clip(0, n) for n, at, step in along]
        #: How many values of the block are in each cell.
        self.cell_sizes: Array = reduce(np.multiply.outer, [np.diff(at) * 1.0 for at in edges])
        self._steps_left = tuple(1 if other == axis else n for other, n in enumerate(steps))
        self._cell_starts = [
            (other, edges[other][:-1])
            for other, step in enumerate(self._steps_left)
            if step > 1 and shape[other] > 1
        ]

    def _quick_length(self, axis: int) -> int:
        """The length of a strip along this axis, or at most 2 if numpy would reduce it slowly."""
        length = min(self._steps[axis], self._shape[axis])
        after = math.prod(self._shape[axis + 1 :])
        return length if after >= LONG_RUN or length * after >= LONG_RUN**2 else min(length, 2)

    def split(self, values: Array) -> list[Array]:
        """Views with four axes, in which each run along the third is a strip."""
        return groups_along(values, self._axis, self._phase[self._axis], self._steps[self._axis])

    def join(self, parts: Sequence[Array]) -> Array:
        """One array with the block's axes, from a number for each strip of each view."""
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return joined.reshape(*self._shape[: self._axis], -1, *self._shape[self._axis + 1 :])

    def cells(self, parts: Sequence[Array], ufunc: np.ufunc) -> Array:
        """Reduces a number for each strip to a number for each cell."""
        strips = self.join(parts)
        if self.cell_sizes.size > _REDUCEAT_CELLS or strips.size > _REDUCEAT_STRIPS:
            return pool(strips, self._phase, self._steps_left, ufunc)
        for axis, starts in reversed(self._cell_starts):
            strips = ufunc.reduceat(strips, starts, axis)
        return strips


#: Most blocks of a tensor share one layout.
strip_layout = lru_cache(maxsize=4)(StripLayout)

#: From terms that stand in the places of the values, to the sum of the usable ones in each strip
#: and, if it is asked for, the sum of all their squares.
Summation = Callable[[Array, bool], tuple[Array, float]]


@dataclass(frozen=True)
class Strips:
    """The strips of one view. A value is usable if it is finite and not masked."""

    #: The least and greatest usable value of each strip. NaN where it has none.
    low: Array
    high: Array
    #: How many values of each strip are not usable, by their flag. Absent if none is.
    excluded: dict[int, Array]
    sums: Summation
    #: Whether so many strips are mixed that the next block had better be read by value too.
    scattered: bool = False
    #: The position along the last axis from which every value is -inf, if there is one.
    end: int | None = None


def strips_of(groups: Array, mask: Array | None, scattered: bool) -> Strips:
    """Reduces a view from `StripLayout.split`. The values under a mask must be finite."""
    if mask is not None or scattered:
        return _by_value(groups, mask)
    high = fold(groups, np.maximum)
    width = groups.shape[3]
    if width >= _WORTH_TRIMMING and high[..., -_WORTH_TRIMMING // 4 :].max() == -math.inf:
        end = width - int((high != -np.inf).any(axis=(0, 1))[::-1].argmax())
        if end < width:
            return _padded(_by_strip(groups[..., :end], high[..., :end]), groups.shape)
    return _by_strip(groups, high)


def _padded(left: Strips, shape: Index) -> Strips:
    """The strips of a view of this shape, which is -inf to the right of these, as under a mask."""
    before, cells, length, width = shape
    end = left.low.shape[2]

    def padded(strips: Array, fill: float) -> Array:
        whole = np.full((before, cells, width), fill, strips.dtype)
        whole[..., :end] = strips
        return whole

    def sums(terms: Array, squared: bool) -> tuple[Array, float]:
        totals, squares = left.sums(terms[..., :end], squared)
        return padded(totals, 0), squares

    counts = {NEGATIVE_INF: np.zeros(left.low.shape, np.int32), **left.excluded}
    excluded = {flag: padded(n, length * (flag == NEGATIVE_INF)) for flag, n in counts.items()}
    low, high = padded(left.low, np.nan), padded(left.high, np.nan)
    return Strips(low, high, excluded, sums, left.scattered, end)


def _by_strip(groups: Array, high: Array) -> Strips:
    """`high` is the greatest value of each strip, finite or not."""
    low = fold(groups, np.minimum)
    if groups.dtype.kind != "f" or -math.inf < low.min() <= high.max() < math.inf:
        return Strips(low, high, {}, _sum_all)
    finite = np.isfinite(low) & np.isfinite(high)
    mixed = np.flatnonzero(~finite & (low != high))
    if mixed.size > _MOST_MIXED * finite.size:
        return _by_value(groups, None)
    uniform = {POSITIVE_INF: low == np.inf, NEGATIVE_INF: high == -np.inf}
    length = np.int32(groups.shape[2])
    excluded = {flag: found * length for flag, found in uniform.items() if found.any()}
    low, high = np.where(finite, low, np.nan), np.where(finite, high, np.nan)
    if not mixed.size:
        return Strips(low, high, excluded, partial(_sum_strips, finite))
    gathered = _gather(groups, mixed)
    inner = _by_value(gathered, None)
    low.put(mixed, inner.low)
    high.put(mixed, inner.high)
    for flag, counts in inner.excluded.items():
        excluded.setdefault(flag, np.zeros(low.shape, np.int32)).put(mixed, counts)

    def sums(terms: Array, squared: bool) -> tuple[Array, float]:
        totals, squares = _sum_strips(finite, terms, squared)
        unchanged = terms.__array_interface__ == groups.__array_interface__
        more, more_squares = inner.sums(gathered if unchanged else _gather(terms, mixed), squared)
        totals.put(mixed, more)
        return totals, squares + more_squares

    return Strips(low, high, excluded, sums)


def _gather(groups: Array, strips: Array) -> Array:
    """The strips at these flat positions, side by side in an array with four axes."""
    before, cell, after = np.unravel_index(strips, (*groups.shape[:2], groups.shape[3]))
    return np.ascontiguousarray(groups[before, cell, :, after].T)[None, None]


def _by_value(groups: Array, mask: Array | None) -> Strips:
    usable = np.isfinite(groups) if mask is None else ~mask & np.isfinite(groups)
    length = groups.shape[2]
    missing = length - _count(usable)
    excluded = {} if mask is None else {MASKED: _count(mask)}
    left = missing - excluded.get(MASKED, 0)
    # The quickest of the tests that tell the three kinds apart.
    highest = groups.max() if left.any() else 0
    if math.isnan(highest):
        excluded[NAN] = _count(np.isnan(groups))
        left = left - excluded[NAN]
    if not highest < math.inf and left.any():
        excluded[POSITIVE_INF] = _count(groups == np.inf)
        left = left - excluded[POSITIVE_INF]
    if left.any():
        excluded[NEGATIVE_INF] = left
    marked = groups if set(excluded) <= {NAN} else _with_nan(groups, usable)
    mixed = (missing > 0) & (missing < length) | (excluded.get(NAN, 0) > 0)
    return Strips(
        fold(marked, np.fmin),
        fold(marked, np.fmax),
        excluded,
        lambda terms, squared: _sum_all(_with_zero(terms, usable), squared),
        bool(np.count_nonzero(mixed) > _MOST_MIXED * mixed.size),
    )


def count_zeros(values: Array) -> int:
    if values.dtype.kind == "f":
        return int(np.count_nonzero(values == 0))
    return values.size - int(np.count_nonzero(values))


def _count(found: Array) -> Array:
    """How many are true in each strip."""
    if found.shape[2] < 256:  # numpy sums bytes much faster if it need not widen them
        return fold(found.view(np.uint8), np.add).astype(np.int32)
    if found.shape[3] > 1:
        return found.sum(axis=2, dtype=np.int32)
    runs = found.reshape(-1, found.shape[2])
    return np.array([np.count_nonzero(run) for run in runs], np.int32).reshape(len(found), -1, 1)


# Bit operations do not branch, so they are ten times as quick as np.where on a random mask.


def _with_nan(values: Array, usable: Array) -> Array:
    bits = _BITS.get(values.dtype.char)
    if bits is None:
        return np.where(usable, values, np.nan)
    marked = (usable.view(np.int8) - np.int8(1)).astype(bits)  # all ones is a NaN
    marked |= values.view(bits)
    return marked.view(values.dtype)


def _with_zero(values: Array, usable: Array) -> Array:
    bits = _BITS[values.dtype.char]
    zeroed = usable.view(np.int8).astype(bits)
    zeroed *= values.view(bits)
    return zeroed.view(values.dtype)


def _sum_all(terms: Array, squared: bool) -> tuple[Array, float]:
    return fold(terms, np.add), sum_of_squares(terms.reshape(-1)) if squared else 0.0


def _sum_strips(finite: Array, terms: Array, squared: bool) -> tuple[Array, float]:
    """Sums every strip, and drops the sums of those that are not `finite`."""
    totals = np.where(finite, fold(terms, np.add), 0)
    if not squared:
        return totals, 0.0
    if terms.shape[2] > _MOST_SEQUENTIAL_TERMS:
        squares = fold(terms * terms, np.add)
    else:
        squares = np.einsum("bcsa,bcsa->bca", terms, terms)
    return totals, float(np.where(finite, squares, 0).sum(dtype=np.float64))
