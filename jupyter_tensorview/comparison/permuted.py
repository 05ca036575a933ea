"""A tensor with its axes in another order."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..tensors.source import Array, Block, Index, Source, SourceProvider


class Permuted(Source):
    """Like ``np.transpose(tensor, order)``, a block at a time."""

    def __init__(self, source: Source, order: Index) -> None:
        shape = tuple(source.shape[axis] for axis in order)
        metadata = replace(source.metadata, shape=shape, axis_names=(), tick_labels=())
        super().__init__(metadata, source.unavailable)
        self.original, self._order = source, order
        self.residence = source.residence
        self.strides = source.strides and tuple(source.strides[axis] for axis in order)

    def read(self, block: Block) -> Array:
        unpermuted = tuple(block[self._order.index(axis)] for axis in range(len(block)))
        return self.original.read(unpermuted).transpose(self._order)


def swapping(rank: int, one: int, other: int) -> Index:
    """The order that exchanges two axes."""
    return tuple({one: other, other: one}.get(axis, axis) for axis in range(rank))


@dataclass(frozen=True)
class TransposedMatrix(SourceProvider):
    """The transpose of a matrix in a file, for a front end to explore."""

    matrix: SourceProvider

    def _open_source(self) -> Source:
        return Permuted(self.matrix._open_source(), (1, 0))
