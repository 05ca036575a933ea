"""The first reduction of a block: to strips, which are runs of values along one axis of a cell.

numpy is many times slower at leaving out NaN and inf than at reducing. Under a mask or padding
nearly every strip is all finite or all one infinity, so only the others are read value by value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..source import Array, Index
from .grid import LONG_RUN, NAN, NEGATIVE_INF, POSITIVE_INF, fold, groups_along, pool

#: Counted beside the three kinds that have a flag, and with no flag of its own.
MASKED = 0
#: If a larger share of strips is mixed, gathering them costs more than reading all by value.
_MOST_MIXED = 1 / 10
_BITS = {"f": np.int32, "d": np.int64}


class StripLayout:
    """How a C-contiguous block, whose corner is at `origin`, is cut into strips."""

    def __init__(self, shape: Index, origin: Sequence[int], steps: Sequence[int]) -> None:
        self._shape, self._origin, self._steps = shape, origin, steps
        self._axis = max(range(len(shape)), key=self._quick_length)

    def _quick_length(self, axis: int) -> int:
        """The length of a strip along this axis, or at most 2 if numpy would reduce it slowly."""
        length = min(self._steps[axis], self._shape[axis])
        after = math.prod(self._shape[axis + 1 :])
        return length if after >= LONG_RUN or length * after >= LONG_RUN**2 else min(length, 2)

    def split(self, values: Array) -> list[Array]:
        """Views with four axes, in which each run along the third is a strip."""
        return groups_along(values, self._axis, self._origin[self._axis], self._steps[self._axis])

    def join(self, parts: Sequence[Array]) -> Array:
        """One array with the block's axes, from a number for each strip of each view."""
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return joined.reshape(*self._shape[: self._axis], -1, *self._shape[self._axis + 1 :])

    def reduce(self, values: Array, ufunc: np.ufunc) -> Array:
        return self.join([fold(groups, ufunc) for groups in self.split(values)])

    def cells(self, strips: Array, ufunc: np.ufunc) -> Array:
        steps = [1 if axis == self._axis else step for axis, step in enumerate(self._steps)]
        return pool(strips, self._origin, steps, ufunc)


@dataclass(frozen=True)
class Strips:
    #: The least and greatest finite, unmasked value of each strip. NaN where it has none.
    low: Array
    high: Array
    #: How many values of each strip are left out, by their flag. Absent if none is.
    excluded: dict[int, Array]
    #: Whether so many strips are mixed that the next block had better be read by value too.
    scattered: bool = False


def strips_of(
    layout: StripLayout, values: Array, mask: Array | None, zeroed: Array, scattered: bool
) -> Strips:
    """Reduces a block. If any value is left out, `zeroed` gets the block with 0 in its place."""
    views, outputs = layout.split(values), layout.split(zeroed)
    if mask is not None:
        return _joined(layout, list(map(_by_value, views, outputs, layout.split(mask))))
    if scattered:
        return _joined(layout, list(map(_by_value, views, outputs)))
    lows, highs = ([fold(groups, ufunc) for groups in views] for ufunc in (np.minimum, np.maximum))
    low, high = layout.join(lows), layout.join(highs)
    if -math.inf < low.min() and high.max() < math.inf:
        return Strips(low, high, {})
    return _joined(layout, list(map(_by_strip, views, outputs, lows, highs)))


def _joined(layout: StripLayout, parts: Sequence[Strips]) -> Strips:
    def counts(flag: int) -> Array:
        return layout.join([p.excluded.get(flag, np.zeros(p.low.shape, np.int32)) for p in parts])

    return Strips(
        layout.join([part.low for part in parts]),
        layout.join([part.high for part in parts]),
        {flag: counts(flag) for flag in {flag for part in parts for flag in part.excluded}},
        max(parts, key=lambda part: part.low.size).scattered,
    )


def _by_strip(groups: Array, zeroed: Array, low: Array, high: Array) -> Strips:
    """`low` and `high` are the extremes of each strip, with its NaN and inf among them."""
    finite = np.isfinite(low) & np.isfinite(high)
    mixed = ~finite & (low != high)
    bits, length = _BITS.get(groups.dtype.char), groups.shape[2]
    if bits is None or np.count_nonzero(mixed) > _MOST_MIXED * mixed.size:
        return _by_value(groups, zeroed)
    np.bitwise_and(groups.view(bits), -finite.astype(bits)[:, :, None], out=zeroed.view(bits))
    uniform = {POSITIVE_INF: low == np.inf, NEGATIVE_INF: high == -np.inf}
    excluded = {flag: found * np.int32(length) for flag, found in uniform.items() if found.any()}
    low, high = np.where(finite, low, np.nan), np.where(finite, high, np.nan)
    if mixed.any():
        where = mixed.nonzero()
        gathered = np.ascontiguousarray(groups.swapaxes(2, 3)[where].T)[None, None]
        cleaned = np.empty_like(gathered)
        inner = _by_value(gathered, cleaned)
        zeroed.swapaxes(2, 3)[where] = cleaned[0, 0].T
        low[where], high[where] = inner.low.ravel(), inner.high.ravel()
        for flag, counts in inner.excluded.items():
            excluded.setdefault(flag, np.zeros(low.shape, np.int32))[where] = counts.ravel()
    return Strips(low, high, excluded)


def _by_value(groups: Array, zeroed: Array, mask: Array | None = None) -> Strips:
    """The values under a mask must be finite."""
    unusable = ~np.isfinite(groups) if mask is None else ~np.isfinite(groups) | mask
    excluded = {} if mask is None else {MASKED: _count(mask)}
    missing = _count(unusable)
    left = missing - excluded.get(MASKED, 0)
    if left.any() and (nan := _count(np.isnan(groups))).any():
        excluded[NAN], left = nan, left - nan
    if left.any() and (positive := _count(groups == np.inf)).any():
        excluded[POSITIVE_INF], left = positive, left - positive
    if left.any():
        excluded[NEGATIVE_INF] = left
    marked = _with_nan(groups, unusable, zeroed, only_nan=set(excluded) <= {NAN})
    mixed = (missing > 0) & (missing < groups.shape[2]) | (excluded.get(NAN, 0) > 0)
    scattered = np.count_nonzero(mixed) > _MOST_MIXED * mixed.size
    return Strips(fold(marked, np.fmin), fold(marked, np.fmax), excluded, bool(scattered))


def _with_nan(groups: Array, unusable: Array, zeroed: Array, only_nan: bool) -> Array:
    """The values with NaN for the unusable ones. `zeroed` gets them with 0 instead."""
    bits = _BITS.get(groups.dtype.char)
    if bits is None:
        zeroed[...] = np.where(unusable, 0, groups)
        return np.where(unusable, np.nan, groups)
    # Bit operations do not branch, and are ten times as quick as np.where. All ones is a NaN.
    output = zeroed.view(bits)
    if only_nan:
        np.copyto(output, unusable.view(np.int8) - np.int8(1))
        output &= groups.view(bits)
        return groups
    np.copyto(output, -unusable.view(np.int8))
    marked = groups.view(bits) | output
    output ^= marked
    return marked.view(groups.dtype)


def _count(found: Array) -> Array:
    """How many are true in each strip."""
    if found.shape[2] < 256:  # numpy sums bytes much faster if it need not widen them
        return fold(found.view(np.uint8), np.add).astype(np.int32)
    if found.shape[3] > 1:
        return found.sum(axis=2, dtype=np.int32)
    runs = found.reshape(-1, found.shape[2])
    return np.array([np.count_nonzero(run) for run in runs], np.int32).reshape(len(found), -1, 1)
