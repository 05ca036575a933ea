"""Lays out the row of one tensor, or of one value beside the tensors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...document.table import RowDetail, TableColumn, TableRow
from ...document.words import format_bytes, format_shape, printable, shortened
from ...options import Options
from ...tensors.display.document import TensorDocument
from ...tensors.display.statistics import format_mean, format_statistic, telling_digits
from ...tensors.display.tensor_layout import lay_out_digits, lay_out_tensor
from ...tensors.scan.moments import Moments
from ...tensors.snapshot import TensorSnapshot
from ..snapshot import CollectionSnapshot, PlainRow, Row
from .findings import NAMES, findings
from .totals import has_several_devices

_FACTS = (
    *map(TableColumn, ("path", "shape")),
    TableColumn("dtype", priority=4),
    TableColumn("bytes", numeric=True, priority=1),
)
_STATISTICS = (
    *(TableColumn(title, numeric=True) for title in ("min", "max")),
    TableColumn("mean", numeric=True, priority=3),
    TableColumn("std", numeric=True, priority=2),
)
_DIGITS = 3
#: About as wide as the four statistics, whose place the digits of a short tensor take.
_INLINE_WIDTH = 40
#: How many digits the rows of a table show between them, and how many each may always show.
_UNFOLDED_DIGITS, _FEW_DIGITS = 300, 16
#: A taller grid, such as a column of rewards, would push the next rows out of sight.
_UNFOLDED_LINES = 12
#: In characters: a repr up to the first length needs no fold, and up to the second text has it.
_UNFOLDED_REPR, _REPR_IN_TEXT = 300, 2000
#: Fewer values than this make no useful histogram.
_FEWEST_BINNED = 16
_USUAL_TYPES = ("ndarray", "Tensor", "Parameter", "Array", "ArrayImpl")
_ROLE_NOTES = {"buffer": "buffer", "packed": "packed", "attribute": "not in state_dict"}


def rows_for(snapshot: CollectionSnapshot, options: Options) -> CollectionRows:
    rows = [line for line in snapshot.lines if isinstance(line, Row)]
    measured = any(_moments(row, options) and not inline_digits(row, options) for row in rows)
    with_grids = sum(row.digits is not None and len(row.metadata.shape or ()) > 0 for row in rows)
    unfolded = max(_UNFOLDED_DIGITS // max(with_grids, 1), _FEW_DIGITS)
    states = {row.metadata.gradient for row in rows if row.role == "parameter"}
    devices = has_several_devices(snapshot)
    return CollectionRows(options, devices, measured, unfolded, states == {"requires_grad"})


@dataclass(frozen=True)
class CollectionRows:
    """Lays out rows, under what was decided for the whole table."""

    options: Options
    with_device: bool
    #: Otherwise every listed tensor shows its digits, in one column of values.
    has_statistics: bool
    #: More digits than this are folded under their row.
    most_unfolded: int
    #: Whether every parameter is trainable and has no gradient yet, which then goes without saying.
    all_untrained: bool

    @property
    def columns(self) -> tuple[TableColumn, ...]:
        return (*_FACTS, *(_STATISTICS if self.has_statistics else [TableColumn("values")]))

    def row(self, row: Row | PlainRow, hidden: bool) -> TableRow:
        """A row that is `hidden` in a closed fold does not fold its own text away as well."""
        found = findings(row)
        if isinstance(row, Row):
            laid_out = self._tensor_row(row, [each.label for each in found])
        else:
            laid_out = self._plain_row(row, hidden)
        if not found:
            return laid_out
        worst = max(found, key=lambda each: each.kind == "nan").kind
        return replace(laid_out, tint=worst, badge=NAMES[worst])

    def _plain_row(self, row: PlainRow, hidden: bool) -> TableRow:
        text, full = row.text, row.full_text or row.text
        if len(full) <= _UNFOLDED_REPR and "\n" not in full and not text.endswith("in part)"):
            text = full
        is_cut = full.split() != text.split()
        detail = RowDetail(full, open=hidden, in_text=len(full) <= _REPR_IN_TEXT)
        number = row.number
        order = () if number is None else (*[None] * 4, *self._order(number, number, number, 0))
        return TableRow((row.path, text), order, detail=detail if is_cut else None)

    def _tensor_row(self, row: Row, problems: list[str]) -> TableRow:
        metadata, options = row.metadata, self.options
        moments, inline = _moments(row, options), inline_digits(row, options)
        if moments and not inline and metadata.size == 1 and moments.low == moments.high:
            inline = format_statistic(moments.high, options.precision or 4)
        order: tuple[float | None, ...] = (None, metadata.size, None, metadata.nbytes)
        if moments:
            order += self._order(moments.low, moments.high, moments.mean, moments.std)
        is_ids = bool(row.analysis and row.analysis.ids)
        if moments and inline is None and self.has_statistics:
            figures = _statistics(moments, options)
            if is_ids:  # they measure nothing, so they have no mean or std
                figures[2:], order = ["", ""], order[:-2]
        elif moments:
            figures = [inline or " to ".join(_statistics(moments, options)[:2])]
        else:
            figures = [inline or _why_no_figures(row, options)]
        nbytes = "" if metadata.nbytes is None else format_bytes(metadata.nbytes)
        facts = shortened(format_shape(metadata.shape), 80), shortened(metadata.dtype, 24), nbytes
        is_binned = len(figures) > 1 and (metadata.size or 0) >= _FEWEST_BINNED
        below = row.digits if inline is None and metadata.size != 0 else None
        grid, folded = _digits_below(below, options, self.most_unfolded) if below else (None, None)
        if folded and is_ids:
            folded = replace(folded, open=True)
        state = None if self.all_untrained and row.role == "parameter" else _gradient_state(row)
        return TableRow(
            (row.path, *facts, *figures),
            order,
            ", ".join([*problems, *_notes(row, state, len(figures) > 1, self.with_device)]),
            histogram=row.analysis.histogram if row.analysis and is_binned else None,
            key=row.path,
            digits=grid,
            detail=_own_repr(row.own_repr, metadata.type_name) if row.own_repr else folded,
        )

    def _order(self, low: float, high: float, mean: float, std: float) -> tuple[float, ...]:
        """What a row sorts by under the columns that its one cell of values spans."""
        # JSON has no long double, and a bool is not one of its numbers.
        figures = [each if type(each) is int else float(each) for each in (low, high, mean, std)]
        return tuple(figures if self.has_statistics else figures[1:2])


def _own_repr(text: str, type_name: str) -> RowDetail:
    is_short = len(text) <= _REPR_IN_TEXT
    return RowDetail(text, type_name, open=is_short, in_text=is_short)


def _moments(row: Row, options: Options) -> Moments | None:
    # Statistics over a DataFrame's columns of several dtypes, such as ids and scores, mean little.
    is_mixed = row.own_repr is not None and bool(row.metadata.notes)
    if row.analysis is None or options.stats == "off" or is_mixed:
        return None
    return row.analysis.statistics.moments


def _statistics(moments: Moments, options: Options) -> list[str]:
    digits = options.precision or _DIGITS
    fine = telling_digits(moments.low, moments.high, digits)
    return [
        format_statistic(moments.low, fine),
        format_statistic(moments.high, fine),
        format_mean(moments.mean, moments.std, fine),
        format_statistic(moments.std, digits),
    ]


def _why_no_figures(row: Row, options: Options) -> str:
    if row.unavailable or row.metadata.size == 0:
        return shortened(row.unavailable or "empty", 100)
    if row.analysis is None or row.analysis.statistics.moments or options.stats == "off":
        return ""
    statistics = row.analysis.statistics
    found = "only NaN or inf" if statistics.has_nonfinite else "no values"
    return found if statistics.exact else f"{found} in a sample"


def inline_digits(row: Row, options: Options) -> str | None:
    """All the values of a scalar or a vector, if they fit in the place of its statistics."""
    snapshot, metadata = row.digits, row.metadata
    if not snapshot or snapshot.elided or snapshot.parts or snapshot.entries:
        return None
    is_short = len(metadata.shape or ()) <= 1 and 0 < (metadata.size or 0) <= _INLINE_WIDTH
    digits = lay_out_digits(snapshot, options) if is_short else None
    if digits is None:
        return None
    text = printable(f"[{', '.join(digits.cells)}]" if digits.axes else digits.cells[0])
    return text if len(text) <= _INLINE_WIDTH else None


def _digits_below(
    digits: TensorSnapshot, options: Options, most_unfolded: int
) -> tuple[TensorDocument | None, RowDetail | None]:
    """A few digits as a grid, or else folded as text, which takes a seventh of the bytes."""
    document = lay_out_tensor(digits, replace(options, trailer="off"), brief=True)
    excerpt = digits.excerpt
    shape = excerpt.values.shape if excerpt else ()
    is_few = math.prod(shape) <= most_unfolded and math.prod(shape[:-1]) <= _UNFOLDED_LINES
    if (
        excerpt is None
        or digits.entries is not None
        or digits.parts
        or (is_few and not digits.elided)
    ):
        return replace(document, in_row=True), None
    plain, label = document.plain(), "corners" if digits.elided else "digits"
    return None, RowDetail("\n".join([plain.literal, *plain.lines]), label, in_text=True)


def _notes(
    row: Row, gradient_state: str | None, with_statistics: bool, with_device: bool
) -> list[str]:
    if row.own_repr:  # its own repr has its name, and is not read as one dtype
        return []
    metadata, analysis = row.metadata, row.analysis
    said: list[str | None] = [
        gradient_state,
        _ROLE_NOTES.get(row.role or ""),
        metadata.device if with_device and metadata.device != "cpu" else None,
    ]
    # A subclass may give its numbers another meaning, such as a unit.
    said.append(None if metadata.type_name in _USUAL_TYPES else metadata.type_name)
    if row.same_as is not None:
        said.append(f"same as {row.same_as}")
    if analysis and with_statistics:
        statistics = analysis.statistics
        if metadata.kind == "float" and statistics.size > statistics.zeros >= max(
            statistics.size / 10, 10
        ):
            said.append(f"{statistics.zeros * 100 // statistics.size}% zeros")
        said.append("of magnitudes" if metadata.kind == "complex" else None)
    said.append("sampled" if analysis and not analysis.statistics.exact else None)
    return [shortened(note, 100) for note in (*said, *metadata.qualifiers, *metadata.notes) if note]


def _gradient_state(row: Row) -> str | None:
    state, analysis = row.metadata.gradient, row.gradient_analysis
    if state is None:
        return "frozen" if row.role == "parameter" and not row.is_storage else None
    statistics = analysis.statistics if analysis else None
    if statistics and (statistics.nan.count or statistics.inf.count):
        return None  # its finding says more
    if not (analysis and statistics and statistics.moments):
        return state
    if not analysis.statistics.exact:
        return f"{state} (sampled)"
    if statistics.zeros == statistics.size:
        return "grad all zero"
    moments = statistics.moments
    norm = math.hypot(moments.mean, moments.std) * math.sqrt(moments.count)
    return f"grad norm {format_statistic(norm, _DIGITS)}"
