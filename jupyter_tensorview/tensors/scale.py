"""The range of values that colours stand for, which a few outliers cannot stretch."""

from __future__ import annotations

import sys
from dataclasses import dataclass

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
    #: The range beyond which a value is an outlier, if any is. A 0 among ones is on the scale.
    usual: tuple[float, float] | None = None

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
            if self.usual:
                above, below = high - self.usual[1], self.usual[0] - low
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
    low, high, usual = least, greatest, None
    lower, upper = quantiles(lows, highs, _TAIL)
    floor, ceiling = fences(lower, upper, _FAR)
    if least < floor or greatest > ceiling:
        usual = floor, ceiling
    if usual and floor < ceiling:  # among equal values, outliers are all there is to see
        low, high = -_top(-lows, -lower, -floor), _top(highs, upper, ceiling)
    if low == high or not is_narrow(low, high):
        low, high = min(low, 0.0), max(high, 0.0)
    return Scale(low, high, least, greatest, usual)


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
