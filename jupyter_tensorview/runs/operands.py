"""Bounded snapshots of the inputs and outputs of an op, taken while they still exist."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..adapters.registry import source_of
from ..graphs.lines import type_text
from ..graphs.model import Value
from ..options import Options, without_axes
from ..tensors.scan.passes import scan
from ..tensors.scan.result import ScanRequest
from ..tensors.snapshot import take_snapshot
from ..tensors.summary import why_no_statistics
from .events import Operand
from .snapshot import OperandSnapshot

MOST_INPUTS = 5
_MOST_DIGITS = 64


def snapshot_operands(
    operands: Sequence[Operand], options: Options, *, full: bool, pictures: int
) -> list[tuple[Value, OperandSnapshot]]:
    """Snapshots of the first few operands, preferring those with NaN or inf.

    Unless `full`, they hold only the type and statistics. At most `pictures` get a picture.
    """
    operands = [*{each.state.value: each for each in operands[::-1]}.values()][::-1]
    ranked = sorted(range(len(operands)), key=lambda number: operands[number].state.is_finite)
    ranks = {number: rank for rank, number in enumerate(ranked[:MOST_INPUTS])}
    return [
        (operands[n].state.value, _snapshot(operands[n], options, full, ranks[n] < pictures))
        for n in sorted(ranks)
    ]


def _snapshot(operand: Operand, options: Options, full: bool, picture: bool) -> OperandSnapshot:
    state = operand.state
    brief = OperandSnapshot(
        "", type_text(state.value.type), state.statistics, position=operand.position
    )
    source = source_of(operand.tensor) if full else None
    if source is None or why_no_statistics(source):
        return brief
    # An output is seen before autograd has marked it, so its state there would mislead.
    spelling = source.metadata.spelling
    suffixes = tuple(suffix for suffix in spelling.suffixes if "grad" not in suffix)
    spelling = replace(spelling, suffixes=suffixes)
    source.metadata = replace(source.metadata, gradient=None, spelling=spelling)
    statistics = scan(source, ScanRequest(negatives=True), exact=True).statistics
    options = replace(
        without_axes(options), threshold=_MOST_DIGITS, edgeitems=2, stats="auto", image=False
    )
    snapshot = take_snapshot(source, options, pictures=picture)
    return replace(brief, statistics=statistics, snapshot=snapshot)
