"""L2 norms of two tensors and of their difference. Those of blocks merge without overflow."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..tensors.source import Array

#: Within this range, a float32 sum of squares has neither overflowed nor lost terms to underflow.
_SMALLEST_NORM, _LARGEST_NORM = 1e-12, 1e18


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
    #: The sums of the real part of ``actual - expected``, and of its magnitude.
    signed_sum: float = 0.0
    absolute_sum: float = 0.0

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
            self.signed_sum + other.signed_sum,
            self.absolute_sum + other.absolute_sum,
        )

    def repeated(self, copies: int) -> Norms:
        """Those of tensors that hold each value this many times."""
        root = math.sqrt(copies)
        norms = self.actual * root, self.expected * root, self.error * root
        sums = self.signed_sum * copies, self.absolute_sum * copies
        return Norms(self.count * copies, *norms, self.cosine, *sums)

    @property
    def relative_error(self) -> float:
        """``‖actual - expected‖ / ‖expected‖``, with 0 / 0 taken as 0."""
        if not self.expected:
            return math.inf if self.error else 0.0
        return self.error / self.expected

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


def cosine_of(actual: Array, expected: Array, actual_norm: float, expected_norm: float) -> float:
    norms = actual_norm, expected_norm
    if all(_SMALLEST_NORM < norm < _LARGEST_NORM for norm in norms):
        return float(np.vdot(actual, expected).real) / actual_norm / expected_norm
    if not all(0 < norm < math.inf for norm in norms):
        return 0.0
    wide = np.promote_types(actual.dtype, np.float64)
    return float(
        np.vdot(actual.astype(wide) / actual_norm, expected.astype(wide) / expected_norm).real
    )
