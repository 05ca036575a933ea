"""Changes an input and keeps it valid, and measures how far each part of an output then moves."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from ..tensors.source import Array, Index

_FEW_LEVELS = 16


def other_values(values: Array) -> list[Array]:
    """Other values for each element, always the same ones. The last are the likeliest to be valid.

    The first reach past the input's range, so that a leak through a maximum shows.
    """
    random = np.random.default_rng(0)
    if values.dtype.kind == "b":
        return [~values]
    seen = np.unique(values[np.isfinite(values)])
    if len(seen) < 2:
        return [np.full_like(values, not seen.any())]
    # Of ids and labels, only those that occur are known to be in range.
    # Without the extremes, a change takes them away, and a leak through one of them shows.
    pool = seen[1:-1] if len(seen) > _FEW_LEVELS else seen
    steps = random.integers(1, len(pool), values.shape)
    drawn = pool[(np.searchsorted(pool, values) + steps) % len(pool)]
    if values.dtype == np.uint8 and len(seen) > _FEW_LEVELS:  # an image, which can only narrow
        return [drawn // 2 + 64]
    if values.dtype.kind in "iu":
        return [drawn]
    return [(2 * drawn - seen.mean()).astype(values.dtype), drawn]


def are_equal(before: Array, after: Array) -> bool:
    """A NaN equals a NaN."""
    return not ((before != after) & ((before == before) | (after == after))).any()


def differences(before: Array, after: Array) -> Array:
    """``|after - before|``: 0 where both have the same NaN or inf, and inf where one has."""
    wide = np.result_type(before, np.float32)
    with np.errstate(all="ignore"):
        gaps = np.asarray(np.abs(after.astype(wide, copy=False) - before))
    if not np.isfinite(gaps).all():
        same = (before == after) | (np.isnan(before) & np.isnan(after))
        gaps = np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))
    return gaps


def placements(shape: Index, input_shape: Index, axes: Index) -> Iterator[tuple[Index, Index]]:
    """The ways in which an output may have these axes of the input: its shape, and which they are.

    The same axes come first. The first two axes of the input may have been merged, in either
    order.
    """
    shapes = [shape]
    if len(input_shape) > 1 and shape[:1] == (input_shape[0] * input_shape[1],):
        shapes += [(*merged, *shape[1:]) for merged in (input_shape[:2], input_shape[1::-1])]
    for each in shapes:
        for found in sorted(permutations(range(len(each)), len(axes)), key=lambda p: p != axes):
            if all(each[at] == input_shape[axis] for at, axis in zip(found, axes, strict=True)):
                yield each, found


def by_unit(array: Array, placement: tuple[Index, Index]) -> Array:
    """The array with the placed axes first, and all the others as one last axis."""
    shape, axes = placement
    moved = np.moveaxis(array.reshape(shape), axes, range(len(axes)))
    return moved.reshape(*moved.shape[: len(axes)], -1)


def relative_moves(before: Array, after: Array) -> Array:
    """For each row along the last axis, the norm of its change over its own norm."""
    moves = np.zeros(before.shape[:-1])
    for index in map(tuple, np.argwhere(np.any(before != after, axis=-1))):
        gaps = differences(before[index], after[index]).astype(np.float64)
        sizes = np.abs(np.where(gaps > 0, before[index], 0).astype(np.complex128))
        with np.errstate(all="ignore"):
            move = np.linalg.norm(gaps) / np.linalg.norm(sizes) if gaps.any() else 0.0
        moves[index] = np.inf if np.isnan(move) else move
    return moves
