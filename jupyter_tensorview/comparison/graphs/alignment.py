"""Pairs the statements of two programs that do the same thing to the same values."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from .statements import Definition, NamelessStatement

Statements = Sequence[NamelessStatement]
#: From a position in the actual program to one in the expected program.
Pairing = dict[int, int]

#: The table of the longest common subsequence takes one bit for each pair of statements.
MOST_STATEMENTS = 30_000


def align(actual: Statements, expected: Statements) -> Pairing:
    """Modules guide the pairing, unless they were renamed and more is paired without them."""
    keys: list[Callable[[NamelessStatement], Hashable]] = [
        lambda each: (each.pattern, each.module),
        lambda each: each.pattern,
    ]
    best: Pairing = {}
    for key in keys:
        in_order = _common_subsequence(list(map(key, actual)), list(map(key, expected)))
        pairing = _following_dataflow(actual, expected, in_order, key)
        best = max(best, pairing, key=len)
        if len(best) == min(len(actual), len(expected)):
            break
    return best


def _common_subsequence(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> Pairing:
    head = _common_start(ours, theirs)
    tail = _common_start(ours[head:][::-1], theirs[head:][::-1])
    middles = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
    if max(map(len, middles)) > MOST_STATEMENTS:
        raise ValueError(
            f"cannot compare graphs that differ over more than {MOST_STATEMENTS:,} statements: "
            "compare their submodules"
        )
    return {
        **{at: at for at in range(head)},
        **{head + one: head + other for one, other in _longest_common(*middles)},
        **{len(ours) - back: len(theirs) - back for back in range(1, tail + 1)},
    }


def _common_start(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(differing, min(len(ours), len(theirs)))


def _longest_common(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Bit-parallel dynamic programming: a row's zero bits are where its lengths step up.

    difflib would not do: it takes the longest run first, which pairs a layer with its neighbour.

    >>> _longest_common("abcd", "bxd")
    [(3, 2), (1, 0)]
    """
    positions: dict[Hashable, int] = defaultdict(int)
    for at, key in enumerate(theirs):
        positions[key] |= 1 << at
    everything = (1 << len(theirs)) - 1
    rows = [everything]
    for key in ours:
        matches = rows[-1] & positions[key]
        rows.append(((rows[-1] + matches) | (rows[-1] - matches)) & everything)
    pairs, one, other = [], len(ours), len(theirs)
    while one and other:
        if ours[one - 1] == theirs[other - 1]:
            one, other = one - 1, other - 1
            pairs.append((one, other))
        elif rows[one] >> (other - 1) & 1:
            other -= 1
        else:
            one -= 1
    return pairs


def _following_dataflow(
    actual: Statements,
    expected: Statements,
    in_order: Pairing,
    key: Callable[[NamelessStatement], Hashable],
) -> Pairing:
    """Pairs statements that read the same values, and falls back on their order after a change."""
    pairing: Pairing = {}
    taken: set[int] = set()
    reserved = set(in_order.values())
    readers = defaultdict(list)
    for at, statement in enumerate(expected):
        if not statement.is_barrier:
            readers[key(statement), statement.operands].append(at)
    barriers = sorted(at for at in in_order if actual[at].is_barrier)
    bounds = [-1, *(in_order[at] for at in barriers), len(expected)]

    def may_correspond(ours: Definition, theirs: Definition) -> bool:
        if ours.statement in pairing and theirs.statement in taken:
            return Definition(pairing[ours.statement], ours.position) == theirs
        # The difference is that of an earlier statement, which is counted there.
        return True

    for at, statement in enumerate(actual):
        other = in_order.get(at)
        if other is not None and (
            other in taken
            or not all(map(may_correspond, statement.operands, expected[other].operands))
        ):
            other = None
        if not statement.is_barrier:
            operands = tuple(
                Definition(pairing.get(each.statement, -1), each.position)
                for each in statement.operands
            )
            # A statement may have moved, but not past a barrier.
            stretch = bisect(barriers, at)
            alike = [
                each
                for each in readers[key(statement), operands]
                if each not in taken and bounds[stretch] < each < bounds[stretch + 1]
            ]
            if alike and other not in alike and (operands or alike[0] not in reserved):
                other = alike[0]
        if other is not None:
            pairing[at] = other
            taken.add(other)
    return pairing
