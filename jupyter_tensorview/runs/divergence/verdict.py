"""Decides what a comparison of two runs comes to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..op_families import CONTRACTIONS
from .alignment import Alignment, is_equal
from .blame import earliest_counterparts, ops_since_last_matches
from .causes.cause import Cause
from .causes.order import reordering_op
from .causes.search import find_cause
from .causes.tensors import differing_arguments
from .dataflow import Dataflow, Node, nearest_ancestors
from .matching import MOST_ERROR, Match, closest_match, match_values
from .search import Judgement

#: "drift" is an output that is far off although every op's error is explained. "unpaired" is
#: outputs that have no counterparts, and "raised" a call that did not return.
Conclusion = Literal["agree", "diverge", "inputs", "unaligned", "drift", "unpaired", "raised"]


@dataclass(frozen=True)
class RunVerdict:
    conclusion: Conclusion
    #: The two values to show: those that diverge, or else the outputs that differ most.
    pair: Match | None = None
    #: The op to blame in the actual run, and its counterpart, as indices of each run's ops.
    ops: tuple[int | None, int | None] = (None, None)
    #: The greatest error among the matched values that the op reads.
    input_error: float | None = None
    cause: Cause | None = None
    #: In each run, the ops from the last values that agree up to the blamed one.
    stretches: tuple[Sequence[Node], Sequence[Node]] = ((), ())
    #: For "inputs", the two arguments.
    arguments: tuple[Node, Node] | None = None


def decide(alignment: Alignment, judgement: Judgement) -> RunVerdict:
    worst = worst_output(alignment)
    conclusion = "diverge" if judgement.first else _without_divergence(alignment, judgement)
    if conclusion == "agree":
        return RunVerdict("agree", worst)
    verdict = RunVerdict(conclusion, worst)
    if judgement.first:
        verdict = _divergence(judgement.first, alignment, judgement)
    is_related = conclusion == "raised" or _are_related(alignment)
    for ours, theirs in differing_arguments(alignment):
        is_read = any(ours in node.inputs for node in verdict.stretches[0])
        is_cause = verdict.cause is not None and verdict.cause.match.actual is ours
        is_unexplained = not is_related or (conclusion == "unpaired")
        if (is_read or is_cause or is_unexplained) and not _is_parameter(ours):
            match = closest_match(ours, [theirs]) if ours.size == theirs.size else None
            cause = verdict.cause if is_cause else Cause("differs", match) if match else None
            return RunVerdict("inputs", match, cause=cause, arguments=(ours, theirs))
    return verdict if is_related else RunVerdict("unaligned", worst)


def worst_output(alignment: Alignment) -> Match | None:
    matches = (alignment.results.get(node) for _, node, _ in alignment.actual.outputs)
    return max(filter(None, matches), key=lambda match: match.error, default=None)


def unpaired_results(alignment: Alignment) -> tuple[list[str], list[str]]:
    """The names of each run's outputs and gradients that have no counterpart in the other."""
    paired = {*alignment.results, *(match.expected for match in alignment.results.values())}
    # One gradient may stand for several: those of packed weights, or of two biases in one sum.
    left = [node for _, node, _ in alignment.expected.gradients if node not in paired]
    repeated = match_values(left, [node for _, node, _ in alignment.actual.gradients])
    limit = _most_drift(alignment)
    paired |= {node for node, match in repeated.items() if match.error <= limit}

    def unpaired(side: Dataflow) -> list[str]:
        names = [f"output{name}" for name, node, _ in side.outputs if node not in paired]
        return names + [f"{name}.grad" for name, node, _ in side.gradients if node not in paired]

    return unpaired(alignment.actual), unpaired(alignment.expected)


def _without_divergence(alignment: Alignment, judgement: Judgement) -> Conclusion:
    if alignment.actual.run.error or alignment.expected.run.error:
        return "raised"
    worst = worst_output(alignment)
    both = all(any(n.startswith("output") for n in side) for side in unpaired_results(alignment))
    if worst is None or both:
        return "unpaired"
    limit = max(_most_drift(alignment), judgement.tolerance.around(worst.expected.magnitude))
    return "drift" if worst.error > limit else "agree"


def _most_drift(alignment: Alignment) -> float:
    """The greatest error of a result that rounding alone may be said to explain."""
    nodes = alignment.actual.nodes + alignment.expected.nodes
    return 4 * math.sqrt(max((node.rounding for node in nodes if node.is_live), default=0.0))


def _divergence(first: Match, alignment: Alignment, judgement: Judgement) -> RunVerdict:
    pair = earliest_counterparts(first, alignment, judgement.matches)
    cause = find_cause(pair, alignment, judgement.matches)
    pair = cause.earlier if cause and cause.earlier else pair
    ours, theirs = pair.actual.producer, pair.expected.producer
    stretches = ops_since_last_matches(pair, judgement.matches)
    reader: Node | None = ours
    rearranged = (
        closest_match(pair.actual, [pair.expected]) if pair.actual in alignment.results else None
    )
    if rearranged and rearranged.error <= judgement.allowed(pair) < pair.error:
        cause, reader = Cause("reordered", pair), None
    ops = ours.op_index, theirs.op_index
    if cause and cause.kind == "reordered" and cause.match.actual.op:
        moved = cause.match
        index = reordering_op(moved.actual, moved.ours.form, reader)
        if index is not None:
            other = reordering_op(moved.expected, moved.theirs.form, reader and theirs)
            ops, pair = (index, theirs.op_index if other is None else other), moved
    inputs = (judgement.matches[node] for node in nearest_ancestors(ours, judgement.matches))
    input_error = max((match.error for match in inputs), default=None)
    return RunVerdict("diverge", pair, ops, input_error, cause, stretches)


def _is_parameter(argument: Node) -> bool:
    """jax passes a model's weights as a tree of arguments."""
    is_nested = any(mark in argument.value.name for mark in "[.")
    return argument.run.framework == "jax" and is_nested and bool(argument.rounding)


def _are_related(alignment: Alignment) -> bool:
    """Whether the runs share more than what any two models do, such as masks and positions."""
    nodes = alignment.actual.nodes
    close = [
        match
        for node, match in alignment.matches.items()
        if node.op and match.expected.op and match.error < MOST_ERROR
    ]
    if not any(node.kind in CONTRACTIONS for node in nodes):
        return bool(close)
    from_input = {node for node in nodes if node.value.role == "argument" and node.rounding}
    for node in nodes:
        if not from_input.isdisjoint(node.inputs):
            from_input.add(node)
    return any(
        match.actual.kind in CONTRACTIONS
        or (match.actual in from_input and match.actual.kind != "move" and match.error < 1e-3)
        for match in close
    ) or _share_a_matrix(alignment)


def _share_a_matrix(alignment: Alignment) -> bool:
    ours, theirs = (_matrices(side.nodes) for side in (alignment.actual, alignment.expected))
    return any(map(is_equal, match_values(ours, theirs).values()))


def _matrices(nodes: Sequence[Node]) -> list[Node]:
    return [
        node
        for node in nodes
        if (node.value.role == "weight" or (node.value.role == "argument" and _is_parameter(node)))
        and len(node.value.shape) > 1
    ]
