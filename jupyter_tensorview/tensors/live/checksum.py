"""Notices that a tensor's values have changed. numpy counts no writes, nor does torch's `.data`."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..accelerator import Deferred, Transfers
from ..excerpt import start_excerpt
from ..source import Array, Block, Index, Source, whole
from ..style import PrintStyle

_GRID_VALUES = 512


@dataclass(frozen=True)
class Sample:
    """What is checked of a large tensor: the digits on show, these positions, and a grid."""

    style: PrintStyle
    marks: tuple[Index, ...]


def is_dense(source: Source) -> bool:
    """Whether any block can be read at once."""
    return not (source.unavailable or source.residence == "lazy" or source.packed() is not None)


def start_checksum(source: Source, sample: Sample | None, transfers: Transfers) -> Deferred[int]:
    """Of a sample of the values, or else of all of them."""
    # Nothing can write to a jax array on a device. One on the host may share numpy's memory.
    is_immutable = source.metadata.framework == "jax" and source.residence == "device"
    reads = (
        [*_start_reads(source, sample, transfers)] if is_dense(source) and not is_immutable else []
    )

    def finish() -> int:
        total = 0
        for values in (read() for read in reads):
            total = zlib.crc32(_bytes_of(np.ma.getdata(values)), total)
            total = zlib.crc32(_bytes_of(np.ma.getmask(values)), total)
        return total

    return finish


def _start_reads(
    source: Source, sample: Sample | None, transfers: Transfers
) -> Iterator[Deferred[Array]]:
    if sample is None:
        yield source.start_read(whole(source.shape), transfers)
        return
    excerpt = start_excerpt(source, sample.style, transfers)
    yield lambda: excerpt().values
    for index in sample.marks:
        yield source.start_read(tuple(slice(at, at + 1) for at in index), transfers)
    if source.residence == "memory":  # elsewhere, scattered reads are slow
        yield source.start_read(_grid(source.shape), transfers)


def _grid(shape: Index) -> Block:
    long_axes = sum(length > 1 for length in shape)
    each = max(int(_GRID_VALUES ** (1 / max(long_axes, 1))), 1)
    return tuple(slice(0, length, max(math.ceil(length / each), 1)) for length in shape)


def _bytes_of(values: Array | np.generic) -> bytes:
    # Addresses, and the padding of a long double or a record, differ between equal values.
    if values.dtype.char in "gG":
        return values.astype(np.complex128).tobytes()
    return b"" if values.dtype.hasobject or values.dtype.names else values.tobytes()
