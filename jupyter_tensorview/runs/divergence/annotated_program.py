"""The tree of the actual run, with the error of each value and a strip of those errors."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...document.line import Span
from ...document.payload import Json
from ...document.report import Paragraph, ReportBlock
from ...document.table import Cell, TableColumn
from ...options import Options
from ...tensors.live.handles import OutOfReach, PartProvider
from ...tensors.source import Source
from ..events import EventStream
from ..layers.model import LayerNode, RunValue
from ..layers.places import short_label
from ..layers.tally import LayerTally
from ..probe.display.layout import summary_line
from ..probe.display.listing import KeptValues, OpMark, OpRows
from ..probe.display.strip import lay_out_strip
from ..probe.display.tree import RunTree, kept_value
from ..probe.history import OpHistory
from ..probe.program import ProgramBuilder
from ..probe.snapshot import Bar
from ..probe.strip import MOST_BARS
from ..values.model import KeptRun
from ..values.replay import Replay

LABEL = "First divergence"
_COLUMNS = TableColumn("error", numeric=True), TableColumn("against", priority=0)
_GONE = "The run is gone. Keep it in a variable to open its values."


@dataclass(frozen=True)
class ValueDistance:
    error: float
    #: The key of its counterpart in the expected run.
    counterpart: str


@dataclass(frozen=True, eq=False)
class _ErrorRows(OpRows):
    errors: Mapping[RunValue, ValueDistance] = field(default_factory=dict)

    @property
    def value_columns(self) -> tuple[TableColumn, ...]:
        return _COLUMNS

    def value_cells(self, value: RunValue) -> tuple[Cell, ...]:
        found = self.errors.get(value)
        if found is None:
            return "", ""
        return format_error(found.error), Span(short_label(found.counterpart), "faint")


class _ErrorTree(RunTree):
    ops: _ErrorRows

    @property
    def figure_columns(self) -> tuple[TableColumn, ...]:
        return _COLUMNS

    def figures(self, values: Sequence[RunValue], parameters: str, flops: str) -> tuple[Cell, ...]:
        """Repeats have the error of the worst."""
        errors = self.ops.errors
        worst = max((x for x in values if x in errors), key=lambda x: errors[x].error, default=None)
        return self.ops.value_cells(worst) if worst else ("", "")

    def variation(self, nodes: Sequence[LayerNode]) -> str:
        return ""


class AnnotatedProgram(PartProvider):
    """It keeps the run's ops, and not its values, alive. The tree is made when first shown."""

    def __init__(
        self,
        run: KeptRun,
        errors: Mapping[int, ValueDistance],
        points: Sequence[tuple[int, float]],
        blamed: int | None,
    ) -> None:
        """`errors` are by index of the run's values, and `points` by that of its ops, in order."""
        self._run, self._with_values = replace(run, blocks=()), weakref.ref(run)
        self._errors, self._bars, self.blamed = errors, _error_bars(run, points), blamed

    @cached_property
    def tree(self) -> RunTree:
        history, tally = OpHistory(keeps_all=True), LayerTally()
        replay = Replay(self._run, reads_values=False)
        builder = ProgramBuilder(replay.emit(EventStream([history, tally])), lambda _: "")
        program, states = builder.build(history, tally), replay.numbers()
        numbers = {value: states[state] for state, value in builder.values.items()}
        errors = {value: self._errors[n] for value, n in numbers.items() if n in self._errors}
        marks = {} if self.blamed is None else {self.blamed: OpMark(LABEL, "nan")}
        return _ErrorTree(_ErrorRows(program, marks, KeptValues(self._run, numbers), errors))

    def lay_out(self, options: Options) -> list[ReportBlock]:
        tree, bars, blamed = self.tree, self._bars, self.blamed
        reached = (n for n, bar in enumerate(bars) if blamed is not None and bar.stop > blamed)
        strip = lay_out_strip("relative error", bars, tree.program, marked=next(reached, None))
        return [*strip, Paragraph(summary_line(tree)), tree.table(options.threshold)]

    def part(self, key: str, text: str) -> Json | None:
        return self.tree.part(key, text)

    def tensor(self, key: str) -> Source | None:
        run = self._with_values()
        if run is None:
            raise OutOfReach(_GONE)
        return kept_value(run, key)


def _error_bars(run: KeptRun, points: Sequence[tuple[int, float]]) -> tuple[Bar, ...]:
    """Each bar stands for as many matched values as any other, and has their greatest error."""
    step = max(-(-len(points) // MOST_BARS), 1)
    bars = []
    for start in range(0, len(points), step):
        group = points[start : start + step]
        index, error = max(group, key=lambda point: point[1])
        backward = bool(run.ops[index].site.forward)
        peak = None if math.isinf(error) else error
        span = group[0][0], group[-1][0] + 1
        bars.append(Bar(*span, peak, False, peak is None, backward, index))
    return tuple(bars)


def format_error(error: float) -> str:
    """
    >>> [format_error(error) for error in (0.0, 4.4e-7, 0.01234, 1.41, 250.0)]
    ['0', '4e-07', '0.012', '1.4', '2e+02']
    """
    return f"{error:.2g}" if not error or 0.01 <= error < 99.5 else f"{error:.0e}"
