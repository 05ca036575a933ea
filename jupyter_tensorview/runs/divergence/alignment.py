"""Lines two runs up: which of their values correspond, and which of their outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..op_families import CONTRACTIONS
from .dataflow import Dataflow, Node
from .matching import (
    MOST_ERROR,
    Match,
    closest_match,
    closest_matches,
    match_in_order,
    match_values,
)
from .shortlist import FEWEST_ELEMENTS

#: A match this close is no accident.
_TIGHT = 0.05

#: An expected node, and a later node's depth and size relative to that or to its counterpart.
_Position = tuple[Node, int, float]
_Results = Sequence[tuple[str, Node, int]]


@dataclass(frozen=True)
class Alignment:
    actual: Dataflow
    expected: Dataflow
    #: By actual node. It includes `results`.
    matches: Mapping[Node, Match]
    #: The matches of outputs, gradients and changed tensors, which count however large their error.
    results: Mapping[Node, Match]


def align(actual: Dataflow, expected: Dataflow) -> Alignment:
    ours, theirs = (
        [node for node in side.nodes if node.is_live and not node.is_weight]
        for side in (actual, expected)
    )
    # A tensor from outside that differs is the cause of a divergence, and not a counterpart.
    matches = {
        node: match
        for node, match in match_values(ours, theirs).items()
        if node.op or match.expected.op or is_equal(match)
    }
    matches = _at_equal_depth(ours, matches)
    matches |= _matches_by_position(ours, theirs, matches)
    results = _match_results(actual.outputs, expected.outputs, matches)
    results = {node: _as_returned(match, actual, expected) for node, match in results.items()}
    lone = _gradients_of_other_tensors(actual, expected, matches)
    matches = {node: match for node, match in matches.items() if node not in lone}
    gradients = [each for each in actual.gradients if each[1] not in lone]
    results |= _match_results(gradients, expected.gradients, matches)
    results |= _match_results(actual.changes, expected.changes, matches)
    return Alignment(actual, expected, matches | results, results)


def is_equal(match: Match) -> bool:
    """Whether the two differ by no more than a conversion between their dtypes."""
    coarse, fine = sorted([match.actual.rounding, match.expected.rounding], reverse=True)
    return match.error <= (2 * coarse if coarse != fine else 0.0)


def _at_equal_depth(nodes: Sequence[Node], matches: Mapping[Node, Match]) -> dict[Node, Match]:
    """Drops the loose matches that pair one layer of a model with another."""
    kept: dict[Node, Match] = {}
    # For each node, the depth of its deepest matched ancestor and of that one's counterpart.
    anchors: dict[Node, tuple[int, int]] = {}
    for node in nodes:
        anchors[node] = max((anchors[n] for n in node.inputs if n in anchors), default=(0, 0))
        if (match := matches.get(node)) and not _changes_nothing(match, kept):
            ours, theirs = node.depth - anchors[node][0], match.expected.depth - anchors[node][1]
            is_tight = match.centred_error < _TIGHT and node.size > 2 * FEWEST_ELEMENTS
            is_opaque = "other" in (node.kind, match.expected.kind)
            if is_tight or not match.error or ours == theirs or (is_opaque and theirs >= 0):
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


def _as_returned(match: Match, actual: Dataflow, expected: Dataflow) -> Match:
    """Outputs of one shape must agree as they are, and not just with their axes permuted."""
    pairs = [
        match_in_order(ours, our_form, theirs, their_form)
        for _, ours, our_form in actual.outputs
        for _, theirs, their_form in expected.outputs
        if (ours, theirs) == (match.actual, match.expected)
        and actual.run.values[our_form].shape == expected.run.values[their_form].shape
    ]
    return min(pairs, key=lambda each: each.error, default=match)


def _gradients_of_other_tensors(
    actual: Dataflow, expected: Dataflow, matches: Mapping[Node, Match]
) -> set[Node]:
    """Those with no close match, if the other run lacks their tensor or has it shuffled."""
    ours, theirs = (
        {node.value.name: node for node in side.nodes if node.op is None}
        for side in (actual, expected)
    )
    far = {
        ours[name]: node
        for name, node, _ in actual.gradients
        if name in ours and (node not in matches or matches[node].error >= _TIGHT)
    }
    others = [theirs[name] for name, _, _ in expected.gradients if name in theirs]
    equal = {node for node, match in match_values(list(far), others).items() if is_equal(match)}
    return {gradient for tensor, gradient in far.items() if tensor not in equal}


def _match_results(
    actual: _Results, expected: _Results, matches: Mapping[Node, Match]
) -> dict[Node, Match]:
    """Close results first, and then whatever is left on both sides. One side may return more."""
    ours, theirs = ([*dict.fromkeys(node for _, node, _ in side)] for side in (actual, expected))
    among = set(theirs)
    found = {n: matches[n] for n in ours if n in matches and matches[n].expected in among}
    rest = closest_matches([node for node in ours if node not in found], theirs)
    whole = {match.expected for match in found.values() if match.claim[1:] == (0, 1)}
    claims = {match.claim for match in found.values()}
    for node, match in sorted(rest.items(), key=lambda pair: pair[1].error):
        if match.error >= MOST_ERROR or match.expected in whole or match.claim in claims:
            taken = {expected for expected, _, _ in claims}
            found |= closest_matches([node], [each for each in theirs if each not in taken])
        else:
            found[node] = match
        claims |= {found[node].claim} if node in found else set()
    return found
