"""Reads an ONNX TensorProto. Decoding copies all of it, so that waits for the first read."""

from __future__ import annotations

import math
import re
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import onnx

from ..metadata import Metadata, Spelling, kind_of
from ..source import Array, Block, Source, cut

_STORAGE = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data", "string_data")


@lru_cache(maxsize=64)
def dtype_of(element: int) -> np.dtype[Any] | None:
    """None for an element type that is undefined, or newer than the installed onnx."""
    known = element in onnx.helper.get_all_tensor_dtypes()
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element)) if known else None


def is_stored(tensor: Any) -> bool:
    """Not so for external data that was not loaded, or a model stripped of its weights."""
    tensor = tensor.values if isinstance(tensor, onnx.SparseTensorProto) else tensor
    if dtype_of(tensor.data_type) is None or onnx.external_data_helper.uses_external_data(tensor):
        return False
    filled = tensor.HasField("raw_data") or any(len(getattr(tensor, f)) for f in _STORAGE)
    return bool(filled or 0 in tensor.dims)


class _ProtoSource(Source):
    def __init__(self, proto: Any) -> None:
        super().__init__(_describe(proto), _why_unavailable(proto))
        self._proto = proto

    @cached_property
    def _values(self) -> Array:
        return onnx.numpy_helper.to_array(self._proto)

    def read(self, block: Block) -> Array:
        return cut(self._values, block)


def open_tensor(proto: Any) -> Source:
    return _ProtoSource(proto)


def _why_unavailable(proto: Any) -> str | None:
    if onnx.external_data_helper.uses_external_data(proto):
        return "they are in an external file that was not loaded"
    return None if is_stored(proto) else "the proto holds none"


def _describe(proto: Any) -> Metadata:
    known = dtype_of(proto.data_type)
    dtype = None if known is None else np.dtype(known)
    name = "undefined" if dtype is None else "string" if dtype.hasobject else dtype.name
    shape = tuple(proto.dims)
    numeric = dtype is not None and not dtype.hasobject
    return Metadata(
        framework="onnx",
        type_name="TensorProto",
        dtype=name,
        kind="other" if dtype is None else kind_of(dtype),
        shape=shape,
        spelling=Spelling("numpy", "TensorProto(", (f"dtype={name}",)),
        type_label=f"onnx {name}",
        nbytes=-(-math.prod(shape) * bits_of(dtype) // 8) if numeric else None,
        qualifiers=(f"name: {proto.name}",) if proto.name else (),
    )


def bits_of(dtype: Any) -> int:
    """ONNX packs dtypes such as int4, which numpy holds in a byte each."""
    packed = re.match(r"(?:u?int|float)([246])(?!\d)", dtype.name)
    return int(packed[1]) if packed else 8 * dtype.itemsize
