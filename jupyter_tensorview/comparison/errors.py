"""The elementwise errors between two blocks of one shape, computed in float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tensors.metadata import widened
from ..tensors.source import Array
from .norms import Norms, norm_of, norms_of
from .tolerance import Tolerance

#: Past this, a float64 cannot tell neighbouring integers apart.
EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class BlockErrors:
    """The errors of one block. Arrays and positions are flat, in row-major order."""

    #: ``|actual - expected|``, and 0 wherever a side is masked or not finite.
    absolute: Array
    mismatched: Array
    count: int
    #: A boolean mask for each kind of special value, named as in `Difference.specials`.
    specials: dict[str, Array]
    #: Where both sides are finite numbers. ``None`` means everywhere.
    measured: Array | None
    norms: Norms
    #: The largest error relative to an expected value other than 0, and what finds its position.
    largest_relative: float = 0.0
    locate_relative: Callable[[], int] = int


def flat(block: Array) -> Array:
    """The data of a block, without its mask."""
    return widened(np.asarray(block)).reshape(-1)


def numeric_errors(actual: Array, expected: Array, tolerance: Tolerance) -> BlockErrors:
    """Call it with numpy's floating-point warnings off."""
    (ours, our_rest), (theirs, their_rest) = _split(flat(actual)), _split(flat(expected))
    gap = ours - theirs
    if our_rest is not None or their_rest is not None:
        rests = [0 if rest is None else rest for rest in (our_rest, their_rest)]
        gap += rests[0] - rests[1]
        ours, theirs = ours + rests[0], theirs + rests[1]
    (masked, specials), measured = _masks(actual, expected), None
    if masked is not None or not math.isfinite(norm_of(gap)):
        measured, found = _special_values(ours, theirs, masked)
        specials |= found
        ours, theirs, gap = (np.where(measured, each, 0) for each in (ours, theirs, gap))
    absolute, magnitude = np.abs(gap), np.abs(theirs)
    mismatched = absolute > tolerance.atol + tolerance.rtol * magnitude
    for name in specials.keys() - {"nan_in_both"}:
        mismatched |= specials[name]
    relative = np.divide(absolute, magnitude, out=np.zeros_like(absolute), where=magnitude > 0)
    worst = int(relative.argmax())
    size = gap.size if measured is None else int(np.count_nonzero(measured))
    return BlockErrors(
        absolute,
        mismatched,
        int(np.count_nonzero(mismatched)),
        specials,
        measured,
        norms_of(ours, theirs, gap, size),
        float(relative[worst]),
        lambda: worst,
    )


def _special_values(
    ours: Array, theirs: Array, masked: Array | None
) -> tuple[Array, dict[str, Array]]:
    """Where both sides are finite numbers, and where each kind of NaN or inf case is."""
    measured = np.isfinite(ours) & np.isfinite(theirs)
    # What remains after equal infinities, of which an attention mask has many.
    unsettled = ~(measured | (ours == theirs))
    if masked is not None:
        measured &= ~masked
        unsettled &= ~masked
    if not unsettled.any():
        return measured, {}
    our_nan, their_nan = np.isnan(ours) & unsettled, np.isnan(theirs) & unsettled
    return measured, {
        "nan_in_actual": our_nan & ~their_nan,
        "nan_in_expected": their_nan & ~our_nan,
        "inf": unsettled & ~our_nan & ~their_nan,
        "nan_in_both": our_nan & their_nan,
    }


def _split(values: Array) -> tuple[Array, Array | None]:
    """The values as floats of at least 64 bits, and the remainder that a large integer loses."""
    if values.dtype == object:  # Python numbers that no dtype holds exactly
        rounded = np.array([number * 1.0 for number in values])
        rest = [number - int(number * 1.0) if type(number) is int else 0 for number in values]
        return rounded, np.array(rest, np.float64)
    is_wide_integer = values.dtype.kind in "iu" and values.dtype.itemsize == 8
    if is_wide_integer and max(int(values.max()), -int(values.min())) > EXACT_INTEGERS // 2:
        low = values & values.dtype.type(0xFFFF_FFFF)
        return (values - low).astype(np.float64), low.astype(np.float64)
    return values.astype(np.promote_types(values.dtype, np.float64), copy=False), None


def inequalities(actual: Array, expected: Array) -> BlockErrors:
    """For strings, dates, records and objects, which are equal or not and have no error."""
    unequal = _unequal(flat(actual), flat(expected))
    masked, specials = _masks(actual, expected)
    if masked is not None:
        unequal = (unequal & ~masked) | specials["mask"]
    count, nowhere = int(np.count_nonzero(unequal)), np.zeros(unequal.shape, bool)
    return BlockErrors(np.zeros(unequal.shape), unequal, count, specials, nowhere, Norms())


def _unequal(ours: Array, theirs: Array) -> Array:
    if ours.dtype.names and ours.dtype.names == theirs.dtype.names:
        fields = [_unequal(ours[name], theirs[name]) for name in ours.dtype.names]
        return np.any([field.reshape(len(ours), -1).any(axis=1) for field in fields], axis=0)
    if ours.dtype == object or theirs.dtype == object:
        pairs = zip(ours.flat, theirs.flat, strict=True)
        same = [one is other or _same_object(one, other) for one, other in pairs]
        return ~np.array(same, bool).reshape(ours.shape)
    if (ours.dtype.kind == "m") != (theirs.dtype.kind == "m"):  # to numpy, one second equals 1
        return np.ones(ours.shape, bool)
    try:
        # NaT and NaN differ from themselves; in the same place on both sides, they agree.
        return (ours != theirs) & ((ours == ours) | (theirs == theirs))
    except TypeError:  # numpy has no comparison between these dtypes
        return np.ones(ours.shape, bool)


def _same_object(one: Any, other: Any) -> bool:
    if isinstance(one, str | int | float) and isinstance(other, str | int | float):
        return one == other or (one != one and other != other)
    from .judge import judge  # which compares tensors with this module

    return bool(judge(one, other))


def _masks(actual: Array, expected: Array) -> tuple[Array | None, dict[str, Array]]:
    """The positions masked on either side, and (as a special value) those masked on only one."""
    if not any(isinstance(block, np.ma.MaskedArray) for block in (actual, expected)):
        return None, {}
    ours, theirs = (
        np.broadcast_to(np.ma.asarray(block).recordmask, block.shape).reshape(-1)
        for block in (actual, expected)
    )
    return ours | theirs, {"mask": ours ^ theirs}
