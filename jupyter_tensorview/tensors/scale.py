"""The range of values that colours stand for, which a few outliers cannot stretch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .scan.grid import Grid
from .scan.moments import is_narrow
from .source import Array

#: The share of cells, at each end, that have no say in the scale if they lie far out.
_TAIL = 0.01
#: How far out is far, in widths of the rest.
_FAR = 0.75
#: Among fewer values than this, none is an outlier.
_FEW = 12


@dataclass(frozen=True)
class Scale:
    """Colour is strongest at the farther of `low` and `high`, and absent at zero.

    Values in a narrow band away from zero would all look alike. There the scale leaves zero out,
    and colour is absent at the end that is nearer to it.
    """

    low: float
    high: float
    #: The extremes of the values. Outliers put them outside the scale.
    least: float
    greatest: float

    @property
    def anchor(self) -> float:
        """The value that has no colour."""
        return min(max(0.0, self.low), self.high)

    @property
    def reach(self) -> float:
        """How far from the anchor colour is strongest."""
        return max(self.high - self.anchor, self.anchor - self.low)

    def shown(self, low: Array, high: Array) -> Array:
        """The one value that stands for each cell: an outlier, or else the farthest from zero."""
        with np.errstate(over="ignore"):
            upper = high >= -low
            if self.least < self.low or self.greatest > self.high:
                above, below = high - self.high, self.low - low
                upper = np.where((above > 0) | (below > 0), above >= below, upper)
        return np.where(upper, high, low)


def scale_of(*grids: Grid) -> Scale | None:
    """One scale for all these grids, if they hold a finite value."""
    lows = np.concatenate([grid.low.ravel() for grid in grids])
    highs = np.concatenate([grid.high.ravel() for grid in grids])
    empty = np.isnan(lows)
    if empty.any():
        lows, highs = lows[~empty], highs[~empty]
    if not lows.size:
        return None
    least, greatest = float(lows.min()), float(highs.max())
    low, high = least, greatest
    if lows.size >= _FEW:
        trimmed = max(int(lows.size * _TAIL), 1)
        lows.partition(trimmed)
        highs.partition(-1 - trimmed)
        low, high = fenced(least, float(lows[trimmed]), float(highs[-1 - trimmed]), greatest, _FAR)
    if low == high or not is_narrow(low, high):
        low, high = min(low, 0.0), max(high, 0.0)
    return Scale(low, high, least, greatest)


def fenced(
    least: float, lower: float, upper: float, greatest: float, far: float
) -> tuple[float, float]:
    """The range from `least` to `greatest`, less an end that is `far` from `lower` or `upper`."""
    width = upper - lower
    if not width:
        return least, greatest
    low = least if lower - least <= far * width else lower - width / 8
    high = greatest if greatest - upper <= far * width else upper + width / 8
    return low, high
