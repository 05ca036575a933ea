"""Describes a dask array without computing it, and scans one as a graph when asked to."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import dask
import numpy as np

from ..metadata import Metadata, Spelling, kind_of
from ..source import Array, Block, Index, Partial, Source
from .numpy import NumpySource, dtype_name
from .registry import source_of

#: How many partial results one task merges.
_FAN_IN = 16
_SECONDS_BEFORE_A_BAR = 2


class _DaskSource(Source):
    residence = "lazy"

    def __init__(self, array: Any) -> None:
        super().__init__(_describe(array))
        self._array = array

    @cached_property
    def _sized(self) -> Any:
        """The array with the size of every chunk known, which may take a computation."""
        if self.metadata.size is not None:
            return self._array
        return self._array.copy().compute_chunk_sizes()  # which changes the array it is called on

    @property
    def shape(self) -> Index:
        return tuple(map(int, self._sized.shape))

    def read(self, block: Block) -> Array:
        chunk = _open_chunk(self._sized[block].compute())
        return chunk.read(tuple(slice(0, length) for length in chunk.shape))

    def reduce(
        self,
        scan: Callable[[Source, Index], Partial],
        merge: Callable[[Sequence[Partial]], Partial],
    ) -> Partial:
        from tqdm import tqdm
        from tqdm.dask import TqdmCallback

        array = self._sized
        starts = [(0, *accumulate(lengths)) for lengths in array.chunks]
        # Block by block, so that dask fuses the scan with the task that makes the chunk.
        boxes = array.map_blocks(
            partial(_scan_chunk, scan, starts),
            chunks=tuple((1,) * count for count in array.numblocks),
            meta=np.empty((0,) * array.ndim, object),
        )
        tasks = boxes.to_delayed().ravel().tolist()
        combine = dask.delayed(partial(_merge_boxes, merge), name="tensorview-merge")
        while len(tasks) > 1:
            tasks = [combine(*tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
        # Only a local scheduler calls back. A cluster has its dashboard.
        with TqdmCallback(
            tqdm_class=tqdm, desc="computing", delay=_SECONDS_BEFORE_A_BAR, leave=False
        ):
            return tasks[0].compute().item()

    def identity(self) -> Hashable:
        return "dask", self._array.name


def open_tensor(array: Any) -> Source:
    return _DaskSource(array)


def _scan_chunk(
    scan: Callable[[Source, Index], object],
    starts: Sequence[Index],
    chunk: Any,
    block_id: Index = (),
) -> Array:
    """The partial result, boxed in an array of one element as `map_blocks` requires."""
    origin = tuple(along[at] for along, at in zip(starts, block_id, strict=True))
    return np.full((1,) * len(origin), scan(_open_chunk(chunk), origin), object)


def _merge_boxes(merge: Callable[[Sequence[Any]], object], *boxes: Array) -> Array:
    return np.full((), merge([box.item() for box in boxes]), object)


def _open_chunk(chunk: Any) -> Source:
    source = source_of(chunk)
    if source is not None and source.packed() is None:
        return source
    # A sparse chunk is no larger than the user chose it to be. A 0-d one may be a Python scalar.
    return NumpySource(np.asarray(chunk.todense() if hasattr(chunk, "todense") else chunk))


def _describe(array: Any) -> Metadata:
    name = dtype_name(array.dtype)
    shape = _lengths(array.shape)
    chunk = "×".join(map(str, _lengths(array.chunksize))) or "1"
    chunks = f"{array.npartitions:,} chunk{'' if array.npartitions == 1 else 's'} of {chunk}"
    return Metadata(
        framework="dask",
        type_name="Array",
        dtype=name,
        kind=kind_of(array.dtype),
        shape=shape,
        spelling=Spelling("numpy", "dask.array(", (f"dtype={name}",)),
        type_label=f"dask {name}",
        nbytes=None if "?" in shape else array.nbytes,
        qualifiers=(chunks,),
        details=(f"chunk type: {type(array._meta).__name__}",),
    )


def _lengths(lengths: Sequence[float]) -> tuple[int | str, ...]:
    return tuple("?" if math.isnan(length) else int(length) for length in lengths)
