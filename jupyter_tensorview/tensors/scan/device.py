"""Reduces a block on its accelerator, so that only counts, cells and picks reach the host.

Only operations that torch and jax.numpy spell alike are used, and none whose result has a shape
that depends on the values. Sums are in float32 unless the values are float64: many devices have
nothing wider.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..metadata import Kind
from ..source import Array, Block, Index, Source
from .grid import NAN, NEGATIVE_INF, POSITIVE_INF, pool_with
from .moments import Moments, is_narrow
from .scanner import Scanner
from .statistics import FIRST_FEW, Occurrences, Statistics, unravelled

#: Larger than on the host, since every block makes the host wait for the device several times.
DEVICE_BLOCK_SIZE = 2**22
#: torch can store these, and compute almost nothing with them.
_HOST_ONLY = ("uint32", "uint64")


def add_resident(scanner: Scanner, source: Source, block: Block, origin: Index) -> None:
    if source.metadata.dtype in _HOST_ONLY:
        scanner.add(source.read(block), origin)
        return
    with source.inert():
        xp, values = source.resident(block)
        if xp is np:
            scanner.add(values, origin)
        else:
            scanner.statistics += _Resident(xp, values, source.metadata.kind, origin).statistics(
                scanner
            )


class _Resident:
    def __init__(self, xp: Any, values: Any, kind: Kind, origin: Index) -> None:
        self._xp, self._origin = xp, origin
        self._shape = tuple(values.shape)
        self._size = math.prod(self._shape)
        if kind == "complex":
            values = xp.where(xp.isnan(values), math.nan, xp.abs(values))
        self._floating = kind in ("float", "complex")
        if values.dtype.itemsize < 4:
            values = xp.asarray(values, dtype=xp.float32 if self._floating else xp.int32)
        self._values = values.reshape(-1)

    def statistics(self, scanner: Scanner) -> Statistics:
        xp, values, request = self._xp, self._values, scanner.request
        finite = xp.isfinite(values)
        count = self._count(finite)
        statistics = Statistics(self._size, zeros=self._count(values == 0))
        lows = highs = values
        flagged = {}
        if count < self._size:
            lows, highs = xp.where(finite, values, math.inf), xp.where(finite, values, -math.inf)
            nan, positive, negative = xp.isnan(values), values == math.inf, values == -math.inf
            flagged = {NAN: nan, POSITIVE_INF: positive, NEGATIVE_INF: negative}
            statistics = replace(
                statistics,
                nan=self._occurrences(nan, scanner.statistics.nan),
                positive_inf=self._occurrences(positive, scanner.statistics.positive_inf),
                negative_inf=self._occurrences(negative, scanner.statistics.negative_inf),
            )
        if count:
            low, high = xp.amin(lows), xp.amax(highs)
            statistics = replace(statistics, moments=self._moments(finite, count, low, high))
            if request.extremes:
                low_at, high_at = (self._first(values == end, 1)[0] for end in (low, high))
                statistics = replace(statistics, low_at=low_at, high_at=high_at)
        if request.negatives:
            statistics = replace(
                statistics, negative=self._occurrences(values < 0, scanner.statistics.negative)
            )
        if request.steps:
            scanner.absorb(self._origin, *self._cells(lows, highs, flagged, request.steps))
        if picking := scanner.picking(self._size):
            scanner.keep(self._picks(picking))
        return statistics

    def _moments(self, finite: Any, count: int, least: Any, greatest: Any) -> Moments:
        xp, values = self._xp, self._values
        low, high = least.item(), greatest.item()
        if low == high:
            return Moments.constant(low, count)
        origin = low if is_narrow(low, high) else 0
        values = values - least if origin else values
        if not self._floating:
            values = xp.asarray(values, dtype=xp.float32)
        # Scaled in two steps, since one factor might be too large or too small for the dtype.
        half = 2.0 ** (math.frexp(max(abs(low - origin), abs(high - origin)))[1] // 2)
        scaled = xp.where(finite, values / half / half, 0)
        mean = xp.sum(scaled).item() / count
        deviations = xp.where(finite, scaled - mean, 0)
        std = math.sqrt(xp.sum(deviations * deviations).item() / count)
        return Moments(count, low, high, origin, mean * half * half, std * half * half)

    def _cells(
        self, lows: Any, highs: Any, flagged: dict[int, Any], steps: Index
    ) -> tuple[Array, Array, Array]:
        xp = self._xp

        def pooled(values: Any, reduce: Any) -> Array:
            block = values.reshape(self._shape)
            cells = pool_with(xp, lambda groups: reduce(groups, axis=2), block, self._origin, steps)
            return np.array(cells.tolist(), np.float64)

        low, high = pooled(lows, xp.amin), pooled(highs, xp.amax)
        empty = low > high
        low[empty] = high[empty] = np.nan
        flags = np.zeros(low.shape, np.uint8)
        for bit, found in flagged.items():
            flags[pooled(found, xp.amax) > 0] |= bit
        return low, high, flags

    def _picks(self, picking: slice) -> Array:
        # As many positions for every block, or jax would compile for each. Spares are dropped.
        wanted = len(range(self._size)[picking])
        positions = self._positions(-(-self._size // picking.step)) * picking.step + picking.start
        taken = self._values[self._xp.where(positions < self._size, positions, 0)]
        picks = np.array(taken.tolist()[:wanted], np.float64)
        return picks[np.isfinite(picks)]

    def _occurrences(self, found: Any, earlier: Occurrences) -> Occurrences:
        count = self._count(found)
        wanted = min(count, FIRST_FEW) if earlier.may_hold_earlier(self._origin) else 0
        return Occurrences(count, self._first(found, wanted) if wanted else ())

    def _first(self, found: Any, count: int) -> tuple[Index, ...]:
        xp, first = self._xp, []
        positions = xp.where(found, self._positions(self._size), self._size)
        while True:
            position = xp.amin(positions)
            first.append(unravelled(position.item(), self._shape, self._origin))
            if len(first) == count:
                return tuple(first)
            positions = xp.where(positions > position, positions, self._size)

    def _positions(self, count: int) -> Any:
        return self._xp.arange(count, dtype=self._xp.int32, device=self._values.device)

    def _count(self, found: Any) -> int:
        return int(self._xp.count_nonzero(found).item())
