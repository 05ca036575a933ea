"""Finds where the stored values of a sparse tensor stand, without making it dense."""

from __future__ import annotations

import math
from bisect import bisect_right

import numpy as np

from .source import Index, Packed, Source

#: Summing duplicates, or changing the format, copies every entry.
MOST_ENTRIES_COPIED = 2**21


def _item(source: Source, *index: int) -> int:
    return int(source.read(tuple(slice(at, at + 1) for at in index)).item())


def unravelled(position: int, shape: Index) -> Index:
    return tuple(map(int, np.unravel_index(position, shape)))


def segment_of(position: int, offsets: Source, batch: Index = ()) -> int:
    """Which of the runs that start at `offsets` holds the position."""
    runs = range(offsets.shape[-1])
    return bisect_right(runs, position, key=lambda run: _item(offsets, *batch, run)) - 1


def _unstored(shape: Index, values: Source) -> int:
    return max(math.prod(shape) - values.shape[0], 0)


def coordinate_entries(shape: Index, coordinates: list[Source], values: Source) -> Packed:
    """The COO layout. Axes that have no coordinates are stored densely for each entry."""
    dense = shape[len(coordinates) :]

    def locate(position: int) -> Index:
        entry, within = divmod(position, math.prod(dense))
        return (*(_item(axis, entry) for axis in coordinates), *unravelled(within, dense))

    return Packed(values, locate, _unstored(shape, values))


def compressed_entries(
    shape: Index,
    offsets: Source,
    indices: Source,
    values: Source,
    *,
    by_column: bool,
    block: Index = (1, 1),
) -> Packed:
    """CSR, CSC and their blocked forms, with any batch axes before and dense axes after."""
    batch_rank = len(indices.shape) - 1
    stored = (*indices.shape, *block, *shape[batch_rank + 2 :])

    def locate(position: int) -> Index:
        index = unravelled(position, stored)
        batch, (entry, down, across, *dense) = index[:batch_rank], index[batch_rank:]
        major, minor = segment_of(entry, offsets, batch), _item(indices, *batch, entry)
        row, column = (minor, major) if by_column else (major, minor)
        return (*batch, row * block[0] + down, column * block[1] + across, *dense)

    return Packed(values, locate, _unstored(shape, values))


def stored_facts(stored: int, *, duplicates: bool, summed: bool) -> tuple[str, ...]:
    """What the trailer says of a sparse tensor's entries."""
    state = "duplicates summed here" if summed else "too large to sum duplicates here"
    count = f"{stored:,} stored"
    return (count, f"uncoalesced: {state}") if duplicates else (count,)
