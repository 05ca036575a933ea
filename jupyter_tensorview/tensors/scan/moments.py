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


def moments_of(values: Array, low: float, high: float, scratch: Array) -> Moments:
    """Of a flat array with these finite extremes. `scratch` is float64, and at least as long."""
    count = values.size
    if low == high:
        return Moments.constant(low, count)
    origin = low if is_narrow(low, high) else 0
    if origin:  # exact in the values' own dtype, since they are within a factor of two
        values = values - values.dtype.type(origin)
    reach = max(abs(low - origin), abs(high - origin))
    unit = 1.0 if _SAFE[0] < reach < _SAFE[1] else reach
    if unit != 1:
        values = values / unit
    if values.dtype != scratch.dtype:
        scratch[:count] = values
        values = scratch[:count]
    total, squares = sums_of(values)
    mean = total / count
    std = math.sqrt(max(squares / count - mean * mean, 0.0))
    return Moments(count, low, high, origin, mean * unit, std * unit)


def rough_moments(sums: tuple[float, float], count: int, low: float, high: float) -> Moments | None:
    """From sums taken in float32, if they are good for six digits of the spread."""
    mean, mean_square = sums[0] / count, sums[1] / count
    variance = mean_square - mean * mean
    if _SAFE_IN_FLOAT32[0] < max(-low, high) < _SAFE_IN_FLOAT32[1] and mean_square < 5 * variance:
        return Moments(count, low, high, 0, mean, math.sqrt(variance))
    return None


def sums_of(values: Array) -> tuple[float, float]:
    """The sum of a flat float32 or float64 array, and the sum of its squares."""
    ones = _ONES[values.dtype.char]
    rest = values[values.size - values.size % ones.size :]
    total, squares = float(rest.dot(ones[: rest.size])), float(rest.dot(rest))
    if values.size >= ones.size:
        rows = values[: values.size - rest.size].reshape(-1, 1, ones.size)
        squares += float((rows @ rows.swapaxes(1, 2)).sum(dtype=np.float64))
        total += float((rows @ ones).sum(dtype=np.float64))
    return total, squares


def _half_gap(start: float, end: float) -> float:
    return (end - start) / 2 if isinstance(start + end, int) else end / 2 - start / 2


def _norm(*terms: Any) -> float:
    """`math.hypot`, which would round a long double."""
    largest = max(terms)
    return largest * math.sqrt(sum((term / largest) ** 2 for term in terms)) if largest else 0.0
