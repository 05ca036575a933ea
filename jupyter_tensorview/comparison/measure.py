"""Compares two tensors in one pass, a bounded block at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..tensors.cells import shortened
from ..tensors.overview import Overview
from ..tensors.scale import Scale, scale_of
from ..tensors.scan.blocks import Window, blocks, origin_of
from ..tensors.scan.passes import LIMITS
from ..tensors.scan.progress import progress
from ..tensors.scan.result import ScanRequest
from ..tensors.scan.scanner import Scanner
from ..tensors.scan.statistics import FIRST_FEW, NOWHERE, Occurrences, unravelled
from ..tensors.source import Array, Block, Index, Source
from ..tensors.tiling import Tiling
from .errors import EXACT_INTEGERS, BlockErrors, flat, inequalities, numeric_errors
from .snapshot import ComparisonPictures, Difference, ValuePair
from .tolerance import Tolerance

#: A dozen float64 temporaries of this length stay in the cache.
_BLOCK = 2**16
#: Each read of these is a transfer or a computation, so they are read in fewer blocks.
_COSTLY_READ_BLOCK = {"device": 2**20, "lazy": 2**21}


def measure(
    actual: Source, expected: Source, tolerance: Tolerance, tiling: Tiling | None = None
) -> tuple[Difference, ComparisonPictures | None]:
    """The difference between two readable tensors of one shape, and pictures if given a tiling."""
    shape, stored = actual.shape, distinct_shape(actual, expected)
    if stored != shape:
        core = tuple(slice(0, length) for length in stored)
        actual, expected, tiling = Window(actual, core), Window(expected, core), None
    numeric = "other" not in (actual.metadata.kind, expected.metadata.kind)
    totals, size = _Accumulator(), math.prod(stored)
    pooler = _PicturePooler(tiling) if tiling and numeric else None
    most = max(_COSTLY_READ_BLOCK.get(side.residence, _BLOCK) for side in (actual, expected))
    with progress(size, shown=size > LIMITS["memory"]) as advance:
        for block in blocks(stored, None, most):
            ours, theirs = actual.read(block), expected.read(block)
            errors = (
                numeric_errors(ours, theirs, tolerance) if numeric else inequalities(ours, theirs)
            )
            totals.add(_BlockPair(ours, theirs, block, errors))
            if pooler:
                pooler.add(ours, theirs, errors, origin_of(block))
            advance(ours.size)
    copies = math.prod(shape) // size if size else 1
    return totals.difference(tolerance, size, copies), pooler.pictures() if pooler else None


def distinct_shape(actual: Source, expected: Source) -> Index:
    """The shape, with each axis along which both sides are broadcast cut to one value."""
    if not (actual.strides and expected.strides):
        return actual.shape
    along = zip(actual.shape, actual.strides, expected.strides, strict=True)
    return tuple(length if ours or theirs else min(length, 1) for length, ours, theirs in along)


@dataclass(frozen=True)
class _BlockPair:
    actual: Array
    expected: Array
    place: Block
    errors: BlockErrors

    def index(self, position: int) -> Index:
        return unravelled(position, self.actual.shape, origin_of(self.place))

    def occurrences(self, found: Array, earlier: Occurrences) -> Occurrences:
        count = int(np.count_nonzero(found))
        wanted = FIRST_FEW - len(earlier.first) if count else 0
        first = np.flatnonzero(found)[:wanted].tolist() if wanted else ()
        return earlier + Occurrences(count, tuple(map(self.index, first)))

    def element(self, position: int) -> ValuePair:
        at = tuple(slice(i, i + 1) for i in np.unravel_index(position, self.actual.shape or (1,)))
        ours, theirs = (np.atleast_1d(side)[at] for side in (self.actual, self.expected))
        element = ValuePair(self.index(position), _text(ours, theirs), _text(theirs, ours))
        errors = self.errors
        if errors.measured is not None and not errors.measured[position]:
            return element
        one, other = (flat(side).tolist()[0] for side in (ours, theirs))
        whole = isinstance(one, int) and isinstance(other, int)
        absolute = abs(one - other) if whole else float(errors.absolute[position])
        magnitude = float(errors.magnitude[position])
        return replace(
            element, absolute=absolute, relative=absolute / magnitude if magnitude else None
        )

    def worst_absolute(self, worst_so_far: float) -> ValuePair | None:
        absolute, measured = self.errors.absolute, self.errors.measured
        if measured is not None:
            absolute = np.where(measured, absolute, -1)
        position = int(absolute.argmax())
        largest = absolute[position]
        if largest >= EXACT_INTEGERS and self._are_integers():
            # As floats, errors this large may tie although they differ.
            tied = np.flatnonzero(absolute == largest)
            ours, theirs = (
                flat(side)[tied].astype(object) for side in (self.actual, self.expected)
            )
            position = int(tied[np.abs(ours - theirs).argmax()])
        elif largest <= worst_so_far:
            return None
        element = self.element(position)
        return element if (element.absolute or 0) > worst_so_far else None

    def worst_relative(self, worst_so_far: float) -> ValuePair | None:
        errors = self.errors
        relative = np.zeros(errors.absolute.shape)
        with np.errstate(all="ignore"):
            np.divide(errors.absolute, errors.magnitude, out=relative, where=errors.magnitude > 0)
        position = int(relative.argmax())
        return self.element(position) if relative[position] > worst_so_far else None

    def _are_integers(self) -> bool:
        return all(side.dtype.kind in "iubO" for side in (self.actual, self.expected))


def _text(single: Array, counterpart: Array) -> str:
    """One value, in the digits of the finer dtype, so that float32 and float64 0.1 differ."""
    if np.ma.isMaskedArray(single) and np.all(np.ma.asarray(single).recordmask):
        return "masked"
    values, other = flat(single), flat(counterpart).dtype
    if values.dtype.kind in "fc" and other.kind in "fc":
        values = values.astype(np.promote_types(values.dtype, np.finfo(other).dtype))
    value: Any = values[0]
    is_string = isinstance(value, str | bytes)
    text = repr(np.asarray(value[:80]).item()) if is_string else str(value)
    return shortened(text, 60)


@dataclass
class _Accumulator:
    """Totals over the blocks read so far. Of equal errors, the first in row-major order is kept."""

    mismatched: int = 0
    first: list[ValuePair] = field(default_factory=list)
    specials: dict[str, Occurrences] = field(default_factory=dict)
    absolute: ValuePair | None = None
    relative: ValuePair | None = None
    error_sum: float = 0.0
    measured: int = 0

    def add(self, pair: _BlockPair) -> None:
        errors = pair.errors
        count = int(np.count_nonzero(errors.mismatched))
        self.mismatched += count
        if count and len(self.first) < FIRST_FEW:
            positions = np.flatnonzero(errors.mismatched)[: FIRST_FEW - len(self.first)]
            self.first += map(pair.element, positions.tolist())
        for name, found in errors.specials.items():
            self.specials[name] = pair.occurrences(found, self.specials.get(name, NOWHERE))
        with np.errstate(over="ignore"):
            error_sum = float(errors.absolute.sum())
        self.error_sum += error_sum
        size = errors.absolute.size
        self.measured += size if errors.measured is None else int(np.count_nonzero(errors.measured))
        worst_so_far = (self.absolute.absolute or 0) if self.absolute else -1
        self.absolute = pair.worst_absolute(worst_so_far) or self.absolute
        if error_sum:
            worst_so_far = (self.relative.relative or 0) if self.relative else 0
            self.relative = pair.worst_relative(worst_so_far) or self.relative

    def difference(self, tolerance: Tolerance, size: int, copies: int) -> Difference:
        specials = tuple(
            (name, replace(found, count=found.count * copies))
            for name, found in self.specials.items()
            if found.count
        )
        return Difference(
            tolerance,
            size * copies,
            self.mismatched * copies,
            tuple(self.first),
            self.absolute,
            self.relative,
            self.error_sum / self.measured if self.measured else None,
            specials,
        )


class _PicturePooler:
    """Pools both tensors and their absolute error into the cells of three overviews."""

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        self._scanners = [Scanner(tiling.shape, ScanRequest(tiling.steps)) for _ in range(3)]

    def add(self, actual: Array, expected: Array, errors: BlockErrors, origin: Index) -> None:
        error, specials = errors.absolute, errors.specials
        if specials:
            nan = specials["nan_in_actual"] | specials["nan_in_expected"]
            error = np.select([nan, specials["inf"]], [np.nan, np.inf], error)
        if "mask" in specials:
            error = np.ma.masked_array(error, specials["mask"])
        shown = (actual, expected, error.reshape(actual.shape))
        for scanner, values in zip(self._scanners, shown, strict=True):
            scanner.add(values.astype(float) if values.dtype == object else values, origin)

    def pictures(self) -> ComparisonPictures:
        grids = [scanner.grid for scanner in self._scanners if scanner.grid]
        actual, expected, error = (Overview(self._tiling, grid) for grid in grids)
        found = scale_of(error.grid)
        worst = found.greatest if found else 0
        # The worst error is the point of the picture, so it alone counts as unusual, and is marked.
        usual = (0, math.nextafter(worst, 0))
        error_scale = Scale(0, worst, 0, worst, usual) if found else None
        return ComparisonPictures(actual, expected, error, scale_of(*grids[:2]), error_scale)
