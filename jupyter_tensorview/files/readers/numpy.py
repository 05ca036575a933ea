"""Reads .npy files and .npz archives."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from ...tensors.source import Array, Block, Index
from ..access import (
    TRUST_ADVICE,
    ByteRange,
    DataFile,
    UnreadableFile,
    reporting_damage,
    require_bytes,
)
from ..contents import FileContents, unique_names, unread_bytes, unread_value
from ..stored import (
    StoredTensor,
    describe_array,
    raw_tensor,
    require_shape,
    strides_of,
)
from .archives import member_bytes, member_checksum, member_pieces, opened_archive, other_member

#: The most bytes that are inflated at a time.
_CHUNK = 2**23
#: Deflate cannot do better than this.
_BEST_COMPRESSION = 1040


@dataclass(frozen=True)
class _Header:
    shape: Index
    fortran_order: bool
    dtype: np.dtype[Any]
    #: Where the values start.
    length: int

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_npy(path: Path, trust: bool) -> object:
    """Arrays that were saved one after another are entries, under the names of `np.savez`."""
    file, arrays, start = DataFile.at(path), [], 0
    with path.open("rb") as stream:
        while stream.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
            stream.seek(start)
            found = _header_or_array(file, stream, "the array", file.size, trust)
            if found is None:
                if start:
                    break
                cause = f"it holds pickled objects, which can run code. {TRUST_ADVICE}"
                raise UnreadableFile(path, cause)
            if isinstance(found, _Header):
                stream.seek(found.length + found.nbytes)
            arrays.append(_raw(file, "npy", 0, found) if isinstance(found, _Header) else found)
            start = stream.tell()
    rest = [unread_bytes(ByteRange(file, start, file.size - start))] if start < file.size else []
    if len(arrays) == 1 and not rest:
        return arrays[0]
    return FileContents("npy", {f"arr_{n}": each for n, each in enumerate([*arrays, *rest])})


def read_npz(path: Path, trust: bool) -> FileContents:
    whole = DataFile.at(path).whole()
    with opened_archive(whole) as archive:
        members = [info for info in archive.infolist() if not info.is_dir()]
        entries = unique_names(
            (info.filename.removesuffix(".npy"), _member(whole, archive, info, trust))
            for info in members
        )
    return FileContents("npz", entries)


def _member(whole: ByteRange, archive: ZipFile, info: ZipInfo, trust: bool) -> object:
    file, name = whole.file, repr(info.filename.removesuffix(".npy"))
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise UnreadableFile(file.path, f"{name} is compressed in a way that numpy does not write")
    require_bytes(file.path, name, info.file_size, file.size * _BEST_COMPRESSION)
    if not info.filename.endswith(".npy"):
        return other_member(whole, info)
    with archive.open(info) as stream:
        header = _header_or_array(file, stream, name, info.file_size, trust)
    stored = member_bytes(whole, info)
    if header is None:
        return unread_value("pickled objects", partial(member_pieces, stored, info))
    if not isinstance(header, _Header):
        return header
    if header.length + header.nbytes < info.file_size:
        raise UnreadableFile(file.path, f"it is damaged: {name} has bytes after its values")
    checksum = member_checksum(stored, info)
    if info.compress_type == ZIP_STORED:
        return replace(_raw(file, "npz", stored.offset, header), _checksum=checksum)
    metadata = describe_array("npz", header.dtype, header.shape)
    reader = _DeflatedArray(file, stored.offset, header)
    return StoredTensor(
        file, metadata, reader.read, reader.strides, _is_compressed=True, _checksum=checksum
    )


def _raw(file: DataFile, format_name: str, offset: int, header: _Header) -> StoredTensor:
    start = offset + header.length
    steps = strides_of(header.shape, 1, header.fortran_order)
    return raw_tensor(file, format_name, "an array", start, header.shape, header.dtype, steps)


def _header_or_array(
    file: DataFile, stream: IO[bytes], name: str, size: int, trust: bool
) -> _Header | Array | None:
    """The header of an array that can be read in blocks, or else the whole array.

    ``None`` if it holds pickled objects and is not trusted.
    """
    start = stream.tell()
    version = npy.read_magic(stream)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    header = _Header(*read_header(stream), stream.tell())
    require_shape(file, name, header.shape)
    if not header.dtype.hasobject:
        require_bytes(file.path, name, header.length + header.nbytes, size)
    elif not trust:
        return None
    # Version 3 is for field names outside Latin-1, which only numpy's whole-array reader decodes.
    if header.dtype.hasobject or version >= (3, 0):
        stream.seek(start)
        return npy.read_array(stream, allow_pickle=trust)
    return header


class _DeflatedArray:
    """Blocks of a compressed array. Reading them in order inflates each byte once."""

    def __init__(self, file: DataFile, offset: int, header: _Header) -> None:
        self._file, self._offset, self._header = file, offset, header
        self.strides = strides_of(header.shape, header.dtype.itemsize, header.fortran_order)
        self._lock = Lock()
        self._inflater: Any = None
        self._consumed = self._produced = 0

    def read(self, block: Block) -> Array:
        along = zip(self._header.shape, block, strict=True)
        with self._lock, reporting_damage(self._file.path, "npz"):
            return self._read([range(length)[part] for length, part in along])

    def _read(self, runs: list[range]) -> Array:
        dtype, shape = self._header.dtype, tuple(map(len, runs))
        if 0 in shape:
            return np.empty(shape, dtype)
        along = list(zip(runs, self.strides, strict=True))
        first, last = (sum(run[end] * stride for run, stride in along) for end in (0, -1))
        if last - first <= _CHUNK:
            data = self._bytes(self._header.length + first, last - first + dtype.itemsize)
            strides = [run.step * stride for run, stride in along]
            return np.ndarray(shape, dtype, data, 0, strides).copy()
        _, axis = max((stride, axis) for axis, (run, stride) in enumerate(along) if len(run) > 1)
        halves = runs[axis][: shape[axis] // 2], runs[axis][shape[axis] // 2 :]
        parts = [self._read([*runs[:axis], half, *runs[axis + 1 :]]) for half in halves]
        return np.concatenate(parts, axis)

    def _bytes(self, start: int, count: int) -> bytes:
        if self._inflater is None or start < self._produced:
            self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            self._consumed = self._produced = 0
        while self._produced < start:
            self._inflate(min(start - self._produced, _CHUNK))
        return self._inflate(count)

    def _inflate(self, count: int) -> bytes:
        data, pieces, end = self._file.mapped(), [], self._produced + count
        while self._produced < end:
            position = self._offset + self._consumed
            compressed = data[position : position + 2**16]
            piece = self._inflater.decompress(compressed, end - self._produced)
            if not piece and (self._inflater.eof or not compressed):
                raise EOFError("the data ends early")
            self._consumed += len(compressed) - len(self._inflater.unconsumed_tail)
            self._produced += len(piece)
            pieces.append(piece)
        return b"".join(pieces)
