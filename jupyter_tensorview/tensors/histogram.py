"""A histogram of the bulk of the values, with the tails counted beside it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .scale import fences, quantiles
from .scan.moments import Moments
from .source import Array

BINS = 48
#: How many values a histogram is made from. Binning them all would take longer than the pass.
PICKS = 2**13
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
    #: Whether `low` and `high` are powers of ten, and the bins equal in those. Zeros lie below.
    log: bool = False


def histogram_of(picks: Array, moments: Moments, bins: int = BINS) -> Histogram | None:
    """`picks` are some or all of the finite values, and `moments` describe them all.

    >>> values = np.array([0.0, 1.0, 1.0, 3.0])
    >>> histogram_of(values, Moments(4, 0, 3, 0, 1.25, 1.09)).counts
    (1, 2, 0, 1)
    """
    least, greatest = float(moments.low), float(moments.high)
    if not picks.size or not -np.inf < least < greatest < np.inf:
        return None
    whole = isinstance(moments.low, int)
    low, high = least, greatest
    if not (whole and greatest - least < bins):
        low, high = _bulk(picks, least, greatest)
    inside = picks[(picks >= low) & (picks <= high)]
    below = int(np.count_nonzero(picks < low))
    if whole:  # the same number of integers to each bin, or every few bins would stand out
        width = -(-(high - low + 1) // bins)
        bins, places = int((high - low) // width) + 1, (inside - low) // width
    else:  # by halves only where the whole width would overflow: half a subnormal is rounded
        unit = 2 if high - low == np.inf else 1
        places = (inside / unit - low / unit) / (high / unit - low / unit) * bins
    counts = np.bincount(np.minimum(places.astype(np.intp), bins - 1), minlength=bins)
    return Histogram(
        low,
        high,
        tuple(counts.tolist()),
        below=max(below, int(least < low)),
        above=max(picks.size - inside.size - below, int(greatest > high)),
        sampled=picks.size < moments.count,
    )


def log_histogram_of(picks: Array, moments: Moments, bins: int = BINS) -> Histogram | None:
    """For values of which none is negative."""
    powers = np.log10(picks[picks > 0])
    if not powers.size:
        return None
    least = np.log10(float(moments.low)) if moments.low else powers.min()
    ends = float(min(least, powers.min())), float(max(np.log10(float(moments.high)), powers.max()))
    found = histogram_of(powers, replace(moments, low=ends[0], high=ends[1]), bins)
    if found is None:
        return None
    below = max(found.below + picks.size - powers.size, int(not moments.low))
    return replace(found, below=below, sampled=picks.size < moments.count, log=True)


def _bulk(picks: Array, least: float, greatest: float) -> tuple[float, float]:
    """The range of the values, without the outliers at either end."""
    floor, ceiling = fences(*quantiles(picks, picks, _TAIL), _FAR)
    if floor == ceiling:
        return least, greatest
    low = least if least >= floor else float(picks[picks >= floor].min())
    return low, greatest if greatest <= ceiling else float(picks[picks <= ceiling].max())
