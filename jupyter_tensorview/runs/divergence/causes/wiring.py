"""Operands that are right in themselves, but come from the wrong layer or position."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from ...op_families import CONTRACTIONS
from ..alignment import Alignment
from ..dataflow import Node, ancestors, nearest_ancestors
from ..linear import weight_of, with_bias
from ..matching import Match, closest_match
from ..names import are_renumbered
from .cause import Cause

#: Exchanged projections show within this many matmuls: those of attention.
_MOST_DEPTH = 2
#: The wrong operand is this many times further from the right one than from its own counterpart.
_FURTHER = 10


def swapped_by_name(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    """Two layers on one input, such as q and k, each match the other's counterpart if swapped."""
    if are_renumbered(alignment.actual, alignment.expected):
        return None
    layers = {
        w.value.name: node for node in alignment.expected.nodes[::-1] if (w := weight_of(node))
    }
    near = ancestors([pair.actual], lambda node: node.depth < pair.actual.depth - _MOST_DEPTH)
    for node in sorted(near & settled.keys(), key=lambda each: each.index):
        ours, theirs = weight_of(node), weight_of(settled[node].expected)
        namesake = layers.get(ours.value.name) if ours and ours.value.name else None
        if ours and namesake and theirs and theirs.value.name != ours.value.name:
            return _swapped_layer(node, namesake, theirs)
    return None


def _swapped_layer(layer: Node, counterpart: Node, holds: Node) -> Cause | None:
    ours, theirs = weight_of(layer), weight_of(counterpart.producer)
    weights = closest_match(ours, [theirs]) if ours and theirs else None
    results = closest_match(layer, [counterpart])
    return Cause("swapped", weights, holds, results) if weights and results else None


def shifted_operand(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    """Operands that match different positions of a sequence, as with a wrong offset in a cache."""
    inputs = [settled[node] for node in nearest_ancestors(pair.actual, settled)]
    # Results and token ids are sliced by batch or position. So is what is sliced on two axes.
    parts = [*alignment.results.values(), *(m for node, m in settled.items() if not node.rounding)]
    is_twice = any(len(m.ours.arrangement.window + m.theirs.arrangement.window) > 1 for m in inputs)
    if not (is_twice or any(_window(match)[0] for match in parts)):
        return None  # Neither run is a part of the other: the slices are heads or gates.
    for first, other in pairwise(match for match in inputs if _window(match)[0]):
        (length, start), (other_length, other_start) = _window(first), _window(other)
        if length == other_length and start != other_start and first.expected is not other.expected:
            return Cause("shifted", first)
    return None


def _window(match: Match) -> tuple[int, int]:
    """The length and the start of its last slice, in either run. The length is 0 for none."""
    windows = match.theirs.arrangement.window or match.ours.arrangement.window
    _, start, stop = windows[-1] if windows else (0, 0, 0)
    return stop - start, start


def miswired_operand(
    pair: Match, alignment: Alignment, matches: Mapping[Node, Match], settled: Mapping[Node, Match]
) -> Cause | None:
    """An operand that is right in itself, but is not the one that the expected op reads."""
    counterparts = {match.expected: node for node, match in matches.items()}
    ours, theirs = (
        [node for node in nearest_ancestors(reader, among) if node.rounding and node.op]
        for reader, among in ((pair.actual, settled), (pair.expected, counterparts))
    )
    is_ordered = pair.actual.kind in CONTRACTIONS and pair.expected.kind in CONTRACTIONS
    given = [settled[node].expected for node in ours]
    if len(ours) != len(theirs) or not (is_ordered or pair.actual.family == pair.expected.family):
        return None
    if not is_ordered:
        ours = [node for node in ours if settled[node].expected not in theirs]
        theirs = [node for node in theirs if node not in given]
    for node, wanted in zip(ours, theirs, strict=False):
        held, match = settled[node].expected, closest_match(node, [wanted])
        if match and match.error > _FURTHER * max(settled[node].error, node.rounding):
            return _swapped_layers(node, counterparts[wanted], alignment) or Cause(
                "miswired", match, held
            )
    return None


def _swapped_layers(first: Node, second: Node, alignment: Alignment) -> Cause | None:
    """The layers that two exchanged operands come from, if those read the same input."""
    layer, other = (_layer_before(node) for node in (first, second))
    if not (layer and other) or layer is other or set(layer.inputs).isdisjoint(other.inputs):
        return None
    matches = alignment.matches
    held, wanted = (
        matches.get(with_bias(node, alignment.actual)) or matches.get(node)
        for node in (layer, other)
    )
    if not (held and wanted and (source := _layer_before(held.expected))):
        return None
    counterpart = (
        wanted.expected if wanted.expected.kind == "slice" else _layer_before(wanted.expected)
    )
    return _swapped_layer(layer, counterpart or wanted.expected, weight_of(source) or source)


def _layer_before(node: Node) -> Node | None:
    """The last layer with a weight among a node and what it is computed from."""
    near = {node} | ancestors([node], lambda each: each.kind in CONTRACTIONS)
    return max(filter(weight_of, near), key=lambda each: each.index, default=None)
