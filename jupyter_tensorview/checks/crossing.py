"""Finds the op at which an influence crosses into what it must not reach, in recorded runs.

From the output it walks back over the values that have the leak, and stops at those in which the
change is confined to its own positions. So an op that mixes harmlessly, as the scores of masked
pairs do, is not blamed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from ..runs.events import COMPILED
from ..runs.values.model import KeptOp, KeptRun, Placement
from ..tensors.source import Array
from .movement import differences

#: From a value to whether it has the leak, or None if its layout does not tell.
LeakTest = Callable[[int], bool | None]


class RunPair:
    """Two runs of one function, and which elements of each value differ between them."""

    def __init__(self, base: KeptRun, changed: KeptRun) -> None:
        self.base, self._changed = base, changed
        theirs = dict(_keyed(changed))
        self._counterparts = {
            value: counterpart
            for key, op in _keyed(base)
            if key in theirs
            for value, counterpart in zip(op.outputs, theirs[key].outputs, strict=False)
            if base.values[value].shape == changed.values[counterpart].shape
        }
        #: Whether the data decided an op or a shape, so that kernels may round differently.
        self.changes_shapes = len(base.ops) != len(changed.ops) or any(
            value not in self._counterparts for op in base.ops for value in op.outputs
        )

    def moved(self, value: int, tolerance: float = 0.0) -> Array | None:
        """``None`` if it has no counterpart. `tolerance` is relative to its root mean square."""
        other = self._counterparts.get(value)
        if other is None or not (_is_kept(self.base, value) and _is_kept(self._changed, other)):
            return None
        before = self.base.array(value)
        gaps = differences(before, self._changed.array(other))
        if not (tolerance and gaps.any()):
            return gaps > 0
        sizes = np.abs(before[(gaps > 0) & np.isfinite(gaps)]).astype(np.float64)
        return gaps > tolerance * np.sqrt(np.square(sizes).sum() / max(sizes.size, 1))


def _is_kept(run: KeptRun, value: int) -> bool:
    return isinstance(run.values[value].contents, Placement) and run.is_small_enough_to_copy(value)


def _keyed(run: KeptRun) -> Iterator[tuple[object, KeptOp]]:
    """An op is known by its name, its place, and how often it has run there."""
    seen: Counter[object] = Counter()
    for op in run.ops:
        place = op.name, op.site.module, op.site.location
        seen[place] += 1
        yield (place, seen[place]), op


def leaves_its_positions(moved: Array, masks: Sequence[Array]) -> bool | None:
    """Whether an element moved that is at no changed position along any axis.

    Each of `masks` says which positions of an axis of the input were changed.
    """
    outside, is_plain = moved, any(len(mask) in moved.shape for mask in masks)
    for axis, length in enumerate(moved.shape):
        fitting = [mask for mask in masks if len(mask) == length or not is_plain]
        if readings := [reading for mask in fitting for reading in _readings(mask, length)]:
            own = np.any(readings, axis=0)
            outside = outside.compress(own if own.all() else ~own, axis)
    if is_plain:
        return bool(outside.any())
    # A first axis that is a multiple may hold examples and positions in either order.
    is_merged = any(_readings(mask, length) for mask in masks for length in moved.shape[:1])
    return (True if is_merged else None) if outside.any() else (None if is_merged else False)


def _readings(mask: Array, length: int) -> list[Array]:
    """The ways in which an axis may hold the input's: as it is, merged with another, or padded."""
    times, extra = divmod(length, len(mask))
    if times and not extra:
        return [np.tile(mask, times), np.repeat(mask, times)]
    if times == 1:
        return [np.pad(mask, (left, extra - left)) for left in range(extra + 1)]
    return []


def first_crossing(
    pair: RunPair, output: int, has_leak: LeakTest, tolerance: float
) -> KeptOp | None:
    """The first op whose result has the leak, on a path of such results to the output."""
    ops = pair.base.ops
    makers = {value: at for at, op in reversed([*enumerate(ops)]) for value in op.outputs}

    @cache
    def state(value: int) -> bool | None:
        moved = pair.moved(value, tolerance) if value in makers else np.False_
        return None if moved is None else bool(moved.any()) and has_leak(value)

    def behind(start: int, follows: Callable[[int], bool]) -> set[int]:
        found, pending = {start}, [start]
        while pending:
            inputs = {each for each in ops[makers[pending.pop()]].inputs if follows(each)} - found
            found |= inputs
            pending += inputs
        return found

    if output not in makers:
        return None
    reached = behind(output, lambda value: state(value) is not False)
    first = min(
        (value for value in reached if state(value)), key=makers.__getitem__, default=output
    )
    # What it read may have lost the axis already, as a mean over the positions has.
    unknown = behind(first, lambda value: state(value) is None)
    candidates = [ops[at] for at in sorted(makers[value] for value in unknown)]
    op = next((op for op in candidates if op.kind == "compute"), candidates[-1])
    return None if op.name == COMPILED else op
