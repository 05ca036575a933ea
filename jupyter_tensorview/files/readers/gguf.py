"""Reads a GGUF file, with the gguf package's table of types and its dequantizers.

The header is parsed here because ``GGUFReader`` makes an array for every token of a vocabulary,
which takes seconds, and never ends on a length that the file cannot hold.
"""

from __future__ import annotations

import math
import re
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from ...tensors.source import Array, Block, Index
from ..access import ByteRange, DataFile, UnreadableFile, companion, require_bytes
from ..contents import FileContents, unique_names
from ..stored import (
    StoredTensor,
    describe_stored,
    raw_tensor,
    require_shape,
    strides_of,
    undecoded_tensor,
)

_FORMAT = "GGUF"
_NUMBERS = gguf.GGUFReader.gguf_scalar_to_np
_STRING, _ARRAY = int(gguf.GGUFValueType.STRING), int(gguf.GGUFValueType.ARRAY)
_UNQUANTIZED = {
    "BF16": "bfloat16",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"I{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
}
#: No real header has more items in a list, or more bytes in a string.
_MOST_ITEMS, _LONGEST_STRING, _DEEPEST = 2**22, 2**27, 8
#: The keys that describe a file or say how it was made. Any other defines the model.
_DESCRIPTIVE = re.compile(r"(general|quantize|split|imatrix|training)\.(?!architecture$).*")
_PART = re.compile(r"(.*)-\d{5}-of-\d{5}(\.gguf)", re.IGNORECASE)


def read_gguf(path: Path, trust: bool) -> FileContents:
    """A split file is read whole from any of its parts."""
    named = _read_part(path)
    count = named[0].get("split.count")
    paths = _paths_of_parts(path, count) if type(count) is int and count > 1 else [path]
    parts = [named if each == path else _read_part(each) for each in paths]
    entries = unique_names(pair for _, tensors in parts for pair in tensors)
    if len(parts) > 1:
        for number, (each, (fields, _)) in enumerate(zip(paths, parts, strict=True)):
            stated = fields.get("split.no"), fields.get("split.tensors.count")
            if stated != (number, len(entries)):
                raise UnreadableFile(path, f"{each.name} is not part {number + 1} of this model")
    metadata = {key: value for fields, _ in parts for key, value in fields.items()} | parts[0][0]
    defining = frozenset(key for key in metadata if not _DESCRIPTIVE.fullmatch(key))
    return FileContents(_FORMAT, entries, metadata, defining=defining, companions=frozenset(paths))


def _paths_of_parts(path: Path, count: int) -> list[Path]:
    name = _PART.fullmatch(path.name)
    if name is None:
        cause = f"it is one of {count} parts, and its name does not end as in -00001-of-{count:05}"
        raise UnreadableFile(path, f"{cause}.gguf, by which the others are found")
    numbers = range(1, count + 1)
    return [companion(path, f"{name[1]}-{n:05}-of-{count:05}{name[2]}") for n in numbers]


def _read_part(path: Path) -> tuple[dict[str, object], list[tuple[str, StoredTensor]]]:
    """The metadata and the tensors of one file."""
    file = DataFile.at(path)
    header = _HeaderReader(file)
    _, version, tensor_count, field_count = header.unpack("4sIQQ")
    if version not in (2, 3):
        is_big_endian = not version & 0xFFFF
        what = "big-endian GGUF" if is_big_endian else f"GGUF version {version}"
        raise UnreadableFile(path, f"it is {what}; only little-endian GGUF 2 and 3 are read")
    metadata = unique_names(
        (header.string(), header.value(*header.unpack("I")))
        for _ in header.items(field_count, "metadata fields")
    )
    tensors = [header.tensor_info() for _ in header.items(tensor_count, "tensors")]
    alignment = metadata.get("general.alignment", gguf.GGUF_DEFAULT_ALIGNMENT)
    if type(alignment) is not int or alignment < 1:
        raise UnreadableFile(path, f"its header is damaged: the alignment is {alignment!r:.40}")
    start = -(-header.position // alignment) * alignment
    # A tensor of an unknown type reaches to the next one.
    offsets = sorted({offset for *_, offset in tensors})
    ends = dict(zip(offsets, [*offsets[1:], file.size - start], strict=False))
    return metadata, [
        (name, _tensor(ByteRange(file, start + at, max(ends[at] - at, 0)), repr(name), shape, code))
        for name, shape, code, at in tensors
    ]


class _HeaderReader:
    """A cursor that checks each length against the size of the file."""

    def __init__(self, file: DataFile) -> None:
        self._file, self._data = file, file.mapped()
        self.position = 0

    def unpack(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{codes}", self._take(struct.calcsize(f"<{codes}")))

    def string(self) -> str:
        length = int.from_bytes(self._take(8), "little")
        if length > _LONGEST_STRING:
            raise self._absurd(f"a string of {length:,} bytes")
        return self._take(length).decode(errors="replace")

    def items(self, count: int, what: str) -> range:
        if count > min(_MOST_ITEMS, self._file.size):
            raise self._absurd(f"{count:,} {what}")
        return range(count)

    def value(self, code: int, depth: int = 0) -> object:
        if code in _NUMBERS:
            return self._numbers(code, 1)[0]
        if code == _STRING:
            return self.string()
        if code != _ARRAY or depth > _DEEPEST:
            raise self._absurd(f"a value of type {code}")
        inner, count = self.unpack("IQ")
        items = self.items(count, "items in a list")
        if inner in _NUMBERS:
            return self._numbers(inner, count)
        return [self.value(inner, depth + 1) for _ in items]

    def _numbers(self, code: Any, count: int) -> list[Any]:
        dtype = np.dtype(_NUMBERS[code]).newbyteorder("<")
        return np.frombuffer(self._take(count * dtype.itemsize), dtype).tolist()

    def tensor_info(self) -> tuple[str, Index, int, int]:
        """The name, shape, type and offset. GGUF lists the innermost axis first."""
        name, (rank,) = self.string(), self.unpack("I")
        *lengths, code, offset = self.unpack(f"{len(self.items(rank, 'axes'))}QIQ")
        return name, tuple(reversed(lengths)), code, offset

    def _take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        require_bytes(self._file.path, "the header", self.position, self._file.size)
        return self._data[start : self.position]

    def _absurd(self, claim: str) -> UnreadableFile:
        cause = f"it is truncated or its header is damaged: it claims {claim}"
        return UnreadableFile(self._file.path, cause)


def _tensor(room: ByteRange, name: str, shape: Index, code: int) -> StoredTensor:
    file, offset = room.file, room.offset
    require_shape(file, name, shape)
    if code not in gguf.GGML_QUANT_SIZES:
        metadata = describe_stored(_FORMAT, f"type {code}", "float", shape, None)
        return undecoded_tensor(room, metadata, "the installed gguf does not know its type")
    quantization = gguf.GGMLQuantizationType(code)
    if quantization.name in _UNQUANTIZED:
        return raw_tensor(file, _FORMAT, name, offset, shape, _UNQUANTIZED[quantization.name])
    group, group_bytes = gguf.GGML_QUANT_SIZES[quantization]
    if not shape or shape[-1] % group:
        cause = f"its header is damaged: the rows of {name} are not a multiple of {group} long"
        raise UnreadableFile(file.path, cause)
    packed = (*shape[:-1], shape[-1] // group, group_bytes)
    require_bytes(file.path, name, offset + math.prod(packed), file.size)
    metadata = describe_stored(_FORMAT, quantization.name, "float", shape, math.prod(packed))
    dequantize = partial(gguf.quants.dequantize, qtype=quantization)
    try:
        dequantize(np.zeros(group_bytes, np.uint8))
    except NotImplementedError:
        part = replace(room, length=math.prod(packed))
        return undecoded_tensor(part, metadata, f"gguf cannot dequantize {quantization.name}")
    read = partial(_read_quantized, file, offset, packed, group, dequantize)
    metadata = replace(metadata, qualifiers=("dequantized",))
    return StoredTensor(file, metadata, read, strides_of(shape, 1))


def _read_quantized(
    file: DataFile, offset: int, packed: Index, group: int, dequantize: Any, block: Block
) -> Array:
    """Dequantizes the groups of values that a block touches, and cuts the block from them."""
    *rows, columns = block
    wanted = range(packed[-2] * group)[columns]
    groups, position = np.unique(np.asarray(wanted, int) // group, return_inverse=True)
    raw = np.ndarray(packed, np.uint8, file.mapped(), offset)[tuple(rows)][..., groups, :]
    if not raw.size:
        return np.empty((*raw.shape[:-2], len(wanted)), np.float32)
    with np.errstate(all="ignore"):  # a scale may be NaN or inf, which is then shown
        values = dequantize(raw.reshape(-1)).reshape(*raw.shape[:-2], -1)
    if values.shape[-1] == len(wanted):
        return values
    return values[..., position * group + np.asarray(wanted) % group]
