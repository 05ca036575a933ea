"""One block of values on the host, in the form that numpy reduces fastest."""

from __future__ import annotations

import math

import numpy as np

from ..source import Array, Index
from .blocks import memory_order
from .moments import FLOAT32_SUMS_FROM
from .statistics import FIRST_FEW, NOWHERE, Occurrences, unravelled
from .strips import StripLayout, strip_layout
from .widen import widen


class ValuesChanged(Exception):
    """Two passes over a block disagree, so another thread is writing to it."""


class HostBlock:
    """Real, native and contiguous values, with their axes in the order of memory."""

    def __init__(self, values: Array, origin: Index, rough: bool) -> None:
        self.origin, self._shape = origin, values.shape
        mask = None
        if type(values) is not np.ndarray:
            mask = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
            values = np.asarray(values)
        self._order = None
        if not values.flags.c_contiguous:
            self._order = memory_order(values.shape, values.strides)
            values = values.transpose(self._order)
            mask = None if mask is None else mask.transpose(self._order)
        self.values = np.ascontiguousarray(real_values(values, rough))
        self.mask = None if mask is None else np.ascontiguousarray(mask)
        if self.mask is not None:  # so that a NaN or a negative value under the mask is not found
            self.values = np.where(self.mask, self.values.dtype.type(0), self.values)

    def strip_layout(self, steps: Index) -> StripLayout:
        phase = tuple(at % step for at, step in zip(self.origin, steps, strict=True))
        return strip_layout(self.values.shape, self._ordered(phase), self._ordered(steps))

    def index_of(self, value: float) -> Index:
        """The index in the whole tensor of one place that holds this value."""
        found = self.values == self.values.dtype.type(value)
        if self.mask is not None:
            found &= ~self.mask
        flat = int(found.argmax())
        if self._order is None:
            return unravelled(flat, self._shape, self.origin)
        ordered = unravelled(flat, self.values.shape, self._ordered(self.origin))
        return tuple(ordered[at] for at in np.argsort(self._order))

    def occurrences(self, value: float, count: int, earlier: Occurrences) -> Occurrences:
        """Of NaN or an infinity, which the block holds `count` times."""
        if not count or not earlier.may_hold_earlier(self.origin):
            return Occurrences(count) if count else NOWHERE
        found = np.isnan(self.values) if math.isnan(value) else self.values == value
        first = self.first(found, earlier)
        if len(first) != min(count, FIRST_FEW):
            raise ValuesChanged
        return Occurrences(count, first)

    def first(self, found: Array, earlier: Occurrences) -> tuple[Index, ...]:
        """The indices of the first few true values, unless `earlier` has enough before them."""
        first: list[Index] = []
        if earlier.may_hold_earlier(self.origin):
            flat, start = self.in_tensor_order(found).reshape(-1), 0
            while len(first) < FIRST_FEW and start < flat.size:
                start += int(flat[start:].argmax())  # stops at the first True
                if not flat[start]:
                    break
                first.append(unravelled(start, self._shape, self.origin))
                start += 1
        return tuple(first)

    def _ordered(self, index: Index) -> Index:
        return index if self._order is None else tuple(index[axis] for axis in self._order)

    def in_tensor_order(self, array: Array) -> Array:
        return array if self._order is None else array.transpose(np.argsort(self._order))


def real_values(values: Array, rough: bool = False) -> Array:
    """The values in a dtype that numpy computes with quickly. Complex ones give their magnitude.

    If `rough`, that magnitude may have only the precision of the values.
    """
    values = widen(values)
    dtype = values.dtype
    if dtype.kind == "c":
        return _magnitudes(values, rough)
    if dtype.kind == "b":
        return (values.view(np.uint8) != 0).view(np.uint8)  # a bool may hold any byte
    if rough and dtype == np.int64 and values.size >= FLOAT32_SUMS_FROM:
        return _narrowed(values)
    return values if dtype.isnative else values.astype(dtype.newbyteorder("="))


def as_double(values: Array) -> Array:
    """As float64, to whose range a long double is clipped."""
    if values.dtype.itemsize > 8:
        largest = np.finfo(np.float64).max
        values = np.clip(values, -largest, largest)
    return values.astype(np.float64)


def _narrowed(values: Array) -> Array:
    """Most int64 tensors hold indices, and every later pass is quicker over fewer bytes."""
    reach = max(-int(values.min()), int(values.max()))
    return values.astype(np.int16 if reach < 2**15 else np.int32) if reach < 2**31 else values


def _magnitudes(values: Array, rough: bool) -> Array:
    if rough and values.size >= FLOAT32_SUMS_FROM:
        magnitudes = np.abs(values)
        if magnitudes.max() < np.inf:
            return magnitudes
    magnitudes = np.abs(values, dtype=np.promote_types(values.real.dtype, np.float64))
    if np.isfinite(magnitudes).all():
        return magnitudes
    if (np.isinf(magnitudes) & np.isfinite(values)).any():
        magnitudes = np.abs(values.astype(np.clongdouble))
    return np.where(np.isnan(values), np.nan, magnitudes)  # abs(nan + inf j) is inf
