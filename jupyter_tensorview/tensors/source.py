"""The one interface between the core and an array library."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from .accelerator import Accelerator, Deferred, Transfers, ready
from .metadata import Metadata
from .style import PrintStyle, numpy_style

Array = np.ndarray[Any, Any]
Index = tuple[int, ...]
#: One slice for each axis, with its bounds inside the axis and a positive step (or none).
Block = tuple[slice, ...]
#: Where the values are, which decides how freely they may be read. "lazy" ones must be computed.
Residence = Literal["memory", "device", "disk", "lazy"]

Partial = TypeVar("Partial")


class Source:
    """A tensor opened for reading. It keeps the tensor alive, so no snapshot may keep it.

    No method has an effect that the user's program could notice. This base class is a tensor
    with no values to read; adapters override what they can do.
    """

    residence: Residence = "memory"
    #: The distance between neighbours along each axis, in any unit, if known. 0 is a broadcast.
    strides: Index | None = None
    #: Where kernels run on this tensor. None if it is on the host, or small enough to copy there.
    accelerator: Accelerator | None = None
    #: The most values to read without ``stats="exact"``, if not the usual for its residence.
    automatic_limit: int | None = None

    def __init__(self, metadata: Metadata, unavailable: str | None = None) -> None:
        self.metadata = metadata
        #: Why `read` must not be called, as a phrase for the user.
        self.unavailable = unavailable

    @property
    def shape(self) -> Index:
        """The shape of a tensor that can be read."""
        return tuple(map(int, self.metadata.shape or ()))

    def read(self, block: Block) -> Array:
        """One block on the host, at a cost in proportion to the block.

        The result may be a view of the tensor's memory: never write to it or keep it. It may be
        a masked array, have any byte order, or have a dtype that needs `metadata.widened`.
        """
        raise NotImplementedError(self.unavailable)

    def read_widened(self, block: Block, buffer: Array) -> Array:
        """As `read`, but bfloat16 may come as float32, in this flat float32 buffer."""
        return self.read(block)

    def read_many(self, blocks: Sequence[Block]) -> list[Array]:
        """As `read` for each block, in one transfer if the tensor is on a device."""
        transfers = Transfers()
        return [read() for read in [self.start_read(block, transfers) for block in blocks]]

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        """As `read`. A source on a device only queues its copy."""
        return ready(self.read(block))

    def resident(self, block: Block) -> tuple[Any, Block]:
        """For `accelerator`: the framework's array, and where in it this block is."""
        raise NotImplementedError

    def reduce(
        self,
        scan: Callable[[Source, Index], Partial],
        merge: Callable[[Sequence[Partial]], Partial],
    ) -> Partial:
        """Runs `scan(piece, origin)` on each shard or chunk where it lives, and merges."""
        return scan(self, (0,) * len(self.shape))

    def packed(self) -> Packed | None:
        """The stored values of a sparse or ragged tensor, which has no dense blocks to read."""
        return None

    def parts(self) -> Sequence[tuple[str, Source]]:
        """A few labelled tensors to show with this one: ragged components, a tangent."""
        return ()

    def gradient(self) -> Source | None:
        """The gradient accumulated on this tensor, if any."""
        return None

    def print_style(self) -> PrintStyle:
        return numpy_style()

    def version(self) -> Hashable:
        """A token that differs once the tensor is known to have changed."""
        return None

    def identity(self) -> Hashable:
        """A token that is equal for tensors with the same memory and layout, or ``None``."""
        return None


class ArraySource(Source):
    """Values that have been read from a tensor already."""

    def __init__(self, metadata: Metadata, values: Array) -> None:
        super().__init__(metadata)
        self.values = values

    def read(self, block: Block) -> Array:
        return cut(self.values, block)


class SourceProvider:
    """The base class of our own objects that display as tensors, such as one in a file."""

    def _open_source(self) -> Source:
        raise NotImplementedError


class DeviceReader:
    """Copies blocks of an array from its device. A small array is copied whole, and only once."""

    def __init__(
        self, accelerator: Accelerator, shape: Index, cut_on_device: Callable[[Block], Any]
    ) -> None:
        self._accelerator, self._shape, self._cut = accelerator, shape, cut_on_device
        self.is_small = math.prod(shape) <= accelerator.small_size
        self._whole: Deferred[Array] | None = None

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        if not self.is_small:
            return self._queue(block, transfers)
        copy = self._whole = self._whole or self._queue(whole(self._shape), transfers)
        return lambda: cut(copy(), block)

    def _queue(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        fetch = transfers.add(self._accelerator, {"values": self._cut(block)})
        return lambda: fetch()["values"]


@dataclass(frozen=True)
class Packed:
    #: One-dimensional.
    values: Source
    #: From a position in `values` to the index in the whole tensor.
    locate: Callable[[int], Index]
    #: How many zeros of the whole tensor are not stored.
    implicit_zeros: int = 0


def cut(array: Any, block: Block) -> Array:
    """One block of a host array. Without the ``...``, a 0-d array would give a scalar."""
    return array[(*block, ...)]


def whole(shape: Index) -> Block:
    return tuple(slice(0, length) for length in shape)
