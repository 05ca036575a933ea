"""Explains the verdict on two graphs, as runs of changed and unchanged statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from ...graphs.model import Graph, Location, Path, Type, Weight, path_of
from ...graphs.nodes import with_atoms
from ...graphs.structure.patterns import is_under
from ..tolerance import GivenTolerance
from ..verdict import Verdict
from .alignment import Pairing, Statements, align
from .data import Data, leaf_module
from .inlining import with_children_inlined
from .judge import JudgedGraphs, judge_graphs
from .layers import Renumbering, containers, renumbering
from .statements import NamelessStatement, statements_of
from .weights import DataComparer, DataPair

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
class GraphDiff(JudgedGraphs):
    """The judge's verdict, and what the search for the differences found."""

    titles: tuple[str, str]
    #: In the longer program.
    statements: int
    mismatched: int = 0
    #: Where those are, in order.
    modules: tuple[str, ...] = ()
    #: The items of numbered containers that one side lacks altogether.
    removed_layers: tuple[str, ...] = ()
    added_layers: tuple[str, ...] = ()
    hunks: tuple[Hunk, ...] = ()
    hunks_left_out: int = 0


def diff_graphs(actual: Graph, expected: Graph, given: GivenTolerance = (None, None)) -> GraphDiff:
    """`given` is the tolerance for the tensors of the two graphs."""
    actual, expected = (_without_examples(with_children_inlined(g)) for g in (actual, expected))
    comparer = DataComparer(given)
    judged = judge_graphs(actual, expected, comparer)
    titles = actual.title or actual.dialect, expected.title or expected.dialect
    ours = statements_of(actual)
    diff = GraphDiff(judged.parts_at, judged.weights, judged.others, titles, len(ours))
    if not judged.parts_at and all(each.kind == "weight" for each in judged.weights.changed):
        return diff
    theirs = statements_of(expected)
    layers = renumbering(containers(actual, ours), containers(expected, theirs))
    pairing = _paired_statements(ours, theirs, layers, comparer)
    if judged.parts_at:
        data = [
            DataPair(one, other)
            for at in sorted(pairing)
            for one, other in zip(ours[at].state, theirs[pairing[at]].state, strict=False)
        ]
        diff = replace(diff, weights=comparer.weights(actual, expected, data))
    hunks = list(_hunks(ours, theirs, pairing))
    return replace(
        diff,
        statements=max(len(ours), len(theirs)),
        mismatched=sum(hunk.mismatched for hunk in hunks),
        modules=tuple(dict.fromkeys(name for hunk in hunks for name in hunk.modules)),
        removed_layers=_unpaired_layers(layers.removed, theirs, pairing.values()),
        added_layers=_unpaired_layers(layers.added, ours, pairing),
        hunks=tuple(hunks[:_MOST_RUNS]),
        hunks_left_out=sum(bool(hunk.mismatched) for hunk in hunks[_MOST_RUNS:]),
    )


def _without_examples(graph: Graph) -> Graph:
    """A trace notes the types of its example inputs, but takes any tensor."""
    if graph.dialect != "TorchScript" or graph.objects:
        return graph
    inputs = [parameter.value for parameter in graph.entry.parameters]
    plain = {
        v: replace(v, type=Type("Tensor")) for v in inputs if v.type and v.type.shape is not None
    }
    parameters = (replace(p, value=plain.get(p.value, p.value)) for p in graph.entry.parameters)
    return replace(graph, entry=with_atoms(replace(graph.entry, parameters=(*parameters,)), plain))


def _paired_statements(
    ours: Statements, theirs: Statements, layers: Renumbering, comparer: DataComparer
) -> Pairing:
    their_paths = {each.path for s in theirs for each in s.state if type(each) is Weight}

    def is_same_state(one: Data, other: Data) -> bool:
        """Whether two statements read the same thing, though it may be renamed or retrained."""
        if not (isinstance(one, Weight) and isinstance(other, Weight)):
            # A constant is part of the program, as a literal is.
            return comparer.verdict(one, other) is not Verdict.MISMATCH
        path = layers.expected_path(one.path)
        if path == other.path or path not in their_paths or leaf_module(one) is not None:
            return True
        # Both programs have this name. Either it has moved to another place, or names have shifted.
        return bool(comparer.verdict(one, other))

    renumbered = [replace(s, module=_dotted(layers.expected_path(path_of(s.module)))) for s in ours]
    return {
        at: other
        for at, other in align(renumbered, theirs).items()
        if all(map(is_same_state, ours[at].state, theirs[other].state))
    }


def _unpaired_layers(
    layers: Sequence[Path], statements: Statements, paired: Iterable[int]
) -> tuple[str, ...]:
    modules = {path_of(statements[at].module) for at in paired}
    return tuple(_dotted(each) for each in layers if not any(is_under(m, each) for m in modules))


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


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
