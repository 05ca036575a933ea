"""Looks for the cause of a divergence among the op's operands: an input, a weight, a reshape."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from .alignment import Alignment, is_equal
from .dataflow import Dataflow, Node, ancestors, nearest_ancestors
from .distance import relative_error
from .kinds import CONTRACTIONS
from .linear import linear_layer, weight_of, with_bias
from .matching import MOST_ERROR, Match, closest_match, match_in_order

CauseKind = Literal["differs", "transposed", "swapped", "reordered", "miswired", "shifted"]

_MOST_TENSORS_CHECKED = 12
#: Exchanged projections show within this many matmuls: those of attention.
_MOST_DEPTH = 2


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    #: The operand, and what the expected run has in its place.
    match: Match
    #: For "swapped" and "miswired", the expected tensor whose values the operand holds.
    holds: Node | None = None
    #: Where the cause lies before the op at which it shows, the two results to blame instead.
    earlier: Match | None = None


def find_cause(pair: Match, alignment: Alignment, matches: Mapping[Node, Match]) -> Cause | None:
    """`pair` holds the two results that differ."""
    settled = {n: match for n, match in matches.items() if n.index < pair.actual.producer.index}
    ours = _outside_tensors(with_bias(pair.actual.producer, alignment.actual), set(settled))
    theirs = _outside_tensors(
        with_bias(pair.expected.producer, alignment.expected),
        {m.expected for m in settled.values()},
    )
    differing = (_differing(node, theirs, alignment.expected) for node in ours)
    return (
        next(filter(None, differing), None)
        or _misread_matrix(pair, alignment, settled)
        or _swapped_by_name(pair, alignment, settled)
        or next(_reordered_operands(pair, alignment, settled), None)
        or _shifted_operand(pair, settled)
        or _miswired_operand(pair, alignment, matches, settled)
    )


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
        match = alignment.matches.get(node)
        if other and node.kept_forms and other not in claimed and not (match and is_equal(match)):
            yield node, other


def _are_alike(first: Node, second: Node) -> bool:
    same_rank = len(first.value.shape) == len(second.value.shape)
    return bool(first.rounding) == bool(second.rounding) and (
        same_rank or first.size == second.size
    )


def _outside_tensors(node: Node, settled: set[Node]) -> list[Node]:
    """What the node reads from outside the run since the last match: arguments, then the latest."""
    found = [n for n in ancestors([node], settled.__contains__) if not n.op and n not in settled]
    found.sort(key=lambda each: (each.value.role != "argument", -each.index))
    return found[:_MOST_TENSORS_CHECKED]


def _differing(node: Node, counterparts: Sequence[Node], expected: Dataflow) -> Cause | None:
    same_name = [each for each in counterparts if each.value.name == node.value.name != ""]
    same_size = [each for each in counterparts if each.size == node.size]
    # Packed weights are larger, but of the same rank and of a size that is a small multiple.
    packed = [each for each in counterparts if _may_be_packed(node, each)]
    match = closest_match(node, [n for n in same_name if n in same_size] or same_size + packed)
    if match is None or is_equal(match):
        return None
    others = [each for each in expected.nodes if each.op is None and each is not match.expected]
    holder = closest_match(
        node, [n for n in others if n.size == node.size or _may_be_packed(node, n)]
    )
    if holder and is_equal(holder) and _varies(holder):
        return Cause("swapped", match, holder.expected)
    return Cause("differs", match)


def _may_be_packed(first: Node, second: Node) -> bool:
    small, large = sorted([first.size, second.size])
    is_weight = "argument" not in (first.value.role, second.value.role) or first.rounding
    same_rank = len(first.value.shape) == len(second.value.shape)
    return bool(is_weight and same_rank and small < large <= 8 * small)


def _varies(match: Match) -> bool:
    """All zeros or all ones equal many a bias or gain, with no swap."""
    values = match.ours.array()
    return bool((values != values.flat[0]).any())


def _misread_matrix(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    """The same weight, but not as the matmuls read it. Either side may store it transposed."""
    ours = linear_layer(pair.actual.producer, alignment.actual.node_of)
    theirs = linear_layer(pair.expected.producer, alignment.expected.node_of)
    if not (ours and theirs) or len(ours.matrix) != len(theirs.matrix):
        return None
    narrow, wide = sorted([ours.matrix, theirs.matrix], key=lambda matrix: matrix.shape[1])
    width = narrow.shape[1]
    parts = [wide[:, start : start + width] for start in range(0, wide.shape[1] - width + 1, width)]
    close = 2 * max(ours.weight.rounding, theirs.weight.rounding)
    if any(relative_error(narrow, part) <= close for part in parts):
        return _reordered(ours.input_form, theirs.input_form, alignment, settled)
    match = closest_match(ours.weight, [theirs.weight])
    if match is None or not is_equal(match):
        return None
    is_square = narrow.shape == narrow.T.shape
    is_transposed = is_square and any(relative_error(narrow.T, part) <= close for part in parts)
    return Cause("transposed" if is_transposed else "reordered", match)


def _swapped_by_name(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    """Two layers on one input, such as q and k, each match the other's counterpart if swapped."""
    layers = {w.value.name: node for node in alignment.expected.nodes if (w := weight_of(node))}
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


def _shifted_operand(pair: Match, settled: Mapping[Node, Match]) -> Cause | None:
    """Operands that match different positions of a sequence, as with a wrong offset in a cache."""
    inputs = [settled[node] for node in nearest_ancestors(pair.actual, settled)]
    sliced = [match for match in inputs if match.theirs.arrangement.window]
    for first, other in pairwise(sliced):
        (_, start, stop), (_, other_start, other_stop) = first.claim, other.claim
        is_alike = math.isclose(stop - start, other_stop - other_start)
        if is_alike and start != other_start and first.expected is not other.expected:
            return Cause("shifted", min(first, other, key=lambda match: match.claim[1]))
    return None


def _miswired_operand(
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
    if len(ours) != len(theirs) or not (is_ordered or pair.actual.kind == pair.expected.kind):
        return None
    if not is_ordered:
        ours = [node for node in ours if settled[node].expected not in theirs]
        theirs = [node for node in theirs if node not in given]
    for node, wanted in zip(ours, theirs, strict=False):
        held, match = settled[node].expected, closest_match(node, [wanted])
        if match and match.error > max(10 * settled[node].error, 0.01):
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


def _reordered_operands(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Iterator[Cause]:
    """Where both runs call the same op, its operands must agree in the order that it reads them."""
    ours, theirs = pair.actual.op, pair.expected.op
    is_layout_free = pair.actual.kind not in CONTRACTIONS and pair.error < MOST_ERROR
    if ours and theirs and ours.name == theirs.name and not is_layout_free:
        for our_form, their_form in zip(ours.inputs, theirs.inputs, strict=False):
            shapes = (
                pair.actual.run.values[our_form].shape,
                pair.expected.run.values[their_form].shape,
            )
            if shapes[0] == shapes[1] and (
                cause := _reordered(our_form, their_form, alignment, settled)
            ):
                yield cause


def _reordered(
    our_form: int, their_form: int, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    ours, theirs = (
        alignment.actual.node_of.get(our_form),
        alignment.expected.node_of.get(their_form),
    )
    if not (ours and theirs and our_form in ours.kept_forms and their_form in theirs.kept_forms):
        return None
    if ours.size != theirs.size or not (ours in settled or ours.is_weight):
        return None
    best, as_read = (
        closest_match(ours, [theirs]),
        match_in_order(ours, our_form, theirs, their_form),
    )
    if best is None or best.error > 0.1 or as_read.error < 0.3:
        return None
    is_transposed = ours.op is None and (best.ours.arrangement.axes or best.theirs.arrangement.axes)
    return Cause("transposed" if is_transposed else "reordered", as_read)


def reordering_op(node: Node, form: int, reader: Node | None) -> int | None:
    """Of the reshapes that lead to a form, the one most likely to be the user's own."""
    ops = node.run.ops
    made_by = {value: index for index, op in enumerate(ops) for value in op.outputs}
    chain = []
    while form != node.forms[0]:
        chain.append(made_by[form])
        form = ops[made_by[form]].inputs[0]
    # A layer or a matmul reshapes its operands and its result for its own use.
    ends = [each.op.site for each in (node, reader) if each and each.op]
    between = [index for index in chain if ops[index].site not in ends]
    outside = [index for index in chain if ops[index].site not in ends[1:]]
    return next(iter(between[::-1] + outside), None)
