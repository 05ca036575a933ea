"""Looks for a simple relation between two tensors that differ.

A small sample around the worst error rules most candidates out. What is reported has always been
checked against every value: by the norms of the main pass, or by a second pass.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..tensors.metadata import widened
from ..tensors.scan.blocks import Window
from ..tensors.source import Array, Block, Index, Source, whole
from .measure import measure
from .permuted import Permuted, swapping
from .rounding import usual_error
from .snapshot import Difference

#: A relation must leave at most this share of the error's L2 norm.
_LEFT_OVER = 0.02
#: A factor or an offset may leave this much, if that is no more than rounding gives.
_LEFT_BY_ROUNDING = 0.2
#: Any two values are related by something.
_FEWEST_MISMATCHES = 3
_SAMPLE_SIZE, _MOST_AXES = 4096, 7
#: The share of the squared error that makes one row stand out from rounding in the others.
_CONCENTRATED = 0.99
#: A factor below this is easier to recognise as a divisor, such as the root of a head's size.
_READS_AS_DIVISION = 0.9


@dataclass(frozen=True)
class _Sample:
    block: Block
    actual: Array
    expected: Array


def simple_relation(actual: Source, expected: Source, difference: Difference) -> str | None:
    """A phrase for how `actual` derives from `expected`, if there is a simple one."""
    kinds = {actual.metadata.kind, expected.metadata.kind}
    if (
        difference.mismatched < 2
        or "other" in kinds
        or "lazy" in (actual.residence, expected.residence)  # each read would compute it again
        or sum(length > 1 for length in actual.shape) > _MOST_AXES
    ):
        return None
    if confined := _confined(actual, expected, difference):
        return confined
    worst = difference.worst_absolute
    if difference.mismatched < _FEWEST_MISMATCHES or difference.disagreements or worst is None:
        return None
    if not 0 < difference.norms.error < math.inf:
        return None
    if not difference.norms.actual and difference.norms.count == difference.size:
        return "actual is all zeros"
    if "complex" in kinds:
        return None
    norms = difference.norms
    rounding = max(usual_error(side.metadata.dtype) for side in (actual, expected))
    share = min(max(rounding * norms.actual / norms.error, _LEFT_OVER), _LEFT_BY_ROUNDING)
    with np.errstate(all="ignore"):
        block = _around(worst.index, actual.shape)
        sample = _Sample(block, _values(actual, block), _values(expected, block))
        return (
            _offset(difference, sample, share)
            or _factor(difference, sample, share)
            or next(_rearrangements(actual, expected, difference, sample), None)
        )


def _around(index: Index, shape: Index) -> Block:
    long_axes = max(sum(length > 1 for length in shape), 1)
    side = max(round(_SAMPLE_SIZE ** (1 / long_axes)), 3)
    starts = (max(min(at - side // 2, n - side), 0) for at, n in zip(index, shape, strict=True))
    return tuple(slice(at, min(at + side, n)) for at, n in zip(starts, shape, strict=True))


def _values(source: Source, block: Block) -> Array:
    """As float64, with NaN where a value is masked."""
    values = source.read(block)
    return np.where(np.ma.getmask(values), np.nan, widened(np.ma.getdata(values)).astype(float))


def _offset(difference: Difference, sample: _Sample, share: float) -> str | None:
    norms = difference.norms
    if abs(norms.net_above) < norms.count or norms.error_spread > share:
        return None
    offset = math.copysign(norms.absolute_sum / norms.count, norms.net_above)
    if not _is_typical(sample, sample.expected + offset):
        return None
    return f"a constant offset: actual ≈ expected {'+' if offset > 0 else '-'} {abs(offset):.4g}"


def _factor(difference: Difference, sample: _Sample, share: float) -> str | None:
    norms, distance = difference.norms, difference.norms.cosine_distance
    if distance is None:
        return None
    factor = (1 - distance) * norms.actual / norms.expected
    left_over = norms.actual * math.sqrt(distance * (2 - distance))
    if left_over > share * min(norms.error, norms.actual):
        return None
    if not _is_typical(sample, sample.expected * factor):
        return None
    digits = 4 + min(max(int(-math.log10(abs(factor - 1) or 1)) - 1, 0), 10)
    inverse = f" = expected / {1 / factor:.4g}" if 0 < abs(factor) < _READS_AS_DIVISION else ""
    return f"a constant factor: actual ≈ {factor:.{digits}g} × expected{inverse}"


def _is_typical(sample: _Sample, predicted: Array) -> bool:
    """Whether a fit holds for most values, and not only for a few huge ones that rule the norms."""
    before, after = (np.abs(sample.actual - each) for each in (sample.expected, predicted))
    finite = np.isfinite(before)
    return bool(np.mean(after[finite] <= before[finite] / 2) >= 0.75)


def _rearrangements(
    actual: Source, expected: Source, difference: Difference, sample: _Sample
) -> Iterator[str]:
    """The transposes and the shifts by one that turn `expected` into `actual`."""
    shape, norms = actual.shape, difference.norms

    def is_promising(ours: Array, theirs: Array) -> bool:
        gaps = np.nan_to_num(ours - theirs), np.nan_to_num(sample.actual - sample.expected)
        return bool(np.linalg.norm(gaps[0]) < _LEFT_OVER * np.linalg.norm(gaps[1]))

    def holds(ours: Source, theirs: Source) -> bool:
        left = measure(ours, theirs, difference.tolerance)
        return not left.disagreements and left.norms.error <= _LEFT_OVER * norms.error

    keeps_the_norm = math.isclose(norms.actual, norms.expected, rel_tol=_LEFT_OVER)
    for one, other in itertools.combinations(range(len(shape)), 2):
        if keeps_the_norm and shape[one] == shape[other] > 1:
            swapped = Permuted(expected, swapping(len(shape), one, other))
            if is_promising(sample.actual, _values(swapped, sample.block)) and holds(
                actual, swapped
            ):
                axes = f" (axes {one} and {other} swapped)" if len(shape) > 2 else ""
                yield f"actual is the transpose of expected{axes}"
    later, earlier = slice(1, None), slice(None, -1)
    for axis, cuts in itertools.product(range(len(shape)), ((later, earlier), (earlier, later))):
        ours, theirs = (_along(len(shape), axis, cut) for cut in cuts)
        if (
            shape[axis] > _FEWEST_MISMATCHES
            and is_promising(sample.actual[ours], sample.expected[theirs])
            and holds(Window(actual, ours), Window(expected, theirs))
        ):
            written = [_subscript(block[: axis + 1]) for block in (ours, theirs)]
            yield f"a shift by one: actual{written[0]} ≈ expected{written[1]}"


def _along(rank: int, axis: int, cut: slice) -> Block:
    return tuple(cut if each == axis else slice(None) for each in range(rank))


def _subscript(block: Block) -> str:
    return f"[{', '.join(f'{part.start or str()}:{part.stop or str()}' for part in block)}]"


def _confined(actual: Source, expected: Source, difference: Difference) -> str | None:
    """Names the one row, column or other slice that holds every mismatch, or nearly all error."""
    shape, worst = actual.shape, difference.worst_absolute
    anchor = difference.first[0] if difference.disagreements or worst is None else worst
    block, inside = list(whole(shape)), difference
    for axis, at in enumerate(anchor.index):
        others = math.prod(part.stop - part.start for part in block[:axis] + block[axis + 1 :])
        if shape[axis] == 1 or others == 1 or not _may_lie_in(difference, axis, at, others):
            continue
        narrowed = (*block[:axis], slice(at, at + 1), *block[axis + 1 :])
        found = measure(Window(actual, narrowed), Window(expected, narrowed), difference.tolerance)
        if found.mismatched == difference.mismatched or _holds_the_error(found, difference):
            block, inside = list(narrowed), found
    if inside is difference:
        return None
    parts = [
        str(run.start) if run.stop - run.start < n else ":"
        for run, n in zip(block, shape, strict=True)
    ]
    name = ""
    if len(shape) == 2:
        name = f"row {parts[0]}: " if parts[1] == ":" else f"column {parts[1]}: "
    what = (
        "every mismatch" if inside.mismatched == difference.mismatched else "nearly all the error"
    )
    return f"{what} is in {name}[{', '.join(parts)}]"


def _may_lie_in(difference: Difference, axis: int, at: int, size: int) -> bool:
    """A quick test, so that errors that are spread out cost no second pass."""
    if difference.mismatched <= size and all(pair.index[axis] == at for pair in difference.first):
        return True
    norms = difference.norms
    # By Cauchy-Schwarz, this bounds the sum of errors that are concentrated in `size` values.
    bound = norms.error * (math.sqrt(size) + math.sqrt((1 - _CONCENTRATED) * norms.count))
    return not difference.disagreements and norms.absolute_sum <= bound


def _holds_the_error(part: Difference, difference: Difference) -> bool:
    """One outlier does not make a bad row."""
    largest, error = difference.largest_error, difference.norms.error
    if difference.disagreements or largest is None or not error:
        return False
    return (part.norms.error / error) ** 2 >= _CONCENTRATED and largest[0] < 0.95 * error
