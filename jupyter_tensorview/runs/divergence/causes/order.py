"""Operands that hold the right values in the wrong order: transposed, or wrongly reshaped."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import permutations

from ....tensors.source import Array
from ..alignment import Alignment
from ..dataflow import Node
from ..distance import relative_error
from ..linear import linear_layer, without_bias
from ..matching import Match, closest_match, is_equal, match_in_order
from .cause import Cause

#: Operands this close hold the same values.
_SAME = 0.1
#: Values in the wrong order are about 1.4 off, or this much if most of them stay in place.
_MISPLACED = 0.3


def misread_matrix(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    """The same weight, but not as the matmuls read it. Either side may store it transposed."""
    ours = linear_layer(without_bias(pair.actual), alignment.actual.node_of)
    theirs = linear_layer(without_bias(pair.expected), alignment.expected.node_of)
    if not (ours and theirs) or len(ours.matrix) != len(theirs.matrix):
        return None
    narrow, wide = sorted([ours.matrix, theirs.matrix], key=lambda matrix: matrix.shape[1])
    width = narrow.shape[1]
    parts = [wide[:, start : start + width] for start in range(0, wide.shape[1] - width + 1, width)]
    close = max(ours.weight.cast_error, theirs.weight.cast_error)
    if any(relative_error(narrow, part) <= close for part in parts):
        return _reordered(ours.input_form, theirs.input_form, alignment, settled)
    match = closest_match(ours.weight, [theirs.weight])
    if match is None or not is_equal(match):
        return None
    is_square = narrow.shape == narrow.T.shape
    is_transposed = is_square and any(relative_error(narrow.T, part) <= close for part in parts)
    return Cause("transposed" if is_transposed else "reordered", match)


def misread_image(pair: Match, alignment: Alignment) -> Cause | None:
    """Across two layouts of a convolution: a reshape for a transpose, or H and W exchanged."""
    ours, theirs = without_bias(pair.actual), without_bias(pair.expected)
    if not (ours.op and theirs.op and ours.kind == theirs.kind == "conv"):
        return None
    # Only jax has a choice of layouts: elsewhere, the spatial axes follow the first two.
    frameworks = ours.run.framework, theirs.run.framework
    if frameworks.count("jax") != 1:
        return None
    orders, matches = [], []
    for our_form, their_form in zip(ours.op.inputs[:2], theirs.op.inputs[:2], strict=False):
        nodes = alignment.actual.node_of[our_form], alignment.expected.node_of[their_form]
        match = closest_match(nodes[0].origin, [nodes[1].origin])
        if match is None or match.error > _SAME or nodes[0].size != nodes[1].size:
            return None
        arrays = ours.run.array(our_form), theirs.run.array(their_form)
        orders.append(_spatial_orders(*(arrays if frameworks[0] == "jax" else arrays[::-1])))
        matches.append(match)
        if not orders[-1]:
            return Cause("reordered", match_in_order(nodes[0], our_form, nodes[1], their_form))
    if orders[0] & orders[1]:
        return None
    return Cause("transposed", matches[True in orders[0]])


def _spatial_orders(free: Array, fixed: Array) -> set[bool]:
    """For each transpose of `free` that gives `fixed`, whether the spatial axes stay in order."""
    return {
        list(axes[2:]) == sorted(axes[2:])
        for axes in permutations(range(free.ndim))
        if free.transpose(axes).shape == fixed.shape
        and relative_error(free.transpose(axes), fixed) <= _SAME
    }


def reordered_operand(
    pair: Match, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    """Where both runs call the same op, its operands must agree in the order that it reads them."""
    ours, theirs = pair.actual.op, pair.expected.op
    if not (ours and theirs and ours.name == theirs.name):
        return None
    values = pair.actual.run.values, pair.expected.run.values
    causes = (
        _reordered(our_form, their_form, alignment, settled)
        for our_form, their_form in zip(ours.inputs, theirs.inputs, strict=False)
        if values[0][our_form].shape == values[1][their_form].shape
    )
    return next(filter(None, causes), None)


def _reordered(
    our_form: int, their_form: int, alignment: Alignment, settled: Mapping[Node, Match]
) -> Cause | None:
    ours = alignment.actual.node_of.get(our_form)
    theirs = alignment.expected.node_of.get(their_form)
    if not (ours and theirs and our_form in ours.kept_forms and their_form in theirs.kept_forms):
        return None
    if ours.size != theirs.size or not (ours in settled or ours.is_weight):
        return None
    best = closest_match(ours, [theirs])
    as_read = match_in_order(ours, our_form, theirs, their_form)
    if best is None or best.error > _SAME or as_read.error < _MISPLACED:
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
