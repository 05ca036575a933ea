"""The difference between two graphs, as runs of changed and unchanged statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ...graphs.model import Constant, Graph, Location, Weight
from .alignment import Pairing, Statements, align
from .statements import NamelessStatement, StateReference, statements_of
from .weights import DataChange, DataComparer, WeightsDiff

#: Of a longer run, the first and the last half of this many statements are kept.
_LONGEST_RUN = 60
_MOST_RUNS = 120
_FEW_MODULES = 3


@dataclass(frozen=True)
class StatementRun:
    """Consecutive statements of one program."""

    count: int
    #: All of them, or both ends.
    texts: tuple[str, ...]
    modules: tuple[str, ...]
    location: Location | None


@dataclass(frozen=True)
class Hunk:
    """Unchanged statements, and the change that follows them."""

    unchanged: StatementRun
    removed: StatementRun
    added: StatementRun

    @property
    def mismatched(self) -> int:
        """A statement that replaces another counts once."""
        return max(self.removed.count, self.added.count)

    @property
    def modules(self) -> tuple[str, ...]:
        """Where the change is. Many modules, as in an added layer, are named by their parent."""
        paths = self.added.modules or self.removed.modules
        levels = map(set, zip(*(path.split(".") for path in paths), strict=False))
        parent = ".".join(names.pop() for names in takewhile(lambda names: len(names) == 1, levels))
        return (parent,) if parent and len(paths) > _FEW_MODULES else paths


@dataclass(frozen=True)
class GraphDiff:
    titles: tuple[str, str]
    #: In the longer program.
    statements: int
    mismatched: int
    #: Where they are, in order.
    modules: tuple[str, ...]
    hunks: tuple[Hunk, ...]
    hunks_left_out: int
    weights: WeightsDiff
    #: Constants that paired statements read, and that could not be compared.
    unread_constants: int

    @property
    def matches(self) -> bool:
        weights = self.weights
        return not (self.mismatched or weights.changed or weights.added or weights.removed)


def diff_graphs(actual: Graph, expected: Graph) -> GraphDiff:
    ours, theirs, comparer = statements_of(actual), statements_of(expected), DataComparer()
    their_state = {each.path: each for statement in theirs for each in statement.state}
    pairing = {
        at: other
        for at, other in align(ours, theirs).items()
        if all(
            _is_same_state(one, counterpart, their_state, comparer)
            for one, counterpart in zip(ours[at].state, theirs[other].state, strict=False)
        )
    }
    data = [
        (one.data, counterpart.data)
        for at, other in sorted(pairing.items())
        for one, counterpart in zip(ours[at].state, theirs[other].state, strict=False)
    ]
    weights = [(a, b) for a, b in data if isinstance(a, Weight) and isinstance(b, Weight)]
    constants = {(a, b) for a, b in data if isinstance(a, Constant) and isinstance(b, Constant)}
    hunks = list(_hunks(ours, theirs, pairing))
    changed = (name for hunk in hunks for name in hunk.modules)
    return GraphDiff(
        titles=(actual.title or actual.dialect, expected.title or expected.dialect),
        statements=max(len(ours), len(theirs)),
        mismatched=sum(hunk.mismatched for hunk in hunks),
        modules=tuple(dict.fromkeys(changed)),
        hunks=tuple(hunks[:_MOST_RUNS]),
        hunks_left_out=sum(bool(hunk.mismatched) for hunk in hunks[_MOST_RUNS:]),
        weights=comparer.weights(actual, expected, weights),
        unread_constants=sum(comparer.change(*pair) == "unread" for pair in constants),
    )


def _is_same_state(
    ours: StateReference,
    theirs: StateReference,
    their_state: dict[str, StateReference],
    comparer: DataComparer,
) -> bool:
    """Whether two statements read the same thing, though it may be renamed or retrained."""
    if type(ours.data) is not type(theirs.data):
        return False
    if isinstance(ours.data, Constant) and theirs.data:  # part of the program, as a literal is
        return not isinstance(comparer.change(ours.data, theirs.data), DataChange)
    namesake = their_state.get(ours.path)
    if ours.path == theirs.path or namesake is None:
        return True
    # Both programs have this name. Either it has moved to another place, or names have shifted.
    if ours.settings:  # its weights are compared as those of the module that it faces
        return True
    if ours.data is None or theirs.data is None:
        return False
    return comparer.change(ours.data, theirs.data) == "same"


def _hunks(ours: Statements, theirs: Statements, pairing: Pairing) -> Iterator[Hunk]:
    """In the order of the actual program."""
    taken = set(pairing.values())
    unchanged: list[NamelessStatement] = []
    added: list[NamelessStatement] = []
    reached = 0
    for at in range(len(ours) + 1):
        if at < len(ours) and at not in pairing:
            added.append(ours[at])
            continue
        other = pairing.get(at, len(theirs))
        removed = [theirs[each] for each in range(reached, other) if each not in taken]
        reached = max(reached, other)
        if added or removed or at == len(ours):
            yield Hunk(_run(unchanged), _run(removed), _run(added))
            unchanged, added = [], []
        unchanged += ours[at : at + 1]


def _run(statements: Sequence[NamelessStatement]) -> StatementRun:
    texts, half = [each.text for each in statements], _LONGEST_RUN // 2
    return StatementRun(
        len(texts),
        tuple(texts if len(texts) <= _LONGEST_RUN else texts[:half] + texts[-half:]),
        tuple(dict.fromkeys(each.module for each in statements if each.module)),
        next((each.location for each in statements if each.location), None),
    )
