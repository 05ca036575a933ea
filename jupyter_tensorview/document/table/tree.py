"""Rows for a tree of modules: repeated blocks fold, and about a screen of it starts open."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Generic, TypeVar

from ..line import Span
from .document import TableEntry, TableGap, TableRow

Data = TypeVar("Data")

#: About a screen of a notebook.
OPEN_LINES = 40
#: More lines than this, on show or folded, go to the payload's compressed rows.
_LISTED_LINES = 80
#: Of a node with more unlike children than this, the middle ones are not listed.
_MOST_CHILDREN = 60
#: What goes before and after the number of a name: ``3``, ``layer3``, ``[3]``.
_NUMBERED = re.compile(r"(.*?)(\d+)(\]?)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class TreeNode(Generic[Data]):
    """A module, or whatever else a row of the tree stands for."""

    #: The whole path, such as ``h.0.attn``, and its last part.
    path: str
    name: str
    #: Neighbours are repeats if this is equal in them and, name by name, in their descendants:
    #: the class and the settings, say.
    form: Hashable
    data: Data
    children: tuple[TreeNode[Data], ...] = ()
    #: Whether it must be on show. It is not folded into repeats, and its ancestors start open.
    marked: bool = False
    #: Whether its children are details, which start on show only if there is room to spare.
    minor: bool = False

    @cached_property
    def has_mark(self) -> bool:
        return self.marked or any(child.has_mark for child in self.children)

    @cached_property
    def structure(self) -> Hashable:
        return self.form, tuple((child.name, child.structure) for child in self.children)

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children)


#: Lays out the cells for one node, or for several repeats of it together. The tree then sets the
#: first cell, the label and the children, after any that the row has.
RowOf = Callable[[Sequence[TreeNode[Data]]], TableRow]


def tree_rows(
    nodes: Sequence[TreeNode[Data]],
    row_of: RowOf[Data],
    open_lines: int = OPEN_LINES,
    fewest_folded: int = 1,
) -> tuple[TableEntry, ...]:
    """The entries for some siblings and all that is under them.

    Repeats become one row, ``h.0–11``. Its children, such as ``h.*.attn``, each stand for that part
    of every repeat, and a last line unfolds to the repeats one by one. They fold only if that
    takes away `fewest_folded` nodes or more.
    """
    top = _Branch([], "", "", _branches([nodes], None, fewest_folded))
    _open(top, open_lines)
    return _entries(top, row_of, listed=True)


@dataclass(eq=False)
class _Branch(Generic[Data]):
    """One row to be: a node, or the same part of several repeats."""

    nodes: Sequence[TreeNode[Data]]
    path: str
    label: str
    children: list[_Branch[Data]] = field(default_factory=list)
    #: Gives the repeats that it stands for, one by one.
    repeats: Callable[[], list[_Branch[Data]]] | None = None
    open: bool = False
    #: Whether its children are in the static output, on show or folded.
    listed: bool = False

    @property
    def has_mark(self) -> bool:
        return any(node.has_mark for node in self.nodes)


def _branches(
    families: Sequence[Sequence[TreeNode[Data]]], parent: str | None, fewest: int
) -> list[_Branch[Data]]:
    """The children of one node, or of several alike whose common path is `parent`."""
    first, branches = families[0], []
    for run in _runs(first, fewest):
        nodes, start = [family[at] for family in families for at in run], first[run[0]]
        label = wildcard = start.name
        if len(run) > 1:
            before, low, after = _split(start.name)
            label = f"{before}{low}–{_split(first[run[-1]].name)[1]}{after}"
            wildcard = f"{before}*{after}"
        if parent is None:
            stem = start.path.removesuffix(start.name)
        else:
            stem = parent if label.startswith("[") else f"{parent}."
        inner = stem + wildcard if len(nodes) > 1 else None
        children = _branches([node.children for node in nodes], inner, fewest)
        branch = _Branch(nodes, stem + label if inner else start.path, label, children)
        if len(run) > 1 and parent is None:
            branch.repeats = partial(_one_by_one, nodes, fewest)
        branches.append(branch)
    return branches


def _one_by_one(nodes: Sequence[TreeNode[Data]], fewest: int) -> list[_Branch[Data]]:
    return [branch for node in nodes for branch in _branches([[node]], None, fewest)]


def _runs(siblings: Sequence[TreeNode[Data]], fewest: int) -> Iterator[list[int]]:
    """The positions of the siblings, with those of repeats together."""

    def key(at: int) -> Hashable:
        # Only numbered siblings repeat: `q_proj` and `k_proj` are alike, with different jobs.
        before, number, _ = _split(siblings[at].name)
        is_alone = siblings[at].has_mark or not number
        return at if is_alone else (before, siblings[at].structure)

    for _, grouped in groupby(range(len(siblings)), key):
        run = list(grouped)
        if (len(run) - 1) * siblings[run[0]].size >= fewest:
            yield run
        else:
            yield from ([at] for at in run)


def _split(name: str) -> tuple[str, ...]:
    found = _NUMBERED.fullmatch(name)
    return found.groups() if found else (name, "", "")


def _lines_under(branch: _Branch[Data]) -> int:
    return min(len(branch.children), _MOST_CHILDREN) + (branch.repeats is not None)


def _size(branch: _Branch[Data]) -> int:
    return _lines_under(branch) + sum(map(_size, branch.children))


def _chain(branch: _Branch[Data]) -> list[_Branch[Data]]:
    """A row and its only children, which open together: a closed one alone says nothing new."""
    only = branch.children[0] if len(branch.children) == 1 else None
    return [branch, *_chain(only)] if only and only.children else [branch]


def _open(top: _Branch[Data], open_lines: int) -> None:
    """Opens as much as fits in `open_lines`. If that is not all, marks have the tree to themselves.

    Most of the room goes to the upper levels, which say what parts a model has. The rest goes depth
    first, to show what such a part is, and last to details and to parts like one on show.
    """
    top.open, seen = True, set[Hashable]()
    shown = _lines_under(top)
    if any(child.has_mark for child in top.children) and _size(top) > open_lines:
        open_lines = 0
    for room, by_level, is_spare in (
        (open_lines * 2 // 3, True, False),
        (open_lines, False, False),
        (open_lines, False, True),
    ):
        pending = deque(top.children)
        while pending:
            branch = pending.popleft()
            chain = _chain(branch)
            node, lines = chain[-1].nodes[0], sum(map(_lines_under, chain))
            is_flat = not any(child.children for child in chain[-1].children)
            is_wanted = is_spare or not (node.minor or (node.structure in seen and not is_flat))
            fits = is_wanted and shown + lines <= room
            if branch.children and not branch.open and (fits or branch.has_mark):
                shown += lines
                seen.add(node.structure)
                for each in chain:
                    each.open = True
            if branch.open and by_level:
                pending.extend(branch.children)
            elif branch.open:
                pending.extendleft(reversed(branch.children))
    pending = deque([top])
    while pending:
        branch = pending.popleft()
        branch.listed = branch.open or shown + _lines_under(branch) <= _LISTED_LINES
        if branch.listed:
            shown += 0 if branch.open else _lines_under(branch)
            pending.extend(branch.children)


def _entries(parent: _Branch[Data], row_of: RowOf[Data], listed: bool) -> tuple[TableEntry, ...]:
    """Under a row that is not `listed`, all is compressed already and nothing more is cut."""
    children, ends = parent.children, _MOST_CHILDREN // 2

    def is_cut(at: int) -> bool:
        is_in_middle = ends <= at < len(children) - ends and not children[at].has_mark
        return listed and (is_in_middle or not parent.listed)

    entries: list[TableEntry] = []
    for cut, run in groupby(range(len(children)), is_cut):
        branches = [children[at] for at in run]
        if cut:
            text = f"{len(branches):,} more: {branches[0].label} to {branches[-1].label}"
            rows, said = partial(_rows, branches, row_of), (Span(text, "faint"),)
            entries.append(TableGap(("… ", *said), rows, 0, said, unfolds=not parent.listed))
        else:
            entries += (_row(branch, row_of, listed) for branch in branches)
    if repeats := parent.repeats:
        # Only a browser can unfold them, so text and static HTML have no line for them.
        summary = (Span(f"each of the {len(parent.nodes):,}", "faint"),)
        entries.append(
            TableGap((), lambda: _rows(repeats(), row_of), 0, summary, unfolds=not children)
        )
    return tuple(entries)


def _rows(branches: Sequence[_Branch[Data]], row_of: RowOf[Data]) -> Iterator[TableRow]:
    return (_row(branch, row_of, listed=False) for branch in branches)


def _row(branch: _Branch[Data], row_of: RowOf[Data], listed: bool) -> TableRow:
    row = row_of(branch.nodes)
    return replace(
        row,
        cells=(branch.path or branch.label, *row.cells[1:]),
        label=branch.label,
        children=(*row.children, *_entries(branch, row_of, listed)),
        open=row.open or branch.open,
        is_summary=len(branch.nodes) > 1,
    )
