"""Rows for a tree of modules: repeated blocks fold, and about a screen of it starts open."""

from __future__ import annotations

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
_LISTED_LINES = 160
#: Of a node with more unlike children than this, the middle ones are not listed.
_MOST_CHILDREN = 60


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

    @cached_property
    def has_mark(self) -> bool:
        return self.marked or any(child.has_mark for child in self.children)

    @cached_property
    def structure(self) -> Hashable:
        return self.form, tuple((child.name, child.structure) for child in self.children)


#: Lays out the cells for one node, or for several repeats of it together. The tree then sets the
#: first cell, the label and the children, after any that the row has.
RowOf = Callable[[Sequence[TreeNode[Data]]], TableRow]


def tree_rows(
    nodes: Sequence[TreeNode[Data]], row_of: RowOf[Data], open_lines: int = OPEN_LINES
) -> tuple[TableEntry, ...]:
    """The entries for some siblings and all that is under them.

    Repeats become one row, ``h.0–11``. Its children, such as ``h.*.attn``, each stand for that part
    of every repeat, and a last line unfolds to the repeats one by one.
    """
    top = _Branch([], "", "", _branches([nodes], None))
    _open(top, open_lines)
    return _entries(top, row_of, listed=True)


@dataclass(eq=False)
class _Branch(Generic[Data]):
    """One row to be: a node, or the same part of several repeats."""

    nodes: Sequence[TreeNode[Data]]
    path: str
    label: str
    children: list[_Branch[Data]] = field(default_factory=list)
    #: The repeats to list one by one under it.
    repeats: Sequence[TreeNode[Data]] = ()
    open: bool = False
    #: Whether its children are in the static output, on show or folded.
    listed: bool = False

    @property
    def has_mark(self) -> bool:
        return any(node.has_mark for node in self.nodes)


def _branches(
    families: Sequence[Sequence[TreeNode[Data]]], parent: str | None
) -> list[_Branch[Data]]:
    """The children of one node, or of several alike whose common path is `parent`."""
    first, branches = families[0], []
    for _, grouped in groupby(range(len(first)), lambda at: _repeat_key(first[at])):
        run = list(grouped)
        nodes, start = [family[at] for family in families for at in run], first[run[0]]
        stem = start.path.removesuffix(start.name) if parent is None else f"{parent}."
        if len(run) == 1:
            label = start.name
            path = inner = start.path if parent is None else stem + label
        else:
            label = f"{start.name}–{first[run[-1]].name.removeprefix(_unnumbered(start.name))}"
            path, inner = stem + label, f"{stem}{_unnumbered(start.name)}*"
        children = _branches([node.children for node in nodes], inner if len(nodes) > 1 else None)
        repeats = nodes if len(run) > 1 and parent is None else ()
        branches.append(_Branch(nodes, path, label, children, repeats))
    return branches


def _repeat_key(node: TreeNode[Data]) -> Hashable:
    """Only numbered siblings repeat: ``q_proj`` and ``k_proj`` are alike with different jobs."""
    stem = _unnumbered(node.name)
    return node if node.has_mark or stem == node.name else (stem, node.structure)


def _unnumbered(name: str) -> str:
    return name.rstrip("0123456789")


def _open(top: _Branch[Data], open_lines: int) -> None:
    """Opens the way to every mark, and then level by level. Of rows alike, only the first opens."""
    top.open = top.listed = True
    shown = listed = min(len(top.children), _MOST_CHILDREN)
    seen: set[Hashable] = set()
    pending = deque(top.children)
    while pending:
        branch = pending.popleft()
        lines = min(len(branch.children), _MOST_CHILDREN) + bool(branch.repeats)
        structure = branch.nodes[0].structure
        fits = branch.children and structure not in seen and shown + lines <= open_lines
        branch.open = branch.has_mark or bool(fits and _is_on_show(branch, top))
        branch.listed = branch.open or listed + lines <= _LISTED_LINES
        if branch.open:
            seen.add(structure)
            shown += lines
        if branch.listed:
            listed += lines
            pending += branch.children


def _is_on_show(branch: _Branch[Data], parent: _Branch[Data]) -> bool:
    return any(
        child is branch or (child.open and _is_on_show(branch, child)) for child in parent.children
    )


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
            entries.append(_gap(text, partial(_rows, branches, row_of), open=not parent.listed))
        else:
            entries += (_row(branch, row_of, listed) for branch in branches)
    if repeats := parent.repeats:
        rows = partial(_repeat_rows, repeats, row_of)
        entries.append(_gap(f"each of the {len(repeats):,}", rows, open=not children))
    return tuple(entries)


def _gap(text: str, rows: Callable[[], Iterator[TableRow]], open: bool) -> TableGap:
    summary = (Span(text, "faint"),)
    return TableGap((Span(f"… {text}", "faint"),), rows, fold_summary=summary, unfolds=open)


def _rows(branches: Sequence[_Branch[Data]], row_of: RowOf[Data]) -> Iterator[TableRow]:
    return (_row(branch, row_of, listed=False) for branch in branches)


def _repeat_rows(repeats: Sequence[TreeNode[Data]], row_of: RowOf[Data]) -> Iterator[TableRow]:
    return (row for node in repeats for row in _rows(_branches([[node]], None), row_of))


def _row(branch: _Branch[Data], row_of: RowOf[Data], listed: bool) -> TableRow:
    row = row_of(branch.nodes)
    return replace(
        row,
        cells=(branch.path or branch.label, *row.cells[1:]),
        label=branch.label,
        children=(*row.children, *_entries(branch, row_of, listed)),
        open=row.open or (branch.open and bool(branch.children)),
        is_summary=len(branch.nodes) > 1,
    )
