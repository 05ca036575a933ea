"""Range, mean and spread, in a form that merges without overflow or cancellation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..source import Array

#: Sums are taken a row at a time. BLAS hands a longer dot product to several threads, which costs
#: more than it saves, and a float32 sum of more terms would lose digits.
_ROWS = {"d": 8192, "f": 2048}
_ONES = {dtype: np.ones(length, dtype) for dtype, length in _ROWS.items()}
#: Within these magnitudes, a sum of squares neither overflows nor loses digits to underflow.
_SAFE, _SAFE_IN_FLOAT32 = (1e-130, 1e130), (1e-12, 1e15)
#: float32 holds every integer up to this.
_FLOAT32_INTEGERS = 2**24
_LARGEST_SHIFT = 2**10
#: Below this many values, summing in float32 saves nothing.
FLOAT32_SUMS_FROM = 2**15


@dataclass(frozen=True)
class Moments:
    """Of one or more finite values. `low` and `high` are exact: integers stay integers."""

    count: int
    low: float
    high: float
    #: The mean is ``origin + offset``. Kept apart, so that 2**62 + 1 differs from 2**62.
    origin: float
    offset: float
    std: float

    @classmethod
    def constant(cls, value: float, count: int) -> Moments:
        return cls(count, value, value, value, 0.0, 0.0)

    @property
    def mean(self) -> float:
        return self.origin + self.offset

    def merged(self, other: Moments) -> Moments:
        if other.count > self.count:
            return other.merged(self)
        count = self.count + other.count
        ours, theirs = self.count / count, other.count / count
        # By halves: the whole distance from -1e308 to 1e308 is not a float.
        half_gap = _half_gap(self.origin, other.origin) + _half_gap(self.offset, other.offset)
        std = _norm(
            self.std * math.sqrt(ours),
            other.std * math.sqrt(theirs),
            abs(half_gap) * (2 * math.sqrt(ours * theirs)),
        )
        low, high = min(self.low, other.low), max(self.high, other.high)
        offset = self.offset + half_gap * (2 * theirs)
        if is_narrow(low, high):
            return Moments(count, low, high, self.origin, offset, std)
        return Moments(count, low, high, 0, self.origin + offset, std)


def is_narrow(low: float, high: float) -> bool:
    """Whether the values are so close, for their size, that only their differences matter."""
    return high - low < min(abs(low), abs(high)) / 4


@dataclass(frozen=True)
class Terms:
    """Values shifted and scaled so that their squares can be summed: ``origin + unit * values``."""

    values: Array
    origin: float
    unit: float

    def moments(
        self, total: float, squares: float, count: int, low: float, high: float
    ) -> Moments | None:
        """From the terms' sums. None if those are in float32 and lost too much of the spread."""
        mean, mean_square = total / count, squares / count
        variance = max(mean_square - mean * mean, 0.0)
        if self.values.dtype == np.float32 and not mean_square < 5 * variance:
            return None
        std = math.sqrt(variance) * self.unit
        return Moments(count, low, high, self.origin, mean * self.unit, std)


def exact_terms(values: Array, low: float, high: float, buffer: Array) -> Terms:
    """float64 terms for values with these finite extremes. `buffer` has their shape."""
    origin = low if is_narrow(low, high) else 0
    if origin:  # exact in the values' own dtype, since they are within a factor of two
        values = values - values.dtype.type(origin)
    reach = max(abs(low - origin), abs(high - origin))
    unit = 1.0 if _SAFE[0] < reach < _SAFE[1] else reach
    if unit != 1:
        values = values / unit
    return Terms(_converted(values, buffer), origin, unit)


def rough_terms(
    values: Array, low: float, high: float, earlier: Moments | None, buffer: Array
) -> Terms | None:
    """As `exact_terms` in float32, if that can hold the values. `earlier` predicts their mean."""
    reach = max(-low, high)
    if reach < _SAFE_IN_FLOAT32[0] or (values.dtype.kind == "f" and values.dtype != np.float32):
        return None
    if values.dtype.kind != "f" and reach > _FLOAT32_INTEGERS:
        return None
    values = _converted(values, buffer)
    if reach > _SAFE_IN_FLOAT32[1]:  # such as a mask of the least float32
        unit = 2.0 ** (math.frexp(reach)[1] - 49)
        return Terms(np.multiply(values, np.float32(1 / unit), out=buffer), 0, unit)
    # A shift by a large mask value would round away the means of the cells that it leaves alone.
    may_shift = reach < _LARGEST_SHIFT or reach < _LARGEST_SHIFT * max(low, -high)
    if may_shift and earlier and abs(earlier.mean) > 1.5 * earlier.std:
        origin = np.float32(min(max(earlier.mean, low), high))
        return Terms(np.subtract(values, origin, out=buffer), origin.item(), 1.0)
    return Terms(values, 0, 1.0)


def _converted(values: Array, buffer: Array) -> Array:
    if values.dtype == buffer.dtype:
        return values
    buffer[:] = values
    return buffer


def sum_of(values: Array) -> float:
    """Of a flat float32 or float64 array."""
    rows, rest = _rows(values)
    ones = _ONES[values.dtype.char]
    total = float(rest.dot(ones[: rest.size]))
    return total + float((rows @ ones).sum(dtype=np.float64)) if rows.size else total


def sum_of_squares(values: Array) -> float:
    """Of a flat float32 or float64 array."""
    rows, rest = _rows(values)
    total = float(rest.dot(rest))
    return total + float((rows @ rows.swapaxes(1, 2)).sum(dtype=np.float64)) if rows.size else total


def _rows(values: Array) -> tuple[Array, Array]:
    length = _ROWS[values.dtype.char]
    end = values.size - values.size % length
    return values[:end].reshape(-1, 1, length), values[end:]


def _half_gap(start: float, end: float) -> float:
    return (end - start) / 2 if isinstance(start + end, int) else end / 2 - start / 2


def _norm(*terms: Any) -> float:
    """`math.hypot`, which would round a long double."""
    largest = max(terms)
    return largest * math.sqrt(sum((term / largest) ** 2 for term in terms)) if largest else 0.0
