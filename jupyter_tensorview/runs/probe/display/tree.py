"""Lays out a run as the tree of its modules, and gives a front end the ops that it leaves out."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from ....document.code import source_code
from ....document.line import Line, Span, line_of
from ....document.payload import Json
from ....document.report import ReportBlock
from ....document.table import (
    Cell,
    Table,
    TableColumn,
    TableEntry,
    TableGap,
    TableRow,
    part_payload,
)
from ....document.table.document import listed_rows
from ....document.table.tree import TreeNode, tree_rows
from ....document.words import format_bytes, format_count, shortened
from ....graphs.expressions import quote
from ....graphs.lines import type_text
from ....tensors.display.statistics import format_statistic
from ....tensors.histogram import Histogram, histogram_of
from ....tensors.live.handles import PartProvider
from ....tensors.scan.statistics import Statistics
from ....tensors.source import Source
from ...layers.display import faint_line, format_flops, format_parameters
from ...layers.model import LayerNode, Nesting, RunValue, bytes_of, root_of
from ...layers.places import format_layer, short_label
from ...values.model import KeptRun
from ...values.replay import open_value
from ..history import ModuleReturn, RecordedOp
from ..program import Entry
from . import phrases
from .listing import MOST_SAVED, PAGE, OpRows, count_ops, flops_of, fused_attention_in, source_text

#: The most lines that a threshold unfolds. Each takes about 1 kB of the output.
_MOST_UNFOLDED = 400
_OPEN_LINES, _MOST_BOUNDARY_ROWS, _MOST_FOUND, _BINS, _LONGEST_CLASS = 30, 4, 200, 24, 28
#: The outputs of repeats are said to vary if their peaks differ by this factor.
_NOTABLE_RATIO = 3
_PART = re.compile(r"(\d{1,9})(?::(\d{1,9}):(\d{1,9}))?")
_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")
_EACH = "each of "
_FUSED_ATTENTION = "Attention is fused, so its weights are not computed."
_HOW_TO_UNFUSE = (
    'To see them, load a transformers model with attn_implementation="eager", or call under '
    "torch.nn.attention.sdpa_kernel(SDPBackend.MATH)."
)
_HOW_TO_UNFUSE_LAYER = "First call torch.backends.mha.set_fastpath_enabled(False)."


@dataclass(frozen=True)
class _Part:
    """What a row stands for: a module, or only the ops that it ran between its children."""

    node: LayerNode
    is_own_ops: bool = False


class _LargeRunTable(Table):
    """Its payload leaves the repeats one by one to the kernel: they are most of a model's rows."""

    def to_json(self) -> Json:
        return Table.to_json(replace(self, entries=tuple(map(_without_repeats, self.entries))))


class RunTree(PartProvider):
    """A subclass may give other facts of each module."""

    def __init__(self, ops: OpRows) -> None:
        self.ops, self.program = ops, ops.program

    @cached_property
    def nodes(self) -> list[LayerNode]:
        return [*self.program.layers.walk()]

    @cached_property
    def _names(self) -> dict[Nesting, str]:
        """The name by which a front end asks for each module's listing."""
        return {node.nesting: str(number) for number, node in enumerate(self.nodes)}

    @cached_property
    def _marked(self) -> set[Nesting]:
        ops = self.program.ops
        return {ops[index].nesting for index in self.ops.marks if index in ops}

    def table(self, threshold: int | None = None) -> Table:
        """With a `threshold`, all is open in a run of up to so many ops."""
        program, whole = self.program, self.program.layers
        room = min(threshold or 0, _MOST_UNFOLDED)
        unfolds = len(program.entries) <= room
        # The data comes before a tree of parameters.
        sizes = Counter(root_of(each.name) for each in program.arguments)
        arguments = sorted(program.arguments, key=lambda each: sizes[root_of(each.name)])
        if whole.children:
            inner = self._layer_rows(unfolds, room)
            given = (self._value_row(x.name, "input", x) for x in arguments)
            returned = (self._value_row(f"output{path}", "", x) for path, x in program.results)
            columns = self.columns
        else:
            inner = tuple(self.ops.listing(self._entries(whole), "0", 0, max(room, PAGE)))
            given = (self.ops.row(short_label(x.name), x) for x in arguments)
            returned = (
                self.ops.row(short_label(f"return {x.name}"), x) for _, x in program.results
            )
            columns = self.ops.columns
        entries = (
            *_first_few(given, len(program.arguments), "more argument"),
            *inner,
            *_first_few(returned, len(program.results), "more output"),
        )
        kind = Table if room or len(program.entries) <= MOST_SAVED else _LargeRunTable
        return kind(columns, entries, search="search", sortable=False)

    def _layer_rows(self, unfolds: bool = False, room: int = 0) -> tuple[TableEntry, ...]:
        row_of = partial(self._row, self._listed(unfolds), unfolds)
        lines = max(room, 0 if self._marked else _OPEN_LINES)
        return tree_rows(self._children(self.program.layers, unfolds), row_of, lines)

    def attention_note(self) -> str:
        fused = fused_attention_in(self.program.entries)
        if not fused or self.program.dialect.startswith(("jax", "ONNX")):
            return _FUSED_ATTENTION if fused else ""
        note = f"{_FUSED_ATTENTION} {_HOW_TO_UNFUSE}"
        is_whole_layer = any(op.startswith(("_native", "_transformer")) for op in fused)
        return f"{note} {_HOW_TO_UNFUSE_LAYER}" if is_whole_layer else note

    def keys_note(self) -> str:
        """How to get a recorded layer's output, by the first of several alike if there are any."""
        paths = [node.layer.path for node in self.nodes[1:] if node.output]
        if not (self.ops.kept and paths):
            return ""
        path = next((each for each in paths if _starred(each) not in (each, "*")), paths[0])
        note = f"run[{quote(path)}] gives a layer's output"
        if _starred(path) not in (path, "*"):
            note += f", and run[{quote(_starred(path))}] a dict of them"
        return f"{short_label(note)}."

    @property
    def columns(self) -> tuple[TableColumn, ...]:
        named = TableColumn("layer"), TableColumn("class", priority=4), TableColumn("output")
        return *named, *self.figure_columns

    @property
    def figure_columns(self) -> tuple[TableColumn, ...]:
        return (
            TableColumn("params", numeric=True, priority=3),
            TableColumn("FLOPs", numeric=True, priority=2),
            TableColumn("bytes", numeric=True, priority=0),
            TableColumn("min … max", priority=None if self.ops.marks else 1),
        )

    def figures(self, values: Sequence[RunValue], parameters: str, flops: str) -> tuple[Cell, ...]:
        """The cells of `figure_columns`. Repeats have several values."""
        size = sum(bytes_of(value.type) for value in values)
        return parameters, flops, format_bytes(size) if size else "", _range_of(values)

    def variation(self, nodes: Sequence[LayerNode]) -> str:
        """What differs among repeats, whose classes, parameters and shapes are equal."""
        found = ["FLOPs vary"] if len({node.layer.flops for node in nodes}) > 1 else []
        peaks = [(_peak(node.output.statistics), node) for node in nodes if node.output]
        if peaks:
            (low, least), (high, most) = (pick(peaks, key=lambda x: x[0]) for pick in (min, max))
            if high > low * _NOTABLE_RATIO:
                top, bottom = _own_name(most), _own_name(least)
                times = format_statistic(high / low, 2) if low else ""
                found.append(f"{top} peaks {times}× {bottom}" if low else f"{bottom} is all 0")
        return ", ".join(found)

    def part(self, key: str, text: str) -> Json | None:
        if key == "search":
            return self._search(text.lower().split())
        if key.startswith(_EACH):
            rows = (x for x in listed_rows(self._layer_rows()) if _EACH + x.texts[0] == key)
            gap = next(filter(None, map(_repeats_of, rows)), None)
            return part_payload(gap.rows()) if gap and gap.rows else None
        found = _PART.fullmatch(key)
        if found is None or int(found[1]) >= len(self.nodes):
            return None
        node = self.nodes[int(found[1])]
        if found[2] is None:
            return part_payload(blocks=self._listing(node, PAGE))
        start, stop = int(found[2]), int(found[3])
        page = self.ops.listing(self._entries(node)[start:stop], found[1], start, PAGE * 3)
        return part_payload(page)

    def tensor(self, key: str) -> Source | None:
        return kept_value(self.ops.kept.run, key) if self.ops.kept else None

    def _entries(self, node: LayerNode) -> Sequence[Entry]:
        return self.program.listings.get(node.nesting, ())

    def _has_ops(self, node: LayerNode) -> bool:
        return not all(isinstance(entry, ModuleReturn) for entry in self._entries(node))

    def _listed(self, unfolds: bool) -> set[LayerNode]:
        """The modules whose ops are in the output: all of a small run, else one of each kind."""
        if unfolds or len(self.program.entries) <= MOST_SAVED:
            return set(self.nodes)
        listed = {node for node in self.nodes if node.nesting in self._marked}
        kinds, room = set(), MOST_SAVED // 2
        for node in self.nodes:
            kind = node.layer.class_name, _starred(node.layer.path)
            size = len(self._entries(node))
            if kind not in kinds and size <= room:
                listed.add(node)
                room -= size
            kinds.add(kind)
        return listed

    def _children(self, parent: LayerNode, unfolds: bool) -> tuple[TreeNode[_Part], ...]:
        children, path = [], parent.layer.path
        for node in parent.children:
            if not (node.output or node.children or self._has_ops(node)):
                continue
            layer = node.layer
            name = layer.path.removeprefix(f"{path}.") if path else layer.path
            form = layer.class_name, layer.parameters, layer.shape, layer.dtype, layer.calls
            is_marked = unfolds or (node.nesting in self._marked and not node.children)
            inside = self._children(node, unfolds) if node.children else ()
            labels = short_label(layer.path), short_label(name)
            children.append(TreeNode(*labels, form, _Part(node), inside, is_marked))
        if self._has_ops(parent):
            is_marked = unfolds or parent.nesting in self._marked
            labels = short_label(f"{path} own ops".lstrip()), "own ops"
            own = TreeNode(*labels, None, _Part(parent, True), (), is_marked)
            later = self._called_after_own_products(parent)
            children.insert(sum(each.data.node.layer.path not in later for each in children), own)
        return tuple(children)

    def _called_after_own_products(self, parent: LayerNode) -> set[str]:
        """Its own ops are listed before these children: attention comes before its projection."""
        before, after = set[str](), set[str]()
        has_product = False
        for entry in self._entries(parent):
            if isinstance(entry, ModuleReturn):
                after.add(entry.module.path)
            elif isinstance(entry, RecordedOp) and entry.call.flops and not entry.call.site.forward:
                before, after, has_product = before | after, set(), True
        return after - before if has_product else set()

    def _row(
        self, listed: set[LayerNode], unfolds: bool, parts: Sequence[TreeNode[_Part]]
    ) -> TableRow:
        nodes = [part.data.node for part in parts]
        first, is_own_ops = nodes[0], parts[0].data.is_own_ops
        row = self._own_ops_row(nodes) if is_own_ops else self._layer_row(nodes)
        if (first.children and not is_own_ops) or not self._has_ops(first):
            return row
        blocks: list[ReportBlock] = []
        if len(nodes) > 1:
            blocks.append(faint_line(f"in {short_label(first.layer.path)}, the first:"))
        if first not in listed:
            return replace(row, blocks=tuple(blocks), fetch=self._names[first.nesting])
        blocks += self._listing(first, len(self._entries(first)) if unfolds else PAGE)
        return replace(row, blocks=tuple(blocks), open=parts[0].marked)

    def _listing(self, node: LayerNode, most: int) -> list[ReportBlock]:
        entries = self._entries(node)
        rows = self.ops.listing(entries, self._names[node.nesting], 0, most)
        table = Table(self.ops.columns, tuple(rows), sortable=False)
        if fused_attention_in(entries):
            return [table, faint_line(self.attention_note())]
        return [table]

    def _layer_row(self, nodes: Sequence[LayerNode]) -> TableRow:
        """For one module, or with the totals of its repeats."""
        layers, first = [node.layer for node in nodes], nodes[0].layer
        outputs = [node.output for node in nodes if node.output]
        name = Span(shortened(first.class_name, _LONGEST_CLASS), "faint")
        parameters = format_parameters(sum(layer.parameters for layer in layers))
        flops = format_flops(sum(x.flops for x in layers), any(x.uncounted for x in layers))
        cells = (
            short_label(first.path),
            line_of(name, f"×{len(nodes):,}" if len(nodes) > 1 else None),
            short_label(type_text(outputs[0].type)) if outputs else "",
            *self.figures(outputs, parameters, flops),
        )
        key, code = self.ops.handle(nodes[0].output if len(nodes) == 1 else None, first.path)
        calls = f"{first.calls:,} calls" if first.calls > 1 else ""
        # It is said once, of the blocks that repeat, and not again of each part of them.
        are_siblings = len(nodes) > 1 and nodes[0].nesting[:-1] == nodes[-1].nesting[:-1]
        varies = self.variation(nodes) if are_siblings and not self._marked else ""
        remark = ", ".join(filter(None, [calls, varies]))
        return TableRow(cells, remark=remark, histogram=_histogram(nodes), key=key, key_label=code)

    def _own_ops_row(self, nodes: Sequence[LayerNode]) -> TableRow:
        ops = [each for each in self._entries(nodes[0]) if isinstance(each, RecordedOp)]
        ranked = sorted(ops, key=lambda op: (op.call.kind != "compute", op.call.flops == 0))
        first, *others = {**{op.call.op: 0 for op in ranked}, **count_ops(self._entries(nodes[0]))}
        names = textwrap.shorten(", ".join([first, *others]), _LONGEST_CLASS, placeholder=" …")
        names = names if first in names else first
        flops = sum(n.layer.flops - sum(each.layer.flops for each in n.children) for n in nodes)
        figures = self.figures((), "", format_flops(flops, any(x.call.flops is None for x in ops)))
        return TableRow(("", Span(shortened(names, _LONGEST_CLASS), "faint"), "", *figures))

    def _value_row(self, name: str, kind: str, value: RunValue, flops: str = "") -> TableRow:
        key, code = self.ops.handle(value, name)
        what = Span(shortened(kind, _LONGEST_CLASS), "faint"), short_label(type_text(value.type))
        cells = short_label(name), *what, *self.figures([value], "", flops)
        return TableRow(cells, key=key, key_label=code)

    def _search(self, words: Sequence[str]) -> Json:
        """The modules and ops that have every word. ``mul_3 =`` finds just that variable."""
        is_tree, is_variable = bool(self.program.layers.children), words[1:] == ["="]

        def matches(*texts: str) -> bool:
            text = " ".join(texts).lower()
            return all(word in text for word in words)

        def is_found(op: RecordedOp[RunValue]) -> bool:
            if is_variable:
                return any(each.name.lower() == words[0] for each in op.outputs)
            names, types = [x.name for x in op.outputs], [type_text(x.type) for x in op.outputs]
            flaws = [phrases.non_finite_text(x.statistics) for x in op.outputs]
            return matches(_path_of(op), *names, *types, *flaws)

        nodes = [n for n in self.nodes[1:] if matches(n.layer.path, n.layer.class_name)]
        ops = [*filter(is_found, self.program.ops.values())]
        rows: list[TableEntry] = [*map(self._found_layer, nodes[:_MOST_FOUND])]
        rows += map(self._found_op if is_tree else self.ops.op_row, ops[:_MOST_FOUND])
        if (more := len(nodes) + len(ops) - len(rows)) > 0:
            said = f"… and {format_count(more, 'more match', 'more matches')}: add a word"
            rows.append(TableGap((Span(said, "faint"),)))
        note = self.attention_note() if "softmax" in words else ""
        return part_payload(rows, [faint_line(note)] if note else [])

    def _found_layer(self, node: LayerNode) -> TableRow:
        fetch = self._names[node.nesting] if self._has_ops(node) else None
        return replace(self._layer_row([node]), fetch=fetch)

    def _found_op(self, op: RecordedOp[RunValue]) -> TableRow:
        value = op.outputs[0] if op.outputs else RunValue("", None, Statistics(exact=False))
        row = self._value_row(_path_of(op), value.name, value, flops_of(op))
        source = source_text(op.call.site)
        code = source_code([*([f"# {source}"] if source else []), self.ops.statement(op)])
        return replace(row, blocks=(code,))


def kept_value(run: KeptRun, key: str) -> Source | None:
    """The value that a row's key stands for."""
    found = _PART.fullmatch(key)
    return open_value(run, int(found[1])) if found and int(found[1]) < len(run.values) else None


def _repeats_of(row: TableRow) -> TableGap | None:
    """The line under a block that repeats, which unfolds to the repeats."""
    last = row.children[-1] if row.children else None
    return last if isinstance(last, TableGap) and not (last.summary or last.unfolds) else None


def _without_repeats(entry: TableEntry) -> TableEntry:
    if not (isinstance(entry, TableRow) and entry.children):
        return entry
    children = [*map(_without_repeats, entry.children)]
    if gap := _repeats_of(entry):
        children[-1] = TableRow((gap.fold_summary,), fetch=_EACH + entry.texts[0], is_summary=True)
    return replace(entry, children=tuple(children))


def _path_of(op: RecordedOp[RunValue]) -> str:
    """``h.3.attn/softmax``, or ``backward/h.3.attn/mm``."""
    site = op.call.site
    return "/".join(filter(None, ["backward" if site.forward else "", site.module, op.call.op]))


def _first_few(rows: Iterator[TableRow], count: int, noun: str) -> Iterator[TableEntry]:
    shown = list(islice(rows, _MOST_BOUNDARY_ROWS))
    yield from shown
    if count > len(shown):
        yield TableGap((Span(f"… {format_count(count - len(shown), noun)}", "faint"),))


def _range_of(values: Sequence[RunValue]) -> Line:
    statistics = sum((value.statistics for value in values), Statistics())
    if not (values and statistics.exact):
        return ()
    span, flaws = phrases.range_text(statistics), phrases.non_finite_text(statistics)
    badge = Span(flaws, max(value.alarm for value in values))
    return (span, " ", badge) if span and flaws else (badge,) if flaws else (span,)


def _starred(path: str) -> str:
    return _NUMBER.sub("*", path)


def _peak(statistics: Statistics) -> float:
    return max(abs(statistics.min or 0), abs(statistics.max or 0))


def _own_name(node: LayerNode) -> str:
    """Its path within the module that called it: ``h.10`` of ``gpt.h.10``."""
    caller = f"{node.nesting[-2].path}." if node.nesting[1:] else ""
    return format_layer(node.layer.path.removeprefix(caller))


def _histogram(nodes: Sequence[LayerNode]) -> Histogram | None:
    samples = [node.sample for node in nodes if node.sample is not None]
    outputs = [node.output.statistics.moments for node in nodes if node.output]
    moments = [*filter(None, outputs)]
    if not (samples and moments):
        return None
    low, high = min(each.low for each in moments), max(each.high for each in moments)
    sample = np.concatenate(samples)[:: len(samples)].astype(np.float64)
    ends = replace(moments[0], low=low, high=high)
    return histogram_of(sample[np.isfinite(sample)], ends, _BINS)
