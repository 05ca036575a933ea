"""The facts that are listed under the verdict of a comparison."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...document.line import Line, Span
from ...document.table import Table, TableColumn, TableRow
from ...document.words import format_count, format_index, format_shape, shortened
from ...tensors.display.statistics import format_statistic
from ...tensors.metadata import Metadata
from ...tensors.scan.statistics import Occurrences
from ...tensors.source import Index
from ..norms import Norms
from ..rounding import RoundingVerdict, rounding_of
from ..snapshot import (
    CollectionComparison,
    ComparedEntry,
    Difference,
    FirstFew,
    TensorComparison,
    ValuePair,
    first_few,
)
from ..tolerance import Tolerance
from ..verdict import Verdict

SPECIALS = {
    "nan_in_actual": "NaN only in actual",
    "nan_in_expected": "NaN only in expected",
    "inf": "inf disagreements",
    "mask": "masked on one side",
    "nan_in_both": "NaN in both",
}
_LISTED_INDICES, _LISTED_ENTRIES, _LISTED_TOLERANCES = 3, 3, 4
_LONGEST_PATH, _LONGEST_LINE = 160, 400
_LABELS = {"different": Verdict.MISMATCH, "not compared": Verdict.INCOMPLETE, "note": Verdict.MATCH}
_LOWERED = "; atol is lowered for small values"
_AMONG_FINITE = " (of the finite pairs)"
#: The norms of fewer values than this add nothing to the values themselves.
_FEWEST_FOR_NORMS = 3


def fact_table(facts: Iterable[TableRow]) -> Table:
    return Table((TableColumn(""), TableColumn("", wraps=True)), tuple(facts), sortable=False)


def describe_side(side: Metadata | str) -> str:
    if not isinstance(side, Metadata):
        return side
    described = f"{side.framework} {shortened(side.dtype, 60)} {format_shape(side.shape)}"
    return "; ".join([described, *side.notes])


def tensor_facts(pair: TensorComparison) -> Iterator[TableRow]:
    labels = [each for each in pair.judged[:1] if each.reason and pair.difference]
    others = [*labels, *pair.judged[1:]]
    for label, verdict in _LABELS.items():
        said = [each for each in others if each.verdict is verdict and each.reason]
        yield from _listed_facts(label, first_few(said), verdict is Verdict.MISMATCH)
    yield _fact("actual", describe_side(pair.actual))
    yield _fact("expected", describe_side(pair.expected))
    difference = pair.difference
    if difference:
        usual = difference.tolerance.usual_atol
        yield _tolerance(difference.tolerance, _LOWERED if usual else "")
        if usual and difference.passes_usual_atol:
            yield _small_values("them", usual)
    if pair.relation:
        yield _fact("pattern", pair.relation)
    if difference:
        yield from _difference_facts(difference, rounding_of(pair))


def _difference_facts(
    difference: Difference, rounding: RoundingVerdict | None
) -> Iterator[TableRow]:
    specials, norms = dict(difference.specials), difference.norms
    for name, label in SPECIALS.items():
        if found := specials.get(name):
            yield _fact(label, *_places(found), alarm=name != "nan_in_both")
    among = _AMONG_FINITE if difference.disagreements else ""
    said = f": {rounding.text}" if rounding and not rounding.is_explained else ""
    yield from _norm_facts(norms, said + among)
    absolute, relative = difference.worst_absolute, difference.worst_relative
    if absolute and absolute.absolute:
        yield _fact("worst absolute error", *_located(absolute.absolute, absolute), among)
    if relative and relative.relative:
        yield _fact("worst relative error", *_located(relative.relative, relative))
    if norms.absolute_sum and difference.size > 1:
        yield _fact("mean absolute error", format_statistic(norms.absolute_sum / norms.count))


def _norm_facts(norms: Norms, remark: str) -> Iterator[TableRow]:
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


def _tolerance(tolerance: Tolerance, remark: str) -> TableRow:
    text = f"rtol={tolerance.rtol:g}, atol={tolerance.atol:.3g}"
    which = {"rtol": "atol by ", "atol": "rtol by "}.get(tolerance.given or "", "")
    basis = (
        f" ({which}default for {shortened(tolerance.basis, 60)}{remark})" if tolerance.basis else ""
    )
    return _fact("tolerance", text + basis)


def _located(error: float, pair: ValuePair) -> Line:
    return format_statistic(error), *_at(pair.index), f": {pair.actual} against {pair.expected}"


def _at(index: Index) -> Line:
    return (" at ", Span(format_index(index), index=index)) if index else ()


def _places(found: Occurrences, within: Line = ()) -> Line:
    """``7 at [0, 1], [2, 3], …``."""
    indices = [index for index in found.first[:_LISTED_INDICES] if index]
    links = [piece for index in indices for piece in (", ", _at(index)[1])][1:]
    more = [", …"] if found.count > len(indices) else []
    return f"{found.count:,}", *within, *([" at ", *links, *more] if indices else ())


def collection_facts(found: CollectionComparison) -> Iterator[TableRow]:
    yield from _listed_facts("renamed", found.renames)
    if found.repeats.count:
        yield _fact("stored once", _listing(found.repeats))
    yield from _listed_facts("different", found.other_differences, alarm=True)
    yield from _unpaired_facts(found)
    yield from _listed_facts("not compared", found.uncompared)
    yield from _listed_facts("not compared", found.other_uncompared)
    yield _fact("actual", found.actual_name)
    yield _fact("expected", found.expected_name)
    yield from _tolerance_facts(found)
    yield from _listed_facts("note", found.notes)
    yield from _disagreement_facts(found)
    yield from _norm_facts(found.norms, _AMONG_FINITE if found.disagreements else "")
    if found.first and found.differing > 1 and not found.ranked:
        yield _fact("first to differ", _link(found.first), key=found.first.path)
    if found.worst and (largest := found.worst.pair.largest_error) and largest[0]:
        line = (format_statistic(largest[0]), " in ", _link(found.worst), *_at(largest[1]))
        yield _fact("worst absolute error", *line, key=found.worst.path)
    if found.pictured and found.pictured.pair.relation:
        line = ("in ", _link(found.pictured), f", {found.pictured.pair.relation}")
        yield _fact("pattern", *line, key=found.pictured.path)


def _tolerance_facts(found: CollectionComparison) -> Iterator[TableRow]:
    """One for each default that applies, without those of integers beside others."""
    measured = (entry.pair.difference for entry in found.listed)
    differences = [each for each in measured if each and each.norms.count]
    changed = (each.tolerance for each in differences if each.norms.error)
    scaled = {tolerance.basis for tolerance in changed if tolerance.usual_atol}
    usual = dict.fromkeys(
        replace(each, atol=each.usual_atol or each.atol, usual_atol=None)
        for each in (difference.tolerance for difference in differences)
    )
    worth_saying = [each for each in usual if not _is_an_integer_dtype(each.basis)] or list(usual)
    for tolerance in worth_saying[:_LISTED_TOLERANCES]:
        yield _tolerance(tolerance, _LOWERED if tolerance.basis in scaled else "")
    if found.failed_by_scaled_atol:
        atol = max(each.tolerance.usual_atol or 0 for each in differences)
        yield _small_values(format_count(found.failed_by_scaled_atol, "entry", "entries"), atol)


def _is_an_integer_dtype(basis: str | None) -> bool:
    return (basis or "").startswith(("int", "uint", "bool"))


def _small_values(which: str, usual_atol: float) -> TableRow:
    remedy = f"atol={usual_atol:g} gives torch's verdict".replace("e-0", "e-")
    return _fact("small values", f"only the lower atol makes {which} differ; {remedy}")


def _unpaired_facts(found: CollectionComparison) -> Iterator[TableRow]:
    for side, paths in (("actual", found.only_actual), ("expected", found.only_expected)):
        if paths.count:
            yield _fact(f"only in {side}", _listing(paths, len(paths.first)), alarm=True)
    if found.hint:
        yield _fact("likely cause", found.hint)
    if found.left_out.count:
        yield _fact("left out", f"{_listing(found.left_out)} (on one side only, and not a weight)")


def _listed_facts(label: str, things: FirstFew[Any], alarm: bool = False) -> Iterator[TableRow]:
    """A line for each thing, under one label."""
    lines = [shortened(str(thing), _LONGEST_LINE) for thing in things.first]
    if things.count > len(lines):
        lines.append(f"and {things.count - len(lines):,} more")
    for at, line in enumerate(lines):
        yield _fact("" if at else label, line, alarm=alarm)


def _listing(paths: FirstFew[str], most: int = _LISTED_ENTRIES) -> str:
    listing = ", ".join(shortened(path, _LONGEST_PATH) for path in paths.first[:most])
    return f"{listing}, and {paths.count - most:,} more" if paths.count > most else listing


def _disagreement_facts(found: CollectionComparison) -> Iterator[TableRow]:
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
            line += ("; and in other entries",) if is_cut else ()
            yield _fact(label, *line, alarm=True, key=entry.path)


def _link(entry: ComparedEntry) -> Span:
    """The entry's path, as a link to its first mismatch."""
    first = entry.pair.difference.first if entry.pair.difference else ()
    return Span(entry.path, index=first[0].index if first else None)


def _fact(label: str, *pieces: Span | str, alarm: bool = False, key: str | None = None) -> TableRow:
    """`alarm` marks what no tolerance would excuse. `key` names the pair that the line indexes."""
    cells = (Span(label, "strong" if alarm else "faint"),), tuple(filter(None, pieces))
    return TableRow(cells, tint="nan" if alarm else "", key=key)
