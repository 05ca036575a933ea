"""Lays out the row of one tensor, or of one value beside the tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...collections.snapshot import PlainRow, Row
from ...options import Options
from ...tensors.analysis import Analysis
from ...tensors.scan.moments import Moments
from ...tensors.snapshot import TensorSnapshot
from ..line import Line, Span, line_text
from ..statistics import format_mean, format_statistic, telling_digits
from ..table.document import TableColumn, TableEntry, TableRow, listed_rows
from ..tensor.layout import inline_values, lay_out_tensor
from ..words import format_bytes, format_index, format_shape, shortened

_FACTS = (
    TableColumn("path"),
    TableColumn("shape"),
    TableColumn("dtype"),
    TableColumn("bytes", True),
)
_STATISTICS = tuple(TableColumn(title, numeric=True) for title in ("min", "max", "mean", "std"))
_DIGITS = 3
#: About as wide as the four statistics, whose place the digits of a short tensor take.
_INLINE_WIDTH = 40
_UNFOLDED_DIGITS = 256
_INDICES = 3
#: Fewer values than this make no useful histogram.
_FEWEST_BINNED = 16
_USUAL_TYPES = ("ndarray", "Tensor", "Parameter", "Array", "ArrayImpl")
_NAMES = {"nan": "NaN", "inf": "inf"}


@dataclass(frozen=True)
class NonFinite:
    """The NaN, or the infinities, of one tensor or gradient."""

    kind: Literal["nan", "inf"]
    #: ``3 NaN in grad``.
    label: str
    #: `` at [0, 1], …``.
    where: Line = ()

    @property
    def line(self) -> Line:
        return (Span(self.label, self.kind), *self.where)


def columns_for(entries: Sequence[TableEntry]) -> tuple[TableColumn, ...]:
    """One column of values takes the place of the statistics if no row has any."""
    measured = any(len(row.cells) > len(_FACTS) + 1 for row in listed_rows(entries))
    return (*_FACTS, *(_STATISTICS if measured else [TableColumn("values")]))


def plain_row(row: PlainRow) -> TableRow:
    return _marked(TableRow((row.path, row.text)), findings(row))


def tensor_row(row: Row, options: Options, with_device: bool) -> TableRow:
    metadata, found = row.metadata, findings(row)
    inline = _inline_digits(row, options)
    analysis = row.analysis if options.stats != "off" else None
    moments = analysis.statistics.moments if analysis and inline is None else None
    figures = (
        _statistics(moments, options) if moments else [inline or _why_no_figures(row, analysis)]
    )
    nbytes = "" if metadata.nbytes is None else format_bytes(metadata.nbytes)
    facts = shortened(format_shape(metadata.shape), 80), shortened(metadata.dtype, 24), nbytes
    notes = [*(each.label for each in found), *_notes(row, moments is not None, with_device)]
    below = row.digits if inline is None and metadata.size != 0 else None
    laid_out = TableRow(
        (row.path, *facts, *figures),
        order=(None, metadata.size, None, metadata.nbytes),
        remark=", ".join(notes),
        histogram=row.histogram if moments and (metadata.size or 0) >= _FEWEST_BINNED else None,
        key=row.path,
        digits=lay_out_tensor(below, replace(options, trailer="off"), brief=True)
        if below
        else None,
        digits_label=_digits_label(below) if below else "",
    )
    return _marked(laid_out, found)


def _marked(row: TableRow, found: Sequence[NonFinite]) -> TableRow:
    if not found:
        return row
    worst = max(found, key=lambda finding: finding.kind == "nan").kind
    return replace(row, tint=worst, badge=_NAMES[worst])


def findings(row: Row | PlainRow) -> list[NonFinite]:
    if isinstance(row, PlainRow):
        return (
            [NonFinite("nan" if row.problem == "NaN" else "inf", row.problem)]
            if row.problem
            else []
        )
    return [
        *_findings(row.analysis, in_grad=False),
        *_findings(row.gradient_analysis, in_grad=True),
    ]


def _findings(analysis: Analysis | None, in_grad: bool) -> Iterator[NonFinite]:
    if analysis is None:
        return
    kinds: tuple[Literal["nan", "inf"], ...] = ("nan", "inf")
    for kind, found in zip(kinds, (analysis.statistics.nan, analysis.statistics.inf), strict=True):
        if not found.count:
            continue
        at_least = "" if analysis.statistics.exact else "≥"
        label = f"{at_least}{found.count:,} {_NAMES[kind]}{' in grad' * in_grad}"
        # The kernel holds the tensor and not its gradient, so only the tensor's indices link.
        places = [
            Span(format_index(index), index=None if in_grad else index)
            for index in found.first[:_INDICES]
            if index
        ]
        if analysis.statistics.exact and found.count == analysis.statistics.size:
            yield NonFinite(kind, label, (" (every value)",))
        else:
            yield NonFinite(kind, label, _at(places, more=found.count > len(places)))


def _at(places: Sequence[Span], more: bool) -> Line:
    listed = [piece for place in places for piece in (", ", place)][1:]
    return (" at ", *listed, *[", …"] * more) if places else ()


def _statistics(moments: Moments, options: Options) -> list[str]:
    digits = options.precision or _DIGITS
    fine = telling_digits(moments.low, moments.high, digits)
    return [
        format_statistic(moments.low, fine),
        format_statistic(moments.high, fine),
        format_mean(moments.mean, moments.std, fine),
        format_statistic(moments.std, digits),
    ]


def _why_no_figures(row: Row, analysis: Analysis | None) -> str:
    if row.unavailable or row.metadata.size == 0:
        return shortened(row.unavailable or "empty", 100)
    if analysis is None:
        return ""
    return "no finite value" if analysis.statistics.exact else "no finite value in a sample"


def _inline_digits(row: Row, options: Options) -> str | None:
    """All the values of a scalar or a vector, if they fit in the place of its statistics."""
    digits, shape = row.digits, row.metadata.shape or ()
    if not digits or digits.parts or len(shape) > 1:
        return None
    values = (
        inline_values(digits, options) if 0 < (row.metadata.size or 0) <= _INLINE_WIDTH else None
    )
    text = line_text(values) if values else None
    return text if text and len(text) <= _INLINE_WIDTH else None


def _digits_label(digits: TensorSnapshot) -> str:
    if digits.elided:
        return "corners"
    return "digits" if digits.excerpt and digits.excerpt.values.size > _UNFOLDED_DIGITS else ""


def _notes(row: Row, with_statistics: bool, with_device: bool) -> list[str]:
    metadata, analysis = row.metadata, row.analysis
    said: list[str | None] = [
        _gradient_state(row),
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
        return {"parameter": "frozen", "buffer": "buffer"}.get(row.role or "")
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
