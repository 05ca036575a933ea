"""Lays out the ops of one module as the rows of a table."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

from ....document.line import Line, Span
from ....document.table import Cell, TableColumn, TableEntry, TableRow
from ....document.words import format_count
from ....graphs.expressions import quote
from ....graphs.lines import type_text
from ...events import CallSite
from ...layers.display import format_flops
from ...layers.model import RunValue
from ...layers.places import clipped, short_label
from ...measure import DEFERRED
from ...values.keys import keys_of
from ...values.model import KeptRun
from ..history import CONTEXT, ModuleReturn, OmittedOps, RecordedOp
from ..program import Alarm, Entry, RecordedProgram
from . import phrases

#: A longer listing shows its ends and the ops around a mark. The rest opens in pages.
PAGE = 60
#: The pages of a listing up to this long are in the output, and those of a longer in the kernel.
MOST_SAVED = 200
_LONGEST_CODE, _MOST_TARGETS, _MOST_COUNTED = 200, 4, 3
_FUSED_ATTENTION = re.compile(r"attention|transformer_encoder_layer", re.IGNORECASE)


@dataclass(frozen=True)
class OpMark:
    label: str
    tone: Alarm


@dataclass(frozen=True, eq=False)
class KeptValues:
    """The values of a recorded run, which a click opens."""

    run: KeptRun
    #: Indexes of the run's values.
    numbers: Mapping[RunValue, int]

    @cached_property
    def _keys(self) -> Mapping[int, list[tuple[str, str]]]:
        """For each value its keys, each with the index that follows it if a key has several."""
        found: dict[int, list[tuple[str, str]]] = defaultdict(list)
        for key, values in keys_of(self.run).items():
            for call, value in enumerate(values):
                found[value].append((key, f"[{call}]" if len(values) > 1 else ""))
        return found

    def code_for(self, number: int, preferred: str) -> str:
        """By the preferred key if the value has it, else by that of its op."""
        keys = self._keys.get(number, [])
        fitting = [each for each in keys if each[0] == preferred]
        fitting = fitting or [each for each in keys if each[0] not in self.run.modules] or keys
        return f"run[{quote(fitting[0][0])}]{fitting[0][1]}" if fitting else ""


@dataclass(frozen=True, eq=False)
class OpRows:
    """A subclass may give other facts of each value."""

    program: RecordedProgram
    #: By the index of the op.
    marks: Mapping[int, OpMark] = field(default_factory=dict)
    kept: KeptValues | None = None

    @property
    def value_columns(self) -> tuple[TableColumn, ...]:
        if self.marks:
            return TableColumn("min … max", priority=0), TableColumn("mean ± std")
        return TableColumn("min … max"), TableColumn("mean ± std", priority=0)

    def value_cells(self, value: RunValue) -> tuple[Cell, ...]:
        """NaN and inf take the place of the mean, which says little beside them."""
        statistics = value.statistics
        flaws = phrases.non_finite_text(statistics)
        last = Span(flaws, value.alarm) if flaws else phrases.spread_text(statistics)
        return "" if statistics is DEFERRED else phrases.range_text(statistics), last

    @cached_property
    def columns(self) -> tuple[TableColumn, ...]:
        whole = self.program.layers.layer
        flops = [TableColumn("FLOPs", True, priority=1)] if whole.flops or whole.uncounted else []
        return TableColumn("op", wraps=True), TableColumn("output"), *flops, *self.value_columns

    def handle(self, value: RunValue | None, preferred: str = "") -> tuple[str | None, str]:
        """The key that a front end asks for, and the code that gives the value to the user."""
        if self.kept is None or value is None or value not in self.kept.numbers:
            return None, ""
        number = self.kept.numbers[value]
        return str(number), self.kept.code_for(number, preferred)

    def row(self, text: Cell, value: RunValue | None, flops: str = "") -> TableRow:
        cells: list[Cell] = [text, short_label(type_text(value.type)) if value else ""]
        if len(self.columns) > len(cells) + len(self.value_columns):
            cells.append(flops)
        cells += self.value_cells(value) if value else [""] * len(self.value_columns)
        key, code = self.handle(value)
        return TableRow(tuple(cells), key=key, key_label=code)

    def listing(
        self, entries: Sequence[Entry], name: str, start: int, most: int
    ) -> list[TableEntry]:
        """The entries from `start` of the listing that the kernel knows as `name`.

        Of more than `most`, some are folded away.
        """
        marks = [at for at, each in enumerate(entries) if getattr(each, "index", -1) in self.marks]
        head = CONTEXT if marks else most // 2
        shown = {*range(head), *range(len(entries) - CONTEXT, len(entries))}
        shown.update(at for mark in marks for at in range(mark - CONTEXT, mark + CONTEXT + 1))
        if len(entries) <= max(most, len(shown) + CONTEXT):
            return [*self._rows(entries)]
        rows: list[TableEntry] = []
        for is_shown, grouped in groupby(range(len(entries)), shown.__contains__):
            run = list(grouped)
            stretch = entries[run[0] : run[-1] + 1]
            if is_shown:
                rows += self._rows(stretch)
            elif len(entries) <= MOST_SAVED:
                inside = tuple(self._rows(stretch))
                rows.append(TableRow((_left_out(stretch, "left out"),), children=inside))
            else:
                key = f"{name}:{start + run[0]}:{start + run[-1] + 1}"
                rows.append(TableRow((_left_out(stretch, "left out"),), fetch=key))
        return rows

    def _rows(self, entries: Sequence[Entry]) -> Iterator[TableRow]:
        said = ""
        for entry in entries:
            if isinstance(entry, OmittedOps):
                yield TableRow((_left_out([entry], "left out, which only tv.record keeps"),))
            elif isinstance(entry, ModuleReturn):
                caller = f"{entry.nesting[-1].path}." if entry.nesting else ""
                call = f"{entry.module.path.removeprefix(caller)}(…)"
                code = Span(short_label(_assignment(entry.outputs, call)), "faint")
                yield self.row(code, _most_alarming(entry.outputs))
            else:
                source = source_text(entry.call.site)
                if source and source != said:
                    yield TableRow((Span(f"# {source}", "faint"),))
                said = source
                yield self.op_row(entry)

    def op_row(self, op: RecordedOp[RunValue]) -> TableRow:
        row = self.row(self.statement(op), _most_alarming(op.outputs), flops_of(op))
        mark = self.marks.get(op.index)
        if mark is None:
            return row
        first: Line = row.texts[0], " ", Span(f"◀ {mark.label}", mark.tone)
        # The op that raised has no output, so its inputs stand there.
        given = ", ".join(type_text(each.type) for each in op.inputs[:_MOST_TARGETS])
        cells = (first, *row.cells[1:]) if op.outputs else (first, short_label(given))
        return replace(row, cells=cells, tint=mark.tone)

    def statement(self, op: RecordedOp[RunValue]) -> str:
        if self.kept is None:
            code = self.program.code_of(op)
        else:
            pieces = self.kept.run.ops[op.index].code
            code = "".join(x if isinstance(x, str) else op.inputs[x].name for x in pieces)
        outputs = op.outputs[:1] if op.call.has_scratch else op.outputs
        rest = len(op.outputs) > len(outputs)
        return clipped(_assignment(outputs, code, rest), _LONGEST_CODE)


def flops_of(op: RecordedOp[RunValue]) -> str:
    return format_flops(op.call.flops or 0, op.call.flops is None)


def fused_attention_in(entries: Iterable[Entry]) -> set[str]:
    """The attention kernels that ran and did not return their weights, as a second output."""
    ops = [each for each in entries if isinstance(each, RecordedOp)]
    fused = {name for name in {op.call.op for op in ops} if _FUSED_ATTENTION.search(name)}
    return {
        op.call.op
        for op in ops
        if op.call.op in fused and not ("multi_head" in op.call.op and len(op.outputs) > 1)
    }


def source_text(site: CallSite) -> str:
    location = site.location.shortened() if site.location else None
    if site.forward:
        return f"the gradient of {site.forward}" + (f", {location}" if location else "")
    return f"{location}  {location.text}".rstrip() if location else ""


def count_ops(entries: Iterable[Entry]) -> Counter[str]:
    ops: Counter[str] = Counter()
    for entry in entries:
        if isinstance(entry, RecordedOp):
            ops[entry.call.op] += 1
        elif isinstance(entry, OmittedOps):
            ops += entry.ops
    return ops


def _left_out(entries: Sequence[Entry], how: str) -> Span:
    """``… 9,000 ops left out: 4,500 mul, 4,500 add``"""
    ops = count_ops(entries)
    if not ops:
        return Span(f"… {format_count(len(entries), 'call')} {how}", "faint")
    listed = [f"{times:,} {short_label(op)}" for op, times in ops.most_common(_MOST_COUNTED)]
    if len(ops) > len(listed):
        listed.append("…")
    return Span(f"… {format_count(ops.total(), 'op')} {how}: {', '.join(listed)}", "faint")


def _assignment(outputs: Sequence[RunValue], code: str, has_more: bool = False) -> str:
    targets = [each.name for each in outputs[:_MOST_TARGETS]]
    if has_more or len(outputs) > len(targets):
        targets.append("*_")
    return f"{', '.join(targets)} = {code}" if targets else code


def _most_alarming(values: Sequence[RunValue]) -> RunValue | None:
    return max(values, key=lambda value: ("", "inf", "nan").index(value.alarm), default=None)
