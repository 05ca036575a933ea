"""Inputs and weights that differ between two runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..alignment import Alignment
from ..dataflow import Dataflow, Node, ancestors
from ..linear import with_bias
from ..matching import Match, closest_match, is_equal, varies
from .cause import Cause

#: The weights and biases of one block.
_MOST_TENSORS_CHECKED = 12
#: A packed weight joins the three projections of attention, or the gates of an LSTM twice over.
_MOST_JOINED = 8


def differing_arguments(alignment: Alignment) -> Iterator[tuple[Node, Node]]:
    """The arguments of one name, or else of one position and rank, that have no equal."""
    claimed = {match.expected for match in alignment.matches.values() if is_equal(match)}
    ours, theirs = (
        [(name, side.node_of[value]) for name, value in side.run.arguments if value in side.node_of]
        for side in (alignment.actual, alignment.expected)
    )
    for position, (name, node) in enumerate(ours):
        placed = [other for _, other in theirs[position : position + 1] if _are_alike(node, other)]
        other = dict(theirs).get(name) or next(iter(placed), None)
        if other and node.kept_forms and other.kept_forms and other not in claimed:
            matches = alignment.matches.get(node), closest_match(node, [other])
            if not any(match and is_equal(match) for match in matches):
                yield node, other


def _are_alike(first: Node, second: Node) -> bool:
    same_rank = len(first.value.shape) == len(second.value.shape)
    return bool(first.rounding) == bool(second.rounding) and (
        same_rank or first.size == second.size
    )


def outside_tensors(node: Node, flow: Dataflow, settled: set[Node]) -> list[Node]:
    """What a node and its bias read from outside the run since the last matches, nearest first."""
    found = ancestors([with_bias(node, flow)], settled.__contains__)
    outside = [each for each in found if not each.op and each not in settled]
    return sorted(outside, key=lambda each: abs(each.index - node.index))[:_MOST_TENSORS_CHECKED]


def differing_tensor(
    ours: Sequence[Node], theirs: Sequence[Node], expected: Dataflow
) -> Cause | None:
    """The first of ours with no equal among theirs, against the closest that has none either."""
    closest = {node: _closest_tensor(node, theirs) for node in ours}
    equal = {node: match.expected for node, match in closest.items() if match and is_equal(match)}
    left = [each for each in theirs if each not in equal.values()]
    for node in ours:
        namesakes = [each for each in theirs if each.value.name == node.value.name != ""]
        match = _closest_tensor(node, namesakes or ([] if node in equal else left))
        if match and not is_equal(match):
            others = [n for n in expected.nodes if n.op is None and n is not match.expected]
            holder = _closest_tensor(node, others)
            if holder and is_equal(holder) and varies(holder):
                return Cause("swapped", match, holder.expected)
            return Cause("differs", match)
    return None


def _closest_tensor(node: Node, others: Sequence[Node]) -> Match | None:
    return closest_match(
        node, [n for n in others if n.size == node.size or _may_be_packed(node, n)]
    )


def _may_be_packed(first: Node, second: Node) -> bool:
    """Packed weights are of the same rank, and a few times the size."""
    small, large = sorted([first.size, second.size])
    is_weight = "argument" not in (first.value.role, second.value.role) or first.rounding
    same_rank = len(first.value.shape) == len(second.value.shape)
    return bool(is_weight and same_rank and small < large <= _MOST_JOINED * small)
