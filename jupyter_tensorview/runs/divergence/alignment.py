"""Lines two runs up: by the names that they share, and then by their values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .dataflow import Dataflow, Node
from .matching import TIGHT, Match, match_values, measured
from .names import misshapen_outputs, named_matches
from .pairing import ResultPair

#: Values of up to this many elements, such as two layers' variances, can be tight by chance.
_MOST_TIGHT_BY_CHANCE = 16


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
    matches = _at_equal_depth(ours, match_values(ours, theirs, named.values()))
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
        if match := matches.get(node):
            ours, theirs = node.depth - anchors[node][0], match.expected.depth - anchors[node][1]
            is_tight = match.centred_error < TIGHT and node.size > _MOST_TIGHT_BY_CHANCE
            is_opaque = "other" in (node.kind, match.expected.kind)
            is_sure = match.is_named or is_tight or not match.error
            if is_sure or ours == theirs or (is_opaque and theirs >= 0):
                kept[node] = match
                if node.op and node.rounding:
                    anchors[node] = node.depth, match.expected.depth
    return kept
