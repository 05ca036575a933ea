"""The size of a value, and the relative error between two values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ...tensors.dtypes import eps_of
from ...tensors.source import Array

#: Attention masks hold -inf, the least value of a dtype, or -1e9. They all mean the same.
_MASKED, _MASKED_IN_FLOAT16 = -0.9e9, -65000.0
#: Sums of squares in this range are safe to take in float32.
_SAFE = (1e-25, 4e9)
#: Small enough for the cache.
_CHUNK = 2**16
#: Enough for a median to within a tenth.
_TYPICAL_SAMPLE = 509
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def rounding_of(dtype: str) -> float:
    """A quarter of eps, about the root-mean-square relative error of rounding. 0 if exact."""
    return eps_of(dtype) / 4


def cast_error_of(dtype: str) -> float:
    """The most error that one conversion to a dtype gives: half of eps."""
    return eps_of(dtype) / 2


def unmasked(values: Array) -> Array:
    """In double precision, with 0 in place of NaN, inf and the values of a mask."""
    wide = values.astype(np.result_type(values, np.float64))
    is_ordinary = np.abs(wide).max(initial=0) < -_MASKED_IN_FLOAT16
    return wide if is_ordinary else np.where(_special_codes(values), 0.0, wide)


def root_mean_square(values: Array) -> float:
    """Of the elements as `unmasked` gives them."""
    total = 0.0
    for (chunk,) in _chunks(values.ravel("K")):
        squares = _squares(_fast(chunk))
        total += squares if _SAFE[0] < squares < _SAFE[1] else _squares(unmasked(chunk))
    return math.sqrt(total / max(values.size, 1))


def relative_error(actual: Array, expected: Array) -> float:
    """``‖actual − expected‖ / ‖expected‖``, in row-major order.

    NaN, inf and masked elements must be the same on both sides, or the error is infinite. Between
    integers it is the square root of the share that differ, which is on the same scale.
    """
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    if actual.dtype.kind in "biu" and expected.dtype.kind in "biu":
        return math.sqrt(np.count_nonzero(actual != expected) / max(actual.size, 1))
    error = size = 0.0
    for ours, theirs in _chunks(actual, expected):
        fast = _fast(theirs)
        errors, squares = _squares(_fast(ours) - fast), _squares(fast)
        if not (_SAFE[0] < squares < _SAFE[1] and errors < _SAFE[1]):
            if (_special_codes(ours) != _special_codes(theirs)).any():
                return math.inf
            ours, theirs = unmasked(ours), unmasked(theirs)
            errors, squares = _squares(ours - theirs), _squares(theirs)
        error, size = error + errors, size + squares
    ratio = math.sqrt(error / size) if size else math.inf
    return 0.0 if not error else math.inf if math.isnan(ratio) else ratio


def typical_error(ours: Array, theirs: Array) -> float:
    """The median error over the median magnitude of two samples. Huge elements cannot hide it."""
    errors, sizes = np.abs(ours - theirs)[theirs != 0], np.abs(theirs[theirs != 0])
    middle = len(sizes) // 2
    return float(np.sort(errors)[middle] / np.sort(sizes)[middle]) if len(sizes) else 0.0


def common_factor(actual: Array, expected: Array) -> float:
    """By how much most elements are scaled, as 0.03 for 3% up or down. 0 if they scatter more.

    Rounding errs to either side, so it leaves no such factor.
    """
    ours, theirs = sample_of(actual).real, sample_of(expected).real
    large = (np.abs(theirs) >= np.median(np.abs(theirs))) & (theirs != 0)
    errors = ours[large] / theirs[large] - 1 if large.any() else np.zeros(1)
    factor = float(np.median(errors))
    return abs(factor) if abs(factor) > np.median(np.abs(errors - factor)) else 0.0


def variation(sample: Array) -> float:
    """The standard deviation over the root mean square, of a sample."""
    squares = _squares(sample)
    return math.sqrt(_squares(sample - sample.mean()) / squares) if squares else 1.0


def is_constant(values: Array) -> bool:
    """Whether all its elements are one number."""
    return all((part == values.flat[0]).all() for part in (values.flat[:_TYPICAL_SAMPLE], values))


def sample_of(values: Array) -> Array:
    return unmasked(values.flat[spread_positions(values.size, _TYPICAL_SAMPLE)])


@lru_cache(maxsize=512)
def spread_positions(size: int, count: int) -> Array:
    """Up to `count` positions below `size`, in steps of the golden ratio to avoid any stride."""
    if size <= count:
        return np.arange(size)
    return (np.arange(count) * _GOLDEN_RATIO % 1 * size).astype(np.intp)


def _special_codes(values: Array) -> Array:
    """0 for an ordinary number, 1 for NaN, 2 for +inf and 3 for a mask's value."""
    real = values.real
    least = _MASKED_IN_FLOAT16 if values.dtype == np.float16 else _MASKED
    codes: Array = np.isnan(values) + 2 * (real == np.inf) + 3 * (real <= least)
    return codes


def _fast(chunk: Array) -> Array:
    return chunk.astype(np.result_type(chunk, np.float32), copy=False)


def _squares(chunk: Array) -> float:
    return float(np.vdot(chunk, chunk).real)


def _chunks(*arrays: Array) -> Iterator[list[Array]]:
    for start in range(0, arrays[0].size, _CHUNK):
        yield [array[start : start + _CHUNK] for array in arrays]
