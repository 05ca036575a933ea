"""Class labels: which values occur, how often, and which is the commonest in each cell."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .scan.host_block import real_values
from .scan.sample import lattice_of
from .source import Array, Index, Source
from .tiling import Tiling

#: The most classes that are recognised unasked. Each has a colour of its own.
MOST_DISTINCT = 24
#: The most classes on request: a cell's class is stored in one byte.
MOST_CLASSES = 255
#: A tensor up to this size is counted in full, and a larger one by a sample.
_MOST_COUNTED, _SAMPLE = 2**21, 2**18
#: The usual labels for "ignore this position". Other negative values are taken for quantities.
IGNORE_LABELS = (-1, -100)
_FEWEST_MEMBERS = 8
_WIDEST_TABLE = 2**16


@dataclass(frozen=True, eq=False)
class Classes:
    #: In rising order.
    values: tuple[float, ...]
    counts: tuple[int, ...]
    #: For each cell, the position in `values` of its commonest class, or -1 if it has no value.
    commonest: Array
    #: Whether the counts are of a sample.
    sampled: bool


def look_like_labels(integers: Array) -> bool:
    """Whether a few distinct values recur. Two are a mask, which needs no more than one colour.

    >>> look_like_labels(np.array([0, 1, 255] * 10)), look_like_labels(np.arange(30))
    (True, False)
    """
    if np.unique(integers[: 8 * MOST_DISTINCT]).size > MOST_DISTINCT:  # spares sorting them all
        return False
    values, counts = np.unique(integers, return_counts=True)
    return bool(
        2 < values.size <= MOST_DISTINCT
        and np.isin(values[values < 0], IGNORE_LABELS).all()
        and np.median(counts) >= _FEWEST_MEMBERS
    )


def count_classes(source: Source, tiling: Tiling, most: int) -> Classes | None:
    """``None`` if there are more than `most` distinct values, or no finite one."""
    size = math.prod(tiling.shape)
    sampled = size > _MOST_COUNTED
    wanted = _SAMPLE if sampled else tiling.pooled * math.prod(tiling.cells)
    lattice = lattice_of(source, tiling.steps, wanted)
    read = lattice.read(source)
    data = real_values(np.ma.getdata(read))
    kept = np.isfinite(data) & ~np.ma.getmaskarray(read)
    if not kept.any():
        return None
    values, members = _distinct(data[kept])
    if values.size > most:
        return None
    cells = _cell_numbers(data.shape, lattice.runs, tiling.cells)[kept]
    table = np.bincount(
        cells * values.size + members, minlength=math.prod(tiling.cells) * values.size
    ).reshape(-1, values.size)
    commonest = np.where(table.any(axis=1), table.argmax(axis=1), -1).reshape(tiling.cells)
    return Classes(tuple(values.tolist()), tuple(table.sum(axis=0).tolist()), commonest, sampled)


def _distinct(values: Array) -> tuple[Array, Array]:
    """`np.unique` with the inverse. Small integers go through a table, which needs no sort."""
    low, high = values.min().item(), values.max().item()
    if values.dtype.kind == "f" or max(-low, high) >= _WIDEST_TABLE:
        return np.unique(values, return_inverse=True)
    offsets = values.astype(np.intp) - low
    occurs = np.bincount(offsets) > 0
    return np.flatnonzero(occurs) + low, (np.cumsum(occurs) - 1)[offsets]


def _cell_numbers(shape: Index, runs: Index, cells: Index) -> Array:
    """The row-major number of the cell of each value, where `runs` values share one."""
    numbers = np.zeros((), np.intp)
    for length, run, count in zip(shape, runs, cells, strict=True):
        numbers = numbers[..., None] * count + np.arange(length) // run
    return numbers
