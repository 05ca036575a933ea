"""From the tree of a collection to its snapshot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ..options import Options
from ..tensors.shown import ShownTensor, marks_of
from ..tensors.style import DEFAULT_STYLE
from .containers import head_and_tail
from .digits import FEW_TENSORS, are_tiny, take_digits, take_full_texts, take_more_digits
from .folding import MOST_LINES, arrange
from .outliers import outstanding
from .reading import analyze_all, first_aliases, why_unread
from .records import is_single, record_lists
from .snapshot import CollectionSnapshot, Entry, PlainRow, Row, RowGroup, Totals, unfolded
from .tree import Branch, Leaf, Other, branches_of, flatten

_MOST_PROBLEMS = 10
_MOST_LINES_ON_REQUEST = 1000
#: How many rows are kept for a front end to sort and filter, listed or not.
_MOST_SAVED = 5000
_FEW_OTHERS = 32
#: A live handle checks every value of a tensor this small for changes.
_CHECKED_WHOLE = 64
#: Up to this many entries that are not tensors are never cut: settings, a step count, names.
_KEPT_OTHERS = 20


def tabulate(
    tree: Branch, options: Options, *, pictures: bool
) -> tuple[CollectionSnapshot, dict[str, object]]:
    """The snapshot, and the tensors of the rows that it keeps, by path."""
    nodes = [node for node in flatten(tree) if isinstance(node, Leaf | Other)]
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    others = [node for node in nodes if isinstance(node, Other)]
    rows = _rows(leaves, options, pictures)
    totals: dict[Leaf | Other, Totals] = {leaf: _row_totals(row) for leaf, row in rows.items()}
    totals |= {other: _other_totals(other) for other in others}

    def line_of(node: Leaf | Other) -> Row | PlainRow:
        return rows[node] if isinstance(node, Leaf) else _plain_row(node)

    non_finite = [node for node in nodes if totals[node].with_nan or totals[node].with_inf]
    non_finite.sort(
        key=lambda node: _rank(totals[node], rows[node] if isinstance(node, Leaf) else None)
    )
    named = non_finite[:_MOST_PROBLEMS]
    outliers, largest = outstanding(rows)
    needed = {*named, *outliers, *(others if len(others) <= _KEPT_OTHERS else ())}
    saved = head_and_tail(nodes, _MOST_SAVED // 2, _MOST_SAVED // 2) if pictures else []
    most_lines = min(max(MOST_LINES, options.threshold or 0), _MOST_LINES_ON_REQUEST)
    has_layers = any(branch.is_layer for branch in branches_of(tree))
    # A cell takes the value of a scalar from its statistics.
    records = {} if options.stats == "off" else record_lists(tree)
    entries, overall = arrange(
        tree,
        totals.__getitem__,
        line_of,
        needed,
        set(saved),
        None if has_layers else most_lines,
        records,
    )

    lines = {line.path: line for line in unfolded(entries) if isinstance(line, Row | PlainRow)}
    in_cells = {
        node
        for branch in branches_of(tree)
        if branch.path in records
        for node in flatten(branch)
        if isinstance(node, Leaf) and is_single(node)
    }
    listed = [node for node in nodes if node.path in lines and node not in in_cells]
    lines = _with_values(lines, listed, options)
    without_digits = [
        node
        for node in (listed if pictures else [])
        if isinstance(node, Leaf) and not _shows_all(lines[node.path])
    ]
    if pictures and are_tiny(leaves):
        without_digits += (leaf for leaf in leaves if leaf.path not in lines)
    is_small = len(leaves) <= FEW_TENSORS and sum(other.items for other in others) <= _FEW_OTHERS
    collection = CollectionSnapshot(
        tree.type_name,
        overall,
        tuple(_replaced(entries, lines)),
        tuple(lines[node.path] for node in named),
        len(non_finite),
        outlier=largest,
        devices=tuple(dict.fromkeys(filter(None, (row.metadata.device for row in rows.values())))),
        settings=tree.settings,
        has_layers=has_layers,
        scanned=options.stats != "off",
        is_small_builtin=tree.builtin and is_small and not overall.unvisited,
        more_digits=take_more_digits(without_digits, options),
    )
    kept = (
        node for node in (*listed, *saved) if isinstance(node, Leaf) and node.tensor is not None
    )
    return collection, {leaf.path: _shown(leaf, rows[leaf]) for leaf in kept}


def _rows(leaves: Sequence[Leaf], options: Options, pictures: bool) -> dict[Leaf, Row]:
    aliases = first_aliases(leaves)
    # A tied weight has one gradient, but a detached alias of it has none.
    gradients = {id(leaf.tensor): leaf.source.gradient() for leaf in leaves if not leaf.stores}
    sources = [leaf.source for leaf in leaves if aliases[leaf] is leaf]
    analyses = analyze_all([*sources, *filter(None, gradients.values())], options, pictures)
    return {
        leaf: Row(
            leaf.path,
            leaf.source.metadata,
            analysis=analyses.get(first.source),
            gradient_analysis=analyses.get(gradient)
            if (gradient := gradients.get(id(leaf.tensor)))
            else None,
            role=leaf.role,
            same_as=None if first is leaf else first.path,
            unavailable=why_unread(leaf.source, options),
            is_storage=leaf.stores is not None,
        )
        for leaf, first in aliases.items()
    }


def _shown(leaf: Leaf, row: Row) -> object:
    """A large tensor comes with the positions that the table names, to notice if they change."""
    is_large = (row.metadata.size or 0) > _CHECKED_WHOLE
    return (
        ShownTensor(leaf.tensor, marks_of(row.analysis.statistics))
        if row.analysis and is_large
        else leaf.tensor
    )


def _plain_row(other: Other) -> PlainRow:
    value, cls = other.value, type(other.value)
    is_real = cls in (int, float) or issubclass(cls, np.integer | np.floating)
    is_real = is_real and not issubclass(cls, np.timedelta64)
    number = cast(float, value) if cls is int else float(cast(float, value)) if is_real else None
    return PlainRow(other.path, other.describe(), other.nan, other.inf, other.opaque, number)


def _with_values(
    lines: Mapping[str, Row | PlainRow], listed: Sequence[Leaf | Other], options: Options
) -> dict[str, Row | PlainRow]:
    """The listed rows, with the digits and the uncut texts that there is room for."""
    digits = take_digits([node for node in listed if isinstance(node, Leaf)], options)
    texts = take_full_texts(listed)
    filled = dict(lines)
    for node in listed:
        line = lines[node.path]
        if isinstance(node, Leaf) and isinstance(line, Row):
            filled[node.path] = replace(line, digits=digits.get(node), own_repr=texts.get(node))
        elif isinstance(line, PlainRow):
            filled[node.path] = replace(line, full_text=texts.get(node))
    return filled


def _shows_all(line: Row | PlainRow) -> bool:
    """Whether the row shows as many values as the tensor's own repr would."""
    if not isinstance(line, Row) or line.own_repr:
        return True
    digits = line.digits
    if digits is None:
        return False
    return (
        not digits.elided
        or digits.style.threshold > 0
        or (line.metadata.size or 0) > DEFAULT_STYLE.threshold
    )


def _row_totals(row: Row) -> Totals:
    metadata = row.metadata
    has_nan = has_inf = is_sampled = False
    for analysis in filter(None, (row.analysis, row.gradient_analysis)):
        has_nan |= analysis.statistics.nan.count > 0
        has_inf |= analysis.statistics.inf_count > 0
        is_sampled |= not analysis.statistics.exact
    is_counted = row.same_as is None and not row.is_storage
    elements = (metadata.size or 0) if is_counted else 0
    parameters = elements if row.role == "parameter" else 0
    return Totals(
        tensors=int(not row.is_storage),
        elements=elements,
        nbytes=(metadata.nbytes or 0) if is_counted else 0,
        shared=int(not (is_counted or row.is_storage)),
        parameters=parameters,
        trainable=parameters if metadata.gradient else 0,
        with_nan=int(has_nan),
        with_inf=int(has_inf),
        sampled=int(is_sampled),
        not_numeric=int(metadata.kind == "other"),
        unread=int(row.unavailable is not None),
    )


def _other_totals(other: Other) -> Totals:
    return Totals(
        others=1,
        opaque=int(other.opaque),
        with_nan=int(other.nan.count > 0),
        with_inf=int(other.inf.count > 0),
    )


def _rank(totals: Totals, row: Row | None) -> int:
    """NaN among the values, then NaN in a gradient, then infinities, which masks hold by design."""
    if not totals.with_nan:
        return 2
    return int(row is not None and not (row.analysis and row.analysis.statistics.nan.count))


def _replaced(entries: Sequence[Entry], lines: Mapping[str, Row | PlainRow]) -> Iterator[Entry]:
    for entry in entries:
        if isinstance(entry, RowGroup):
            yield replace(entry, entries=tuple(_replaced(entry.entries, lines)))
        else:
            yield lines[entry.path] if isinstance(entry, Row | PlainRow) else entry
