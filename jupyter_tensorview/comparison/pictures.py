"""The three pictures of a comparison: both tensors, and the largest error in each cell."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..options import Options
from ..tensors.metadata import Metadata
from ..tensors.overview import Overview
from ..tensors.scale import Scale, scale_of
from ..tensors.scan.grid import NAN, POSITIVE_INF, Grid, cell_of, pool
from ..tensors.scan.passes import scan_many
from ..tensors.scan.result import ScanRequest
from ..tensors.source import Array, Index, Source
from ..tensors.tiling import CELLS, Tiling, plan_tiling
from .errors import BlockErrors
from .snapshot import ComparisonPictures

#: The cells of each of the three pictures, if it is a curve, one panel, or several panels.
_CELLS = (240, 16_384, CELLS)
#: Pooling both tensors would take as long as comparing them. Past this many values, their own
#: pictures are drawn from a sample of the second size. The error's picture never is.
_DRAWN_WHOLE, _SAMPLE = 2**23, 2**18
#: The most values that wait to be pooled along the last axis.
_MOST_PENDING = 2**21
_MASKED = 8
#: The flag that each kind of disagreement gives a cell of the error's picture.
FLAGS = {"nan_in_actual": NAN, "nan_in_expected": NAN, "inf": POSITIVE_INF, "mask": _MASKED}


def tiling_for(metadata: Metadata, shape: Index, options: Options) -> Tiling:
    axes = tuple(metadata.position_of(axis, "axes") for axis in options.axes or ())
    rank = 1 if len(axes) == 1 else sum(length > 1 for length in shape)
    return plan_tiling(shape, axes, _CELLS[min(max(rank, 1), 3) - 1])


class ErrorPooler:
    """Keeps the largest absolute error in each cell of a tiling, and marks disagreements."""

    def __init__(self, tiling: Tiling) -> None:
        self.tiling = tiling
        # Pooling along the last axis is slow, so where there is room it is done once, at the end.
        defers = math.prod(tiling.cells[:-1]) * tiling.shape[-1] <= _MOST_PENDING
        self._pending = replace(tiling, steps=(*tiling.steps[:-1], 1)) if defers else tiling
        self._unfolded: Array | None = None
        self._largest = np.zeros(tiling.cells)
        self._flags = np.zeros(tiling.cells, np.uint8)

    def add(self, errors: BlockErrors, shape: Index, origin: Index) -> Any:
        """Returns the block's largest error, which pooling finds at no extra cost."""
        for name, where in errors.specials.items():
            if name in FLAGS and where.any():
                marked = pool(where.reshape(shape), origin, self.tiling.steps, np.logical_or)
                self.mark_cells(marked * np.uint8(FLAGS[name]), origin)
        return (
            self._pooled(errors.absolute.reshape(shape), origin).max() if errors.norms.error else 0
        )

    def add_cells(self, largest: Array, origin: Index) -> None:
        """Takes in the cells that the block at `origin` touches."""
        _merge(np.maximum, self._largest, largest, cell_of(origin, self.tiling.steps))

    def mark_cells(self, flags: Array, origin: Index) -> None:
        _merge(np.bitwise_or, self._flags, flags, cell_of(origin, self.tiling.steps))

    def _pooled(self, absolute: Array, origin: Index) -> Array:
        if self._pending is self.tiling or absolute.dtype != np.float32:
            cells = pool(absolute, origin, self.tiling.steps, np.maximum)
            self.add_cells(cells, origin)
            return cells
        if self._unfolded is None:
            self._unfolded = np.zeros(self._pending.cells, np.float32)
        steps = self._pending.steps
        rows = pool(absolute, origin, steps, np.maximum)
        _merge(np.maximum, self._unfolded, rows, cell_of(origin, steps))
        return rows

    def overview(self) -> Overview:
        steps = self.tiling.steps
        corner = (0,) * len(steps)
        if self._unfolded is not None:
            last_only = (*(1 for _ in steps[:-1]), steps[-1])
            self.add_cells(pool(self._unfolded, corner, last_only, np.maximum), corner)
        flags = self._flags & ~np.uint8(_MASKED)
        overflowed = np.isinf(self._largest)
        flags[overflowed] |= POSITIVE_INF
        unknown = overflowed | ((self._flags != 0) & (self._largest == 0))
        largest = np.where(unknown, np.nan, self._largest)
        return Overview(self.tiling, Grid(largest, largest, flags, corner))


def _merge(ufunc: np.ufunc, cells: Array, part: Array, corner: Index) -> None:
    place = tuple(slice(at, at + length) for at, length in zip(corner, part.shape, strict=True))
    ufunc(cells[place], part, out=cells[place])


def pictures_of(actual: Source, expected: Source, error: Overview) -> ComparisonPictures:
    tiling = error.tiling
    is_lazy = "lazy" in (actual.residence, expected.residence)  # which has no cheap sample
    exact = is_lazy or math.prod(tiling.shape) <= _DRAWN_WHOLE
    request = ScanRequest(tiling.steps, statistics=False)
    results = scan_many([(side, request, _SAMPLE) for side in (actual, expected)], exact=exact)
    ours, theirs = (result.grid for result in results if result.grid)
    found = scale_of(error.grid)
    worst = found.greatest if found else 0
    # The worst error is the point of the picture, so it alone counts as an outlier, and is marked.
    error_scale = Scale(0, worst, 0, worst, (0, math.nextafter(worst, 0))) if found else None
    overviews = Overview(tiling, ours), Overview(tiling, theirs), error
    return ComparisonPictures(*overviews, scale_of(ours, theirs), error_scale, sampled=not exact)
