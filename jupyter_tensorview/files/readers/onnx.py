"""Reads an ONNX model. Weights in external data files stay there."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import Message

from ...tensors.readers.onnx import bits_of, dtype_of
from ..access import ByteRange, DataFile, UnreadableFile, companion, require_bytes
from ..contents import FileContents, unique_names
from ..stored import (
    Checksum,
    StoredTensor,
    describe_stored,
    loaded_tensor,
    raw_tensor,
    require_shape,
)

_FORMAT = "ONNX"
#: A Constant node with more values than this is a weight. The graph shows the smaller ones.
_LARGEST_CONSTANT = 64
#: External tensors up to this many bytes are loaded, since the graph prints shapes and axes.
_SMALL_BYTES = 1024


def read_onnx(path: Path, trust: bool) -> FileContents:
    file = DataFile.at(path)
    model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.HasField("graph"):
        raise UnreadableFile(path, "it holds no graph: it is truncated, or not an ONNX model")
    if garbled := next(_garbled_names(model), None):
        raise UnreadableFile(path, f"it is damaged: the name {garbled!r:.80} is not UTF-8")
    external = _ExternalFiles(file)
    named = []
    for name, proto, is_weight in _tensors_of_model(model):
        if is_weight or onnx.external_data_helper.uses_external_data(proto):
            tensor = _tensor(file, external, repr(name), proto)
            # A small constant is now in the graph, which shows it.
            if is_weight or onnx.external_data_helper.uses_external_data(proto):
                named.append((name, tensor))
    producer = f"{model.producer_name} {model.producer_version}".strip()
    metadata = {"producer": producer} if producer else {}
    metadata.update((entry.key, entry.value) for entry in model.metadata_props)
    entries = unique_names(named)  # the two branches of an If may use one name
    return FileContents(_FORMAT, entries, metadata, {"": model}, companions=external.paths())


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


def _tensors_of_model(model: Any) -> Iterator[tuple[str, Any, bool]]:
    """Every tensor with its name, and whether it is a weight."""
    yield from _tensors_of_graph(model.graph)
    for function in model.functions:
        inside = [*_tensors_of_nodes(function.node)]
        for default in function.attribute_proto:
            inside += _tensors_of_attribute(default.name, default)
        yield from ((f"{function.name}.{name}", *rest) for name, *rest in inside)  # type: ignore[misc]


def _tensors_of_graph(graph: Any) -> Iterator[tuple[str, Any, bool]]:
    yield from ((tensor.name, tensor, True) for tensor in graph.initializer)
    for sparse in graph.sparse_initializer:
        yield f"{sparse.values.name}.values", sparse.values, True
        yield f"{sparse.values.name}.indices", sparse.indices, True
    yield from _tensors_of_nodes(graph.node)


def _tensors_of_nodes(nodes: Any) -> Iterator[tuple[str, Any, bool]]:
    for node in nodes:
        for attribute in node.attribute:
            yield from _tensors_of_attribute(next(iter(node.output), node.name), attribute)


def _tensors_of_attribute(name: str, attribute: Any) -> Iterator[tuple[str, Any, bool]]:
    def held(one: str, many: str) -> list[Any]:
        single = [getattr(attribute, one)] if attribute.HasField(one) else []
        return [*single, *getattr(attribute, many)]

    for graph in held("g", "graphs"):
        yield from _tensors_of_graph(graph)
    named = [(name, tensor) for tensor in held("t", "tensors")]
    for sparse in held("sparse_tensor", "sparse_tensors"):
        named += [(f"{name}.values", sparse.values), (f"{name}.indices", sparse.indices)]
    yield from ((key, each, math.prod(each.dims) > _LARGEST_CONSTANT) for key, each in named)


def _tensor(file: DataFile, external: _ExternalFiles, name: str, proto: Any) -> StoredTensor:
    shape, dtype = tuple(proto.dims), dtype_of(proto.data_type)
    require_shape(file, name, shape)
    if dtype is None:
        metadata = describe_stored(_FORMAT, f"type {proto.data_type}", "other", shape, None)
        return StoredTensor(file, metadata, "the installed onnx does not know its dtype")
    checksum = None
    if onnx.external_data_helper.uses_external_data(proto):
        part, checksum = external.locate(name, proto)
        is_packed = part.length < math.prod(shape) * dtype.itemsize  # 4 bits each, or damaged
        if part.length > _SMALL_BYTES and not is_packed:
            tensor = raw_tensor(part.file, _FORMAT, name, part.offset, shape, dtype)
            return replace(tensor, _checksum=checksum)
        file, proto.raw_data = part.file, part.read()
        proto.data_location = onnx.TensorProto.DEFAULT
        proto.ClearField("external_data")
    array = onnx.numpy_helper.to_array(proto)
    nbytes = math.ceil(array.size * bits_of(dtype) / 8)
    return replace(loaded_tensor(file, _FORMAT, array, nbytes), _checksum=checksum)


class _ExternalFiles:
    """The data files of one model. Each is looked up, and has its checksum taken, only once."""

    def __init__(self, model: DataFile) -> None:
        self._model = model
        self._files: dict[str, DataFile] = {}
        self._checksums: dict[tuple[str, str], Checksum] = {}

    def paths(self) -> frozenset[Path]:
        return frozenset(file.path for file in self._files.values())

    def locate(self, name: str, proto: Any) -> tuple[ByteRange, Checksum | None]:
        fields = {entry.key: entry.value for entry in proto.external_data}
        location, digest = fields.get("location", ""), fields.get("checksum")
        if location not in self._files:
            self._files[location] = DataFile.at(companion(self._model.path, location))
        data = self._files[location]
        numbers = [fields.get(key) for key in ("offset", "length")]
        if not all(text is None or (text.isdecimal() and len(text) < 40) for text in numbers):
            cause = f"it is damaged: {name} has the offset and length {numbers}"
            raise UnreadableFile(self._model.path, cause)
        offset = int(numbers[0] or 0)
        length = max(data.size - offset, 0) if numbers[1] is None else int(numbers[1])
        require_bytes(data.path, name, offset + length, data.size)
        part = ByteRange(data, offset, length)
        if not digest:
            return part, None
        checksum = Checksum(repr(location), partial(_has_sha1, data, digest))
        return part, self._checksums.setdefault((location, digest), checksum)


def _has_sha1(file: DataFile, expected: str) -> bool:
    digest = hashlib.sha1(usedforsecurity=False)
    for piece in file.whole().pieces():
        digest.update(piece)
    return digest.hexdigest() == expected.lower()
