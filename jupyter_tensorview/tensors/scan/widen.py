"""Converts narrow floats to float32. numpy's own cast of float16 costs as much as ten scans."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..metadata import widened

Array = np.ndarray[Any, Any]

#: For fewer values, one slow numpy call beats several quick ones.
WORTH_WIDENING_BY_BITS = 2**13
#: The sign, and the 15 bits that a float16's exponent and mantissa fill once shifted left by 13.
_HALF_BITS = np.uint32(0x8FFF_E000).view(np.int32)
#: The difference between the exponent biases of float32 and float16, as a factor.
_BIAS = np.float32(2.0**112)
_HALF_INF, _HALF_NEGATIVE_INF = 0x7C00, 0xFC00
_SUBNORMAL = np.array([1], np.int32).view(np.float32)


def widen(values: Array, out: Array | None = None) -> Array:
    """float16, bfloat16 and float8 values as float32. numpy's wider dtypes come back as they are.

    `out` is a flat float32 array of at least as many values, which the result may be a view of.

    >>> widen(np.array([0.5, -np.inf], np.float16))
    array([ 0.5, -inf], dtype=float32)
    """
    dtype = values.dtype
    if dtype.kind in "iub" or dtype.itemsize > 2:
        return widened(values)
    is_half = dtype.type is np.float16
    if type(values) is np.ndarray and values.size >= WORTH_WIDENING_BY_BITS and dtype.isnative:
        if is_half and _keeps_subnormals():
            return _from_float16(values.view(np.int16), laid_out_like(values, out))
        if dtype.name == "bfloat16":
            return from_bfloat16(values.view(np.int16), laid_out_like(values, out))
    return values.astype(np.float32) if is_half else widened(values)


def laid_out_like(values: Array, buffer: Array | None) -> Array:
    """A float32 array whose axes have the same order in memory, which makes copying quick."""
    if buffer is None or buffer.size < values.size:
        return np.empty_like(values, np.float32)
    order = sorted(range(values.ndim), key=lambda axis: -abs(values.strides[axis]))
    ordered = buffer[: values.size].reshape([values.shape[axis] for axis in order])
    return ordered.transpose(sorted(range(values.ndim), key=order.__getitem__))


def from_bfloat16(bits: Array, out: Array) -> Array:
    """A bfloat16 is the upper half of a float32. `bits` is int16."""
    wide = out.view(np.int32)
    np.copyto(wide, bits)
    wide <<= 16
    return out


def _from_float16(bits: Array, out: Array) -> Array:
    wide = out.view(np.int32)
    np.copyto(wide, bits)
    wide <<= 13
    wide &= _HALF_BITS
    out *= _BIAS
    positive, negative = bits.max(), bits.view(np.uint16).max()
    if positive >= _HALF_INF or negative >= _HALF_NEGATIVE_INF:
        # inf and NaN have become numbers of 65536 or more, and only those overflow here.
        with np.errstate(over="ignore"):
            out *= _BIAS
        out *= 1 / _BIAS
    if positive > _HALF_INF or negative > _HALF_NEGATIVE_INF:
        np.copyto(out, np.nan, where=bits & 0x7FFF > _HALF_INF)
    return out


def _keeps_subnormals() -> bool:
    """False after `torch.set_flush_denormal(True)`, when small values would be read as zero."""
    return bool((_SUBNORMAL * _BIAS)[0])
