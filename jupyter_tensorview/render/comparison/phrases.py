"""What a comparison says, in the words that its text and its HTML share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...comparison.snapshot import (
    CollectionComparison,
    ComparisonSnapshot,
    Difference,
    TensorComparison,
    ValuePair,
)
from ...comparison.tolerance import Tolerance
from ...tensors.metadata import Metadata
from ...tensors.tiling import Tiling
from ..collection.phrases import places
from ..pictures.axes import axis_title
from ..statistics import format_statistic
from ..words import format_count, format_index, format_shape, shortened

PAIR_TITLES = ("path", "shape", "dtype", "mismatched", "max abs", "at", "max rel", "")
PAIR_FIGURES = ("mismatched", "max abs", "max rel")
ELEMENT_TITLES = ("mismatch at", "actual", "expected", "abs error", "rel error", "")
#: A comparison of more pairs than this sets those that match aside.
_FEW_PAIRS = 16

_SPECIALS = {
    "nan_in_actual": "NaN only in actual",
    "nan_in_expected": "NaN only in expected",
    "inf": "inf disagreements",
    "mask": "masked on one side",
    "nan_in_both": "NaN in both",
}


@dataclass(frozen=True)
class Fact:
    label: str
    text: str
    alarming: bool = False


def verdict(comparison: ComparisonSnapshot) -> tuple[str, str]:
    """A word or two, and the count behind them."""
    if isinstance(comparison, CollectionComparison):
        return "mismatch" if comparison.mismatched else "match", _collections_count(comparison)
    difference = comparison.difference
    if difference is None:
        word, _, why = (comparison.why_not_compared or "").partition(": ")
        return word, why
    values = format_count(difference.size, "value")
    if difference.mismatched:
        share = _share(difference.mismatched, difference.size)
        return "mismatch", f"{difference.mismatched:,} of {values} ({share})"
    worst = difference.worst_absolute
    return "match", f"{values}, {'within tolerance' if worst and worst.absolute else 'identical'}"


def _share(part: int, whole: int) -> str:
    share = 100 * part / whole
    return "<0.01%" if share < 0.01 else ">99.9%" if 99.9 < share < 100 else f"{share:.3g}%"


def _collections_count(found: CollectionComparison) -> str:
    entries = format_count(found.common, "common entry", "common entries")
    values = format_count(found.mismatched, "value")
    verb = "differs" if 1 in (found.differing, found.common) else "differ"
    parts = {
        f"{found.differing:,} of {entries} {verb}" if found.mismatched else entries: True,
        f"{found.only_actual[0]:,} only in actual": found.only_actual[0],
        f"{found.only_expected[0]:,} only in expected": found.only_expected[0],
        f"{found.uncompared:,} not compared": found.uncompared,
        f"{values} in all": found.mismatched,
    }
    return " · ".join(part for part, holds in parts.items() if holds)


def facts(comparison: ComparisonSnapshot) -> Iterator[Fact]:
    if isinstance(comparison, CollectionComparison):
        yield from _collections_facts(comparison)
        return
    yield Fact("actual", _side(comparison.actual))
    yield Fact("expected", _side(comparison.expected))
    if comparison.difference:
        yield from _difference_facts(comparison.difference)


def _side(side: Metadata | str | None) -> str:
    if not isinstance(side, Metadata):
        return side or ""
    described = f"{side.framework} {shortened(side.dtype, 60)} {format_shape(side.shape)}"
    return "; ".join([described, *side.notes])


def _difference_facts(difference: Difference) -> Iterator[Fact]:
    tolerance, specials = difference.tolerance, dict(difference.specials)
    yield _tolerance(tolerance)
    for name, label in _SPECIALS.items():
        if found := specials.get(name):
            yield Fact(label, f"{found.count:,} {places(found)}".rstrip(), name != "nan_in_both")
    among = " (of the finite pairs)" * bool(specials.keys() - {"nan_in_both"})
    absolute, relative = difference.worst_absolute, difference.worst_relative
    if absolute and absolute.absolute:
        yield Fact("worst absolute error", _located(absolute.absolute, absolute) + among)
    if relative and relative.relative:
        yield Fact("worst relative error", _located(relative.relative, relative))
    if difference.mean_absolute and difference.size > 1:
        yield Fact("mean absolute error", format_statistic(difference.mean_absolute))


def _tolerance(tolerance: Tolerance) -> Fact:
    text = f"rtol={tolerance.rtol:g}, atol={tolerance.atol:g}"
    which = {"rtol": "atol by ", "atol": "rtol by "}.get(tolerance.given or "", "")
    basis = f" ({which}default for {shortened(tolerance.basis, 60)})" if tolerance.basis else ""
    return Fact("tolerance", text + basis)


def _located(error: float, element: ValuePair) -> str:
    place = f" at {format_index(element.index)}" * bool(element.index)
    return f"{format_statistic(error)}{place}: {element.actual} against {element.expected}"


def _collections_facts(found: CollectionComparison) -> Iterator[Fact]:
    yield Fact("actual", found.actual_type)
    yield Fact("expected", found.expected_type)
    tolerances = {pair.difference.tolerance: None for pair in found.pairs if pair.difference}
    for tolerance in list(tolerances)[:4]:
        yield _tolerance(tolerance)
    for side, (count, paths) in (("actual", found.only_actual), ("expected", found.only_expected)):
        if count:
            more = [f"and {count - len(paths):,} more"] * (count > len(paths))
            yield Fact(f"only in {side}", ", ".join([*paths, *more]), alarming=True)
    if found.hint:
        yield Fact("likely cause", found.hint)
    if found.worst and (largest := found.worst.largest_error) and largest[0]:
        place = f" at {format_index(largest[1])}" * bool(largest[1])
        yield Fact(
            "worst absolute error", f"{format_statistic(largest[0])} in {found.worst.path}{place}"
        )


def element_rows(pair: TensorComparison) -> list[list[str]]:
    """The first mismatches of a tensor that has indices."""
    first = pair.difference.first if pair.difference else ()
    rows = [
        [
            format_index(at.index),
            at.actual,
            at.expected,
            *map(_figure, (at.absolute, at.relative)),
            "",
        ]
        for at in first
        if at.index or at.absolute is None
    ]
    more = pair.mismatched - len(rows)
    return [*rows, *[[f"… and {more:,} more"]] * bool(rows and more)]


def _figure(number: float | None) -> str:
    return "" if number is None else format_statistic(number)


def split_pairs(
    found: CollectionComparison,
) -> tuple[Sequence[TensorComparison], Sequence[TensorComparison]]:
    """The pairs to list, and those to set aside since they match."""
    if found.common <= _FEW_PAIRS:
        return found.pairs, ()
    return (
        [pair for pair in found.pairs if pair.mismatched or pair.why_not_compared],
        [pair for pair in found.pairs if not (pair.mismatched or pair.why_not_compared)],
    )


def left_out(
    found: CollectionComparison, listed: Sequence[TensorComparison]
) -> tuple[str | None, str | None]:
    """Of the pairs that are not listed: how many differ, and how many match."""
    differing = found.differing - sum(pair.mismatched > 0 for pair in listed)
    matching = found.common - found.differing - found.uncompared
    matching -= sum(not (pair.mismatched or pair.why_not_compared) for pair in listed)
    return (
        f"… and {differing:,} more that differ, by less" if differing else None,
        format_count(matching, "entry matches", "entries match") if matching else None,
    )


def pair_cells(pair: TensorComparison) -> list[str]:
    ours, theirs, difference = pair.actual, pair.expected, pair.difference
    if not (isinstance(ours, Metadata) and isinstance(theirs, Metadata)):
        sides = f"{_side(ours)} against {_side(theirs)}" if pair.mismatched else _side(ours)
        return [
            pair.path,
            sides + f" (not compared: {pair.why_not_compared})" * bool(pair.why_not_compared),
        ]
    if difference is None:
        return [pair.path, f"{_side(ours)} against {_side(theirs)}; {pair.why_not_compared}"]
    dtypes = " / ".join(dict.fromkeys(shortened(side.dtype, 24) for side in (ours, theirs)))
    error, index = difference.largest_error or (None, ())
    relative = difference.worst_relative.relative if difference.worst_relative else None
    specials = (f"{_SPECIALS[name]}: {found.count:,}" for name, found in difference.specials)
    return [
        pair.path,
        format_shape(ours.shape),
        dtypes,
        f"{pair.mismatched:,} ({_share(pair.mismatched, difference.size)})"
        if pair.mismatched
        else "0",
        _figure(error),
        format_index(index) if error and index else "",
        _figure(relative),
        ", ".join(specials),
    ]


def caption(tiling: Tiling, metadata: Metadata) -> str:
    """Which axis of the pictures runs which way, and what a cell stands for."""
    drawn = [("↓", tiling.rows), ("→", tiling.columns)]
    said = [f"{way} {axis_title(metadata, axis)}" for way, axis in drawn if axis is not None]
    if (pooled := math.prod(tiling.steps)) > 1:
        said.append(f"each cell keeps the extremes of up to {pooled:,} values")
    if metadata.kind == "complex":
        said.append("values are magnitudes")
    return " · ".join(said)
