"""Accumulates the statistics, grid and histogram sample of a tensor, a block at a time."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..source import Array, Index
from .blocks import even_spacing, memory_order
from .grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid, cell_of, cell_sizes, grid_over
from .moments import Moments, Terms, exact_terms, rough_terms, sum_of, sum_of_squares
from .result import ScanRequest, ScanResult
from .statistics import FIRST_FEW, NOWHERE, Occurrences, Statistics, unravelled
from .strips import MASKED, StripLayout, Strips, strips_of
from .widen import widen

#: Below this many values, summing in float32 saves nothing.
_FLOAT32_SUMS_FROM = 2**15
#: Where there is no grid, a strip is this many rows of a column, or else this much of a row.
_STRIP_ROWS, _STRIP_COLUMNS = 32, 2**14
_LARGEST = np.finfo(np.float64).max


class Scanner:
    """Scans a tensor, or the part of one that starts at `origin`.

    >>> scanner = Scanner((2, 2), ScanRequest())
    >>> scanner.add(np.array([[1.0, np.nan]]), (0, 0))
    >>> scanner.add(np.array([[3.0, 5.0]]), (1, 0))
    >>> statistics = scanner.result().statistics
    >>> statistics.mean, statistics.nan.first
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
        self._buffers: dict[str, Array] = {}
        self._scattered = False

    def add(self, values: Array, origin: Index) -> None:
        """Takes in the block whose first value has this index in the whole tensor."""
        if not values.size:
            return
        with np.errstate(all="ignore"):
            if values.dtype.itemsize == 2 and values.dtype.kind not in "iu":
                values = widen(values, self._buffer("widened", values.size, np.float32))
            block = _Block(values, origin, self.request.rough)
            self.statistics += self._statistics_of(block)

    def result(self) -> ScanResult:
        picks = np.concatenate(self._picks) if self._picks else None
        return ScanResult(self.statistics, self.grid, picks)

    def _statistics_of(self, block: _Block) -> Statistics:
        values, request = block.values, self.request
        statistics = None
        if not request.steps and block.mask is None and not self._scattered:
            low, high = values.min().item(), values.max().item()
            if -math.inf < low <= high < math.inf:
                moments, _, _ = self._moments(values, values.size, low, high, None)
                statistics = Statistics(values.size, moments, _count_zeros(values, low, high))
        statistics = statistics or self._statistics_by_strips(block)
        if self._spacing:
            self._pick(block)
        if request.negatives and (statistics.negative_inf.count or (statistics.min or 0) < 0):
            below = values < 0
            first = block.first(below, self.statistics.negative)
            negative = Occurrences(int(np.count_nonzero(below)), first)
            statistics = replace(statistics, negative=negative)
        return self._with_extremes(statistics, block) if request.extremes else statistics

    def _statistics_by_strips(self, block: _Block) -> Statistics:
        values, layout = block.values, block.strip_layout(self.request.steps)
        zeroed = self._buffer("zeroed", values.size, values.dtype).reshape(values.shape)
        strips = strips_of(layout, values, block.mask, zeroed, self._scattered)
        self._scattered = strips.scattered and block.mask is None
        counts = {flag: int(found.sum()) for flag, found in strips.excluded.items()}
        count = values.size - sum(counts.values())
        usable = zeroed if counts else values
        moments, zeros, terms, sums = None, 0, None, None
        if count:
            low, high = block.extremes(strips)
            moments, terms, sums = self._moments(usable, count, low, high, layout)
            if self.request.statistics and low <= 0 <= high:
                zeros = _count_zeros(usable, low, high) - (values.size - count)
        if self.grid and self.request.steps:
            self.grid.absorb(block.cells(self.request.steps, layout, strips, terms, sums))
        if not (counts and self.request.statistics):
            return Statistics(values.size, moments, zeros)
        seen = self.statistics
        return Statistics(
            values.size,
            moments,
            zeros,
            counts.get(MASKED, 0),
            block.occurrences(math.nan, counts.get(NAN, 0), seen.nan),
            block.occurrences(math.inf, counts.get(POSITIVE_INF, 0), seen.positive_inf),
            block.occurrences(-math.inf, counts.get(NEGATIVE_INF, 0), seen.negative_inf),
        )

    def _moments(
        self, usable: Array, count: int, low: float, high: float, layout: StripLayout | None
    ) -> tuple[Moments | None, Terms, Array | None]:
        """Of `count` values, padded with zeros. Also the terms that were summed, and their sum
        in each strip.
        """
        if low == high:
            return Moments.constant(low, count), Terms(usable, low, 0.0), None
        request, terms, flat = self.request, None, usable.reshape(-1)
        if (request.rough or not request.statistics) and flat.size >= _FLOAT32_SUMS_FROM:
            buffer = self._buffer("terms", flat.size, np.float32)
            terms = rough_terms(flat, count, low, high, self.statistics.moments, buffer)
        while True:
            terms = terms or exact_terms(
                flat, count, low, high, self._buffer("exact", flat.size, np.float64)
            )
            sums = None
            if layout and self.grid:
                sums = layout.reduce(terms.values.reshape(usable.shape), np.add)
            if not request.statistics:
                return None, terms, sums
            total = sum_of(terms.values) if sums is None else float(sums.sum(dtype=np.float64))
            moments = terms.moments(total, sum_of_squares(terms.values), count, low, high)
            if moments:
                return moments, terms, sums
            terms = None

    def _pick(self, block: _Block) -> None:
        start, size = self._next_pick, block.values.size
        self._next_pick = (start - size) % self._spacing
        picks = block.values.reshape(-1)[start :: self._spacing]
        usable = np.isfinite(picks)
        if block.mask is not None:
            usable &= ~block.mask.reshape(-1)[start :: self._spacing]
        self._picks.append(_as_double(picks[usable]))

    def _with_extremes(self, statistics: Statistics, block: _Block) -> Statistics:
        """Looks for an extreme only in a block that beats all before it, which few do."""
        ours, best = statistics.moments, self.statistics.moments
        if ours is None:
            return statistics
        low_at = block.index_of(ours.low) if not best or ours.low < best.low else None
        high_at = block.index_of(ours.high) if not best or ours.high > best.high else None
        return replace(statistics, low_at=low_at, high_at=high_at)

    def _buffer(self, name: str, size: int, dtype: Any) -> Array:
        """A flat array that later blocks reuse. Fresh memory costs more than a pass over it."""
        buffer = self._buffers.get(name)
        if buffer is None or buffer.size < size or buffer.dtype != dtype:
            buffer = self._buffers[name] = np.empty(size, dtype)
        return buffer[:size]


class _Block:
    """Real, native and contiguous values, with their axes in the order of memory."""

    def __init__(self, values: Array, origin: Index, rough: bool) -> None:
        self._origin, self._shape = origin, values.shape
        mask = None
        if type(values) is not np.ndarray:
            mask = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
            values = np.asarray(values)
        self._order = None
        if not values.flags.c_contiguous:
            self._order = memory_order(values.shape, values.strides)
            values = values.transpose(self._order)
            mask = None if mask is None else mask.transpose(self._order)
        self.values = np.ascontiguousarray(real_values(values, rough))
        self.mask = None if mask is None else np.ascontiguousarray(mask)
        if self.mask is not None:  # so that a NaN or a negative value under the mask is not found
            self.values = np.where(self.mask, self.values.dtype.type(0), self.values)

    def strip_layout(self, steps: Index | None) -> StripLayout:
        shape = self.values.shape
        if steps:
            return StripLayout(shape, self._ordered(self._origin), self._ordered(steps))
        has_rows = len(shape) > 1 and shape[-2] >= _STRIP_ROWS
        last = (_STRIP_ROWS, 1) if has_rows else (_STRIP_COLUMNS,)
        return StripLayout(shape, (0,) * len(shape), (*[1] * (len(shape) - len(last)), *last))

    def extremes(self, strips: Strips) -> tuple[float, float]:
        low, high = strips.low, strips.high
        if self.mask is not None and self.values.dtype.kind != "f":
            low = high = self.values[~self.mask]  # the strips hold floats, which round integers
        return np.fmin.reduce(low, axis=None).item(), np.fmax.reduce(high, axis=None).item()

    def cells(
        self,
        steps: Index,
        layout: StripLayout,
        strips: Strips,
        terms: Terms | None,
        sums: Array | None,
    ) -> Grid:
        """The block's part of the grid. `sums` holds the sum of `terms` in each strip."""

        def pooled(array: Array, ufunc: np.ufunc) -> Array:
            return self._restored(layout.cells(array, ufunc))

        count = cell_sizes(self._shape, self._origin, steps)
        flags = np.zeros(count.shape, np.uint8)
        for flag, found in strips.excluded.items():
            excluded = pooled(found, np.add)
            count = count - excluded
            flags |= (excluded > 0) * np.uint8(flag)
        total = count * float(terms.origin if terms else 0)
        if terms and sums is not None:
            total += pooled(sums, np.add).astype(np.float64) * float(terms.unit)
        low, high = pooled(strips.low, np.fmin), pooled(strips.high, np.fmax)
        corner = cell_of(self._origin, steps)
        return Grid(_as_double(low), _as_double(high), flags, corner, total, count)

    def index_of(self, value: float) -> Index:
        """The index in the whole tensor of one place that holds this value."""
        found = self.values == self.values.dtype.type(value)
        if self.mask is not None:
            found &= ~self.mask
        flat = int(found.argmax())
        if self._order is None:
            return unravelled(flat, self._shape, self._origin)
        ordered = unravelled(flat, self.values.shape, self._ordered(self._origin))
        return tuple(ordered[at] for at in np.argsort(self._order))

    def occurrences(self, value: float, count: int, earlier: Occurrences) -> Occurrences:
        """Of NaN or an infinity, which the block holds `count` times."""
        if not count or not earlier.may_hold_earlier(self._origin):
            return Occurrences(count) if count else NOWHERE
        found = np.isnan(self.values) if math.isnan(value) else self.values == value
        return Occurrences(count, self.first(found, earlier))

    def first(self, found: Array, earlier: Occurrences) -> tuple[Index, ...]:
        """The indices of the first few true values, unless `earlier` has enough before them."""
        first: list[Index] = []
        if earlier.may_hold_earlier(self._origin):
            flat, start = self._restored(found).reshape(-1), 0
            while len(first) < FIRST_FEW and start < flat.size:
                start += int(flat[start:].argmax())  # stops at the first True
                if not flat[start]:
                    break
                first.append(unravelled(start, self._shape, self._origin))
                start += 1
        return tuple(first)

    def _ordered(self, index: Index) -> Index:
        return index if self._order is None else tuple(index[axis] for axis in self._order)

    def _restored(self, array: Array) -> Array:
        return array if self._order is None else array.transpose(np.argsort(self._order))


def real_values(values: Array, rough: bool = False) -> Array:
    """The values in a dtype that numpy computes with quickly. Complex ones give their magnitude."""
    values = widen(values)
    dtype = values.dtype
    if dtype.kind == "c":
        return _magnitudes(values, rough)
    if dtype.kind == "b":
        return (values.view(np.uint8) != 0).view(np.uint8)  # a bool may hold any byte
    return values if dtype.isnative else values.astype(dtype.newbyteorder("="))


def _magnitudes(values: Array, rough: bool) -> Array:
    if rough and values.size >= _FLOAT32_SUMS_FROM:
        magnitudes = np.abs(values)
        if magnitudes.max() < np.inf:
            return magnitudes
    magnitudes = np.abs(values, dtype=np.promote_types(values.real.dtype, np.float64))
    if np.isfinite(magnitudes).all():
        return magnitudes
    if (np.isinf(magnitudes) & np.isfinite(values)).any():
        magnitudes = np.abs(values.astype(np.clongdouble))
    return np.where(np.isnan(values), np.nan, magnitudes)  # abs(nan + inf j) is inf


def _count_zeros(values: Array, low: float, high: float) -> int:
    if not low <= 0 <= high:
        return 0
    if values.dtype.kind == "f":
        return int(np.count_nonzero(values == 0))
    return values.size - int(np.count_nonzero(values))


def _as_double(values: Any) -> Array:
    if values.dtype.itemsize > 8:
        values = np.clip(values, -_LARGEST, _LARGEST)
    return values.astype(np.float64)
