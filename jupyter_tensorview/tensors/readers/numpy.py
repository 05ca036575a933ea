"""Reads numpy arrays and scalars."""

from __future__ import annotations

import mmap
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..metadata import Metadata, Spelling, kind_of
from ..source import Array, Block, Source, cut

_IMPLIED_TYPES = tuple(np.dtype(each).type for each in (int, float, complex, bool))


class NumpySource(Source):
    """Values in a numpy array, whoever the metadata says they belong to."""

    def __init__(self, array: Array, metadata: Metadata | None = None) -> None:
        super().__init__(metadata or describe(array))
        # As a base-class view, so that no subclass's indexing runs.
        self._data = np.ndarray.view(array, np.ndarray)
        self._mask = np.ma.getmask(array) if _is_masked(array) else None
        self.strides = self._data.strides if self._mask is None else None
        mapping = _mapping_of(array)
        if mapping is not None:
            self.residence = "disk"
            if mapping.closed:
                self.unavailable = "its memory map is closed"

    def read(self, block: Block) -> Array:
        values = cut(self._data, block)
        if self._mask is None:
            return values
        mask = cut(self._mask, block) if self._mask.ndim else self._mask
        return np.ma.masked_array(values, mask)

    def identity(self) -> Hashable:
        data = self._data
        if self._mask is not None or not data.size:
            return None
        return data.__array_interface__["data"][0], data.shape, data.strides, data.dtype


def open_tensor(array: Any) -> Source:
    return NumpySource(np.asarray(array) if isinstance(array, np.generic) else array)


def describe(array: Array) -> Metadata:
    dtype = array.dtype
    name = dtype_name(dtype)
    cls = type(array)
    opening = "array" if cls is np.ndarray else "masked_array" if _is_masked(array) else None
    implied = dtype.type in _IMPLIED_TYPES and dtype.isnative and array.size > 0
    suffixes = () if implied else (f"dtype={_dtype_literal(dtype)}",)
    return Metadata(
        framework="numpy",
        type_name=cls.__name__,
        dtype=name,
        kind=kind_of(dtype),
        shape=array.shape,
        spelling=Spelling("numpy", f"{opening or cls.__name__}(", suffixes),
        type_label=f"numpy {name}",
        device="cpu",
        nbytes=array.nbytes,
        qualifiers=_qualifiers(array),
        details=_details(array),
    )


def dtype_name(dtype: np.dtype[Any]) -> str:
    return str(dtype) if dtype.kind in "USVT" else dtype.name


def _dtype_literal(dtype: np.dtype[Any]) -> str:
    """The dtype as numpy's repr spells it, which it does for every empty array."""
    written = np.array_repr(np.empty(0, dtype), max_line_width=2**31)
    return written.partition("dtype=")[2][:-1]


def _is_masked(array: Array) -> bool:
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)


def _mapping_of(array: Any) -> mmap.mmap | None:
    while array is not None and not isinstance(array, mmap.mmap):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array


def _qualifiers(array: Array) -> tuple[str, ...]:
    order = {">": "big-endian", "<": "little-endian"}.get(array.dtype.byteorder)
    facts = {
        order or "": not array.dtype.isnative and order is not None,
        "masked": _is_masked(array),
        "memory-mapped": _mapping_of(array) is not None,
    }
    return tuple(fact for fact, holds in facts.items() if holds)


def _details(array: Array) -> tuple[str, ...]:
    flags = array.flags
    order = "F-contiguous" if flags.f_contiguous else "non-contiguous"
    return (
        f"strides: {array.strides}",
        "contiguous" if flags.c_contiguous else order,
        "owns its data" if flags.owndata else "view",
        *(() if flags.writeable else ("read-only",)),
    )
