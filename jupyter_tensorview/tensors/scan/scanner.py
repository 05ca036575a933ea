"""Accumulates the statistics, grid and histogram sample of a tensor, a block at a time."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..metadata import widened
from ..source import Array, Index
from .blocks import even_spacing, memory_order
from .grid import NAN, NEGATIVE_INF, POSITIVE_INF, cell_of, grid_over, pool
from .moments import moments_of, rough_moments, sums_of
from .result import ScanRequest, ScanResult
from .statistics import FIRST_FEW, NOWHERE, Occurrences, Statistics, unravelled

_NO_SCRATCH = np.empty(0)
#: Below this many values, summing in float32 saves nothing.
_FLOAT32_SUMS_FROM = 2**15
_LARGEST = np.finfo(np.float64).max


class Scanner:
    """Scans a tensor, or the part of one that starts at `origin`.

    >>> scanner = Scanner((2, 2), ScanRequest())
    >>> scanner.add(np.array([[1.0, np.nan]]), (0, 0))
    >>> scanner.add(np.array([[3.0, 5.0]]), (1, 0))
    >>> statistics = scanner.result().statistics
    >>> statistics.moments.mean, statistics.nan.first
    (3.0, ((0, 1),))
    """

    def __init__(
        self,
        shape: Index,
        request: ScanRequest,
        origin: Index | None = None,
        total: int | None = None,
    ) -> None:
        """`total` is the size of the whole tensor, where `shape` is that of a part."""
        size = math.prod(shape)
        origin = origin or (0,) * len(shape)
        self.request = request
        self.statistics = Statistics()
        self.grid = grid_over(shape, origin, request.steps) if request.steps and size else None
        self._picks: list[Array] = []
        self._spacing = even_spacing(size, request.picks, total) if request.picks and size else 0
        # Parts start at different phases, or a thousand small chunks would each give their first.
        self._next_pick = hash(origin) % self._spacing if self._spacing > 1 else 0
        self._scratch = _NO_SCRATCH

    def add(self, values: Array, origin: Index) -> None:
        """Takes in the block whose first value has this index in the whole tensor."""
        if values.size:
            with np.errstate(all="ignore"):
                self.statistics += self._statistics_of(_Block(values, origin))

    def result(self) -> ScanResult:
        picks = np.concatenate(self._picks) if self._picks else None
        return ScanResult(self.statistics, self.grid, picks)

    findings = result

    def picking(self, size: int) -> slice | None:
        """Which of the next `size` values belong in the histogram, if one is wanted."""
        if not self._spacing:
            return None
        start, self._next_pick = self._next_pick, (self._next_pick - size) % self._spacing
        return slice(start, None, self._spacing)

    def keep(self, picks: Array) -> None:
        self._picks.append(_as_double(picks))

    def absorb(self, origin: Index, low: Array, high: Array, flags: Array | None) -> None:
        """Takes in the cells of the block at `origin`."""
        if self.grid and self.request.steps:
            if low.dtype.itemsize > 8:
                low, high = _as_double(low), _as_double(high)
            self.grid.absorb(cell_of(origin, self.request.steps), low, high, flags)

    def _statistics_of(self, block: _Block) -> Statistics:
        values = block.values
        statistics = self._statistics_if_finite(block) if block.mask is None else None
        if statistics is None:
            values, statistics = self._statistics_with_nonfinite(block)
        if self.request.negatives and (
            statistics.negative_inf.count or (statistics.moments and statistics.moments.low < 0)
        ):
            negative = block.occurrences(block.values < 0, self.statistics.negative)
            statistics = replace(statistics, negative=negative)
        return self._located(statistics, block, values) if self.request.extremes else statistics

    def _statistics_if_finite(self, block: _Block) -> Statistics | None:
        """The quick way, which gives up on meeting a value that is not finite."""
        lows = highs = values = block.values
        flat, sums = values.reshape(-1), None
        if self.request.rough and flat.dtype == np.float32 and flat.size >= _FLOAT32_SUMS_FROM:
            sums = sums_of(flat)  # first, since nothing fetches from memory faster than BLAS
        if steps := self.request.steps:
            lows, highs = (block.pool(values, steps, ufunc) for ufunc in (np.minimum, np.maximum))
        low, high = lows.min().item(), highs.max().item()
        if not -math.inf < low <= high < math.inf:
            return None
        self.absorb(block.origin, lows, highs, None)
        return self._statistics_of_flat(flat, low, high, sums)

    def _statistics_with_nonfinite(self, block: _Block) -> tuple[Array, Statistics]:
        """For a block with NaN, inf or a mask. Also gives its values with NaN for all of those."""
        values, seen = block.values, self.statistics
        nan, positive, negative = np.isnan(values), values == np.inf, values == -np.inf
        usable = np.isfinite(values)
        masked = 0
        if block.mask is not None:
            masked = int(np.count_nonzero(block.mask))
            usable &= ~block.mask
        finite, statistics = values[usable], Statistics()
        if finite.size:
            statistics = self._statistics_of_flat(finite, finite.min().item(), finite.max().item())
        statistics = replace(
            statistics,
            size=values.size,
            masked=masked,
            nan=block.occurrences(nan, seen.nan),
            positive_inf=block.occurrences(positive, seen.positive_inf),
            negative_inf=block.occurrences(negative, seen.negative_inf),
        )
        if self.request.steps or self.request.extremes:
            values = np.where(usable, values, np.nan)
        if steps := self.request.steps:
            low, high = (block.pool(values, steps, ufunc) for ufunc in (np.fmin, np.fmax))
            flags = np.zeros(low.shape, np.uint8)
            for bit, found in ((NAN, nan), (POSITIVE_INF, positive), (NEGATIVE_INF, negative)):
                if found.any():
                    flags |= block.pool(found.view(np.uint8), steps, np.maximum) * np.uint8(bit)
            self.absorb(block.origin, low, high, flags)
        return values, statistics

    def _statistics_of_flat(
        self, flat: Array, low: float, high: float, sums: tuple[float, float] | None = None
    ) -> Statistics:
        moments = rough_moments(sums, flat.size, low, high) if sums else None
        if moments is None:
            if self._scratch.size < flat.size:
                self._scratch = np.empty(flat.size)
            moments = moments_of(flat, low, high, self._scratch)
        if picking := self.picking(flat.size):
            self.keep(flat[picking])
        zeros = int(np.count_nonzero(flat == 0)) if low <= 0 <= high else 0
        return Statistics(flat.size, moments, zeros)

    def _located(self, statistics: Statistics, block: _Block, values: Array) -> Statistics:
        """Looks for an extreme only in a block that beats all before it, which few do."""
        ours, best = statistics.moments, self.statistics.moments
        if ours is None:
            return statistics
        lowest, highest = (np.argmin, np.argmax)
        if ours.count < statistics.size:
            lowest, highest = np.nanargmin, np.nanargmax
        low_at = block.index(lowest(values)) if not best or ours.low < best.low else None
        high_at = block.index(highest(values)) if not best or ours.high > best.high else None
        return replace(statistics, low_at=low_at, high_at=high_at)


class _Block:
    """Real, native and contiguous values, with their axes in the order of memory."""

    def __init__(self, values: Array, origin: Index) -> None:
        self.origin, self.shape = origin, values.shape
        mask = None
        if type(values) is not np.ndarray:
            mask = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
            values = np.asarray(values)
        self._order = None
        if not values.flags.c_contiguous:
            self._order = memory_order(values.shape, values.strides)
            values = values.transpose(self._order)
            mask = None if mask is None else mask.transpose(self._order)
        self.mask = mask
        self.values = np.ascontiguousarray(real_values(values))
        if mask is not None:  # so that a NaN or a negative value under the mask is not found
            self.values = np.where(mask, self.values.dtype.type(0), self.values)

    def pool(self, values: Array, steps: Index, ufunc: np.ufunc) -> Array:
        """Cells with their axes in the tensor's order."""
        if self._order is None:
            return pool(values, self.origin, steps, ufunc)
        origin, ordered = ([each[axis] for axis in self._order] for each in (self.origin, steps))
        return self._restored(pool(values, origin, ordered, ufunc))

    def index(self, position: np.intp) -> Index:
        """The index in the whole tensor of a flat position in `values`."""
        if self._order is None:
            return unravelled(int(position), self.shape, self.origin)
        origin = tuple(self.origin[axis] for axis in self._order)
        ordered = unravelled(int(position), self.values.shape, origin)
        return tuple(ordered[at] for at in np.argsort(self._order))

    def occurrences(self, found: Array, earlier: Occurrences) -> Occurrences:
        count = int(np.count_nonzero(found))
        if not count or not earlier.may_hold_earlier(self.origin):
            return Occurrences(count) if count else NOWHERE
        flat, position, first = self._restored(found).reshape(-1), -1, []
        for _ in range(min(count, FIRST_FEW)):
            position += 1 + int(flat[position + 1 :].argmax())  # stops at the first True
            first.append(unravelled(position, self.shape, self.origin))
        return Occurrences(count, tuple(first))

    def _restored(self, array: Array) -> Array:
        return array if self._order is None else array.transpose(np.argsort(self._order))


def real_values(values: Array) -> Array:
    """The values in a dtype that numpy computes with quickly. Complex ones give their magnitude."""
    values = widened(values)
    dtype = values.dtype
    if dtype.kind == "c":
        return _magnitudes(values)
    if dtype.kind == "b":
        return (values.view(np.uint8) != 0).view(np.uint8)  # a bool may hold any byte
    if dtype.kind == "f" and dtype.itemsize == 2:
        return values.astype(np.float32)
    return values if dtype.isnative else values.astype(dtype.newbyteorder("="))


def _magnitudes(values: Array) -> Array:
    magnitudes = np.abs(values, dtype=np.promote_types(values.real.dtype, np.float64))
    if np.isfinite(magnitudes).all():
        return magnitudes
    if (np.isinf(magnitudes) & np.isfinite(values)).any():
        magnitudes = np.abs(values.astype(np.clongdouble))
    return np.where(np.isnan(values), np.nan, magnitudes)  # abs(nan + inf j) is inf


def _as_double(values: Any) -> Array:
    if values.dtype.itemsize > 8:
        values = np.clip(values, -_LARGEST, _LARGEST)
    return values.astype(np.float64)
