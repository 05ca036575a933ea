"""Lays out a model as one tree: each layer with its class and settings, and its tensors."""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...document.line import Line, Span
from ...document.table import Table, TableColumn, TableRow
from ...document.table.tree import TreeNode, tree_rows
from ...tensors.analysis import Analysis
from ...tensors.histogram import Histogram
from ...tensors.scan.statistics import Statistics
from ..folding import total
from ..records import field_of
from ..snapshot import CollectionSnapshot, Entry, Gap, PlainRow, Row, RowGroup
from .findings import findings
from .record_table import records_row
from .rows import CollectionRows
from .totals import alarms, count_parameters, size_phrases, unvisited_text

#: Enough for all of a transformer, with one of its blocks.
_OPEN_LINES = 48
_MOST_ON_REQUEST = 1000
#: Two small layers that happen to be alike read better one by one.
_FEWEST_FOLDED = 6
#: A weight and a bias. A layer with more, such as a batch norm, would crowd out the other layers.
_FEW_TENSORS = 2


def layer_table(snapshot: CollectionSnapshot, rows: CollectionRows) -> Table:
    """It opens at the first row with NaN or inf."""
    marked = {row.path for row in snapshot.problems[:1] if not _may_be_mask(row)}
    nodes = [_node(entry, "", marked) for entry in snapshot.entries]
    room = max(_OPEN_LINES, min(rows.options.threshold or 0, _MOST_ON_REQUEST))
    entries = tree_rows(nodes, partial(_row, rows), room, _FEWEST_FOLDED)
    return Table((TableColumn("layer"), *rows.columns[1:]), entries)


def _may_be_mask(row: Row | PlainRow) -> bool:
    is_parameter = isinstance(row, Row) and row.role == "parameter"
    return not is_parameter and all(finding.kind == "inf" for finding in findings(row))


def _node(entry: Entry, parent: str, marked: Container[str]) -> TreeNode[Entry]:
    if isinstance(entry, Gap):
        return TreeNode(f"{parent}…", "…", entry.unsaved, entry)
    name = field_of(entry.path, parent)
    if not isinstance(entry, RowGroup):
        return TreeNode(entry.path, name, _form(entry), entry, marked=entry.path in marked)
    if entry.fields:
        return TreeNode(entry.path, name, entry.path, entry)
    # A container of one thing, such as the box around a flax parameter, needs no row.
    if len(entry.entries) == 1 and not (entry.is_layer or isinstance(entry.entries[0], Gap)):
        return _node(entry.entries[0], parent, marked)
    children = tuple(_node(each, entry.path, marked) for each in entry.entries)
    is_minor = len(children) > _FEW_TENSORS and not any(child.children for child in children)
    is_minor = is_minor and any(isinstance(each, Row) for each in entry.entries)
    form = entry.type_name, entry.settings
    return TreeNode(entry.path, name, form, entry, children, minor=is_minor)


def _form(row: Row | PlainRow) -> Hashable:
    """All that a row says besides its figures. A row for several repeats says it of each."""
    kinds = tuple(finding.kind for finding in findings(row))
    if isinstance(row, PlainRow):
        return row.text, row.full_text, kinds
    metadata, gradient = row.metadata, row.gradient_analysis
    is_zero = gradient is not None and gradient.statistics.zeros == gradient.statistics.size
    said = metadata.shape, metadata.dtype, metadata.device, metadata.type_name, metadata.gradient
    return said, kinds, is_zero, row.role, row.same_as, row.unavailable, row.own_repr


def _row(rows: CollectionRows, nodes: Sequence[TreeNode[Entry]]) -> TableRow:
    entries, first = [node.data for node in nodes], nodes[0].data
    if isinstance(first, Gap):
        return TableRow(("", (Span(unvisited_text(first.totals), "faint"),)))
    if isinstance(first, RowGroup):
        if first.fields:
            return records_row(first, rows)
        return TableRow(("", _layer_line(nodes)))
    if len(nodes) == 1 or isinstance(first, PlainRow):
        return rows.row(first, hidden=False)
    alike = [entry for entry in entries if isinstance(entry, Row)]
    together = replace(
        first,
        analysis=_merged([row.analysis for row in alike]),
        gradient_analysis=_merged([row.gradient_analysis for row in alike]),
        digits=None,
    )
    row = rows.row(together, hidden=False)
    remark = ", ".join(filter(None, [f"of all {len(nodes):,}", row.remark]))
    return replace(row, key=None, remark=remark if together.analysis else row.remark)


def _layer_line(nodes: Sequence[TreeNode[Entry]]) -> Line:
    """``12 × Block(settings) · 7,087,872 parameters each``."""
    groups = [node.data for node in nodes if isinstance(node.data, RowGroup)]
    first, repeats = groups[0], len({node.name for node in nodes})
    line: list[Span | str] = [
        f"{repeats:,} × {first.type_name}" if repeats > 1 else first.type_name
    ]
    if first.settings:
        line.append(Span(f"({first.settings})", "faint"))
    # The sizes of a layer with no layers in it are in its settings and its rows.
    sizes = []
    if not first.is_layer:
        sizes = size_phrases(first.totals)
    elif first.totals.parameters and any(isinstance(each, RowGroup) for each in first.entries):
        sizes = [count_parameters(first.totals)]
    if sizes:
        said = " · ".join(["", *sizes] if first.type_name else sizes)
        line.append(Span(f"{said} each" if len(nodes) > 1 else said, "faint"))
    if nodes[0].has_mark:  # it starts open, and the rows under it say what is wrong
        return tuple(line)
    return (*line, *alarms(total(group.totals for group in groups), " · "))


def _merged(analyses: Sequence[Analysis | None]) -> Analysis | None:
    known = [analysis for analysis in analyses if analysis]
    if len(known) < len(analyses):
        return None
    histograms = [analysis.histogram for analysis in known if analysis.histogram]
    return Analysis(
        sum((analysis.statistics for analysis in known), Statistics()),
        _merged_histogram(histograms) if len(histograms) == len(known) else None,
    )


def _merged_histogram(parts: Sequence[Histogram]) -> Histogram | None:
    """Over all their ranges, with the values of a bin taken to be spread evenly in it."""
    low, high = min(part.low for part in parts), max(part.high for part in parts)
    if not np.isfinite(high - low):
        return None
    edges = np.linspace(low, high, max(len(part.counts) for part in parts) + 1)
    reached = np.zeros(edges.size)
    for part in parts:
        own_edges = np.linspace(part.low, part.high, len(part.counts) + 1)
        reached += np.interp(edges, own_edges, np.cumsum([0, *part.counts]))
    counts = tuple(np.diff(reached.round()).astype(int).tolist())
    below, above = sum(part.below for part in parts), sum(part.above for part in parts)
    return Histogram(low, high, counts, below, above, sampled=True)
