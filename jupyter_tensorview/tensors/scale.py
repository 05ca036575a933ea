"""The range of values that colours stand for, which a few outliers cannot stretch."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

import numpy as np

from .scan.blocks import even_spacing
from .scan.grid import Grid
from .scan.moments import is_narrow
from .source import Array

#: The share of cells, at each end, that are left out of the scale if they lie far out.
_TAIL = 0.01
#: A value is an outlier if it is beyond the rest by this share of their range.
_FAR = 0.75
#: Outliers are sought only among at least this many values. This many outliers are a heavy tail.
_FEW = 12
_ENOUGH_FOR_QUANTILES = 3000
_LEAST_SHARE = 1e-6
#: Zero is left off the scale of values whose range is under this share of their size.
_BAND, _MOST_BARS = 0.4, 64
#: A log scale is chosen where the 99th percentile is this many times the median, and the 5th.
_OVER_MEDIAN, _OVER_SMALL = 20, 300
#: Means are coloured up to this many times the greatest, so that flat noise is not all at full
#: strength; and on no less than this share of the scale, so that rounding errors are no pattern.
_HEADROOM, _NARROWEST = 1.6, 1 / 16


@dataclass(frozen=True)
class Scale:
    """Colour is strongest at the farther of `low` and `high`, and absent at zero.

    Values in a band far from zero would all look alike. There the scale leaves zero out,
    and colour is absent at the end that is nearer to it.
    """

    low: float
    high: float
    #: The extremes of the values. Outliers put them outside the scale.
    least: float
    greatest: float
    #: The range beyond which a value is an outlier, if any is. A 0 among ones is on the scale.
    usual: tuple[float, float] | None = None
    #: Set on a log scale: colour grows with the logarithm of a value's size from here up.
    floor: float | None = None

    @property
    def anchor(self) -> float:
        """The value that has no colour."""
        return min(max(0.0, self.low), self.high)

    @property
    def reach(self) -> float:
        """How far from the anchor colour is strongest."""
        return max(self.high - self.anchor, self.anchor - self.low)

    def shares(self, values: Array | float) -> Array:
        """0 at the anchor and ±1 where colour is strongest. Only the anchor itself gives 0."""
        with np.errstate(all="ignore"):
            if self.floor is None:
                return (np.asarray(values) - self.anchor) / (self.reach or 1)
            bottom, top = np.log(self.floor), np.log(self.reach)
            heights = (np.log(np.abs(values)) - bottom) / (top - bottom)
            return np.sign(values) * np.maximum(heights, _LEAST_SHARE)

    def has_outlier(self, low: Array, high: Array) -> Array:
        """For each cell with these extremes."""
        floor, ceiling = self.usual or (-np.inf, np.inf)
        return (low < floor) | (high > ceiling)

    def shown(self, low: Array, high: Array) -> Array:
        """The extreme that stands out in each cell: an outlier, or else the farther from zero."""
        return np.where(self.shows_high(low, high), high, low)

    def shows_high(self, low: Array, high: Array) -> Array:
        """Where `shown` is the greater extreme."""
        with np.errstate(over="ignore"):
            upper = high >= -low
            if self.usual:
                above, below = high - self.usual[1], self.usual[0] - low
                upper = np.where((above > 0) | (below > 0), above >= below, upper)
        return upper


def scale_of(*grids: Grid, tail: float = _TAIL) -> Scale | None:
    """One scale for these grids, if a value is finite. A `tail` share of cells may lie off it."""
    lows = np.concatenate([grid.low.ravel() for grid in grids])
    highs = np.concatenate([grid.high.ravel() for grid in grids])
    empty = np.isnan(lows)
    if empty.any():
        lows, highs = lows[~empty], highs[~empty]
    if not lows.size:
        return None
    least, greatest = float(lows.min()), float(highs.max())
    low, high, usual = least, greatest, None
    lower, upper = quantiles(lows, highs, tail)
    floor, ceiling = fences(lower, upper, _FAR)
    if least < floor or greatest > ceiling:
        usual = floor, ceiling
    if usual and floor < ceiling:  # among equal values, outliers are all there is to see
        low, high = -_top(-lows, -lower, -floor), _top(highs, upper, ceiling)
    # Bars need their zero. A series or a map that keeps far from zero would look flat with it.
    is_far = lows.size > _MOST_BARS and high / 2 - low / 2 < _BAND * max(-low / 2, high / 2)
    if low == high or not (is_far or is_narrow(low, high)):
        low, high = min(low, 0.0), max(high, 0.0)
    return Scale(low, high, least, greatest, usual)


def spans_decades(values: Array) -> bool:
    """Whether a linear scale would leave most of these values, none negative, looking like zero.

    >>> spans_decades(np.logspace(-6, 2, 100)), spans_decades(np.linspace(0, 1, 100))
    (True, False)
    """
    values = values[:: even_spacing(values.size, _ENOUGH_FOR_QUANTILES)] if values.size else values
    positive = np.sort(values[values > 0])
    if positive.size < max(_FEW, values.size / 10):
        return False
    small, median, large = (positive[int(positive.size * share)] for share in (0.05, 0.5, 0.98))
    return bool(large / _OVER_MEDIAN > median and large / _OVER_SMALL > small)


def log_scale_of(grid: Grid) -> Scale | None:
    """A scale by the logarithm of each value's size, if a finite value is not zero."""
    sizes = np.abs(np.concatenate([grid.low.ravel(), grid.high.ravel()]))
    sizes = sizes[sizes > 0]
    if not sizes.size:
        return None
    powers = np.log10(sizes)
    lowest, highest = fences(*quantiles(powers, powers, _TAIL), _FAR)
    if lowest < highest:
        sizes = sizes[(lowest <= powers) & (powers <= highest)]
    floor, top = float(sizes.min()), float(sizes.max())
    least, greatest = float(np.nanmin(grid.low)), float(np.nanmax(grid.high))
    usual = (-top, top) if least < -top or greatest > top else None
    low, high = max(min(least, 0.0), -top), min(max(greatest, 0.0), top)
    # Sizes that are all alike stand at the top of one decade.
    floor = floor if np.log(floor) < np.log(top) else top / 10
    return Scale(low, high, least, greatest, usual, floor) if floor else None


def scale_of_means(scale: Scale, ordinary: Array) -> Scale:
    """The part of a scale that is needed by the means of the cells that have no outlier."""
    if not ordinary.size or (scale.usual and scale.usual[0] == scale.usual[1]):
        return scale
    if scale.floor is not None:
        sizes = np.abs(ordinary[ordinary != 0])
        floor = max(quantiles(sizes, sizes, _TAIL)[0], scale.floor) if sizes.size else scale.floor
        return replace(scale, floor=max(min(floor, scale.reach / 10), scale.floor))
    needed = float(np.abs(scale.shares(ordinary)).max()) * _HEADROOM
    if needed > 0.9 or scale.anchor:
        return scale
    reach = float(f"{scale.reach * max(needed, _NARROWEST):.2g}")
    return replace(scale, low=max(scale.low, -reach), high=min(scale.high, reach))


def _top(values: Array, upper: float, ceiling: float) -> float:
    """The greatest value that is no outlier. A heavy tail is cut at the `upper` quantile."""
    inside = values[values <= ceiling]
    return float(inside.max()) if values.size - inside.size < _FEW else upper


def quantiles(lows: Array, highs: Array, tail: float) -> tuple[float, float]:
    """About the range that is left without a `tail` share at each end."""
    spacing = even_spacing(lows.size, _ENOUGH_FOR_QUANTILES)
    lows, highs = lows[::spacing], highs[::spacing]
    trimmed = max(int(lows.size * tail), 1) if lows.size >= _FEW else 0
    lower = float(np.partition(lows, trimmed)[trimmed])
    upper = float(np.partition(highs, -1 - trimmed)[-1 - trimmed])
    return lower, upper


def fences(lower: float, upper: float, far: float) -> tuple[float, float]:
    """The range, widened at each end by `far` times its width."""
    margin = far * (upper - lower)
    return max(lower - margin, -sys.float_info.max), min(upper + margin, sys.float_info.max)
