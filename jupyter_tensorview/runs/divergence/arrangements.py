"""The ways in which one run may hold another's value: with its axes permuted, or as a slice."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

import numpy as np

from ...tensors.source import Array, Index
from ..values.model import KeptRun, decoded
from .distance import spread_positions

SAMPLE_SIZE = 96
_MOST_PERMUTED_AXES = 5
#: Slices are looked for at this many offsets from each end of an axis.
_MOST_OFFSETS = 48


@dataclass(frozen=True, slots=True)
class Arrangement:
    """Applies to an array without its axes of length 1. The default leaves it as it is."""

    axes: Index | None = None
    #: An axis, and the start and stop of a slice along it.
    window: tuple[int, int, int] | None = None

    def of(self, run: KeptRun, value: int) -> Array:
        array = run.stored(value).squeeze()
        if self.window:
            axis, start, stop = self.window
            array = array[(*[slice(None)] * axis, slice(start, stop))]
        return decoded(array.transpose(self.axes) if self.axes else array, run.values[value].dtype)


@dataclass(frozen=True)
class Sampler:
    """Reads the same row-major positions from several arrangements of arrays of one shape."""

    arrangements: tuple[Arrangement, ...]
    #: For each axis, the coordinates as a matrix with one row for each arrangement.
    coordinates: tuple[Array, ...]

    def sample(self, run: KeptRun, value: int) -> Array:
        stored = np.atleast_1d(run.stored(value).squeeze())
        return decoded(stored[self.coordinates], run.values[value].dtype)


def squeezed(shape: Index) -> Index:
    return tuple(length for length in shape if length != 1) or (1,)


@lru_cache(maxsize=512)
def permuted(shape: Index) -> Sampler:
    """Every order of the axes of a squeezed shape. The first leaves them as they are."""
    axes = range(len(shape))
    orders = [*permutations(axes)] if len(shape) <= _MOST_PERMUTED_AXES else [tuple(axes)]
    rows = []
    for order in orders:
        coordinates = _coordinates(tuple(shape[axis] for axis in order))
        rows.append([coordinates[order.index(axis)] for axis in axes])
    return _sampler([Arrangement(), *map(Arrangement, orders[1:])], rows)


def sliced(shape: Index, part: Index) -> Sampler | None:
    """The slices along one axis of a squeezed shape that have the squeezed shape `part`.

    They lie at either end, as the tokens of a cached step do, or tile the axis, as packed heads do.
    """
    arrangements, rows = [], []
    for axis, inner in _sliced_axes(shape, part):
        coordinates, length = _coordinates(inner), inner[axis]
        tiles = range(0, shape[axis], length) if shape[axis] % length == 0 else range(1)
        starts = [shape[axis] - length, *tiles[:_MOST_OFFSETS], *tiles[-_MOST_OFFSETS:]]
        for start in dict.fromkeys(starts):
            arrangements.append(Arrangement(window=(axis, start, start + length)))
            rows.append([each + start * (n == axis) for n, each in enumerate(coordinates)])
    return _sampler(arrangements, rows) if rows else None


def _sliced_axes(shape: Index, part: Index) -> Iterator[tuple[int, Index]]:
    for axis in range(len(shape)):
        others = math.prod(shape) // shape[axis]
        length, remainder = divmod(math.prod(part), others)
        inner = (*shape[:axis], length, *shape[axis + 1 :])
        if not remainder and 0 < length < shape[axis] and squeezed(inner) == part:
            yield axis, inner


def _coordinates(shape: Index) -> tuple[Array, ...]:
    return np.unravel_index(spread_positions(math.prod(shape), SAMPLE_SIZE), shape)


def _sampler(arrangements: list[Arrangement], rows: list[list[Array]]) -> Sampler:
    return Sampler(tuple(arrangements), tuple(map(np.stack, zip(*rows, strict=True))))
