"""Writes many floats at once, exactly as the ``%`` operator writes each."""

from __future__ import annotations

import numpy as np

from ..source import Array

#: With fewer values, the operator itself is quicker.
_FEWEST_FOR_ARRAYS = 400
#: Scaling errs by a few parts in 10¹⁶. With this few digits, that is far less than `_TIE_MARGIN`.
_MOST_DIGITS = 11
#: A value this near to halfway between two last digits is left to the operator.
_TIE_MARGIN = 1e-3
_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _E = b" +-.0e"


def decimals(numbers: Array, width: int, precision: int, notation: str) -> list[str]:
    """Each float64 in notation "e" or "f", right-aligned in at least `width` columns.

    >>> decimals(np.array([0.125, -20.0, np.nan]), 6, 2, "f")
    ['  0.12', '-20.00', '   nan']
    """
    spec = f"%{width}.{precision}{notation}"
    places = width - precision - len(".e+00" if notation == "e" else ".")
    suits = places > 0 and 0 < precision <= _MOST_DIGITS - places
    if numbers.size < _FEWEST_FOR_ARRAYS or not suits:
        return [spec % number for number in numbers.tolist()]
    columns = np.empty((width, numbers.size), np.uint32)
    with np.errstate(all="ignore"):
        write = _scientific if notation == "e" else _positional
        unsure = (~write(columns, numbers, precision)).nonzero()[0]
    columns[:, unsure] = _SPACE
    cells: list[str] = columns.T.copy().view(f"U{width}").ravel().tolist()
    for at, number in zip(unsure.tolist(), numbers[unsure].tolist(), strict=True):
        cells[at] = spec % number
    return cells


def _positional(columns: Array, numbers: Array, precision: int) -> Array:
    """Fills in the characters of each number, and says for which they are sure to be right."""
    places = len(columns) - precision - 1
    scaled = np.abs(numbers) * 10.0**precision
    units = np.rint(scaled)
    starts = np.floor(units / 10.0 ** np.arange(places + precision, -1, -1)[:, None])
    digits = starts[1:] - 10 * starts[:-1] + _ZERO
    columns[:places], columns[places + 1 :] = digits[:places], digits[places:]
    columns[places] = _POINT
    # Leading zeros are blank, and the last of them takes the sign.
    blank, negative = starts[:places] == 0, np.signbit(numbers)
    columns[: places - 1][blank[1:]] = _SPACE
    signed = blank & negative
    signed[:-1] &= ~blank[1:]
    columns[: places - 1][signed[1:]] = _MINUS
    return (np.abs(scaled - units) < 0.5 - _TIE_MARGIN) & blank[0] & ~signed[0]


def _scientific(columns: Array, numbers: Array, precision: int) -> Array:
    exponents = np.where(numbers == 0, 0, np.floor(np.log10(np.abs(numbers))))
    mantissas = numbers / 10.0**exponents
    sure = _positional(columns[:-4], mantissas, precision)
    powers, sizes = np.abs(exponents), np.abs(mantissas)
    tens = np.floor(powers / 10)
    columns[-4], columns[-3] = _E, np.where(exponents < 0, _MINUS, _PLUS)
    columns[-2], columns[-1] = tens + _ZERO, powers - 10 * tens + _ZERO
    # Just under a power of ten, the logarithm or the rounding may carry into the exponent.
    normal = (sizes >= 1) & (sizes < 10 - 10.0**-precision) | (numbers == 0)
    return sure & normal & (tens < 10)
