"""The ways in which one run may hold another's value: with its axes permuted, or as a slice."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, permutations, product

import numpy as np

from ...tensors.source import Array, Index
from ..values.model import KeptRun, decoded
from .distance import spread_positions

#: Enough elements to estimate an error to within a tenth.
SAMPLE_SIZE = 96
#: Five axes have 120 orders, and six have 720.
_MOST_PERMUTED_AXES = 5
#: A slice of one axis is looked for at this many offsets from each end: one for each head or layer.
_MOST_OFFSETS = 48
#: A slice of several axes is looked for at this many along each, since their numbers multiply.
_MOST_OFFSETS_OF_SEVERAL = 4
#: The batch, the queries and the keys of attention.
_MOST_SLICED_AXES = 3

#: An axis, and the start and stop of a slice along it.
AxisSlice = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Arrangement:
    """Applies to an array without its axes of length 1. The default leaves it as it is."""

    axes: Index | None = None
    window: tuple[AxisSlice, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.axes or self.window)

    def of(self, run: KeptRun, value: int) -> Array:
        array = run.stored(value).squeeze()
        for axis, start, stop in self.window:
            array = array[(*[slice(None)] * axis, slice(start, stop))]
        return decoded(array.transpose(self.axes) if self.axes else array, run.values[value].dtype)


AS_IT_IS = Arrangement()


@dataclass(frozen=True, eq=False)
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
    return _sampler([AS_IT_IS, *map(Arrangement, orders[1:])], rows)


@lru_cache(maxsize=512)
def sliced(shape: Index, part: Index) -> Sampler | None:
    """The slices of a squeezed shape that have the squeezed shape `part`, on the fewest axes.

    They lie at either end, as the tokens of a cached step do, or tile an axis, as packed heads do.
    """
    inners = [*_inner_shapes(shape, part)]
    cuts = [[axis for axis, length in enumerate(each) if length < shape[axis]] for each in inners]
    fewest = min(map(len, cuts), default=0)
    if not 0 < fewest <= _MOST_SLICED_AXES:
        return None
    most = _MOST_OFFSETS if fewest == 1 else _MOST_OFFSETS_OF_SEVERAL
    arrangements, rows = [], []
    for inner, axes in zip(inners, cuts, strict=True):
        if len(axes) > fewest:
            continue
        coordinates = _coordinates(inner)
        for starts in product(*(_starts(shape[axis], inner[axis], most) for axis in axes)):
            offsets = dict(zip(axes, starts, strict=True))
            window = tuple((axis, start, start + inner[axis]) for axis, start in offsets.items())
            arrangements.append(Arrangement(window=window))
            rows.append([each + offsets.get(axis, 0) for axis, each in enumerate(coordinates)])
    return _sampler(arrangements, rows)


def _inner_shapes(shape: Index, part: Index) -> Iterator[Index]:
    """The ways to fit `part` into `shape`, with axes of length 1 put back."""
    lengths = () if part == (1,) else part
    for axes in combinations(range(len(shape)), len(lengths)):
        given = dict(zip(axes, lengths, strict=True))
        if all(length <= shape[axis] for axis, length in given.items()):
            yield tuple(given.get(axis, 1) for axis in range(len(shape)))


def _starts(whole: int, length: int, most: int) -> list[int]:
    tiles = range(0, whole, length) if whole % length == 0 else range(1)
    return [*dict.fromkeys([whole - length, *tiles[:most], *tiles[-most:]])]


def _coordinates(shape: Index) -> tuple[Array, ...]:
    return np.unravel_index(spread_positions(math.prod(shape), SAMPLE_SIZE), shape)


def _sampler(arrangements: list[Arrangement], rows: list[list[Array]]) -> Sampler:
    return Sampler(tuple(arrangements), tuple(map(np.stack, zip(*rows, strict=True))))
