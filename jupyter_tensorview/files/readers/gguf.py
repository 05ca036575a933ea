"""Reads a GGUF file, with the gguf package's table of types and its dequantizers.

The header is parsed here because ``GGUFReader`` makes an array for every token of a vocabulary,
which takes seconds, and never ends on a length that the file cannot hold.
"""

from __future__ import annotations

import math
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from ..tensors.source import Array, Block, Index
from .access import DataFile, UnreadableFile, require_bytes
from .stored import (
    FileContents,
    StoredTensor,
    describe_stored,
    raw_tensor,
    require_shape,
    strides_of,
)

_FORMAT = "GGUF"
#: The struct code of each type of metadata value that is a number.
_SCALARS = {
    0: "B",
    1: "b",
    2: "H",
    3: "h",
    4: "I",
    5: "i",
    6: "f",
    7: "?",
    10: "Q",
    11: "q",
    12: "d",
}
_STRING, _ARRAY = 8, 9
_UNQUANTIZED = {
    "BF16": "bfloat16",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"I{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
}
#: No real header has more items in a list, or more bytes in a string.
_MOST_ITEMS, _LONGEST_STRING, _DEEPEST = 2**22, 2**27, 8


def read_gguf(path: Path) -> FileContents:
    file = DataFile.at(path)
    header = _HeaderReader(file)
    _, version, tensor_count, field_count = header.unpack("4sIQQ")
    if version not in (2, 3):
        raise UnreadableFile(path, f"only little-endian GGUF 2 and 3 are read, not {version}")
    metadata = {
        header.string(): header.value(*header.unpack("I"))
        for _ in header.items(field_count, "metadata fields")
    }
    tensors = [header.tensor_info() for _ in header.items(tensor_count, "tensors")]
    alignment = metadata.get("general.alignment", gguf.GGUF_DEFAULT_ALIGNMENT)
    if type(alignment) is not int or alignment < 1:
        raise UnreadableFile(path, f"its header is damaged: the alignment is {alignment!r:.40}")
    start = -(-header.position // alignment) * alignment
    entries = {
        name: _tensor(file, repr(name), shape, code, start + offset)
        for name, shape, code, offset in tensors
    }
    return FileContents(_FORMAT, entries, metadata)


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
        if code in _SCALARS:
            return self.unpack(_SCALARS[code])[0]
        if code == _STRING:
            return self.string()
        if code != _ARRAY or depth > _DEEPEST:
            raise self._absurd(f"a value of type {code}")
        inner, count = self.unpack("IQ")
        items = self.items(count, "items in a list")
        if inner in _SCALARS:
            return list(self.unpack(f"{count}{_SCALARS[inner]}"))
        return [self.value(inner, depth + 1) for _ in items]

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


def _tensor(file: DataFile, name: str, shape: Index, code: int, offset: int) -> StoredTensor:
    require_shape(file, name, shape)
    if code not in gguf.GGML_QUANT_SIZES:
        metadata = describe_stored(_FORMAT, f"type {code}", "float", shape, None)
        return StoredTensor(file, metadata, "the installed gguf does not know its type")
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
        return StoredTensor(file, metadata, f"gguf cannot dequantize {quantization.name}")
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
