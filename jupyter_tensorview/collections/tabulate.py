"""From the tree of a collection to its snapshot."""

from __future__ import annotations

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..options import Options
from ..tensors.scan.statistics import Statistics
from .folding import MOST_LINES, arrange
from .reading import FEW_TENSORS, analyze_all, first_aliases, take_digits, why_unread
from .snapshot import CollectionSnapshot, Entry, PlainRow, Row, RowGroup, Totals, unfolded
from .tree import Branch, Leaf, Other, flatten

_MOST_PROBLEMS = 10
_MOST_LINES_ON_REQUEST = 1000
_FEW_OTHERS = 32


def tabulate(
    tree: Branch, options: Options, *, pictures: bool
) -> tuple[CollectionSnapshot, dict[str, object]]:
    """The snapshot, and the tensors of the rows that it keeps, by path."""
    nodes = [node for node in flatten(tree) if isinstance(node, Leaf | Other)]
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    rows = _rows(leaves, options, pictures)

    def line_of(node: Leaf | Other) -> Row | PlainRow:
        if isinstance(node, Leaf):
            return rows[node]
        return PlainRow(node.path, node.describe(), _problem_of(node.value))

    def totals_of(node: Leaf | Other) -> Totals:
        return _row_totals(rows[node]) if isinstance(node, Leaf) else _other_totals(node)

    totals = {node: totals_of(node) for node in nodes}
    non_finite = [node for node in nodes if totals[node].with_nan or totals[node].with_inf]
    non_finite.sort(
        key=lambda node: _rank(totals[node], rows[node] if isinstance(node, Leaf) else None)
    )
    named = non_finite[:_MOST_PROBLEMS]
    most_lines = min(max(MOST_LINES, options.threshold or 0), _MOST_LINES_ON_REQUEST)
    entries, overall = arrange(tree, totals.__getitem__, line_of, set(named), most_lines)

    lines = {line.path: line for line in unfolded(entries) if isinstance(line, Row | PlainRow)}
    kept = [leaf for leaf in leaves if leaf.path in lines]
    digits = take_digits(kept, options)
    with_digits = {leaf.path: replace(rows[leaf], digits=shown) for leaf, shown in digits.items()}
    others = sum(node.items for node in nodes if isinstance(node, Other))
    is_small = len(leaves) <= FEW_TENSORS and others <= _FEW_OTHERS and not overall.unvisited
    collection = CollectionSnapshot(
        tree.type_name,
        overall,
        tuple(_replaced(entries, with_digits)),
        tuple(lines[node.path] for node in named),
        len(non_finite),
        devices=tuple(dict.fromkeys(filter(None, (row.metadata.device for row in rows.values())))),
        scanned=options.stats != "off",
        is_small_builtin=tree.builtin and is_small,
    )
    return collection, {leaf.path: leaf.tensor for leaf in kept}


def _rows(leaves: Sequence[Leaf], options: Options, pictures: bool) -> dict[Leaf, Row]:
    aliases = first_aliases(leaves)
    # A tied weight has one gradient, but a detached alias of it has none.
    gradients = {id(leaf.tensor): leaf.source.gradient() for leaf in leaves}
    sources = [leaf.source for leaf in leaves if aliases[leaf] is leaf]
    analyses = analyze_all([*sources, *filter(None, gradients.values())], options, pictures)
    return {
        leaf: Row(
            leaf.path,
            leaf.source.metadata,
            analysis=analyses.get(first.source),
            gradient_analysis=analyses.get(gradient)
            if (gradient := gradients[id(leaf.tensor)])
            else None,
            role=leaf.role,
            same_as=None if first is leaf else first.path,
            unavailable=why_unread(leaf.source, options),
        )
        for leaf, first in aliases.items()
    }


def _row_totals(row: Row) -> Totals:
    analyses = [analysis for analysis in (row.analysis, row.gradient_analysis) if analysis]
    statistics = sum((analysis.statistics for analysis in analyses), Statistics())
    counted = row.same_as is None
    return Totals(
        tensors=1,
        elements=(row.metadata.size or 0) * counted,
        nbytes=(row.metadata.nbytes or 0) * counted,
        shared=int(not counted),
        with_nan=int(statistics.nan.count > 0),
        with_inf=int(statistics.inf.count > 0),
        sampled=int(not all(analysis.statistics.exact for analysis in analyses)),
        opaque=int(row.metadata.kind == "other"),
        unread=int(row.unavailable is not None),
    )


def _other_totals(other: Other) -> Totals:
    problem = _problem_of(other.value)
    return Totals(
        others=1,
        opaque=int(other.opaque),
        with_nan=int(problem == "NaN"),
        with_inf=int(problem == "inf"),
    )


def _problem_of(value: Any) -> str | None:
    if not issubclass(type(value), float | complex | np.inexact):
        return None
    return "NaN" if cmath.isnan(value) else "inf" if np.isinf(value) else None


def _rank(totals: Totals, row: Row | None) -> int:
    """NaN among the values, then NaN in a gradient, then infinities, which masks hold by design."""
    if not totals.with_nan:
        return 2
    return int(row is not None and not (row.analysis and row.analysis.statistics.nan.count))


def _replaced(entries: Sequence[Entry], rows: dict[str, Row]) -> Iterator[Entry]:
    for entry in entries:
        if isinstance(entry, RowGroup):
            yield replace(entry, entries=tuple(_replaced(entry.entries, rows)))
        else:
            yield rows.get(entry.path, entry) if isinstance(entry, Row) else entry
