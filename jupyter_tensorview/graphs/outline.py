"""Folds printed lines by module scope, notes repeats, and decides what is open at first."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import attrgetter

from .lines import CodeLine
from .model import Scope

#: Rows that fit on one screen, with room for the cell above them.
SCREEN = 34
#: Fewer lines than these read better than their fold would.
_SHORTEST_FOLD, _SHORTEST_REPEAT = 4, 8
_DEEPEST, _LONGEST_HEADER = 24, 14


@dataclass(eq=False)
class Region:
    """Lines `start` to `stop`. With `repeats`, it is that many like modules in a row."""

    name: str
    kind: str
    start: int
    stop: int
    children: list[Region] = field(default_factory=list)
    repeats: int = 1
    #: Where the first repeat ends.
    first_stop: int = 0
    open: bool = False
    #: The modules that a function or a loop stands for.
    module: Scope | None = None

    def walk(self) -> Iterator[Region]:
        yield self
        for child in self.children:
            yield from child.walk()


def scopes_of(lines: Sequence[CodeLine]) -> list[tuple[Scope, ...]]:
    """Each line's modules. A line with no op has none of its own."""
    return inherited_scopes(
        [next((o.scope for o in reversed(line.origins) if o.op), None) for line in lines]
    )


def inherited_scopes(own: Sequence[tuple[Scope, ...] | None]) -> list[tuple[Scope, ...]]:
    """Replaces each None by the modules that its neighbours on both sides share."""
    if None not in own:
        return [scope for scope in own if scope is not None]
    following: list[tuple[Scope, ...]] = [()]
    for scope in reversed(own):
        following.append(following[-1] if scope is None else scope)
    scopes: list[tuple[Scope, ...]] = [()]
    for scope, after in zip(own, reversed(following), strict=False):
        scopes.append(_shared(scopes[-1], after) if scope is None else scope)
    return scopes[1:]


def _shared(a: tuple[Scope, ...], b: tuple[Scope, ...]) -> tuple[Scope, ...]:
    while a != b[: len(a)]:
        a = a[:-1]
    return a


def fold_scopes(
    lines: Sequence[CodeLine], scopes: Sequence[tuple[Scope, ...]], span: range, level: int = 0
) -> list[Region]:
    """The folds within `span`, whose lines all share their first `level` scopes."""
    regions = []
    for inner, members in groupby(span, lambda index: scopes[index][level : level + 1]):
        indices = list(members)
        if inner and level < _DEEPEST:
            regions.append(_region(inner[0], indices[0], indices[-1] + 1))
    for region in (region for region in regions if not region.module):
        inside = range(region.start, region.stop)
        if len(inside) >= _SHORTEST_FOLD:
            region.children = fold_scopes(lines, scopes, inside, level + 1)
        only = region.children[0] if len(region.children) == 1 else None
        if only and only.repeats == 1 and range(only.start, only.stop) == inside:
            region.children = only.children
    return [region for run in _runs(regions, lines) for region in _grouped(run)]


def _region(scope: Scope, start: int, stop: int) -> Region:
    """A loop over layers is short already. Its fold is there to say how many they are."""
    if not scope.members:
        return Region(scope.path, scope.kind, start, stop)
    return Region(scope.path, scope.kind, start, stop, [], len(scope.members), stop, True, scope)


def without_wrappers(regions: list[Region], size: int) -> list[Region]:
    """Replaces each fold that holds nearly all `size` lines by its children."""
    kept = []
    for region in regions:
        wrapper = region.repeats == 1 and region.stop - region.start > 0.8 * size
        kept += without_wrappers(region.children, size) if wrapper else [region]
    return kept


def _runs(regions: Sequence[Region], lines: Sequence[CodeLine]) -> list[list[Region]]:
    """Neighbours of one class that do the same ops."""
    runs: list[list[Region]] = []
    previous = None
    for region in regions:
        inside = lines[region.start : region.stop]
        ops = [(o.op, line.callee) for line in inside for o in line.origins if o.op]
        if previous == (region.kind, ops, region.start) and not region.module:
            runs[-1].append(region)
        else:
            runs.append([region])
        previous = region.kind, ops, region.stop
    return runs


def _grouped(run: list[Region]) -> list[Region]:
    first, last = run[0], run[-1]
    members = [
        region for region in run if region.module or region.stop - region.start >= _SHORTEST_FOLD
    ]
    if len(run) == 1 or last.stop - first.start < _SHORTEST_REPEAT:
        return members
    parent, dot, _ = first.name.rpartition(".")
    name = f"{first.name}…{last.name.removeprefix(parent + dot)}"
    return [Region(name, first.kind, first.start, last.stop, members, len(run), first.stop)]


def open_to_fit(roots: Sequence[Region], lines: Sequence[CodeLine]) -> None:
    """Opens the last root, and then whatever keeps the whole on one screen, callers first."""
    rows = [0, *accumulate(line.text.count("\n") + 1 for line in lines)]

    def height(region: Region) -> int:
        return rows[region.stop] - rows[region.start]

    def saving(child: Region) -> int:
        return -1 if child.open else height(child) - 1

    # Support code is there to be run, not read.
    *others, entry = roots
    others = [r for r in others if r.kind != "header" or height(r) <= _LONGEST_HEADER]
    everything = sum(map(height, [entry, *others])) <= SCREEN * 2
    visible = len(roots) - 1
    pending = deque([[entry], *([root] for root in reversed(others))])
    while pending:
        alike = pending.popleft()
        # A group of repeats is worth opening only along with its first member, as the example.
        examples = [r.children[0] for r in alike if r.repeats > 1 and r.children]
        opening = [*alike, *examples]
        growth = sum(height(r) - sum(map(saving, r.children)) for r in opening)
        if everything or alike[0] is entry or visible + growth <= SCREEN:
            visible += growth
            parents = opening if everything else examples or alike
            children = [
                c for region in parents for c in region.children if c not in examples and not c.open
            ]
            # Neighbours of one class open together or not at all.
            pending += (list(run) for _, run in groupby(children, attrgetter("kind", "repeats")))
            for region in opening:
                region.open = True
