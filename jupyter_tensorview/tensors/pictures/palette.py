"""Orange above zero and blue below, by opacity, so that zero is the page in any theme."""

from __future__ import annotations

from functools import cache

import numpy as np

from ...document import markup
from ..scan import grid as cells
from ..source import Array
from .document import FigureDocument

#: Strengths of each sign. Twice as many would cost noise one more bit a cell.
LEVELS = 14
# The codes of a picture's pixels. Codes below ZERO are negative values, and those above positive.
ZERO = LEVELS
CLEAR, MISSING, NAN, INFINITE, RULE, NAN_RING, INFINITE_RING, FIRST_CLASS = range(
    2 * LEVELS + 1, 2 * LEVELS + 9
)

_FAINTEST, _EXPONENT, _DIMMED = (markup.OPACITY[key] for key in ("faintest", "exponent", "dimmed"))


def channels(colour: str) -> list[int]:
    return [int(channel) for channel in colour.split(",")]


@cache
def palette(*, dimmed: bool = False, classes: bool = False) -> Array:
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
        (markup.ALARM, 0.9),
        (markup.INFINITE, 0.9),
        *((colour, _DIMMED if dimmed else 1) for colour in markup.CLASS_COLOURS if classes),
    ]
    return np.array([[*channels(colour), round(255 * a)] for colour, a in entries], np.uint8)


def share_codes(shares: Array) -> Array:
    """Rounded away from zero, so that only zero looks like zero. NaN stands for no value."""
    # Less a rounding error, so that a share which is a level is not rounded to the next.
    levels = np.ceil(np.fmin(np.abs(shares), 1) * (LEVELS * (1 - 1e-12)))
    codes = (np.copysign(levels, shares) + ZERO).astype(np.uint8)
    codes[np.isnan(shares)] = MISSING
    return codes


def cell_codes(figure: FigureDocument) -> Array:
    """By panel, row and column. A cell with a NaN shows that, else an inf, else its values."""
    cells, scale = figure.cells, figure.scale
    if figure.classes:
        commonest = figure.classes.commonest
        colours = FIRST_CLASS + commonest % len(markup.CLASS_COLOURS)
        codes = np.where(commonest < 0, MISSING, colours).astype(np.uint8)
    elif figure.means:
        codes = share_codes(figure.means.scale.shares(figure.means.values))
    elif scale:
        codes = share_codes(scale.shares(scale.shown(cells.low, cells.high)))
    else:
        codes = np.full(cells.low.shape, MISSING, np.uint8)
    if figure.size == "chart":
        codes[codes == MISSING] = CLEAR
    return flagged(codes, cells.flags)


def flagged(codes: Array, flags: Array) -> Array:
    if flags.any():
        codes[flags != 0] = INFINITE
        codes[flags & cells.NAN != 0] = NAN
    return codes
