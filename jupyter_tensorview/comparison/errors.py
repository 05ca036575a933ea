"""The elementwise errors between two blocks of one shape, computed in float64."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tensors.metadata import widened
from ..tensors.source import Array
from .tolerance import Tolerance

#: Past this, a float64 cannot tell neighbouring integers apart.
EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class BlockErrors:
    """The errors of one block, as flat arrays in row-major order."""

    #: ``|actual - expected|``, and 0 wherever a side is masked or not finite.
    absolute: Array
    #: ``|expected|``.
    magnitude: Array
    mismatched: Array
    #: A boolean mask for each kind of special value, named as in `Difference.specials`.
    specials: dict[str, Array]
    #: Where both sides are finite numbers. ``None`` means everywhere.
    measured: Array | None = None


def flat(block: Array) -> Array:
    """The data of a block, without its mask."""
    return widened(np.ma.getdata(block)).reshape(-1)


def numeric_errors(actual: Array, expected: Array, tolerance: Tolerance) -> BlockErrors:
    with np.errstate(all="ignore"):
        (ours, our_rest), (theirs, their_rest) = _split(flat(actual)), _split(flat(expected))
        gap = ours - theirs
        if our_rest is not None or their_rest is not None:
            rests = [0 if rest is None else rest for rest in (our_rest, their_rest)]
            gap += rests[0] - rests[1]
        absolute = np.abs(gap)
        magnitude = np.abs(theirs if their_rest is None else theirs + their_rest)
        mismatched = absolute > tolerance.atol + tolerance.rtol * magnitude
        masked, specials = _masks(actual, expected)
        if masked is None and np.isfinite(absolute.max(initial=0)):
            return BlockErrors(absolute, magnitude, mismatched, {})
        unmasked = True if masked is None else ~masked
        our_nan, their_nan = np.isnan(ours) & unmasked, np.isnan(theirs) & unmasked
        numbers = ~our_nan & ~their_nan & unmasked
        measured = np.isfinite(ours) & np.isfinite(theirs) & unmasked
        specials["nan_in_actual"] = our_nan & ~their_nan
        specials["nan_in_expected"] = their_nan & ~our_nan
        specials["inf"] = numbers & ~measured & (ours != theirs)
    mismatched = (mismatched & measured) | np.logical_or.reduce(list(specials.values()))
    specials["nan_in_both"] = our_nan & their_nan
    return BlockErrors(np.where(measured, absolute, 0), magnitude, mismatched, specials, measured)


def inequalities(actual: Array, expected: Array) -> BlockErrors:
    """For strings, dates, records and objects, which are equal or not and have no error."""
    unequal = _unequal(flat(actual), flat(expected))
    masked, specials = _masks(actual, expected)
    if masked is not None:
        unequal = (unequal & ~masked) | specials["mask"]
    nothing = np.zeros(unequal.shape)
    return BlockErrors(nothing, nothing, unequal, specials, np.zeros(unequal.shape, bool))


def _unequal(ours: Array, theirs: Array) -> Array:
    if ours.dtype.names and ours.dtype.names == theirs.dtype.names:
        fields = [_unequal(ours[name], theirs[name]) for name in ours.dtype.names]
        return np.any([field.reshape(len(ours), -1).any(axis=1) for field in fields], axis=0)
    if ours.dtype == object or theirs.dtype == object:
        pairs = zip(ours.flat, theirs.flat, strict=True)
        same = [one is other or _same_object(one, other) for one, other in pairs]
        return ~np.array(same, bool).reshape(ours.shape)
    try:
        # NaT and NaN differ from themselves; in the same place on both sides, they agree.
        return (ours != theirs) & ((ours == ours) | (theirs == theirs))
    except TypeError:  # numpy has no comparison between these dtypes
        return np.ones(ours.shape, bool)


def _same_object(one: Any, other: Any) -> bool:
    both_nan = all(isinstance(each, float) and each != each for each in (one, other))
    return both_nan or np.array_equal(one, other)


def _masks(actual: Array, expected: Array) -> tuple[Array | None, dict[str, Array]]:
    """The positions masked on either side, and (as a special value) those masked on only one."""
    if not any(isinstance(block, np.ma.MaskedArray) for block in (actual, expected)):
        return None, {}
    ours, theirs = (
        np.broadcast_to(np.ma.asarray(block).recordmask, block.shape).reshape(-1)
        for block in (actual, expected)
    )
    return ours | theirs, {"mask": ours ^ theirs}


def _split(values: Array) -> tuple[Array, Array | None]:
    """The values as floats of at least 64 bits, and the remainder that a large integer loses."""
    if values.dtype == object:  # Python numbers that no dtype holds exactly
        rounded = np.array([number * 1.0 for number in values])
        rest = [number - int(number * 1.0) if type(number) is int else 0 for number in values]
        return rounded, np.array(rest, np.float64)
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        low = values & values.dtype.type(0xFFFF_FFFF)
        return (values - low).astype(np.float64), low.astype(np.float64)
    return values.astype(np.promote_types(values.dtype, np.float64), copy=False), None
