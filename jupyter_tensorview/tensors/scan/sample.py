"""A deterministic sample of a tensor too large to read: a short run from every cell of a grid."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..source import Array, Index, Source
from .blocks import block_shape, memory_order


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
        along = list(zip(self.shape, self.steps, self.runs, strict=True))
        block = [slice(0, length, step if run == 1 else 1) for length, step, run in along]
        # A slice can say "all" or "one in every step". At most one axis needs more than that.
        for axis, (length, step, run) in enumerate(along):
            if 1 < run < step:
                pieces = []
                for start in range(0, length, step):
                    block[axis] = slice(start, min(start + run, length))
                    pieces.append(source.read(tuple(block)))
                masked = any(type(piece) is not np.ndarray for piece in pieces)
                return (np.ma if masked else np).concatenate(pieces, axis)
        return source.read(tuple(block))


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
