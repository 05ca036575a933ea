"""Orange above zero and blue below, by opacity, so that zero is the page in any theme."""

from __future__ import annotations

from functools import cache

import numpy as np

from ...tensors.scale import Scale
from ...tensors.scan import grid as cells
from ...tensors.scan.grid import Grid
from ...tensors.source import Array
from .. import markup

#: Strengths of each sign. Twice as many would cost noise one more bit a cell.
LEVELS = 14
# The codes of a picture's pixels. Codes below ZERO are negative values, and those above positive.
ZERO = LEVELS
CLEAR, MISSING, NAN, INFINITE, RULE = range(2 * LEVELS + 1, 2 * LEVELS + 6)

_FAINTEST, _EXPONENT, _DIMMED = (markup.OPACITY[key] for key in ("faintest", "exponent", "dimmed"))


def channels(colour: str) -> list[int]:
    return [int(channel) for channel in colour.split(",")]


@cache
def palette(*, dimmed: bool = False) -> Array:
    """RGBA bytes for each code. `dimmed` lets scattered NaN and inf stand out from the values."""
    strengths = _FAINTEST + (1 - _FAINTEST) * (np.arange(1, LEVELS + 1) / LEVELS) ** _EXPONENT
    if dimmed:
        strengths = _FAINTEST + (strengths - _FAINTEST) * _DIMMED
    entries = [
        *((markup.NEGATIVE, strength) for strength in strengths[::-1]),
        (markup.NEUTRAL, _FAINTEST),
        *((markup.POSITIVE, strength) for strength in strengths),
        (markup.NEUTRAL, 0),
        (markup.NEUTRAL, 0.5),
        (markup.ALARM, 1),
        (markup.INFINITE, 1),
        (markup.NEUTRAL, 0.4),
    ]
    return np.array([[*channels(colour), round(255 * a)] for colour, a in entries], np.uint8)


def value_codes(values: Array, scale: Scale) -> Array:
    """Rounded away from zero, so that only zero looks like zero. NaN stands for no value."""
    with np.errstate(all="ignore"):
        shares = (values - scale.anchor) / (scale.reach or 1)
        levels = np.ceil(np.fmin(np.abs(shares), 1) * LEVELS)
    codes = (np.copysign(levels, shares) + ZERO).astype(np.uint8)
    codes[np.isnan(values)] = MISSING
    return codes


def cell_codes(grid: Grid, scale: Scale | None) -> Array:
    """A cell with a NaN shows that, else an inf, else the value that the scale picks for it."""
    if scale is None:
        codes = np.full(grid.low.shape, MISSING, np.uint8)
    else:
        codes = value_codes(scale.shown(grid.low, grid.high), scale)
    return flagged(codes, grid.flags)


def flagged(codes: Array, flags: Array) -> Array:
    if flags.any():
        codes[flags != 0] = INFINITE
        codes[flags & cells.NAN != 0] = NAN
    return codes
