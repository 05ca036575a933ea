"""Compares two tensors of one shape in one pass, a bounded block at a time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..tensors.accelerator import Deferred, Transfers
from ..tensors.scan.blocks import Window, blocks, origin_of
from ..tensors.scan.buffers import Buffers
from ..tensors.scan.statistics import unravelled
from ..tensors.source import Array, Block, Index, Source, cut, whole
from .device import shared_accelerator, start_on_device
from .errors import EXACT_INTEGERS, BlockErrors, flat, inequalities, numeric_errors
from .float32 import float32_errors
from .pictures import ErrorPooler
from .snapshot import Difference, ValuePair
from .tolerance import Tolerance
from .totals import DifferenceTotals, value_pair

#: A block is a sixteenth of the tensor, within these bounds. Each costs some Python, and each
#: read of a tensor outside memory is a system call, a transfer or a computation.
_SMALLEST_BLOCK = {"memory": 2**17, "disk": 2**19, "device": 2**20, "lazy": 2**21}
_LARGEST_BLOCK = 2**20
#: A dozen float64 temporaries of this length stay in the cache.
_FLOAT64_BLOCK = 2**15
#: Relative errors that are this close count as equal, as all are under a constant factor.
_TIE = 1e-6


@dataclass(frozen=True)
class SharedPass:
    """What the pairs of tensors that are read in one call share."""

    #: Called with the number of values in each block that has been read.
    advance: Callable[[int], object] = lambda count: None
    #: Is given the errors of every block. Only for a call that reads one pair.
    pooler: ErrorPooler | None = None
    transfers: Transfers = field(default_factory=Transfers)
    buffers: Buffers = field(default_factory=Buffers)


def measure(actual: Source, expected: Source, tolerance: Tolerance) -> Difference:
    """The difference between two readable tensors."""
    return start_measure(actual, expected, tolerance, SharedPass())()


def start_measure(
    actual: Source, expected: Source, tolerance: Tolerance, shared: SharedPass
) -> Deferred[Difference]:
    """As `measure`. Work on a device is only queued, so that many pairs share one transfer."""
    shape, stored = actual.shape, distinct_shape(actual, expected)
    if stored != shape:
        actual, expected = Window(actual, whole(stored)), Window(expected, whole(stored))
    size, sides = math.prod(stored), (actual, expected)
    add: Callable[[DifferenceTotals], None]
    if accelerator := shared_accelerator(actual, expected):
        add = start_on_device(accelerator, sides, tolerance, shared.pooler, shared.transfers)
        shared.advance(size)
    else:
        add = partial(
            _add_on_host, _start_reads(actual, expected, shared), sides, tolerance, shared
        )

    def finish() -> Difference:
        totals = DifferenceTotals()
        with np.errstate(all="ignore"):
            add(totals)
        return totals.difference(tolerance, size, math.prod(shape) // size if size else 1)

    return finish


def distinct_shape(actual: Source, expected: Source) -> Index:
    """The shape, with each axis along which both sides are broadcast cut to one value."""
    if not (actual.strides and expected.strides):
        return actual.shape
    along = zip(actual.shape, actual.strides, expected.strides, strict=True)
    return tuple(length if ours or theirs else min(length, 1) for length, ours, theirs in along)


_Read = tuple[Block, Deferred[Array], Deferred[Array]]


def _start_reads(actual: Source, expected: Source, shared: SharedPass) -> Iterable[_Read]:
    """The blocks of both. Only that of a tensor that is one block on a device is queued at once."""
    residences = actual.residence, expected.residence
    size = math.prod(actual.shape)
    most = max(min(size // 16, _LARGEST_BLOCK), *(_SMALLEST_BLOCK[each] for each in residences))

    def start(source: Source, block: Block, side: str) -> Deferred[Array]:
        if source.residence == "device":
            return source.start_read(block, shared.transfers)
        if source.metadata.dtype == "bfloat16":
            return partial(source.read_widened, block, shared.buffers.get(side, min(size, most)))
        return partial(source.read, block)

    reads = (
        (block, start(actual, block, "actual"), start(expected, block, "expected"))
        for block in blocks(actual.shape, None, most)
    )
    return list(reads) if "device" in residences and size <= most else reads


def _add_on_host(
    reads: Iterable[_Read],
    sides: tuple[Source, Source],
    tolerance: Tolerance,
    shared: SharedPass,
    totals: DifferenceTotals,
) -> None:
    numeric = all(side.metadata.kind != "other" for side in sides)
    for block, read_actual, read_expected in reads:
        ours, theirs = read_actual(), read_expected()
        for pair in _block_pairs(
            ours, theirs, origin_of(block), numeric, tolerance, shared.buffers
        ):
            pair.add_to(totals, shared.pooler)
        shared.advance(ours.size)


def _block_pairs(
    actual: Array,
    expected: Array,
    origin: Index,
    numeric: bool,
    tolerance: Tolerance,
    buffers: Buffers,
) -> Iterator[_BlockPair]:
    """The block with its errors if they can be had quickly, or else its parts with theirs."""
    if numeric and (errors := float32_errors(actual, expected, tolerance, buffers)):
        yield _BlockPair(actual, expected, origin, errors, numeric)
        return
    for part in blocks(actual.shape, None, _FLOAT64_BLOCK):
        ours, theirs = cut(actual, part), cut(expected, part)
        errors = numeric_errors(ours, theirs, tolerance) if numeric else inequalities(ours, theirs)
        corner = tuple(map(operator.add, origin, origin_of(part)))
        yield _BlockPair(ours, theirs, corner, errors, numeric)


@dataclass(frozen=True)
class _BlockPair:
    actual: Array
    expected: Array
    origin: Index
    errors: BlockErrors
    numeric: bool

    def add_to(self, totals: DifferenceTotals, pooler: ErrorPooler | None) -> None:
        errors = self.errors
        totals.norms += errors.norms
        if errors.count:
            totals.add_mismatches(errors.count, map(self._pair, _positions(errors.mismatched)))
        for name, where in errors.specials.items():
            count = int(np.count_nonzero(where))
            totals.add_special(name, count, map(self._index, _positions(where)))
        largest = pooler.add(errors, self.actual.shape, self.origin) if pooler else None
        if (position := self._worst_absolute(largest, totals.largest_absolute)) is not None:
            totals.offer_absolute(self._pair(position))
        if errors.largest_relative > totals.largest_relative * (1 + _TIE):
            totals.offer_relative(self._pair(errors.locate_relative()))

    def _index(self, position: int) -> Index:
        return unravelled(position, self.actual.shape, self.origin)

    def _pair(self, position: int) -> ValuePair:
        index = self._index(position)
        at = tuple(
            slice(i - start, i - start + 1) for i, start in zip(index, self.origin, strict=True)
        )
        return value_pair(index, cut(self.actual, at), cut(self.expected, at), self.numeric)

    def _worst_absolute(self, largest: Any, so_far: float) -> int | None:
        """The position of the block's largest error, if it may exceed that of earlier blocks.

        `largest` is that error, if it is known already.
        """
        errors, absolute = self.errors, self.errors.absolute
        if not errors.norms.error:
            if so_far >= 0 or not errors.norms.count:
                return None
            return 0 if errors.measured is None else int(errors.measured.argmax())
        largest = absolute.max() if largest is None else largest
        # Errors that tie once they are rounded may differ, so ties are computed again exactly.
        exact: type
        if largest >= EXACT_INTEGERS and self._are_integers():
            exact = object
        elif largest <= absolute.dtype.type(so_far):
            return None
        elif absolute.dtype == np.float32:
            exact = np.float64
        else:
            return int(absolute.argmax())
        tied = np.flatnonzero(absolute == largest)
        ours, theirs = (flat(side)[tied].astype(exact) for side in (self.actual, self.expected))
        return int(tied[np.abs(ours - theirs).argmax()])

    def _are_integers(self) -> bool:
        return all(side.dtype.kind in "iubO" for side in (self.actual, self.expected))


def _positions(where: Array) -> Iterator[int]:
    """Those that are true, found one at a time, since only the first few are ever wanted."""
    position = -1
    while True:
        position += 1 + int(where[position + 1 :].argmax())
        yield position
