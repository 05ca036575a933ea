"""Reads an ONNX model. Weights in external data files stay there."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from ..tensors.metadata import kind_of
from ..tensors.readers.numpy import dtype_name
from ..tensors.source import Array, Block, cut
from .access import DataFile, UnreadableFile, companion, damaged, require_bytes
from .stored import FileContents, StoredTensor, describe_stored, raw_tensor, require_shape

_FORMAT = "ONNX"
#: A Constant node with more values than this is a weight. The graph shows the smaller ones.
_LARGEST_CONSTANT = 64
#: External tensors up to this many bytes are loaded, since the graph prints shapes and axes.
_SMALL_BYTES = 1024


def read_onnx(path: Path) -> FileContents:
    file = DataFile.at(path)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise damaged(path, _FORMAT, error) from None
    if not model.HasField("graph"):
        raise UnreadableFile(path, "it holds no graph: it is truncated, or not an ONNX model")
    if garbled := next(_garbled_names(model), None):
        raise UnreadableFile(path, f"it is damaged: the name {garbled!r:.80} is not UTF-8")
    entries: dict[str, StoredTensor] = {}
    for name, proto in _weights(model.graph):
        key, copies = name, 1
        while key in entries:  # the two branches of an If may use one name
            copies += 1
            key = f"{name} #{copies}"
        entries[key] = _tensor(file, repr(name), proto)
    producer = f"{model.producer_name} {model.producer_version}".strip()
    metadata = {"producer": producer} if producer else {}
    metadata.update((entry.key, entry.value) for entry in model.metadata_props)
    return FileContents(_FORMAT, entries, metadata, model)


def _garbled_names(message: Any) -> Iterator[bytes]:
    """protobuf gives bytes for a string that is not UTF-8."""
    if isinstance(message, onnx.TensorProto):  # listing its fields would copy its data
        strings = [message.name, *(entry.value for entry in message.external_data)]
        yield from (text for text in strings if isinstance(text, bytes))
        return
    for field, value in message.ListFields():
        items = (value,) if isinstance(value, Message | bytes | str) else value
        if field.type == field.TYPE_MESSAGE:
            for item in items:
                yield from _garbled_names(item)
        elif field.type == field.TYPE_STRING and field.name != "doc_string":
            yield from (text for text in items if isinstance(text, bytes))


def _weights(graph: Any) -> Iterator[tuple[str, Any]]:
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for sparse in graph.sparse_initializer:
        yield f"{sparse.values.name}.values", sparse.values
        yield f"{sparse.values.name}.indices", sparse.indices
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _weights(attribute.g)
            elif node.output and math.prod(attribute.t.dims) > _LARGEST_CONSTANT:
                yield node.output[0], attribute.t


def _tensor(file: DataFile, name: str, proto: Any) -> StoredTensor:
    shape = tuple(proto.dims)
    require_shape(file, name, shape)
    try:
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(proto.data_type))
    except KeyError:
        metadata = describe_stored(_FORMAT, f"type {proto.data_type}", "other", shape, None)
        return StoredTensor(file, metadata, "the installed onnx does not know its dtype")
    if onnx.external_data_helper.uses_external_data(proto):
        data, offset, length = _external_data(file, name, proto)
        is_packed = length < math.prod(shape) * dtype.itemsize  # 4 bits to a value, or damaged
        if length > _SMALL_BYTES and not is_packed:
            return raw_tensor(data, _FORMAT, name, offset, shape, dtype)
        proto.raw_data = data.mapped()[offset : offset + length] if length else b""
        proto.data_location = onnx.TensorProto.DEFAULT
        proto.ClearField("external_data")
    try:
        array = onnx.numpy_helper.to_array(proto)
    except (ValueError, TypeError) as error:
        raise UnreadableFile(
            file.path, f"it is damaged: the data of {name} does not fit its size {shape} ({error})"
        ) from None
    metadata = describe_stored(_FORMAT, dtype_name(dtype), kind_of(dtype), shape, array.nbytes)
    return StoredTensor(file, metadata, partial(_copy, array), array.strides)


def _external_data(file: DataFile, name: str, proto: Any) -> tuple[DataFile, int, int]:
    """The file that holds a tensor's bytes, and their offset and length."""
    fields = {entry.key: entry.value for entry in proto.external_data}
    data = DataFile.at(companion(file.path, fields.get("location", "")))
    numbers = [fields.get(key) for key in ("offset", "length")]
    if not all(text is None or (text.isdecimal() and len(text) < 40) for text in numbers):
        raise UnreadableFile(
            file.path, f"it is damaged: {name} has the offset and length {numbers}"
        )
    offset = int(numbers[0] or 0)
    length = max(data.size - offset, 0) if numbers[1] is None else int(numbers[1])
    require_bytes(data.path, name, offset + length, data.size)
    return data, offset, length


def _copy(array: Array, block: Block) -> Array:
    return np.array(cut(array, block))
