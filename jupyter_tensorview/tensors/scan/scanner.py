"""Accumulates the statistics, grid and histogram sample of a tensor, a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..source import Array, Index
from .block_cells import BlockCells, block_cells
from .blocks import even_spacing
from .buffers import Buffers
from .grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid, grid_over
from .host_block import HostBlock, ValuesChanged, as_double
from .moments import (
    FLOAT32_SUMS_FROM,
    Moments,
    Terms,
    exact_terms,
    rough_terms,
    sum_of,
    sum_of_squares,
)
from .result import ScanRequest, ScanResult
from .statistics import Occurrences, Statistics
from .strips import MASKED, count_zeros
from .widen import widen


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
        self._buffers = Buffers()
        self._scattered = False

    def add(self, values: Array, origin: Index) -> None:
        """Takes in the block whose first value has this index in the whole tensor."""
        if not values.size:
            return
        with np.errstate(all="ignore"):
            if values.dtype.itemsize == 2 and values.dtype.kind not in "iu":
                values = widen(values, self._buffers.get("widened", values.size, np.float32))
            rough = self.request.rough
            try:
                found = self._statistics_of(HostBlock(values, origin, rough))
            except ValuesChanged:
                found = self._statistics_of(HostBlock(values.copy("K"), origin, rough))
            self.statistics += found

    def result(self) -> ScanResult:
        picks = np.concatenate(self._picks) if self._picks else None
        return ScanResult(self.statistics, self.grid, picks)

    def _statistics_of(self, block: HostBlock) -> Statistics:
        request = self.request
        if self.grid and request.steps:
            statistics = self._with_grid(block, self.grid, request.steps)
        else:
            statistics = self._without_grid(block)
        if self._spacing:
            self._pick(block)
        if request.negatives and (statistics.negative_inf.count or (statistics.min or 0) < 0):
            below = block.values < 0
            first = block.first(below, self.statistics.negative)
            negative = Occurrences(int(np.count_nonzero(below)), first)
            statistics = replace(statistics, negative=negative)
        return self._with_extremes(statistics, block) if request.extremes else statistics

    def _without_grid(self, block: HostBlock) -> Statistics:
        values = block.values.reshape(-1)
        if block.mask is None and (statistics := self._if_finite(values)):
            return statistics
        finite = np.isfinite(values)
        usable = _selected(values, finite if block.mask is None else finite & ~block.mask.ravel())
        statistics = self._if_finite(usable) if usable.size else Statistics()
        if statistics is None:
            raise ValuesChanged
        nan = int(np.count_nonzero(np.isnan(values)))
        inf = values.size - int(np.count_nonzero(finite)) - nan
        positive = int(np.count_nonzero(values == np.inf)) if inf else 0
        masked = values.size - usable.size - nan - inf
        counts = {MASKED: masked, NAN: nan, POSITIVE_INF: positive, NEGATIVE_INF: inf - positive}
        return self._with_counts(replace(statistics, size=values.size), block, counts)

    def _if_finite(self, flat: Array) -> Statistics | None:
        low, high = flat.min().item(), flat.max().item()
        if not -math.inf < low <= high < math.inf:
            return None
        moments: Moments | None = Moments.constant(low, flat.size)
        for terms in self._terms(flat, low, high):
            total, squares = sum_of(terms.values), sum_of_squares(terms.values)
            if moments := terms.moments(total, squares, flat.size, low, high):
                break
        _check(moments)
        return Statistics(flat.size, moments, count_zeros(flat) if low <= 0 <= high else 0)

    def _with_grid(self, block: HostBlock, grid: Grid, steps: Index) -> Statistics:
        request = self.request
        summable = "df" if request.rough else "d"
        squared = request.statistics and block.values.dtype.char in summable
        cells = block_cells(block, steps, scattered=self._scattered, squared=squared)
        self._scattered = cells.scattered
        moments, totals = self._moments_and_totals(cells)
        has_zeros = request.statistics and moments and moments.low <= 0 <= moments.high
        statistics = Statistics(block.values.size, moments, cells.count_zeros() if has_zeros else 0)
        if request.statistics and cells.excluded:
            counts = {flag: int(found.sum()) for flag, found in cells.excluded.items()}
            statistics = self._with_counts(statistics, block, counts)
        grid.absorb(cells.as_grid(totals, steps))
        return statistics

    def _with_counts(
        self, statistics: Statistics, block: HostBlock, counts: dict[int, int]
    ) -> Statistics:
        """`counts` says how many values of the block are left out, by their flag."""
        if min(counts.values()) < 0:
            raise ValuesChanged
        seen, find = self.statistics, block.occurrences
        return replace(
            statistics,
            masked=counts.get(MASKED, 0),
            nan=find(math.nan, counts.get(NAN, 0), seen.nan),
            positive_inf=find(math.inf, counts.get(POSITIVE_INF, 0), seen.positive_inf),
            negative_inf=find(-math.inf, counts.get(NEGATIVE_INF, 0), seen.negative_inf),
        )

    def _moments_and_totals(self, cells: BlockCells) -> tuple[Moments | None, Array]:
        """The moments of the usable values, if they are wanted, and their sum in each cell."""
        count, wanted = int(cells.usable.sum()), self.request.statistics
        if not count:
            return None, cells.usable
        low, high = cells.extremes()
        for terms in self._terms(cells.block.values, low, high):
            totals, squares = cells.sums(terms.values, squared=wanted)
            moments = (
                terms.moments(float(totals.sum()), squares, count, low, high) if wanted else None
            )
            if moments or not wanted:
                _check(moments)
                return moments, cells.usable * float(terms.origin) + totals * float(terms.unit)
        return Moments.constant(low, count), cells.usable * float(low)

    def _terms(self, values: Array, low: float, high: float) -> Iterator[Terms]:
        """What to sum, quickest first: try the next if one loses digits. Nothing for a constant."""
        if low == high:
            return
        if (self.request.rough or not self.request.statistics) and values.size >= FLOAT32_SUMS_FROM:
            buffer = self._buffers.get("rough", values.size, np.float32).reshape(values.shape)
            if terms := rough_terms(values, low, high, self.statistics.moments, buffer):
                yield terms
        buffer = self._buffers.get("exact", values.size, np.float64).reshape(values.shape)
        yield exact_terms(values, low, high, buffer)

    def _pick(self, block: HostBlock) -> None:
        start, size = self._next_pick, block.values.size
        self._next_pick = (start - size) % self._spacing
        picks = block.values.reshape(-1)[start :: self._spacing]
        usable = np.isfinite(picks)
        if block.mask is not None:
            usable &= ~block.mask.reshape(-1)[start :: self._spacing]
        self._picks.append(as_double(picks[usable]))

    def _with_extremes(self, statistics: Statistics, block: HostBlock) -> Statistics:
        """Looks for an extreme only in a block that beats all before it, which few do."""
        ours, best = statistics.moments, self.statistics.moments
        if ours is None:
            return statistics
        low_at = block.index_of(ours.low) if not best or ours.low < best.low else None
        high_at = block.index_of(ours.high) if not best or ours.high > best.high else None
        if low_at is None and high_at is None:
            return statistics
        return replace(statistics, low_at=low_at, high_at=high_at)


def _selected(flat: Array, wanted: Array) -> Array:
    """``flat[wanted]``, which numpy does quickly only if the wanted values come in long runs."""
    start = wanted[:1024]
    is_scattered = np.count_nonzero(start[1:] != start[:-1]) > start.size // 8
    return flat.take(np.flatnonzero(wanted)) if is_scattered else flat[wanted]


def _check(moments: Moments | None) -> None:
    """The sums of values that were found to be finite cannot be anything else."""
    if moments and not (-math.inf < moments.low <= moments.high < math.inf and moments.std >= 0):
        raise ValuesChanged
