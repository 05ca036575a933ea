"""A deterministic sample of a tensor too large to read: a short run from every cell of a grid."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..accelerator import Deferred, Pending, Transfers
from ..metadata import Kind
from ..source import Array, Index, Source
from .blocks import block_shape, memory_order
from .device import positions_like, real_on_device


@dataclass(frozen=True)
class Lattice:
    """Along each axis, `runs` neighbours out of every `steps`."""

    shape: Index
    steps: Index
    runs: Index

    def place(self, index: Index) -> Index:
        """From an index in the sample to the index in the tensor."""
        along = zip(index, self.steps, self.runs, strict=True)
        return tuple(position // run * step + position % run for position, step, run in along)

    def read(self, source: Source) -> Array:
        """The sample as one small array, with the tensor's axes."""
        return self.start_read(source, Transfers())()

    def start_read(self, source: Source, transfers: Transfers) -> Deferred[Array]:
        along = list(zip(self.shape, self.steps, self.runs, strict=True))
        block = tuple(slice(0, length, step if run == 1 else 1) for length, step, run in along)
        # A slice can say "all" or "one in every step". At most one axis needs more than that.
        axis = next((at for at, (_, step, run) in enumerate(along) if 1 < run < step), None)
        if axis is None:
            return source.start_read(block, transfers)
        length, step, run = along[axis]
        if accelerator := source.accelerator:
            kind = source.metadata.kind
            pending = accelerator.launch(_take_runs, [source], block, kind, axis, step, run)
            fetch = transfers.add(accelerator, pending)
            return lambda: fetch()["values"]
        runs = (slice(start, min(start + run, length)) for start in range(0, length, step))
        reads = [
            source.start_read((*block[:axis], at, *block[axis + 1 :]), transfers) for at in runs
        ]
        return lambda: _concatenate([read() for read in reads], axis)


def _concatenate(pieces: list[Array], axis: int) -> Array:
    masked = any(type(piece) is not np.ndarray for piece in pieces)
    return (np.ma if masked else np).concatenate(pieces, axis)


def _take_runs(xp: Any, values: Any, kind: Kind, axis: int, step: int, run: int) -> Pending:
    """A kernel that keeps `run` positions out of every `step` along an axis."""
    cells, rest = divmod(values.shape[axis], step)
    kept = positions_like(xp, cells * run + min(rest, run), values)
    taken = values[(*[slice(None)] * axis, kept // run * step + kept % run)]
    return {"values": real_on_device(xp, taken, kind) if kind == "float" else taken}


def lattice_of(source: Source, steps: Index, size: int) -> Lattice:
    """About `size` values, taken from each cell where they are neighbours in memory."""
    shape = source.shape
    cells = math.prod(-(-length // step) for length, step in zip(shape, steps, strict=True))
    runs = block_shape(steps, memory_order(shape, source.strides), max(size // cells, 1))
    return Lattice(shape, steps, runs)


def even_steps(shape: Index, cells: int) -> Index:
    """Steps that spread about this many cells over all axes."""
    steps = list(shape)
    shortest_first = sorted(range(len(shape)), key=shape.__getitem__)
    for done, axis in enumerate(shortest_first):
        share = min(shape[axis], max(round(cells ** (1 / (len(shape) - done))), 1))
        # An odd step does not keep meeting the same channel, head or parity.
        steps[axis] = min(-(-shape[axis] // share) | 1, shape[axis])
        cells = max(cells // -(-shape[axis] // steps[axis]), 1)
    return tuple(steps)
