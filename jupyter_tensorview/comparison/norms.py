"""L2 norms of two tensors and of their difference. Those of blocks merge without overflow."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..tensors.source import Array

#: Within this range, a sum of squares has neither overflowed nor lost terms to underflow.
_SMALLEST_NORM, _LARGEST_NORM = 1e-140, 1e140


@dataclass(frozen=True)
class Norms:
    """Over the positions where both sides are finite numbers."""

    count: int = 0
    actual: float = 0.0
    expected: float = 0.0
    #: Of ``actual - expected``.
    error: float = 0.0
    #: Of the angle between the two sides, or 0 if one is all zeros.
    cosine: float = 0.0
    #: Of ``|actual - expected|``.
    absolute_sum: float = 0.0
    #: How many more values of actual are above expected than below. It tells a constant offset
    #: from noise of one size, and so may be left at 0 where the errors vary in size.
    net_above: int = 0

    def __add__(self, other: Norms) -> Norms:
        actual = math.hypot(self.actual, other.actual)
        expected = math.hypot(self.expected, other.expected)
        cosine = sum(
            part.cosine * (part.actual / actual) * (part.expected / expected)
            for part in (self, other)
            if part.cosine
        )
        return Norms(
            self.count + other.count,
            actual,
            expected,
            math.hypot(self.error, other.error),
            cosine,
            self.absolute_sum + other.absolute_sum,
            self.net_above + other.net_above,
        )

    def repeated(self, copies: int) -> Norms:
        """Those of tensors that hold each value this many times."""
        root = math.sqrt(copies)
        norms = self.actual * root, self.expected * root, self.error * root
        total, above = self.absolute_sum * copies, self.net_above * copies
        return Norms(self.count * copies, *norms, self.cosine, total, above)

    @property
    def relative_error(self) -> float:
        """``‖actual - expected‖ / ‖expected‖``, with 0 / 0 taken as 0."""
        if not self.expected:
            return math.inf if self.error else 0.0
        return self.error / self.expected

    @property
    def error_spread(self) -> float:
        """The share of the error's norm that is left once its mean magnitude is taken away."""
        explained = self.absolute_sum / math.sqrt(self.count) / self.error if self.error else 1
        return math.sqrt(max(1 - explained**2, 0))

    @property
    def cosine_distance(self) -> float | None:
        """``1 - cosine``, unless a side is all zeros."""
        if not (self.actual and self.expected):
            return None
        if self.relative_error > 0.5:
            return min(max(1 - self.cosine, 0.0), 2.0)
        # Near 1 the cosine itself has no digits left. The law of cosines keeps them.
        ratio = self.actual / self.expected
        return max(self.relative_error**2 - (ratio - 1) ** 2, 0.0) / (2 * ratio)


def norm_of(values: Array) -> float:
    """The L2 norm of a flat array. It is NaN or inf if a value is."""
    norm = math.sqrt(abs(np.vdot(values, values)))
    if _SMALLEST_NORM < norm < _LARGEST_NORM or math.isnan(norm):
        return norm
    peak = np.abs(values).max()
    if not 0 < peak < math.inf:
        return float(peak)
    scaled = values / peak
    return float(peak) * math.sqrt(abs(np.vdot(scaled, scaled)))


def norms_of(actual: Array, expected: Array, gap: Array, count: int) -> Norms:
    """Of flat arrays that hold `count` finite pairs, and zeros elsewhere."""
    ours, theirs = norm_of(actual), norm_of(expected)
    cosine = 0.0
    if all(_SMALLEST_NORM < norm < _LARGEST_NORM for norm in (ours, theirs)):
        cosine = float(np.vdot(actual, expected).real) / ours / theirs
    elif ours and theirs:
        cosine = float(np.vdot(actual / ours, expected / theirs).real)
    above = np.count_nonzero(gap.real > 0) - np.count_nonzero(gap.real < 0)
    return Norms(count, ours, theirs, norm_of(gap), cosine, float(np.abs(gap).sum()), int(above))
