"""The tables of a comparison: the first mismatched values, and the pairs of two collections."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from ...document.line import Line, Span
from ...document.table import Table, TableColumn, TableEntry, TableFold, TableGap, TableRow
from ...document.words import format_count, format_index, format_shape, shortened
from ...tensors.display.statistics import format_share, format_statistic
from ..rounding import rounding_of
from ..snapshot import (
    CollectionComparison,
    ComparedEntry,
    TensorComparison,
    ValuePair,
    relative_error,
)
from ..verdict import Verdict
from .facts import SPECIALS, describe_side

_MISMATCH_COLUMNS = (
    TableColumn("mismatch at"),
    *(TableColumn(title, True) for title in ("actual", "expected", "abs error", "rel error")),
)
_PAIR_COLUMNS = (
    TableColumn("path"),
    TableColumn("shape", priority=4),
    TableColumn("dtype", priority=3),
    TableColumn("mismatched", True),
    TableColumn("rel L2", True),
    TableColumn("max abs", True),
    TableColumn("at", priority=2),
    TableColumn("max rel", True, priority=1),
)
#: With more pairs than this, those that match are folded away.
_FEW_PAIRS = 16


def mismatch_table(pair: TensorComparison) -> Table | None:
    """``None`` for two finite scalars, whose facts say it all."""
    first = pair.difference.first if pair.difference else ()
    rows: list[TableEntry] = [_mismatch_row(at) for at in first if at.index or at.absolute is None]
    if not rows:
        return None
    more = pair.mismatched - len(rows)
    if more:
        rows.append(TableGap(_faint(f"… and {more:,} more")))
    return Table(_MISMATCH_COLUMNS, tuple(rows), sortable=False)


def _mismatch_row(at: ValuePair) -> TableRow:
    index, errors = Span(format_index(at.index), index=at.index), (at.absolute, at.relative)
    return TableRow((index, at.actual, at.expected, *map(_figure, errors)))


def pair_table(found: CollectionComparison) -> Table | None:
    folds = found.common > _FEW_PAIRS
    listed = [entry for entry in found.listed if not (folds and _matches(entry))]
    # If every row differs, a tint would single out nothing.
    tints = not all(map(_differs, listed))
    entries: list[TableEntry] = [_pair_row(entry, tints) for entry in listed]
    differing = found.differing - sum(map(_differs, listed))
    uncompared = found.uncompared.count - sum(not (_matches(e) or _differs(e)) for e in listed)
    counts = {"differ, by less": differing, "were not compared": uncompared}
    said = [f"{count:,} more that {what}" for what, count in counts.items() if count]
    if said:
        rest = [entry for entry in found.unlisted if not _matches(entry)]
        entries.append(_gap(" and ".join(said), rest, differing + uncompared))
    if folds and (matching := found.common - found.differing - found.uncompared.count):
        entries.append(_matching_fold(found, matching))
    return Table(_PAIR_COLUMNS, tuple(entries)) if entries else None


def _matching_fold(found: CollectionComparison, count: int) -> TableFold:
    inside: list[TableEntry] = [_pair_row(entry) for entry in filter(_matches, found.listed)]
    if cut := count - len(inside):
        rest = list(filter(_matches, found.unlisted))
        inside.append(_gap(f"{cut:,} more", rest, cut))
    summary = format_count(count, "entry matches", "entries match")
    return TableFold(_faint(summary), tuple(inside), in_text="summary")


def _matches(entry: ComparedEntry) -> bool:
    return bool(entry.judged.verdict)


def _differs(entry: ComparedEntry) -> bool:
    return entry.judged.verdict is Verdict.MISMATCH


def _faint(text: str) -> Line:
    return (Span(text, "faint"),)


def _gap(text: str, unlisted: Sequence[ComparedEntry], count: int) -> TableGap:
    """For `count` entries, of which those that were kept can be unfolded, sorted and filtered."""
    rows = partial(map, _pair_row, unlisted) if unlisted else None
    return TableGap(_faint(f"… and {text}"), rows, count - len(unlisted), _faint(text))


def _pair_row(entry: ComparedEntry, tints: bool = False) -> TableRow:
    pair, difference = entry.pair, entry.pair.difference
    tint: Literal["", "nan"] = "nan" if tints and _differs(entry) else ""
    if difference is None or isinstance(pair.actual, str) or isinstance(pair.expected, str):
        return TableRow((entry.path, _unmeasured(entry)), tint=tint)
    error, index = difference.largest_error or (None, ())
    nans = [found.first[0] for name, found in difference.disagreements.items() if "nan" in name]
    if nans:  # the largest of the other errors would read as if it were the worst
        error, index = math.nan, min(nans)
    elif pair.mismatched and not error:
        index = difference.first[0].index
    has_norm = difference.norms.count or difference.disagreements
    change = relative_error(difference.norms, difference.disagreements) if has_norm else None
    relative = difference.worst_relative.relative if difference.worst_relative else None
    share = f" ({format_share(pair.mismatched, difference.size)})" if pair.mismatched else ""
    dtypes = dict.fromkeys(shortened(side.dtype, 24) for side in (pair.actual, pair.expected))
    cells = (
        entry.path,
        format_shape(pair.actual.shape),
        " / ".join(dtypes),
        f"{pair.mismatched:,}{share}",
        _figure(change, 3),
        _figure(error),
        Span(format_index(index), index=index) if index and (error or pair.mismatched) else "",
        _figure(relative),
    )
    errors = map(_nan_on_top, (change, error, None, relative))
    order = (None, difference.size, None, pair.mismatched, *errors)
    key = entry.path if difference.size > 1 else None
    return TableRow(cells, order, _remark(entry), tint, key=key)


def _remark(entry: ComparedEntry) -> str:
    difference, rounding = entry.pair.difference, rounding_of(entry.pair)
    specials = difference.specials if difference else ()
    said = [f"{SPECIALS[name]}: {found.count:,}" for name, found in specials]
    if rounding and rounding.is_explained:
        said.append("rounding")
    if entry.pairing.transposed:
        said.append("transposed")
    return ", ".join(filter(None, [entry.judged.reason, *said]))


def _unmeasured(entry: ComparedEntry) -> str:
    pair, reason = entry.pair, entry.judged.reason
    actual = describe_side(pair.actual)
    if _differs(entry):
        why = pair.why_not_compared if reason.startswith("shape") else reason
        both = f"{actual} against {describe_side(pair.expected)}"
        return f"{both}; {why}" if pair.why_not_compared else reason
    if not reason:
        return actual
    return f"{actual} ({reason})" if _matches(entry) else f"{actual} (not compared)"


def _nan_on_top(number: float | None) -> float | None:
    """For sorting, where a NaN is the worst error."""
    return math.inf if number is not None and math.isnan(number) else number


def _figure(number: float | None, digits: int = 4) -> str:
    if number is None:
        return ""
    return "NaN" if math.isnan(number) else format_statistic(number, digits)
