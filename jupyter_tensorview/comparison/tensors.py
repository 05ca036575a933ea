"""Compares two tensors, or says why they cannot be compared."""

from __future__ import annotations

import math
from dataclasses import replace

from ..options import Options
from ..tensors.accelerator import Deferred, ready
from ..tensors.metadata import labelled
from ..tensors.scan.passes import LIMITS
from ..tensors.scan.progress import progress
from ..tensors.source import Source
from .measure import SharedPass, distinct_shape, measure, start_measure
from .operands import PYTHON_NUMBERS
from .permuted import Permuted
from .pictures import ErrorPooler, pictures_of, tiling_for
from .relations import simple_relation
from .shapes import explain_shapes, permutation
from .snapshot import Difference, TensorComparison
from .tolerance import GivenTolerance, Tolerance, scaled_to, tolerance_for

_MOST_VALUES = 2**36


def compare_tensors(
    actual: Source, expected: Source, given: GivenTolerance, options: Options | None = None
) -> TensorComparison:
    """Reads every value of both. With `options`, it also gathers all that a display shows."""
    tolerance = tolerance_for(actual, expected, given)
    if options is None:
        return start_comparison(actual, expected, tolerance, SharedPass())()
    metadata = labelled(actual.metadata, options), labelled(expected.metadata, options)
    if _why_not_comparable(actual, expected):
        pair = compare_tensors(actual, expected, given)
        return replace(pair, relation=_match_once_permuted(actual, expected, given))
    size, pooler = math.prod(distinct_shape(actual, expected)), None
    if 1 < size == actual.metadata.size and _can_be_drawn(actual) and _can_be_drawn(expected):
        pooler = ErrorPooler(tiling_for(metadata[0], actual.shape, options))
    with progress(size, shown=is_slow(size, actual, expected)) as advance:
        pair = start_comparison(actual, expected, tolerance, SharedPass(advance, pooler))()
    assert pair.difference is not None
    return replace(
        pair,
        actual=metadata[0],
        expected=metadata[1],
        pictures=pictures_of(actual, expected, pooler.overview()) if pooler else None,
        relation=simple_relation(actual, expected, pair.difference),
    )


def start_comparison(
    actual: Source, expected: Source, tolerance: Tolerance, shared: SharedPass
) -> Deferred[TensorComparison]:
    """Work on a device is only queued, so that many pairs share one transfer."""
    ours, theirs = actual.metadata, expected.metadata
    if reason := _why_not_comparable(actual, expected):
        count = max(unaccounted_values(actual), unaccounted_values(expected))
        return ready(TensorComparison(ours, theirs, count, why_not_compared=reason))
    if math.prod(distinct_shape(actual, expected)) > _MOST_VALUES:
        raise ValueError(f"cannot compare more than 2**36 values, as in shape {actual.shape}")
    measured = start_measure(actual, expected, tolerance, shared)

    def finish() -> TensorComparison:
        difference = _with_scaled_atol(actual, expected, measured())
        return TensorComparison(ours, theirs, difference.mismatched, difference)

    return finish


def _with_scaled_atol(actual: Source, expected: Source, difference: Difference) -> Difference:
    """The size of the values is known only after a pass, so small ones may take a second."""
    tolerance = scaled_to(difference.tolerance, difference.norms)
    if tolerance is difference.tolerance:
        return difference
    worst = difference.worst_absolute
    if worst is None or (worst.absolute or 0) <= tolerance.atol:
        return replace(difference, tolerance=tolerance)
    stricter = measure(actual, expected, tolerance)
    return replace(stricter, passes_usual_atol=stricter.mismatched > 0 == difference.mismatched)


def _can_be_drawn(source: Source) -> bool:
    return source.metadata.kind != "other" and source.metadata.dtype not in PYTHON_NUMBERS


def is_slow(size: int, *sources: Source) -> bool:
    """Whether reading this many values of these tensors deserves a progress bar."""
    return size > LIMITS["memory"] or any(source.residence == "disk" for source in sources)


def unaccounted_values(source: Source | None) -> int:
    """How many values count as mismatched if it is not compared: at least 1, as 0 is a pass."""
    return max(source.metadata.size or 0, 1) if source else 1


def _why_not_comparable(actual: Source, expected: Source) -> str | None:
    ours, theirs = actual.metadata, expected.metadata
    if ours.size is not None and theirs.size is not None and ours.shape != theirs.shape:
        return f"shapes differ: {explain_shapes(actual.shape, expected.shape)}"
    for name, side in (("actual", actual), ("expected", expected)):
        if side.unavailable:
            return f"{name} cannot be read: {side.unavailable}"
    return None


def _match_once_permuted(actual: Source, expected: Source, given: GivenTolerance) -> str | None:
    """Tries the permutation that the explanation of the two shapes suggests."""
    if any(side.unavailable or side.residence == "lazy" for side in (actual, expected)):
        return None
    if sorted(actual.shape) != sorted(expected.shape) or not actual.metadata.size:
        return None
    order = permutation(actual.shape, expected.shape)
    permuted = Permuted(actual, order)
    if math.prod(distinct_shape(permuted, expected)) > LIMITS["memory"]:
        return None
    if compare_tensors(permuted, expected, given).mismatched:
        return None
    how = "transposed" if len(order) == 2 else f"permuted by {order}"
    return f"every value matches once actual is {how}"
