"""A tensor whose values stay in a file until a block of them is read."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..collections.leaves import leaves
from ..comparison.stored import FileObject, FileSource
from ..tensors.accelerator import Deferred, Transfers
from ..tensors.metadata import Kind, Metadata, Spelling, kind_of
from ..tensors.readers.numpy import dtype_name
from ..tensors.source import Array, Block, Index, Residence, Source, SourceProvider, cut, whole
from .access import CHANGED, ByteRange, DataFile, UnreadableFile, require_bytes

#: A checkpoint or a tensor of up to this many bytes is read whole when it is shown, which takes
#: about a second. A larger one is sampled.
READ_WHOLE = 1_200_000_000
_VALUES_AT_ONCE = 2**20
_MOST_AXES, _MOST_VALUES = 32, 2**59


@dataclass(frozen=True, eq=False)
class Checksum:
    """The checksum that a format has for some bytes. It is checked once, when it is asked for."""

    #: What the bytes are, as in "the data of 'w'".
    what: str
    holds: Callable[[], bool]

    @cached_property
    def failure(self) -> str | None:
        return None if self.holds() else f"the file is damaged: {self.what} fails its checksum"

    def known_failure(self) -> str | None:
        return vars(self).get("failure")


@dataclass(eq=False, repr=False)
class StoredTensor(SourceProvider, FileObject):
    """A tensor in a file. ``np.asarray(tensor)`` reads all of it, and ``tensor[0, :8]`` a part.

    Attributes:
        shape: The length of each axis.
        dtype: The name of the dtype in the file, such as ``"bfloat16"`` or ``"q4_0"``.
    """

    _file: DataFile
    _metadata: Metadata
    #: Gives a copy of one block, or else says why the values cannot be read.
    _read: Callable[[Block], Array] | str
    _strides: Index | None = None
    #: Equal for tensors that share their bytes.
    _identity: Hashable = None
    #: If so, even a sample costs reading all of it.
    _is_compressed: bool = False
    _residence: Residence = "memory"
    _checksum: Checksum | None = None
    #: Where values that cannot be decoded lie, so that they can be compared.
    _bytes: ByteRange | None = None

    @property
    def shape(self) -> Index:
        return tuple(map(int, self._metadata.shape or ()))

    @property
    def dtype(self) -> str:
        return self._metadata.dtype

    def _open_source(self) -> Source:
        return _StoredSource(self)

    def __repr__(self) -> str:
        return f"<StoredTensor {self.dtype} {self.shape} in {self._file.path.name!r}>"

    def __len__(self) -> int:
        return len(self._placeholder())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._open_source().read(whole(self.shape)), dtype)

    def __getitem__(self, key: Any) -> Any:
        self._placeholder()[key]  # numpy's own errors for a bad index
        block, within = list(whole(self.shape)), list(key if isinstance(key, tuple) else (key,))
        # Leading integers and forward slices narrow what is read. numpy applies the rest.
        for axis, item in enumerate(within):
            if type(item) is int:
                start = item % self.shape[axis]
                block[axis], within[axis] = slice(start, start + 1), 0
            elif isinstance(item, slice) and (item.step or 1) > 0:
                block[axis], within[axis] = slice(*item.indices(self.shape[axis])), slice(None)
            else:
                break
        return self._open_source().read(tuple(block))[tuple(within)]

    def _placeholder(self) -> Array:
        return np.broadcast_to(False, self.shape)

    def _origin(self) -> tuple[str, str]:
        return str(self._file.path), self._metadata.framework

    def _spelled(self) -> Iterator[bytes]:
        """Its dtype, shape and values as bytes, a few at a time."""
        yield f"{self.dtype}{self.shape}".encode()
        if self._bytes:
            yield from self._bytes.pieces()
            return
        rows = max(_VALUES_AT_ONCE // max(math.prod(self.shape[1:]), 1), 1)
        for at in range(0, math.prod(self.shape[:1]), rows):
            yield np.asarray(self[at : at + rows] if self.shape else self).tobytes()


class _StoredSource(FileSource):
    def __init__(self, tensor: StoredTensor) -> None:
        metadata, checksum = tensor._metadata, tensor._checksum
        unreadable = tensor._read if isinstance(tensor._read, str) else None
        unreadable = unreadable or (checksum.known_failure() if checksum else None)
        super().__init__(metadata, CHANGED if tensor._file.has_changed() else unreadable)
        self._tensor, self._values_left = tensor, metadata.size or 0
        self.strides, self.residence = tensor._strides, tensor._residence
        if (metadata.nbytes or 0) <= READ_WHOLE:
            self.automatic_limit = metadata.size

    def read(self, block: Block) -> Array:
        file, read, checksum = self._tensor._file, self._tensor._read, self._tensor._checksum
        if isinstance(read, str):
            raise UnreadableFile(file.path, read)
        file.require_unchanged()
        values = read(block)
        self._values_left -= values.size
        if checksum and self._values_left <= 0 and (failure := checksum.failure):
            raise UnreadableFile(file.path, failure)
        return values

    def as_bytes(self) -> Source | None:
        part = self._tensor._bytes
        if part is None or part.file.has_changed():
            return None
        framework = self.metadata.framework
        raw = raw_tensor(part.file, framework, "a tensor", part.offset, (part.length,), "u1")
        return replace(raw, _checksum=self._tensor._checksum)._open_source()

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        """The pieces of a sample share one map, which ends where the next tensor's begin."""
        if _sampled.get(transfers, [None])[0] is not self:
            _sampled.pop(transfers, None)
            _sampled[transfers] = self, self._tensor._file.mapped()
        return super().start_read(block, transfers)

    def identity(self) -> Hashable:
        return self._tensor._identity


#: For each batch of reads, its latest tensor and the map. The pages that a map has touched stay
#: resident for as long as it lasts.
_sampled: WeakKeyDictionary[Transfers, tuple[Source, object]] = WeakKeyDictionary()


def stored_tensors(entries: object) -> list[StoredTensor]:
    found = leaves([("", entries)], lambda cls: cls is StoredTensor, sys.maxsize - 1)
    return [tensor for _, tensor in found]


def is_read_whole(tensors: list[StoredTensor]) -> bool:
    """Whether these are few enough bytes to read unasked. Tied tensors count once."""
    sizes = {tensor._identity or id(tensor): tensor._metadata.nbytes or 0 for tensor in tensors}
    return sum(sizes.values()) <= READ_WHOLE


def mark_if_large(entries: object) -> None:
    """A checkpoint that is too large to read unasked is sampled, or if compressed only listed."""
    tensors = stored_tensors(entries)
    for tensor in () if is_read_whole(tensors) else tensors:
        tensor._residence = "lazy" if tensor._is_compressed else "disk"


def describe_stored(
    format_name: str, dtype: str, kind: Kind, shape: Index, nbytes: int | None
) -> Metadata:
    return Metadata(
        framework=format_name,
        type_name="Tensor",
        dtype=dtype,
        kind=kind,
        shape=shape,
        spelling=Spelling("numpy", "array(", (f"dtype={dtype}",)),
        type_label=f"{format_name} {dtype}",
        nbytes=nbytes,
    )


def describe_array(format_name: str, dtype: np.dtype[Any], shape: Index) -> Metadata:
    nbytes = math.prod(shape) * dtype.itemsize
    return describe_stored(format_name, dtype_name(dtype), kind_of(dtype), shape, nbytes)


def raw_tensor(
    file: DataFile,
    format_name: str,
    name: str,
    offset: int,
    shape: Index,
    dtype: np.dtype[Any] | str,
    steps: Index | None = None,
) -> StoredTensor:
    """A tensor whose values lie in a file as they would in memory. "bfloat16" needs no library.

    `steps` are the strides in values, if they are not those of row-major order.
    """
    is_bfloat16 = isinstance(dtype, str) and dtype == "bfloat16"
    carrier = np.dtype("<u2" if is_bfloat16 else dtype)
    require_shape(file, name, shape)
    nbytes = math.prod(shape) * carrier.itemsize
    strides = tuple(step * carrier.itemsize for step in steps or strides_of(shape, 1))
    last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    require_bytes(file.path, name, offset + (nbytes and last + carrier.itemsize), file.size)
    decode = _decode_bfloat16 if is_bfloat16 else np.array
    label = "bfloat16" if is_bfloat16 else dtype_name(carrier)
    kind: Kind = "float" if is_bfloat16 else kind_of(carrier)
    return StoredTensor(
        file,
        describe_stored(format_name, label, kind, shape, nbytes),
        partial(_read_raw, file, offset, shape, carrier, strides, decode),
        strides,
    )


def undecoded_tensor(part: ByteRange, metadata: Metadata, why: str) -> StoredTensor:
    """A tensor whose values cannot be read. It is compared by its bytes."""
    require_bytes(part.file.path, "a tensor", part.offset + part.length, part.file.size)
    return StoredTensor(part.file, metadata, why, _bytes=part)


def loaded_tensor(
    file: DataFile, format_name: str, array: Array, nbytes: int | None = None
) -> StoredTensor:
    """For a format whose library reads all the values at once. `nbytes` is for packed ones."""
    metadata = describe_array(format_name, array.dtype, array.shape)
    metadata = replace(metadata, nbytes=nbytes or array.nbytes)
    return StoredTensor(file, metadata, lambda block: np.array(cut(array, block)), array.strides)


def require_shape(file: DataFile, name: str, shape: Index) -> None:
    """An empty tensor needs no bytes whatever its other axes claim, so sizes are checked too."""
    has_too_many_axes = len(shape) > _MOST_AXES
    is_impossible = min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= _MOST_VALUES
    if has_too_many_axes or is_impossible:
        claimed = f"{len(shape)} axes" if has_too_many_axes else f"the impossible size {shape}"
        raise UnreadableFile(file.path, f"its header is damaged: it gives {name} {claimed}")


def strides_of(shape: Index, itemsize: int, fortran_order: bool = False) -> Index:
    inner = (shape[:axis] if fortran_order else shape[axis + 1 :] for axis in range(len(shape)))
    return tuple(itemsize * math.prod(lengths) for lengths in inner)


def _read_raw(
    file: DataFile,
    offset: int,
    shape: Index,
    dtype: np.dtype[Any],
    strides: Index,
    decode: Callable[[Array], Array],
    block: Block,
) -> Array:
    return decode(cut(np.ndarray(shape, dtype, file.mapped(), offset, strides), block))


def _decode_bfloat16(bits: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return np.asarray(np.left_shift(bits, 16, dtype=np.uint32)).view(np.float32)
