"""Decides which rows of a long table are kept, and which of them fold together."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from .snapshot import Entry, Gap, Group, Row, Totals, Value, unfolded
from .tree import Branch, Leaf, Node, Other, Unvisited

#: A table of up to this many lines is whole. A longer one is cut to half as many.
MOST_LINES = 160
_SMALLEST_GROUP = 4
#: Fewer lines than this read better without folds among them.
_FEW_LINES = 16
_SEGMENT = re.compile(r"[./]?[^./\[]+(?=[./])")
_MOST_SEGMENTS = 12


def arrange(
    tree: Branch,
    totals_of: Callable[[Leaf | Other], Totals],
    line_of: Callable[[Leaf | Other], Row | Value],
    needed: Collection[Node],
    most_lines: int,
) -> tuple[tuple[Entry, ...], Totals]:
    """The entries of a table, with the `needed` nodes among them, and its totals."""
    root = _measure(replace(tree, children=_by_prefix(tree)), totals_of, needed)
    width = root.lines
    if root.lines > most_lines:
        target = most_lines // 2
        width = max(bisect_right(range(target), target, key=root.lines_at) - 1, 0)
    entries = tuple(_entries(root, width, line_of))
    return tuple(_with_useful_folds(entries, _lines(entries))), root.totals


def total(parts: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))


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


@dataclass(frozen=True)
class _Measured:
    node: Node
    totals: Totals
    needed: bool
    lines: int = 1
    children: Sequence[_Measured] = ()

    def kept(self, width: int) -> Iterator[_Measured | list[_Measured]]:
        """About `width` children, from both ends, with each run of the others as a list."""
        tail = (width + 2) // 4
        cut = range(width - tail, len(self.children) - tail)

        def is_kept(item: tuple[int, _Measured]) -> bool:
            position, child = item
            return not isinstance(child.node, Unvisited) and (child.needed or position not in cut)

        for keep, items in groupby(enumerate(self.children), is_kept):
            run = [child for _, child in items]
            if keep or (len(run) == 1 and isinstance(run[0].node, Leaf | Other)):
                yield from run
            else:
                yield run

    def lines_at(self, width: int) -> int:
        if not self.children:
            return 1
        parts = self.kept(width)
        return sum(1 if isinstance(part, list) else part.lines_at(width) for part in parts)


def _measure(
    node: Node, totals_of: Callable[[Leaf | Other], Totals], needed: Collection[Node]
) -> _Measured:
    if isinstance(node, Unvisited):
        return _Measured(node, Totals(unvisited=node.count), needed=False)
    if not isinstance(node, Branch):
        return _Measured(node, totals_of(node), node in needed)
    children = [_measure(child, totals_of, needed) for child in node.children]
    if len(children) == 1 and not node.type_name:
        return children[0]
    return _Measured(
        node,
        total(child.totals for child in children),
        any(child.needed for child in children),
        sum(child.lines for child in children),
        children,
    )


def _entries(
    branch: _Measured, width: int, line_of: Callable[[Leaf | Other], Row | Value]
) -> Iterator[Entry]:
    for part in branch.kept(width):
        if isinstance(part, list):
            yield Gap(total(child.totals for child in part))
        elif isinstance(part.node, Branch):
            inner = tuple(_entries(part, width, line_of))
            yield Group(part.node.path, part.node.type_name, part.totals, inner)
        elif not isinstance(part.node, Unvisited):
            yield line_of(part.node)


def _lines(entries: tuple[Entry, ...]) -> int:
    return sum(1 for _ in unfolded(entries))


def _with_useful_folds(entries: tuple[Entry, ...], around: int) -> Iterator[Entry]:
    """Dissolves groups too small to fold, and those that are most of the group around them."""
    for entry in entries:
        if not isinstance(entry, Group):
            yield entry
            continue
        lines = _lines(entry.entries)
        if around > _FEW_LINES and _SMALLEST_GROUP <= lines <= around * 3 / 4:
            yield replace(entry, entries=tuple(_with_useful_folds(entry.entries, lines)))
        else:
            yield from _with_useful_folds(entry.entries, around)
