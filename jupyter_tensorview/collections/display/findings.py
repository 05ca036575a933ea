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


def findings(row: Row | PlainRow) -> list[NonFinite]:
    if isinstance(row, PlainRow):
        return list(_in_python_values(row))
    return [*_in_tensor(row.analysis, in_grad=False), *_in_tensor(row.gradient_analysis, True)]


def _in_python_values(row: PlainRow) -> Iterator[NonFinite]:
    for kind, found in zip(NAMES, (row.nan, row.inf), strict=True):
        if found.first:
            label = f"{'≥' * row.opaque}{found.count:,} {NAMES[kind]}"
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
        label = f"{'≥' * (not statistics.exact)}{found.count:,} {NAMES[kind]}{' in grad' * in_grad}"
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
    return (" at ", *listed, *[", …"] * (count > len(places))) if places else ()
