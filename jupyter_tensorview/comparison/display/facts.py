"""The verdict of a comparison, and the facts that are listed under it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...document.line import Line, Span
from ...document.words import format_count, format_index, format_shape, shortened
from ...tensors.display.statistics import format_statistic
from ...tensors.metadata import Metadata
from ...tensors.scan.statistics import Occurrences
from ...tensors.source import Index
from ..norms import Norms
from ..rounding import RoundingVerdict, judge_rounding
from ..snapshot import CollectionComparison, ComparedEntry, Difference, TensorComparison, ValuePair
from ..tolerance import Tolerance
from .document import ComparisonFact

SPECIALS = {
    "nan_in_actual": "NaN only in actual",
    "nan_in_expected": "NaN only in expected",
    "inf": "inf disagreements",
    "mask": "masked on one side",
    "nan_in_both": "NaN in both",
}
_ROUNDING = {
    "explained": "about what {dtype} rounding explains",
    "accumulated": "could be {dtype} rounding, gathered over many operations",
    "outlier": "small overall, but the worst error is too large for {dtype} rounding",
    "beyond": "more than {dtype} rounding explains",
}
_LISTED_INDICES, _LISTED_ENTRIES, _LISTED_TOLERANCES, _LISTED_KEYS = 3, 3, 4, 8
#: The norms of fewer values than this add nothing to the values themselves.
_FEWEST_FOR_NORMS = 3


def tensor_verdict(pair: TensorComparison) -> tuple[Span, str]:
    """A word or two, and the count or the reason behind them."""
    difference = pair.difference
    if difference is None:
        word, _, why = (pair.why_not_compared or "").partition(": ")
        return Span(word, "nan"), why
    values = format_count(difference.size, "value")
    if not difference.mismatched:
        closeness = "within tolerance" if difference.norms.error else "identical"
        return Span("match", "strong"), f"{values}, {closeness}"
    share = format_share(difference.mismatched, difference.size)
    rounding = rounding_of(pair)
    excuse = f", {_rounding(rounding)}" if rounding and rounding.level == "explained" else ""
    return Span("mismatch", "nan"), f"{difference.mismatched:,} of {values} ({share}){excuse}"


def collection_verdict(found: CollectionComparison) -> tuple[Span, str]:
    counts = {
        "renamed": found.renamed,
        "transposed": found.transposed,
        "only in actual": found.only_actual.count,
        "only in expected": found.only_expected.count,
        "not compared": found.uncompared,
    }
    parts = [_common_entries(found), *(f"{n:,} {what}" for what, n in counts.items() if n)]
    if values := found.mismatched - found.statements:
        parts.append(format_count(values, "mismatched value"))
    if found.statements:
        parts.append(f"the graphs differ in {format_count(found.statements, 'statement')}")
    if found.mismatched:
        verdict = Span("mismatch", "nan")
    else:
        verdict = Span("incomplete", "inf") if found.uncompared else Span("match", "strong")
    return verdict, " · ".join(parts)


def _common_entries(found: CollectionComparison) -> str:
    entries = format_count(found.common, "common entry", "common entries")
    if found.differing:
        verb = "differs" if found.differing == 1 else "differ"
        return f"{found.differing:,} of {entries} {verb}"
    if found.uncompared:
        return f"no mismatch in {found.common - found.uncompared:,} of {entries}"
    verb = "matches" if found.common == 1 else "match"
    return f"{entries} {verb}" if found.mismatched and found.common else entries


def format_share(part: int, whole: int) -> str:
    share = 100 * part / whole
    return "<0.01%" if share < 0.01 else ">99.9%" if 99.9 < share < 100 else f"{share:.3g}%"


def describe_side(side: Metadata | str) -> str:
    if not isinstance(side, Metadata):
        return side
    described = f"{side.framework} {shortened(side.dtype, 60)} {format_shape(side.shape)}"
    return "; ".join([described, *side.notes])


def rounding_of(pair: TensorComparison) -> RoundingVerdict | None:
    """For a mismatch of numbers that has no better explanation."""
    actual, expected, difference = pair.actual, pair.expected, pair.difference
    if not (isinstance(actual, Metadata) and isinstance(expected, Metadata) and difference):
        return None
    if pair.relation or difference.disagreements or not difference.mismatched:
        return None
    return judge_rounding(actual, expected, difference)


def _rounding(verdict: RoundingVerdict) -> str:
    like = f"; {verdict.like} rounding is of this size" if verdict.like else ""
    return _ROUNDING[verdict.level].format(dtype=verdict.dtype) + like


def tensor_facts(pair: TensorComparison) -> Iterator[ComparisonFact]:
    yield _fact("actual", describe_side(pair.actual))
    yield _fact("expected", describe_side(pair.expected))
    difference = pair.difference
    if difference:
        yield _tolerance(difference.tolerance)
    if pair.relation:
        yield _fact("pattern", pair.relation)
    if difference:
        yield from _difference_facts(difference, rounding_of(pair))


def _difference_facts(
    difference: Difference, rounding: RoundingVerdict | None
) -> Iterator[ComparisonFact]:
    specials, norms = dict(difference.specials), difference.norms
    for name, label in SPECIALS.items():
        if found := specials.get(name):
            yield ComparisonFact(label, _places(found), alarming=name != "nan_in_both")
    among = " (of the finite pairs)" * bool(difference.disagreements)
    said = f": {_rounding(rounding)}" if rounding and rounding.level != "explained" else ""
    yield from _norm_facts(norms, said + among)
    absolute, relative = difference.worst_absolute, difference.worst_relative
    if absolute and absolute.absolute:
        yield _fact("worst absolute error", *_located(absolute.absolute, absolute), among)
    if relative and relative.relative:
        yield _fact("worst relative error", *_located(relative.relative, relative))
    if norms.absolute_sum and difference.size > 1:
        yield _fact("mean absolute error", format_statistic(norms.absolute_sum / norms.count))


def _norm_facts(norms: Norms, remark: str) -> Iterator[ComparisonFact]:
    if norms.count < _FEWEST_FOR_NORMS or not (norms.error and norms.expected):
        return
    yield _fact("relative L2 error", format_statistic(norms.relative_error) + remark)
    if (distance := norms.cosine_distance) is not None and not math.isnan(distance):
        yield _fact("cosine similarity", _format_cosine(distance))


def _format_cosine(distance: float) -> str:
    """With enough digits to tell it from 1."""
    if distance < 1e-9:
        return "1 (to 9 digits)"
    return f"{1 - distance:.{max(4, math.ceil(-math.log10(distance)) + 1)}f}"


def _tolerance(tolerance: Tolerance) -> ComparisonFact:
    text = f"rtol={tolerance.rtol:g}, atol={tolerance.atol:g}"
    which = {"rtol": "atol by ", "atol": "rtol by "}.get(tolerance.given or "", "")
    basis = f" ({which}default for {shortened(tolerance.basis, 60)})" if tolerance.basis else ""
    return _fact("tolerance", text + basis)


def _located(error: float, pair: ValuePair) -> Line:
    return format_statistic(error), *_at(pair.index), f": {pair.actual} against {pair.expected}"


def _at(index: Index) -> Line:
    return (" at ", Span(format_index(index), index=index)) if index else ()


def _places(found: Occurrences, within: Line = ()) -> Line:
    """``7 at [0, 1], [2, 3], …``."""
    indices = [index for index in found.first[:_LISTED_INDICES] if index]
    links = [piece for index in indices for piece in (", ", _at(index)[1])][1:]
    more = [", …"] * (found.count > len(indices))
    return f"{found.count:,}", *within, *([" at ", *links, *more] if indices else ())


def collection_facts(found: CollectionComparison) -> Iterator[ComparisonFact]:
    yield _fact("actual", found.actual_name)
    yield _fact("expected", found.expected_name)
    differences = [entry.pair.difference for entry in found.listed if entry.pair.difference]
    tolerances = dict.fromkeys(difference.tolerance for difference in differences)
    yield from map(_tolerance, list(tolerances)[:_LISTED_TOLERANCES])
    yield from _unpaired_facts(found)
    yield from _disagreement_facts(found)
    yield from _norm_facts(found.norms, " (of the finite pairs)" * bool(found.disagreements))
    if found.first and found.differing > 1 and not found.ranked:
        yield ComparisonFact("first to differ", (_link(found.first),), key=found.first.path)
    if found.worst and (largest := found.worst.pair.largest_error) and largest[0]:
        line = (format_statistic(largest[0]), " in ", _link(found.worst), *_at(largest[1]))
        yield ComparisonFact("worst absolute error", line, key=found.worst.path)
    if found.pictured and found.pictured.pair.relation:
        line = ("in ", _link(found.pictured), f", {found.pictured.pair.relation}")
        yield ComparisonFact("pattern", line, key=found.pictured.path)


def _unpaired_facts(found: CollectionComparison) -> Iterator[ComparisonFact]:
    for side, paths in (("actual", found.only_actual), ("expected", found.only_expected)):
        if paths.count:
            listing = _listing(paths.first, paths.count)
            yield ComparisonFact(f"only in {side}", (listing,), alarming=True)
    if found.hint:
        yield _fact("likely cause", found.hint)
    if found.left_out.count:
        listing = _listing(found.left_out.first[:_LISTED_ENTRIES], found.left_out.count)
        yield _fact("left out", f"{listing} (on one side only, and not a weight)")
    if keys := found.metadata_keys:
        yield _fact("metadata differs", _listing(keys[:_LISTED_KEYS], len(keys)))


def _listing(first: tuple[str, ...], count: int) -> str:
    return ", ".join([*first, *[f"and {count - len(first):,} more"] * (count > len(first))])


def _disagreement_facts(found: CollectionComparison) -> Iterator[ComparisonFact]:
    """Where the first few entries have a NaN or an inf that the other side lacks."""
    for name, label in SPECIALS.items():
        located = [
            (entry, places)
            for entry in found.listed
            if entry.pair.difference and (places := entry.pair.difference.disagreements.get(name))
        ]
        for entry, places in located[:_LISTED_ENTRIES]:
            line = _places(places, (" in ", _link(entry)))
            is_cut = len(located) > _LISTED_ENTRIES and entry is located[_LISTED_ENTRIES - 1][0]
            line += ("; and in other entries",) * is_cut
            yield ComparisonFact(label, line, alarming=True, key=entry.path)


def _link(entry: ComparedEntry) -> Span:
    """The entry's path, as a link to its first mismatch."""
    first = entry.pair.difference.first if entry.pair.difference else ()
    return Span(entry.path, index=first[0].index if first else None)


def _fact(label: str, *pieces: Span | str) -> ComparisonFact:
    return ComparisonFact(label, tuple(filter(None, pieces)))
