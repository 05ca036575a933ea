"""Compares two tensors, or says why they cannot be compared."""

from __future__ import annotations

import math

from ..options import Options
from ..tensors.metadata import labelled
from ..tensors.source import Source
from ..tensors.tiling import CELLS, plan_tiling
from .measure import distinct_shape, measure
from .operands import Operand
from .shapes import explain_shapes
from .snapshot import TensorComparison
from .tolerance import GivenTolerance, tolerance_for

_MOST_VALUES = 2**36
#: The cells of each of the three pictures, if it is a curve, one panel, or several panels.
_CELLS = (240, 16_384, CELLS)


def compare_tensors(
    actual: Source,
    expected: Source,
    given: GivenTolerance,
    options: Options | None = None,
    path: str = "",
) -> TensorComparison:
    """Reads every value of both. Pictures are made only if `options` is given."""
    ours, theirs = actual.metadata, expected.metadata
    why_not_compared = _why_not_comparable(actual, expected)
    if why_not_compared:
        return TensorComparison(
            path,
            ours,
            theirs,
            max(unaccounted_values(actual), unaccounted_values(expected)),
            why_not_compared=why_not_compared,
        )
    if math.prod(distinct_shape(actual, expected)) > _MOST_VALUES:
        raise ValueError(f"cannot compare more than 2**36 values, as in shape {actual.shape}")
    tiling = None
    if options is not None:
        ours, theirs = labelled(ours, options), labelled(theirs, options)
        axes = tuple(ours.position_of(axis, "axes") for axis in options.axes or ())
        rank = 1 if len(axes) == 1 else sum(length > 1 for length in actual.shape)
        cells = _CELLS[min(max(rank, 1), 3) - 1]
        tiling = plan_tiling(actual.shape, axes, cells) if unaccounted_values(actual) > 1 else None
    difference, pictures = measure(actual, expected, tolerance_for(ours, theirs, given), tiling)
    return TensorComparison(
        path, ours, theirs, difference.mismatched, difference, pictures=pictures
    )


def _why_not_comparable(actual: Source, expected: Source) -> str | None:
    ours, theirs = actual.metadata, expected.metadata
    if ours.size is not None and theirs.size is not None and ours.shape != theirs.shape:
        return f"shapes differ: {explain_shapes(actual.shape, expected.shape)}"
    for name, side in (("actual", actual), ("expected", expected)):
        if side.unavailable:
            return f"{name} cannot be read: {side.unavailable}"
    return None


def unaccounted_values(operand: Operand) -> int:
    """How many values count as mismatched if it is not compared: at least 1, as 0 is a pass."""
    return max(operand.metadata.size or 0, 1) if isinstance(operand, Source) else 1
