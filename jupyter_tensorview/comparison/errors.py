"""The elementwise errors between two blocks of one shape.

Large blocks of narrow dtypes are computed in float32, which halves the memory traffic. Values that
lie within float32 rounding of the tolerance are then decided again in float64, so the count of
mismatches is the same either way.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tensors.metadata import widened
from ..tensors.scan.widen import widen
from ..tensors.source import Array
from .norms import Norms, cosine_of, norm_of
from .tolerance import Tolerance

#: Past this, a float64 cannot tell neighbouring integers apart.
EXACT_INTEGERS = 2**53
#: Below this many values, float32 saves no time.
_WORTH_FLOAT32 = 2**14
#: More than the rounding that a float32 error and its bound can gather between them.
_MARGIN = 2.0**-21
_ROW = 1024


@dataclass(frozen=True)
class BlockErrors:
    """Flat arrays in row-major order. They are overwritten when the next block is computed."""

    #: ``|actual - expected|``, and 0 wherever a side is masked or not finite.
    absolute: Array
    #: ``absolute / |expected|``, which is NaN or inf where that is 0. ``None`` if no error is.
    relative: Array | None
    #: ``None`` if nothing is.
    mismatched: Array | None
    count: int
    #: A boolean mask for each kind of special value, named as in `Difference.specials`.
    specials: dict[str, Array]
    #: Where both sides are finite numbers. ``None`` means everywhere.
    measured: Array | None
    norms: Norms


class Buffers:
    """Scratch arrays that every block reuses, so that they stay in the cache."""

    def __init__(self) -> None:
        self._arrays: dict[tuple[str, Any], Array] = {}

    def get(self, name: str, size: int, dtype: Any) -> Array:
        array = self._arrays.get((name, dtype))
        if array is None or array.size < size:
            array = self._arrays[name, dtype] = np.empty(size, dtype)
        return array[:size]


def flat(block: Array) -> Array:
    """The data of a block, without its mask."""
    return widened(np.ma.getdata(block)).reshape(-1)


def numeric_errors(
    actual: Array, expected: Array, tolerance: Tolerance, buffers: Buffers
) -> BlockErrors:
    """Call it with numpy's floating-point warnings off."""
    masks = _masks(actual, expected)
    if actual.size >= _WORTH_FLOAT32 and all(map(_fits_float32, (actual.dtype, expected.dtype))):
        ours, theirs = _float32(actual, buffers, "actual"), _float32(expected, buffers, "expected")
        gap = np.subtract(ours, theirs, out=buffers.get("gap", ours.size, ours.dtype))
        errors = _errors(ours, theirs, gap, masks, tolerance, buffers)
        if math.isfinite(errors.norms.absolute_sum):
            return errors
    (ours, our_rest), (theirs, their_rest) = _split(flat(actual)), _split(flat(expected))
    gap = np.subtract(ours, theirs, out=buffers.get("gap", ours.size, np.result_type(ours, theirs)))
    if our_rest is not None or their_rest is not None:
        rests = [0 if rest is None else rest for rest in (our_rest, their_rest)]
        gap += rests[0] - rests[1]
        ours, theirs = ours + rests[0], theirs + rests[1]
    return _errors(ours, theirs, gap, masks, tolerance, buffers)


def _errors(
    ours: Array,
    theirs: Array,
    gap: Array,
    masks: tuple[Array | None, dict[str, Array]],
    tolerance: Tolerance,
    buffers: Buffers,
) -> BlockErrors:
    (masked, specials), measured, size = masks, None, gap.size
    error_norm = norm_of(gap)
    if masked is not None or not math.isfinite(error_norm):
        measured, found = _special_values(ours, theirs, masked)
        specials = {**specials, **found}
        ours, theirs, gap = (_zeroed_outside(measured, each) for each in (ours, theirs, gap))
        error_norm = norm_of(gap)
    count = size if measured is None else int(np.count_nonzero(measured))
    expected_norm, relative, mismatched = norm_of(theirs), None, None
    if error_norm:
        actual_norm, signed_sum = norm_of(ours), _sum(gap.real)
        absolute = np.abs(gap, out=None if gap.dtype.kind == "c" else gap)
        cosine = cosine_of(ours, theirs, actual_norm, expected_norm)
        sums = signed_sum, _sum(absolute)
        norms = Norms(count, actual_norm, expected_norm, error_norm, cosine, *sums)
        magnitude = np.abs(theirs, out=buffers.get("magnitude", size, absolute.dtype))
        relative = np.divide(absolute, magnitude, out=buffers.get("relative", size, absolute.dtype))
        mismatched = _beyond(tolerance, absolute, magnitude, (ours, theirs), buffers)
    else:
        absolute = gap.real
        norms = Norms(count, expected_norm, expected_norm, 0.0, float(expected_norm > 0))
    for name, where in specials.items():
        if name != "nan_in_both":
            mismatched = where if mismatched is None else mismatched | where
    total = 0 if mismatched is None else int(np.count_nonzero(mismatched))
    return BlockErrors(absolute, relative, mismatched, total, specials, measured, norms)


def _beyond(
    tolerance: Tolerance,
    absolute: Array,
    magnitude: Array,
    sides: tuple[Array, Array],
    buffers: Buffers,
) -> Array | None:
    """Where the error exceeds the tolerance. It overwrites `magnitude`."""
    margin = _MARGIN if absolute.dtype == np.float32 else 0
    bound = np.multiply(magnitude, tolerance.rtol * (1 - margin), out=magnitude)
    bound += tolerance.atol * (1 - margin)
    beyond = np.greater(absolute, bound, out=buffers.get("beyond", bound.size, bool))
    if not margin:
        return beyond
    count = np.count_nonzero(beyond)
    if not count:
        return None
    bound *= 1 + 2 * margin
    surely = np.greater(absolute, bound, out=buffers.get("surely", bound.size, bool))
    if np.count_nonzero(surely) < count:
        unsure = np.flatnonzero(beyond ^ surely)
        ours, theirs = (side[unsure].astype(np.float64) for side in sides)
        beyond[unsure] = np.abs(ours - theirs) > tolerance.atol + tolerance.rtol * np.abs(theirs)
    return beyond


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


def _zeroed_outside(kept: Array, values: Array) -> Array:
    if values.dtype != np.float32:
        return np.where(kept, values, 0)
    return (values.view(np.int32) * kept).view(np.float32)  # np.where branches on every value


def _sum(values: Array) -> float:
    """As a product with ones where that pays, since BLAS adds faster than numpy does."""
    whole = values.size - values.size % _ROW if values.size >= _WORTH_FLOAT32 else 0
    rows = values[:whole].reshape(-1, _ROW) @ np.ones(_ROW, values.dtype) if whole else values[:0]
    return float(rows.sum(dtype=np.float64)) + float(values[whole:].sum())


def _fits_float32(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize <= 2 or (dtype.kind == "f" and dtype.itemsize == 4)


def _float32(block: Array, buffers: Buffers, name: str) -> Array:
    values = np.ma.getdata(block)
    if values.dtype != np.float32:
        values = widen(values, buffers.get(name, values.size, np.float32))
    return values.astype(np.float32, copy=False).reshape(-1)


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
    return BlockErrors(np.zeros(unequal.shape), None, unequal, count, specials, nowhere, Norms())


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
