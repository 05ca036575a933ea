"""A tensor whose values stay in a file until a block of them is read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..tensors.accelerator import Deferred, Transfers
from ..tensors.metadata import Kind, Metadata, Spelling, kind_of
from ..tensors.readers.numpy import dtype_name
from ..tensors.source import Array, Block, Index, Residence, Source, SourceProvider, cut, whole
from .access import CHANGED, DataFile, UnreadableFile, require_bytes

#: A file of up to this many bytes is read whole for its listing, since that takes no time.
_SMALL_FILE = 2**25
#: A tensor that is shown alone is read whole up to this many values, and sampled beyond.
_READ_ALONE = 2**27


@dataclass(frozen=True, eq=False, repr=False)
class StoredTensor(SourceProvider):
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
    _residence: Residence | None = None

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

    def _in_checkpoint_of(self, nbytes: int) -> StoredTensor:
        """The same tensor as part of a checkpoint of this size, which may be too large to read."""
        return (
            self if nbytes <= _SMALL_FILE else replace(self, _residence=self._residence or "disk")
        )


class _StoredSource(Source):
    automatic_limit = _READ_ALONE

    def __init__(self, tensor: StoredTensor) -> None:
        unreadable = tensor._read if isinstance(tensor._read, str) else None
        super().__init__(tensor._metadata, CHANGED if tensor._file.has_changed() else unreadable)
        self._tensor = tensor
        self.strides = tensor._strides
        self.residence = tensor._residence or (
            "memory" if tensor._file.size <= _SMALL_FILE else "disk"
        )

    def read(self, block: Block) -> Array:
        file, read = self._tensor._file, self._tensor._read
        if isinstance(read, str):
            raise UnreadableFile(file.path, read)
        if file.has_changed():
            raise UnreadableFile(file.path, "it has changed since it was loaded; load it again")
        return read(block)

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        """The result keeps the file mapped, so that the pieces of a sample share one map."""
        return partial(_first, self.read(block), self._tensor._file.mapped())

    def identity(self) -> Hashable:
        return self._tensor._identity


def _first(values: Array, mapping: object) -> Array:
    return values


@dataclass(frozen=True)
class FileContents:
    """What a reader found in a file that holds tensors by key."""

    format_name: str
    entries: Mapping[Any, object]
    metadata: Mapping[str, object] = field(default_factory=dict)
    #: The program that the entries are the weights of.
    graph: object | None = None


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key that puts ``h.2`` before ``h.10``. For formats that keep no order of their own."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name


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


def require_shape(file: DataFile, name: str, shape: Index) -> None:
    """An empty tensor needs no bytes whatever its other axes claim, so sizes are checked too."""
    if len(shape) > 32 or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 2**59:
        claimed = f"{len(shape)} axes" if len(shape) > 32 else f"the impossible size {shape}"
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
