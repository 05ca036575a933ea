"""Bounded snapshots of the inputs and outputs of an op, taken while they still exist."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...graphs.lines import type_text
from ...graphs.model import Value
from ...options import Options, without_axes
from ...tensors.metadata import widened
from ...tensors.readers.registry import source_of
from ...tensors.scan.passes import scan
from ...tensors.scan.result import ScanRequest
from ...tensors.scan.statistics import Statistics
from ...tensors.snapshot import TensorSnapshot, take_snapshot
from ...tensors.source import Index, Source
from ...tensors.summary import why_no_statistics
from ..events import NonFinite, Operand, ValueState
from ..op_families import ELEMENTWISE, op_family
from .wrong_elements import broadcasts

MOST_INPUTS = 5
_MOST_DIGITS = 64


@dataclass(frozen=True)
class OperandSnapshot:
    """An input or an output of a culprit. An input is as it was before the op ran."""

    value: Value
    statistics: Statistics
    #: Its positions among the op's arguments. An output's is -1.
    positions: tuple[int, ...]
    #: Only the first few origins have a snapshot, a device, and a count of negative values.
    snapshot: TensorSnapshot | None = None
    device: str = ""
    #: For an input of an elementwise op, its value where the output's first NaN or inf is.
    element: float | None = None
    #: As the program spells it, once the run has ended.
    name: str = ""
    #: For an input of an op that raised, the layer that it comes from.
    source: str = ""

    @property
    def type(self) -> str:
        return type_text(self.value.type)


def snapshot_operands(
    operands: Sequence[Operand],
    options: Options,
    *,
    full: bool,
    pictures: int,
    at: tuple[str, ValueState, NonFinite] | None = None,
) -> list[OperandSnapshot]:
    """Snapshots of the first few operands, preferring those with NaN or inf.

    Unless `full`, they hold only the type and statistics. At most `pictures` get a picture.
    `at` gives an op, its output, and the kind of value whose first occurrence is to be explained.
    """
    uses: dict[Value, list[Operand]] = {}
    for operand in operands:
        uses.setdefault(operand.state.value, []).append(operand)
    index = _first_bad_index(*at) if at and full else None
    # A `_foreach` op has many inputs, of which only those that fit its output matter.
    fitting = {value for value in uses if at and _broadcasts(value, at[1].value)}
    ranked = sorted(
        uses, key=lambda value: (uses[value][0].state.is_finite, not index or value not in fitting)
    )
    ranks = {value: rank for rank, value in enumerate(ranked[:MOST_INPUTS])}
    snapshots = []
    for value, (operand, *others) in uses.items():
        if value not in ranks:
            continue
        positions = tuple(each.position for each in (operand, *others))
        snapshot = OperandSnapshot(value, operand.state.statistics, positions)
        source = source_of(operand.tensor) if full else None
        if source is not None:
            snapshot = replace(snapshot, device=source.metadata.device or "")
        if source is not None and not why_no_statistics(source):
            if index is not None and value in fitting:
                snapshot = replace(snapshot, element=_element(source, index))
            snapshot = _with_values(snapshot, source, options, ranks[value] < pictures)
        snapshots.append(snapshot)
    return snapshots


def selected_branch(
    op: str, inputs: Sequence[Operand], output: ValueState, kind: NonFinite
) -> ValueState | None:
    """For a `where`, the input from which it took its first NaN or inf."""
    found = output.statistics.nan if kind == "nan" else output.statistics.inf
    if op.lower() != "where" or len(inputs) != 3 or not found.first:
        return None
    condition, if_true, if_false = inputs
    source = source_of(condition.tensor)
    if source is None or why_no_statistics(source):
        return None
    return (if_true if _element(source, found.first[0]) else if_false).state


def _first_bad_index(op: str, output: ValueState, kind: NonFinite) -> Index | None:
    """None unless the op is elementwise, so that the index means the same in its inputs."""
    found = output.statistics.nan if kind == "nan" else output.statistics.inf
    return found.first[0] if found.first and op_family(op) in ELEMENTWISE else None


def _broadcasts(given: Value, output: Value) -> bool:
    shape, target = (value.type.shape if value.type else None for value in (given, output))
    return shape is not None and target is not None and broadcasts(shape, target)


def _element(source: Source, index: Index) -> float | None:
    """The value that broadcasts to this index, if it is a real number."""
    if source.metadata.kind == "complex" or source.packed() is not None:
        return None
    along = zip(index[len(index) - len(source.shape) :], source.shape, strict=True)
    block = tuple(slice(at, at + 1) if length > 1 else slice(0, 1) for at, length in along)
    return float(np.asarray(widened(source.read(block))).item())


def _with_values(
    brief: OperandSnapshot, source: Source, options: Options, picture: bool
) -> OperandSnapshot:
    # An output is seen before autograd has marked it, so its state there would mislead.
    spelling = source.metadata.spelling
    suffixes = tuple(suffix for suffix in spelling.suffixes if "grad" not in suffix)
    spelling = replace(spelling, suffixes=suffixes)
    source.metadata = replace(source.metadata, gradient=None, spelling=spelling)
    statistics = scan(source, ScanRequest(negatives=True), exact=True).statistics
    options = replace(
        without_axes(options), threshold=_MOST_DIGITS, edgeitems=2, stats="auto", image=False
    )
    snapshot = take_snapshot(source, options, pictures=picture).analyzed()
    return replace(brief, statistics=statistics, snapshot=snapshot)
