"""Reads jax arrays a shard at a time, and describes tracers, which have no values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from ....compat.jax import arrays as compat
from ...accelerator import Deferred, Transfers, ready
from ...cells import Cell
from ...metadata import Kind, Metadata, Spelling, kind_of
from ...source import Array, Block, DeviceReader, Index, Partial, Source, cut, whole
from .accelerator import JaxAccelerator, cut_on_device, untraced

_HOST_PLATFORM = "cpu"


def open_tensor(array: Any) -> Source:
    if isinstance(array, jax.core.Tracer):
        return Source(_describe(array.aval, type(array).__name__), "a tracer has no data")
    if isinstance(array, jax.ShapeDtypeStruct):
        return Source(_describe(array, "ShapeDtypeStruct"), "a ShapeDtypeStruct has no data")
    metadata = _describe(array, "Array")
    if _is_key(array.dtype):
        return _open_keys(array, metadata)
    if array.is_deleted():
        return Source(metadata, "it was deleted, or donated to a jitted function")
    metadata = _placed(metadata, array)
    sharding = array.sharding
    if compat.has_unreduced_axes(sharding):
        return Source(metadata, "its shards are partial sums that are not yet reduced")
    if not (array.is_fully_addressable or array.is_fully_replicated):
        return Source(metadata, "other processes hold some shards; see .addressable_shards")
    if len(sharding.device_set) == 1:
        return _OneDevice(array, metadata)
    return _Sharded(array, metadata)


class _OneDevice(Source):
    def __init__(self, array: Any, metadata: Metadata) -> None:
        super().__init__(metadata)
        self._array = array
        (device,) = array.devices()
        accelerator = JaxAccelerator(device)
        self._reader = DeviceReader(accelerator, self.shape, partial(cut_on_device, array))
        self._host = None
        if array.sharding.memory_kind == "pinned_host":  # offloaded: no kernel can take it
            with untraced():
                self._host = np.asarray(cut_on_device(array, whole(self.shape)))
        elif device.platform != _HOST_PLATFORM:
            self.residence = "device"
            self.accelerator = None if self._reader.is_small else accelerator
        # Otherwise np.asarray would make a copy, and jax would keep it for the array's life.
        elif not compat.is_sub_byte(array.dtype):
            with untraced():
                self._host = np.asarray(array)
            self.strides = self._host.strides

    def read(self, block: Block) -> Array:
        return self.start_read(block, Transfers())()

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        if self._host is not None:
            return ready(cut(self._host, block))
        return self._reader.start_read(block, transfers)

    def resident(self, block: Block) -> tuple[Any, Block]:
        return self._array, block

    def identity(self) -> Hashable:
        return id(self._array)


class _Sharded(Source):
    def __init__(self, array: Any, metadata: Metadata) -> None:
        super().__init__(metadata)
        self._identity = id(array)
        self._dtype = array.dtype
        # Keyed by origin, so that one of a shard's replicas remains.
        self._shards = {
            tuple(axis.start or 0 for axis in shard.index): open_tensor(shard.data)
            for shard in array.addressable_shards
        }
        self.residence = next(iter(self._shards.values())).residence

    def read(self, block: Block) -> Array:
        return self.start_read(block, Transfers())()

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        wanted = [range(length)[part] for part, length in zip(block, self.shape, strict=True)]
        reads = []
        for origin, shard in self._shards.items():
            overlaps = list(map(_overlap, wanted, origin, shard.shape))
            if all(target.start < target.stop for target, _ in overlaps):
                read = shard.start_read(tuple(within for _, within in overlaps), transfers)
                reads.append((tuple(target for target, _ in overlaps), read))

        def assemble() -> Array:
            values = np.empty([len(axis) for axis in wanted], self._dtype)
            for target, read in reads:
                values[target] = read()
            return values

        return assemble

    def reduce(
        self,
        scan: Callable[[Source, Index], Partial],
        merge: Callable[[Sequence[Partial]], Partial],
    ) -> Partial:
        return merge([scan(shard, origin) for origin, shard in self._shards.items()])

    def identity(self) -> Hashable:
        return self._identity


def _overlap(wanted: range, origin: int, length: int) -> tuple[slice, slice]:
    """Which of the wanted positions a shard holds, and where in the shard they are."""
    first, stop = (
        len(range(wanted.start, min(bound, wanted.stop), wanted.step))
        for bound in (origin, origin + length)
    )
    held = wanted[first:stop]
    return slice(first, stop), slice(held.start - origin, held.stop - origin, held.step)


class _Keys(Source):
    """Random keys, each shown as the words that it is made of."""

    def __init__(self, words: Source, metadata: Metadata) -> None:
        super().__init__(metadata, words.unavailable)
        self._words = words

    def read(self, block: Block) -> Array:
        rest = tuple(slice(0, length) for length in self._words.shape[len(block) :])
        words = self._words.read((*block, *rest))
        keys = np.empty(words.shape[: len(block)], object)
        for index in np.ndindex(keys.shape):
            keys[index] = Cell(f"key({', '.join(map(str, words[index].ravel()))})")
        return keys


def _open_keys(keys: Any, metadata: Metadata) -> Source:
    generator = f"generator: {jax.random.key_impl(keys)}"
    words = open_tensor(compat.key_words(keys))
    return _Keys(words, replace(metadata, qualifiers=(generator,), device=words.metadata.device))


def _is_key(dtype: Any) -> bool:
    return jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


def _describe(typed: Any, type_name: str) -> Metadata:
    dtype = getattr(typed, "dtype", None)  # a traced token has neither dtype nor shape
    name = "token" if dtype is None else dtype.name
    kind: Kind = kind_of(dtype) if isinstance(dtype, np.dtype) else "other"
    shape = tuple(n if isinstance(n, int) else str(n) for n in getattr(typed, "shape", ()))
    weak = ", weak_type=True" if getattr(typed, "weak_type", False) else ""
    metadata = Metadata(
        framework="jax",
        type_name=type_name,
        dtype=name,
        kind=kind,
        shape=shape,
        spelling=Spelling("jax", f"{type_name}(", (f"dtype={name}{weak}",)),
        type_label=f"jax {name}",
    )
    if dtype is None or metadata.size is None:
        return metadata
    return replace(metadata, nbytes=metadata.size * dtype.itemsize)


def _placed(metadata: Metadata, array: Any) -> Metadata:
    devices = sorted(array.sharding.device_set, key=lambda device: device.id)
    platform = devices[0].platform
    if len(devices) == 1:
        device = f"{platform}:{devices[0].id}"
        return replace(metadata, device=device, details=(f"device: {device}", "not sharded"))
    spread = f"{len(devices)} {platform} devices"
    how = "replicated on" if array.is_fully_replicated else "sharded over"
    spec = getattr(array.sharding, "spec", None)
    details = (
        f"sharding: {array.sharding}",
        f"shard shape: {array.sharding.shard_shape(array.shape)}",
    )
    qualifier = f"{how} {spread}" + (f" by {spec}" if spec else "")
    return replace(metadata, device=spread, qualifiers=(qualifier,), details=details)
