"""The ops between the last values that agree and a difference, and counterparts among them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from ..op_families import CONTRACTIONS
from .dataflow import Node, ancestors, nearest_ancestors
from .linear import is_folded
from .matching import MOST_ERROR, TIGHT, Match, closest_matches

#: The projections of attention are the most ops of one kind at one depth.
_MOST_CANDIDATES = 3


def matches_before(node: Node, matches: Mapping[Node, Match]) -> dict[Node, Match]:
    return {each: match for each, match in matches.items() if each.index < node.index}


def ops_since_last_matches(
    match: Match, matches: Mapping[Node, Match]
) -> tuple[list[Node], list[Node]]:
    """In each run, the nodes that lead from the last earlier matches up to this one, in order."""
    settled = matches_before(match.actual, matches).keys()
    claimed = {matches[node].expected for node in settled} - {match.expected}
    return unsettled(match.actual, settled), unsettled(match.expected, claimed)


def unsettled(last: Node, settled: Set[Node]) -> list[Node]:
    """Without what also feeds a match, or comes from no data or weight: masks and shapes."""
    vouched = settled | ancestors(settled)
    region = sorted(ancestors([last], vouched.__contains__) - vouched, key=lambda node: node.index)
    found: dict[Node, None] = {}
    for node in region:
        has_data = any(
            each in found
            or each.is_weight
            or (each.rounding and (each.depth or each.value.role == "argument"))
            or (each.rounding and each.size > 1 and (each in settled or not each.op))
            for each in node.inputs
        )
        if node.op and node.rounding and has_data and not node.is_weight:
            found[node] = None
    return [*found, last]


def earliest_counterparts(first: Match, matches: Mapping[Node, Match]) -> Match:
    """The first two ops that should agree, among those with no match that lead to an error.

    A gross fault leaves no match until, say, a residual connection brings one back.
    """
    if first.centred_error < TIGHT:  # it has come through no values too far apart to match
        return first
    ours, theirs = ops_since_last_matches(first, matches)
    entries = [matches[each] for each in nearest_ancestors(ours[0], matches)]
    scales = {1.0, *(each.actual.size / each.expected.size for each in (first, *entries))}
    return _first_at_equal_depth(first, ours, theirs, scales)


def _first_at_equal_depth(
    first: Match, ours: Sequence[Node], theirs: Sequence[Node], scales: set[float]
) -> Match:
    """`scales` are the sizes that an actual value may have, over that of its counterpart."""
    by_place: dict[object, list[Node]] = defaultdict(list)
    for node in ours[:-1]:
        by_place[_family(node), first.actual.depth - node.depth].append(node)
    for expected in theirs[:-1]:
        placed = by_place[_family(expected), first.expected.depth - expected.depth]
        candidates = [node for node in placed if node.size / expected.size in scales]
        candidates = [node for node in candidates if not is_folded(node, expected)]
        found = closest_matches(candidates[:_MOST_CANDIDATES], [expected]).values()
        if found:
            return min(found, key=lambda m: (min(m.error, MOST_ERROR), m.actual.index))
    return first


def _family(node: Node) -> str:
    kind = node.producer.kind
    return "matmul" if kind in CONTRACTIONS else kind
