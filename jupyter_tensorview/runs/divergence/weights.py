"""The weights that only one run has, and those that differ by less than 16 bits would show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..op_families import CONTRACTIONS
from .alignment import Alignment
from .closeness import AcceptedError
from .dataflow import Dataflow, Node, ancestors
from .distance import is_constant
from .matching import is_equal, match_in_order, match_values
from .names import are_renumbered


def surplus_weights(alignment: Alignment) -> list[Node]:
    """The weights behind one run's compared results that the other lacks, if it has none left.

    Weights that were folded or merged leave some over in both runs.
    """
    actual, expected, results = alignment.actual, alignment.expected, alignment.results
    ours = _feeding(results, actual)
    theirs = _feeding((match.expected for match in results.values()), expected)
    if not (ours and theirs):
        return []
    left = ours, theirs
    if not are_renumbered(actual, expected):
        left = _without_namesake(ours, expected), _without_namesake(theirs, actual)
    if not any(node.is_parameter for node in (*left[0], *left[1])):
        return []
    left = _without_equal(left[0], expected), _without_equal(left[1], actual)
    if all(left):
        return []
    flow = actual if left[0] else expected
    # ONNX calls a mask or a table that its exporter has computed a weight too.
    is_onnx = flow.run.dialect.startswith("ONNX")
    weights = [node for node in left[0] or left[1] if node.is_parameter]
    return [
        node for node in weights if not is_onnx or first_reader(node, flow).kind in CONTRACTIONS
    ]


def _feeding(results: Iterable[Node], flow: Dataflow) -> list[Node]:
    """The floats from outside, but for those behind a zero, as in an adapter that is untrained."""
    reached = ancestors(results, lambda node: bool(node.rounding) and not node.magnitude)
    return [
        node
        for node in flow.nodes
        if node in reached and node.op is None and node.rounding and node.kept_forms
        if node.value.role != "result" and not is_constant(flow.run.array(node.forms[0]))
    ]


def _without_namesake(nodes: Sequence[Node], other: Dataflow) -> list[Node]:
    return [node for node in nodes if _namesake(node, other) is None]


def _namesake(node: Node, other: Dataflow) -> Node | None:
    found = other.outside.get(node.value.name)
    return found if found and found.kept_forms and found.value.shape == node.value.shape else None


def _without_equal(nodes: Sequence[Node], other: Dataflow) -> list[Node]:
    outside = [node for node in other.nodes if node.op is None and node.rounding]
    matches = match_values(nodes, outside)
    return [node for node in nodes if not (node in matches and is_equal(matches[node]))]


def first_reader(weight: Node, flow: Dataflow) -> Node:
    """The first op that computes with a weight, or with a cast or a slice of it."""
    node = weight
    while flow.readers[node] and (node is weight or node.kind in ("move", "slice")):
        node = flow.readers[node][0]
    return node


def differing_weights(actual: Dataflow, expected: Dataflow, accepted: AcceptedError) -> list[Node]:
    """The weights and buffers that differ from their namesakes by more than a cast."""
    found = []
    for ours in () if are_renumbered(actual, expected) else actual.nodes:
        is_own = ours.op is None and ours.is_live and (ours.is_weight or ours.is_parameter)
        theirs = _namesake(ours, expected) if is_own and ours.kept_forms else None
        if theirs and ours.rounding:
            match = match_in_order(ours, ours.forms[0], theirs, theirs.forms[0])
            # A twin may have been cast twice, or have kept a cast weight in float32.
            limit = ours.cast_error + theirs.cast_error + accepted.around(theirs.magnitude)
            found += [ours] if match.error > limit else []
    return found
