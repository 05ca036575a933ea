"""Bounded snapshots of the tensors around a fault, taken while they still exist."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..graphs.lines import type_text
from ..graphs.model import Value
from ..options import Options, without_axes
from ..tensors.scan.passes import scan
from ..tensors.scan.result import ScanRequest
from ..tensors.snapshot import take_snapshot
from ..tensors.source import Source
from ..tensors.summary import why_no_statistics
from .reading import reading_of
from .records import Operand
from .snapshot import OperandSnapshot

MOST_INPUTS = 5
_MOST_DIGITS = 64


class Camera:
    def __init__(self, source_of: Callable[[object], Source | None], options: Options) -> None:
        self._source_of = source_of
        self._options = replace(
            without_axes(options), threshold=_MOST_DIGITS, edgeitems=2, stats="auto", image=False
        )

    def exhibits(
        self, operands: Sequence[Operand], *, closely: bool, pictures: int
    ) -> list[tuple[Value, OperandSnapshot]]:
        """Of the first few operands, the flawed ones before any other."""
        operands = [*{each.datum.value: each for each in operands[::-1]}.values()][::-1]
        ranked = sorted(enumerate(operands), key=lambda pair: pair[1].datum.reading.finite)
        chosen = {number: rank for rank, (number, _) in enumerate(ranked[:MOST_INPUTS])}
        return [
            (operands[n].datum.value, self._exhibit(operands[n], closely, chosen[n] < pictures))
            for n in sorted(chosen)
        ]

    def _exhibit(self, operand: Operand, closely: bool, picture: bool) -> OperandSnapshot:
        datum = operand.datum
        bare = OperandSnapshot(
            "", type_text(datum.value.type), datum.reading, position=operand.position
        )
        source = self._source_of(operand.tensor) if closely else None
        if source is None or why_no_statistics(source):
            return bare
        # An output is seen before autograd has marked it, so its state there would mislead.
        spelling = source.metadata.spelling
        suffixes = tuple(suffix for suffix in spelling.suffixes if "grad" not in suffix)
        spelling = replace(spelling, suffixes=suffixes)
        source.metadata = replace(source.metadata, gradient=None, spelling=spelling)
        statistics = scan(source, ScanRequest(negatives=True), exact=True).statistics
        snapshot = take_snapshot(source, self._options, pictures=picture)
        return replace(
            bare, reading=reading_of(statistics), statistics=statistics, snapshot=snapshot
        )
