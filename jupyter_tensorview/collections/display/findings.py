"""The words for the NaN and the infinities of one row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...document.line import Line, Span
from ...document.words import format_index
from ...tensors.analysis import Analysis
from ..snapshot import PlainRow, Row

NAMES: dict[Literal["nan", "inf"], str] = {"nan": "NaN", "inf": "inf"}
_INDICES = 3


@dataclass(frozen=True)
class NonFinite:
    """The NaN, or the infinities, of one tensor, gradient or other entry."""

    kind: Literal["nan", "inf"]
    #: ``3 NaN in grad``.
    label: str
    #: `` at [0, 1], …``.
    where: Line = ()

    @property
    def line(self) -> Line:
        return (Span(self.label, self.kind), *self.where)


@dataclass(frozen=True)
class Problem:
    """A row with NaN, inf or an extreme value, named above the table."""

    path: str
    #: ``3 NaN at [0, 1], …``: one line for each kind of value, in the tensor and in its gradient.
    findings: tuple[Line, ...]
    #: The key of the row's tensor, if it is one.
    key: str | None = None

    @property
    def line(self) -> Line:
        said = (span for each in self.findings for span in (" ", *each))
        return (Span(self.path, "strong"), *said)


def findings(row: Row | PlainRow) -> list[NonFinite]:
    if isinstance(row, PlainRow):
        return list(_in_python_values(row))
    return [*_in_tensor(row.analysis, in_grad=False), *_in_tensor(row.gradient_analysis, True)]


def _in_python_values(row: PlainRow) -> Iterator[NonFinite]:
    for kind, found in zip(NAMES, (row.nan, row.inf), strict=True):
        if found.first:
            label = f"{'≥' if row.opaque else ''}{found.count:,} {NAMES[kind]}"
            yield NonFinite(kind, label, _at(found.first, found.count))
        elif found.count:
            yield NonFinite(kind, NAMES[kind])


def _in_tensor(analysis: Analysis | None, in_grad: bool) -> Iterator[NonFinite]:
    if analysis is None:
        return
    statistics = analysis.statistics
    for kind, found in zip(NAMES, (statistics.nan, statistics.inf), strict=True):
        if not found.count:
            continue
        count = f"{found.count:,}" if statistics.exact else f"≥{found.count:,}"
        label = f"{count} {NAMES[kind]} in grad" if in_grad else f"{count} {NAMES[kind]}"
        # The kernel holds the tensor and not its gradient, so only the tensor's indices link.
        places = [
            Span(format_index(index), index=None if in_grad else index)
            for index in found.first[:_INDICES]
            if index
        ]
        everywhere = statistics.exact and found.count == statistics.size > 1
        yield NonFinite(
            kind, label, (" (every value)",) if everywhere else _at(places, found.count)
        )


def _at(places: Sequence[Span | str], count: int) -> Line:
    listed = [piece for place in places for piece in (", ", place)][1:]
    if count > len(places):
        listed.append(", …")
    return (" at ", *listed) if places else ()
