"""Lines two runs up: by the names that they share, and then by their values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..op_families import CONTRACTIONS
from .dataflow import Dataflow, Node
from .matching import TIGHT, Match, closest_match, is_equal, match_values, measured
from .names import misshapen_outputs, named_matches
from .pairing import ResultPair
from .shortlist import FEWEST_ELEMENTS

#: Where a name pairs two values that differ, another is a counterpart only if this much closer.
_CLOSER_THAN_NAMED = 10

#: An expected node, and a later node's depth and size relative to that or to its counterpart.
_Position = tuple[Node, int, float]


@dataclass(frozen=True)
class Alignment:
    actual: Dataflow
    expected: Dataflow
    #: By actual node. It includes `results`.
    matches: Mapping[Node, Match]
    #: The matches of outputs, gradients and changed tensors, which count however large their error.
    results: Mapping[Node, Match]


def align(actual: Dataflow, expected: Dataflow, pairs: Sequence[ResultPair]) -> Alignment:
    """`pairs` are the results that the judge has compared."""
    ours, theirs = (
        [node for node in side.nodes if node.is_live and not node.is_weight]
        for side in (actual, expected)
    )
    named = named_matches(actual, expected)
    rivals = {match.expected: match.error for match in named.values() if match.error > TIGHT}
    # A tensor from outside that differs is the cause of a divergence, and not a counterpart.
    matches = {
        node: match
        for node, match in match_values(ours, theirs, named.values()).items()
        if node.op or match.expected.op or is_equal(match)
        if match.is_named
        or match.error <= rivals.get(match.expected, math.inf) / _CLOSER_THAN_NAMED
    }
    matches = _at_equal_depth(ours, matches)
    matches |= _matches_by_position(ours, theirs, matches)
    matches |= misshapen_outputs(actual, expected, matches)
    results: dict[Node, Match] = {}
    for match in filter(None, (_match_of(pair, named) for pair in pairs)):
        worst = max(results.get(match.actual, match), match, key=lambda each: each.error)
        results[match.actual] = worst
    return Alignment(actual, expected, matches | results, results)


def _match_of(pair: ResultPair, named: Mapping[Node, Match]) -> Match | None:
    if (sides := pair.arranged()) is None:
        return None
    ours, theirs = sides
    known = named.get(ours.node)
    if known and (known.ours, known.theirs) == (ours, theirs):
        return known
    return replace(measured(ours, theirs), is_named=bool(known and known.expected is theirs.node))


def _at_equal_depth(nodes: Sequence[Node], matches: Mapping[Node, Match]) -> dict[Node, Match]:
    """Drops the loose matches that pair one layer of a model with another."""
    kept: dict[Node, Match] = {}
    # For each node, the depth of its deepest matched ancestor and of that one's counterpart.
    anchors: dict[Node, tuple[int, int]] = {}
    for node in nodes:
        anchors[node] = max((anchors[n] for n in node.inputs if n in anchors), default=(0, 0))
        match = matches.get(node)
        if match and (match.is_named or not _changes_nothing(match, kept)):
            ours, theirs = node.depth - anchors[node][0], match.expected.depth - anchors[node][1]
            is_tight = match.centred_error < TIGHT and node.size > 2 * FEWEST_ELEMENTS
            is_opaque = "other" in (node.kind, match.expected.kind)
            is_sure = match.is_named or is_tight or not match.error
            if is_sure or ours == theirs or (is_opaque and theirs >= 0):
                kept[node] = match
                if node.op and node.rounding:
                    anchors[node] = node.depth, match.expected.depth
    return kept


def _changes_nothing(match: Match, matches: Mapping[Node, Match]) -> bool:
    """A division by 1 has its input's counterpart, and would hide that it should be by 4."""
    inputs = filter(None, map(matches.get, match.actual.inputs))
    is_same = any((each.claim, each.error) == (match.claim, match.error) for each in inputs)
    return is_same and match.actual.kind in ("product", "add")


def _matches_by_position(
    ours: Sequence[Node], theirs: Sequence[Node], matches: Mapping[Node, Match]
) -> dict[Node, Match]:
    """Pairs the first unmatched matmuls after a match, whose values a gross fault makes unrelated.

    Implementations split elementwise work in many ways, but nearly all have the same matmuls.
    """
    counterparts = {node: match.expected for node, match in matches.items()}
    claimed = {node: node for node in counterparts.values()}
    waiting: dict[_Position, Node] = {}
    for node, position in _unmatched_contractions(theirs, claimed):
        waiting.setdefault(position, node)
    found = {}
    for node, position in _unmatched_contractions(ours, counterparts):
        other = waiting.pop(position, None)
        if other and (match := closest_match(node, [other])):
            found[node] = match
    return found


def _unmatched_contractions(
    nodes: Sequence[Node], counterparts: Mapping[Node, Node]
) -> Iterator[tuple[Node, _Position]]:
    """Each with its position after the matched ancestor that comes last in the expected run."""
    latest: dict[Node, tuple[Node, Node]] = {}
    for node in nodes:
        before = [latest[each] for each in node.inputs if each in latest]
        if node in counterparts and node.rounding:
            latest[node] = node, counterparts[node]
        elif before:
            latest[node] = max(before, key=lambda pair: (bool(pair[1].op), pair[1].index))
            if node.kind in CONTRACTIONS:
                own, expected = latest[node]
                yield node, (expected, node.depth - own.depth, node.size / own.size)
