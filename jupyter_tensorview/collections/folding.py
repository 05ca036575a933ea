"""Decides which rows of a long table are kept, and which of them fold together."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, TypeGuard

from .snapshot import Entry, Gap, PlainRow, Row, RowGroup, Totals
from .tree import Branch, Leaf, Node, Other, Unvisited, flatten

#: A table of up to this many lines is whole. A longer one is cut to five eighths of it.
MOST_LINES = 160
#: A branch of up to this many lines is listed whole or not at all.
_SMALL_BRANCH = 30
_SMALLEST_GROUP = 4
#: Fewer lines than this read better without folds among them.
_FEW_LINES = 16
_SEGMENT = re.compile(r"[./]?[^./\[]+(?=[./])")
_MOST_SEGMENTS = 12

LineOf = Callable[[Leaf | Other], Row | PlainRow]


def arrange(
    tree: Branch,
    totals_of: Callable[[Leaf | Other], Totals],
    line_of: LineOf,
    needed: Collection[Node],
    saved: Collection[Node],
    most_lines: int | None,
    records: Mapping[str, tuple[str, ...]],
) -> tuple[tuple[Entry, ...], Totals]:
    """The entries of a table, with the `needed` nodes among them, and its totals.

    A gap keeps the rows of those of its nodes that are `saved`. Without `most_lines` nothing
    is cut. Nor is a list of `records`, which counts as one line.
    """
    root = _measure(replace(tree, children=_by_prefix(tree)), totals_of, needed, records)
    if root.fields:
        return (_entry(root, root.lines, line_of, saved),), root.totals
    if most_lines is None:
        return tuple(_entries(root, root.lines, line_of, saved)), root.totals
    budget = root.lines if root.lines <= most_lines else most_lines * 5 // 8
    entries = tuple(_entries(root, budget, line_of, saved))
    return tuple(_with_useful_folds(entries, line_count(entries))), root.totals


def total(parts: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(*parts, strict=True)))


def _by_prefix(branch: Branch, segments: int = 0) -> tuple[Node, ...]:
    """The children, with neighbours such as ``h.0.weight`` and ``h.0.bias`` under one branch."""

    def prefix(node: Node) -> str | None:
        match = _SEGMENT.match(node.path, len(branch.path))
        return node.path[: match.end()] if match and segments < _MOST_SEGMENTS else None

    nested: list[Node] = []
    for path, run in groupby(branch.children, prefix):
        if path is None:
            nested += (
                replace(node, children=_by_prefix(node)) if isinstance(node, Branch) else node
                for node in run
            )
        else:
            shared = Branch(path, "", tuple(run))
            nested.append(replace(shared, children=_by_prefix(shared, segments + 1)))
    return tuple(nested)


class _Measured(NamedTuple):
    node: Node
    totals: Totals
    needed: bool
    lines: int = 1
    children: Sequence[_Measured] = ()
    fields: tuple[str, ...] = ()


def _measure(
    node: Node,
    totals_of: Callable[[Leaf | Other], Totals],
    needed: Collection[Node],
    records: Mapping[str, tuple[str, ...]],
) -> _Measured:
    if isinstance(node, Unvisited):
        return _Measured(node, Totals(unvisited=node.count), needed=False)
    if not isinstance(node, Branch):
        return _Measured(node, totals_of(node), node in needed)
    children = [_measure(child, totals_of, needed, records) for child in node.children]
    if len(children) == 1 and not node.type_name:
        return children[0]
    totals = total(child.totals for child in children)
    if node.path in records:
        return _Measured(node, totals, True, 1, children, records[node.path])
    lines = sum(child.lines for child in children) or 1  # a layer may hold nothing
    return _Measured(node, totals, any(child.needed for child in children), lines, children)


def _entries(
    branch: _Measured, budget: int, line_of: LineOf, saved: Collection[Node]
) -> Iterator[Entry]:
    """A branch's entries in about `budget` lines. Needed rows are listed whatever the budget."""
    allotted = zip(branch.children, _allot(branch, budget), strict=True)
    for listed, run in groupby(allotted, lambda item: _is_listed(*item)):
        if listed:
            yield from (_entry(child, lines, line_of, saved) for child, lines in run)
        else:
            yield _gap([child for child, _ in run], None, line_of, saved)


def _entry(part: _Measured, lines: int, line_of: LineOf, saved: Collection[Node]) -> Entry:
    node = part.node
    if isinstance(node, Leaf | Other):
        return line_of(node)
    assert isinstance(node, Branch)
    if lines == 1 < part.lines and not part.needed:
        return _gap([part], node.path, line_of, saved)
    inner = tuple(_entries(part, part.lines if part.fields else lines, line_of, saved))
    return RowGroup(
        node.path, node.type_name, part.totals, inner, node.settings, node.is_layer, part.fields
    )


def _gap(
    parts: Sequence[_Measured], path: str | None, line_of: LineOf, saved: Collection[Node]
) -> Gap:
    totals = total(part.totals for part in parts)
    nodes = [
        node for part in parts for node in flatten(part.node) if not isinstance(node, Unvisited)
    ]
    rows = tuple(line_of(node) for node in nodes if node in saved)
    return Gap(totals, path, rows, len(nodes) - len(rows) + totals.unvisited)


def _is_listed(child: _Measured, lines: int) -> bool:
    return (lines > 0 or child.needed) and not isinstance(child.node, Unvisited)


def _allot(branch: _Measured, budget: int) -> list[int]:
    """Shares the lines among the children, listing a few in full and not a part of each."""
    sizes = [child.lines for child in branch.children]
    if branch.lines <= budget:
        return sizes
    # Where there is room, every child gets a line for its name and totals.
    least = int(len(sizes) <= budget // 2)
    lines, left = [least] * len(sizes), budget - least * len(sizes)
    # From both ends, three from the start for each one from the end.
    order = sorted(range(len(sizes)), key=lambda at: min(at, 3 * (len(sizes) - 1 - at) + 0.5))
    if least:  # small children come first, such as the step count beside a model
        order.sort(key=lambda at: sizes[at] > _SMALL_BRANCH)
    for rank, at in enumerate(order):
        extra = sizes[at] - least
        if sizes[at] > _SMALL_BRANCH:
            extra = min(extra, max(left // (len(order) - rank), _SMALL_BRANCH))
        if extra <= left:
            lines[at] += extra
            left -= extra
        elif not least:
            break
    return lines


def line_count(entries: tuple[Entry, ...]) -> int:
    return sum(line_count(each.entries) if _is_fold(each) else 1 for each in entries)


def _is_fold(entry: Entry) -> TypeGuard[RowGroup]:
    return isinstance(entry, RowGroup) and not entry.fields


def _with_useful_folds(entries: tuple[Entry, ...], around: int) -> Iterator[Entry]:
    """Dissolves groups too small to fold, and those that are most of the group around them."""
    for entry in entries:
        if not _is_fold(entry):
            yield entry
            continue
        lines = line_count(entry.entries)
        if around > _FEW_LINES and _SMALLEST_GROUP <= lines <= around * 3 / 4:
            yield replace(entry, entries=tuple(_with_useful_folds(entry.entries, lines)))
        else:
            yield from _with_useful_folds(entry.entries, around)
