"""The verdict of a comparison, and the facts that are listed under it."""

from __future__ import annotations

from collections.abc import Iterator

from ...comparison.snapshot import (
    CollectionComparison,
    ComparisonSnapshot,
    Difference,
    ValuePair,
)
from ...comparison.tolerance import Tolerance
from ...tensors.metadata import Metadata
from ...tensors.scan.statistics import Occurrences
from ..statistics import format_statistic
from ..words import format_count, format_index, format_shape, shortened
from .document import ComparisonFact

_LISTED_INDICES = 3
SPECIALS = {
    "nan_in_actual": "NaN only in actual",
    "nan_in_expected": "NaN only in expected",
    "inf": "inf disagreements",
    "mask": "masked on one side",
    "nan_in_both": "NaN in both",
}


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
        share = format_share(difference.mismatched, difference.size)
        return "mismatch", f"{difference.mismatched:,} of {values} ({share})"
    worst = difference.worst_absolute
    return "match", f"{values}, {'within tolerance' if worst and worst.absolute else 'identical'}"


def format_share(part: int, whole: int) -> str:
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


def facts(comparison: ComparisonSnapshot) -> Iterator[ComparisonFact]:
    if isinstance(comparison, CollectionComparison):
        yield from _collections_facts(comparison)
        return
    yield _fact("actual", describe_side(comparison.actual))
    yield _fact("expected", describe_side(comparison.expected))
    if comparison.difference:
        yield from _difference_facts(comparison.difference)


def describe_side(side: Metadata | str | None) -> str:
    if not isinstance(side, Metadata):
        return side or ""
    described = f"{side.framework} {shortened(side.dtype, 60)} {format_shape(side.shape)}"
    return "; ".join([described, *side.notes])


def _difference_facts(difference: Difference) -> Iterator[ComparisonFact]:
    tolerance, specials = difference.tolerance, dict(difference.specials)
    yield _tolerance(tolerance)
    for name, label in SPECIALS.items():
        if found := specials.get(name):
            yield _fact(label, f"{found.count:,} {_places(found)}".rstrip(), name != "nan_in_both")
    among = " (of the finite pairs)" * bool(specials.keys() - {"nan_in_both"})
    absolute, relative = difference.worst_absolute, difference.worst_relative
    if absolute and absolute.absolute:
        yield _fact("worst absolute error", _located(absolute.absolute, absolute) + among)
    if relative and relative.relative:
        yield _fact("worst relative error", _located(relative.relative, relative))
    if difference.mean_absolute and difference.size > 1:
        yield _fact("mean absolute error", format_statistic(difference.mean_absolute))


def _tolerance(tolerance: Tolerance) -> ComparisonFact:
    text = f"rtol={tolerance.rtol:g}, atol={tolerance.atol:g}"
    which = {"rtol": "atol by ", "atol": "rtol by "}.get(tolerance.given or "", "")
    basis = f" ({which}default for {shortened(tolerance.basis, 60)})" if tolerance.basis else ""
    return _fact("tolerance", text + basis)


def _located(error: float, element: ValuePair) -> str:
    place = f" at {format_index(element.index)}" * bool(element.index)
    return f"{format_statistic(error)}{place}: {element.actual} against {element.expected}"


def _collections_facts(found: CollectionComparison) -> Iterator[ComparisonFact]:
    yield _fact("actual", found.actual_type)
    yield _fact("expected", found.expected_type)
    tolerances = {pair.difference.tolerance: None for pair in found.pairs if pair.difference}
    for tolerance in list(tolerances)[:4]:
        yield _tolerance(tolerance)
    for side, (count, paths) in (("actual", found.only_actual), ("expected", found.only_expected)):
        if count:
            more = [f"and {count - len(paths):,} more"] * (count > len(paths))
            yield _fact(f"only in {side}", ", ".join([*paths, *more]), alarming=True)
    if found.hint:
        yield _fact("likely cause", found.hint)
    if found.worst and (largest := found.worst.largest_error) and largest[0]:
        place = f" at {format_index(largest[1])}" * bool(largest[1])
        yield _fact(
            "worst absolute error", f"{format_statistic(largest[0])} in {found.worst.path}{place}"
        )


def _places(found: Occurrences) -> str:
    """``at [0, 1], [2, 3], …``."""
    indices = [format_index(index) for index in found.first[:_LISTED_INDICES] if index]
    return "at " + ", ".join(indices + ["…"] * (found.count > len(indices))) if indices else ""


def _fact(label: str, text: str, alarming: bool = False) -> ComparisonFact:
    return ComparisonFact(label, (text,), alarming)
