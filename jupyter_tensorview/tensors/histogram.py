"""A histogram of the bulk of the values, with the tails counted beside it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .scale import fences
from .scan.moments import Moments
from .source import Array

BINS = 48
#: How many values a histogram is made from. Binning them all would take longer than the pass.
PICKS = 2**14
_TAIL, _FAR = 0.04, 1.25


@dataclass(frozen=True)
class Histogram:
    """Equal bins from `low` to `high`. For a few integers, each has its own bin."""

    low: float
    high: float
    counts: tuple[int, ...]
    #: How many lie outside the bins. At least 1 if any does, even if it was not picked.
    below: int
    above: int
    #: Whether the counts are of a selection of the finite values.
    sampled: bool


def histogram_of(picks: Array, moments: Moments, bins: int = BINS) -> Histogram | None:
    """From some or all of the values that have these moments.

    >>> values = np.array([0.0, 1.0, 1.0, 3.0])
    >>> histogram_of(values, Moments(4, 0, 3, 0, 1.25, 1.09)).counts
    (1, 2, 0, 1)
    """
    least, greatest = float(moments.low), float(moments.high)
    if not picks.size or not -np.inf < least < greatest < np.inf:
        return None
    picks = np.sort(picks)
    low, high = _bulk(picks, least, greatest)
    if isinstance(moments.low, int):
        if greatest - least < bins:
            low, high = least, greatest
        low, high = float(np.floor(low)), float(np.ceil(high))
        # Whole integers to a bin, or every few bins would hold one more and stand out.
        width = -(-(high - low + 1) // bins)
        edges = low + width * np.arange(-(-(high - low + 1) // width) + 1)
    else:
        shares = np.arange(bins + 1) / bins
        edges = low * (1 - shares) + high * shares  # high - low may overflow
    positions = np.maximum.accumulate(picks.searchsorted(edges))
    positions[-1] = max(picks.searchsorted(high, side="right"), positions[-2])
    return Histogram(
        low,
        high,
        tuple(np.diff(positions).tolist()),
        below=max(int(positions[0]), int(least < low)),
        above=max(picks.size - int(positions[-1]), int(greatest > high)),
        sampled=picks.size < moments.count,
    )


def _bulk(ordered: Array, least: float, greatest: float) -> tuple[float, float]:
    """The whole range, but with an end that lies far out drawn in to the last pick that does not."""
    trimmed = int(ordered.size * _TAIL)
    floor, ceiling = fences(float(ordered[trimmed]), float(ordered[-1 - trimmed]), _FAR)
    if floor == ceiling:
        return least, greatest
    inside = ordered[ordered.searchsorted(floor) : ordered.searchsorted(ceiling, side="right")]
    low = least if least >= floor else float(inside[0])
    return low, greatest if greatest <= ceiling else float(inside[-1])
