"""Leaves out of a run the elements of the caller's tensors that the call did not read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...tensors.source import Array
from ..op_families import op_family
from .model import KeptRun, Placement

#: These ops copy a part of their first input.
PICKS = frozenset(
    ("index", "index_select", "masked_select", "embedding", "take", "take_along_axis", "gather")
) | {"gathernd", "gatherelements", "slice", "dynamic_slice", "slice_copy", "narrow_copy"}
_UNREAD = "the call did not read all of it, so it was left out of the saved run"


def without_unread(run: KeptRun) -> KeptRun:
    """A batch that was cut from a dataset stays, and the dataset goes. Weights stay whole."""
    outside, read = _outside_values(run), _read_values(run)
    in_block: dict[int, list[int]] = defaultdict(list)
    for number, value in enumerate(run.values):
        if isinstance(value.contents, Placement):
            in_block[value.contents.block].append(number)
    values = list(run.values)
    blocks: list[Array] = []
    for block, numbers in in_block.items():
        needed = [n for n in numbers if n in read or n not in outside]
        if len(needed) == len(numbers) or _fill_the_block(run, needed, block):
            for number in numbers:
                place = replace(_placement(run, number), block=len(blocks))
                values[number] = replace(values[number], contents=place)
            blocks.append(run.blocks[block])
            continue
        for number in numbers:
            values[number] = replace(values[number], contents=_UNREAD)
        for number in needed:
            copy, strides = _compact(run.stored(number))
            values[number] = replace(values[number], contents=Placement(len(blocks), 0, strides))
            blocks.append(copy)
    return replace(run, values=values, blocks=blocks)


def _outside_values(run: KeptRun) -> set[int]:
    """The caller's tensors other than weights, and every view of them."""
    found = {n for n, value in enumerate(run.values) if value.role not in (None, "weight")}
    for op in run.ops:
        if op.kind != "compute" and not found.isdisjoint(op.inputs):
            found.update(op.outputs)
    return found


def _read_values(run: KeptRun) -> set[int]:
    """The results, and the values of which some op has computed with every element."""
    read = {value for _, value in (*run.outputs, *run.gradients, *run.changes)}
    read.update(value for calls in run.modules.values() for value in calls)
    for op in run.ops:
        if op.kind == "compute":
            picks = op_family(op.name) in PICKS
            used = zip(op.inputs, op.uses, strict=True)
            read.update(n for n, (at, use) in used if use != "ignored" and (at or not picks))
    return read


def _fill_the_block(run: KeptRun, numbers: Sequence[int], block: int) -> bool:
    covered = np.zeros(run.blocks[block].size, bool)
    for number in numbers:
        place = _placement(run, number)
        lengths = zip(run.values[number].shape, place.strides, strict=True)
        shape = [length if stride else min(length, 1) for length, stride in lengths]
        if 0 not in shape:
            np.ndarray(shape, bool, covered, place.offset, place.strides)[...] = True
    return bool(covered.all())


def _placement(run: KeptRun, number: int) -> Placement:
    place = run.values[number].contents
    assert isinstance(place, Placement)
    return place


def _compact(array: Array) -> tuple[Array, tuple[int, ...]]:
    """A flat copy with a broadcast axis stored once, and the array's strides within it."""
    distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)].copy()
    steps = zip(array.strides, distinct.strides, strict=True)
    return distinct.reshape(-1), tuple(new // array.itemsize if old else 0 for old, new in steps)
