"""The tables of a comparison: the first mismatched values, and the pairs of two collections."""

from __future__ import annotations

from collections.abc import Sequence

from ...comparison.snapshot import CollectionComparison, TensorComparison, ValuePair
from ...tensors.metadata import Metadata
from ..line import Span
from ..statistics import format_statistic
from ..table.document import TableColumn, TableDocument, TableEntry, TableFold, TableGap, TableRow
from ..words import format_count, format_index, format_shape, shortened
from .facts import SPECIALS, describe_side, format_share

_MISMATCH_COLUMNS = (
    TableColumn("mismatch at"),
    *(TableColumn(title, True) for title in ("actual", "expected", "abs error", "rel error")),
)
_PAIR_COLUMNS = (
    *map(TableColumn, ("path", "shape", "dtype")),
    TableColumn("mismatched", True),
    TableColumn("max abs", True),
    TableColumn("at"),
    TableColumn("max rel", True),
)
#: With more pairs than this, those that match are folded away.
_FEW_PAIRS = 16


def mismatch_table(pair: TensorComparison) -> TableDocument | None:
    """``None`` for two finite scalars, whose facts say it all."""
    first = pair.difference.first if pair.difference else ()
    rows: list[TableEntry] = [_mismatch_row(at) for at in first if at.index or at.absolute is None]
    if not rows:
        return None
    more = pair.mismatched - len(rows)
    return TableDocument(_MISMATCH_COLUMNS, (*rows, *_gap(more, f"… and {more:,} more")))


def _mismatch_row(at: ValuePair) -> TableRow:
    errors = map(_figure, (at.absolute, at.relative))
    return TableRow((format_index(at.index), at.actual, at.expected, *errors))


def pair_table(found: CollectionComparison) -> TableDocument | None:
    folds = found.common > _FEW_PAIRS
    listed = [pair for pair in found.pairs if not (folds and _matches(pair))]
    entries: list[TableEntry] = [*_pair_rows(listed)]
    unlisted = found.differing - sum(pair.mismatched > 0 for pair in listed)
    entries += _gap(unlisted, f"… and {unlisted:,} more that differ, by less")
    matching = found.common - found.differing - found.uncompared
    if folds and matching:
        rows = _pair_rows([pair for pair in found.pairs if _matches(pair)])
        cut = matching - len(rows)
        inside: tuple[TableEntry, ...] = (
            *rows,
            *_gap(cut, f"… not listed: {_count_matching(cut)}"),
        )
        entries.append(
            TableFold((Span(_count_matching(matching), "faint"),), inside, in_text="summary")
        )
    return TableDocument(_PAIR_COLUMNS, tuple(entries)) if entries else None


def _matches(pair: TensorComparison) -> bool:
    return not (pair.mismatched or pair.why_not_compared)


def _count_matching(count: int) -> str:
    return format_count(count, "entry matches", "entries match")


def _gap(count: int, text: str) -> list[TableGap]:
    return [TableGap((Span(text, "faint"),))] if count else []


def _pair_rows(pairs: Sequence[TensorComparison]) -> list[TableRow]:
    # If every row differs, a tint would single out nothing.
    mixed = not all(pair.mismatched for pair in pairs)
    return [_pair_row(pair, mixed and pair.mismatched > 0) for pair in pairs]


def _pair_row(pair: TensorComparison, tinted: bool) -> TableRow:
    specials = pair.difference.specials if pair.difference else ()
    remark = ", ".join(f"{SPECIALS[name]}: {found.count:,}" for name, found in specials)
    return TableRow((pair.path, *_pair_cells(pair)), remark=remark, tint="nan" if tinted else "")


def _pair_cells(pair: TensorComparison) -> list[str]:
    actual, expected, difference = pair.actual, pair.expected, pair.difference
    both = f"{describe_side(actual)} against {describe_side(expected)}"
    if not (isinstance(actual, Metadata) and isinstance(expected, Metadata)):
        why = f" (not compared: {pair.why_not_compared})" if pair.why_not_compared else ""
        return [(both if pair.mismatched else describe_side(actual)) + why]
    if difference is None:
        return [f"{both}; {pair.why_not_compared}"]
    error, index = difference.largest_error or (None, ())
    count = f"{pair.mismatched:,}"
    return [
        format_shape(actual.shape),
        " / ".join(dict.fromkeys(shortened(side.dtype, 24) for side in (actual, expected))),
        f"{count} ({format_share(pair.mismatched, difference.size)})" if pair.mismatched else count,
        _figure(error),
        format_index(index) if error and index else "",
        _figure(difference.worst_relative.relative if difference.worst_relative else None),
    ]


def _figure(number: float | None) -> str:
    return "" if number is None else format_statistic(number)
