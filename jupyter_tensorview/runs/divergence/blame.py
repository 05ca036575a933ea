"""Traces a difference back to the first op whose own inputs agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..op_families import CONTRACTIONS
from ..values.model import KeptOp
from .alignment import Alignment
from .causes.cause import Cause
from .causes.order import reordering_op
from .causes.search import find_cause
from .dataflow import Node, nearest_ancestors
from .linear import is_folded, without_bias
from .matching import Match, closest_match
from .search import MARGIN, DivergenceSearch
from .spans import earliest_counterparts, matches_before, ops_since_last_matches, unsettled


@dataclass(frozen=True)
class Blame:
    #: The first two values that should agree, and do not.
    pair: Match
    #: The op to blame in the actual run and its counterpart, as indices of each run's ops.
    ops: tuple[int | None, int | None]
    #: In each run, the nodes from the last values that agree up to `pair`. They are empty for a
    #: run that lacks a step of the other.
    spans: tuple[Sequence[Node], Sequence[Node]] = ((), ())
    cause: Cause | None = None

    @property
    def actual_op(self) -> KeptOp | None:
        return None if self.ops[0] is None else self.pair.actual.run.ops[self.ops[0]]

    @property
    def expected_op(self) -> KeptOp | None:
        return None if self.ops[1] is None else self.pair.expected.run.ops[self.ops[1]]


def trace_back(first: Match, alignment: Alignment, search: DivergenceSearch) -> Blame:
    """`first` is the earliest match that differs. The fault may lie in unmatched ops before it."""
    source = first.actual.producer
    is_part = source is not first.actual and first.actual.kind == "slice"
    # The wrong part of a value that is right, or a step that comes too early.
    if (is_part and source in search.matches) or first.actual in search.early:
        ops = first.actual.op_index, first.expected.op_index
        return Blame(first, ops, ([first.actual], [first.expected]), search.early.get(first.actual))
    pair = earliest_counterparts(first, search.matches)
    cause = find_cause(pair, alignment, search.matches)
    while (operands := _differing_operands(pair, search)) and (operands.actual.op or not cause):
        settled = matches_before(pair.actual, search.matches)
        claimed = {match.expected for match in settled.values()}
        if _through_moves(operands.actual, settled):
            span = unsettled(operands.expected, claimed)
            return Blame(operands, (pair.actual.op_index, span[0].op_index), ((), span))
        if operands.expected in claimed:
            span = unsettled(operands.actual, settled.keys())
            return Blame(operands, (span[0].op_index, None), (span, ()))
        pair, cause = operands, find_cause(operands, alignment, search.matches)
    ours, theirs = pair.actual.producer, pair.expected.producer
    spans = _spans(pair, search.matches)
    starts = _op_of(spans[0][0]), _op_of(spans[1][0])
    blame = Blame(pair, (ours.op_index, theirs.op_index), spans, cause)
    if _is_only_rearranged(pair, search):
        return _at_the_reshape(replace(blame, cause=Cause("reordered", pair)), is_read=False)
    if cause and cause.kind == "reordered":
        return _at_the_reshape(blame, is_read=True)
    if cause:
        # A tensor that differs may have been read before the op at which it shows.
        is_read = cause.match.actual in (each.origin for each in ours.inputs)
        is_earlier = cause.match.actual.op is None and not is_read
        return replace(blame, ops=starts) if is_earlier else blame
    before = (search.matches[each] for each in nearest_ancestors(pair.actual, search.matches))
    if any(each.claim == pair.claim for each in before):
        return Blame(pair, (starts[0], None), (spans[0], ()))
    if not pair.is_named and (lacking := _lacking_steps(pair, spans[1], search)):
        return Blame(pair, (ours.op_index, _op_of(lacking[0])), ((), lacking))
    return replace(blame, ops=starts)


def _spans(pair: Match, matches: Mapping[Node, Match]) -> tuple[list[Node], list[Node]]:
    """Without casts and slices, unless there is nothing else, as when the wrong slice is taken."""
    ours, theirs = (
        [node for node in span if node.kind not in ("move", "slice")] or span
        for span in ops_since_last_matches(pair, matches)
    )
    return ours, theirs


def _op_of(node: Node) -> int | None:
    """For a tensor after a write that a kernel made on the side, that kernel."""
    index, ops = node.op_index, node.run.ops
    if index is None or ops[index].kind != "update":
        return index
    kernels = [at for at in range(index) if ops[at].kind != "update"]
    old = set(node.inputs[-1].forms if len(ops[index].inputs) == 1 else ())
    return max([at for at in kernels if old.intersection(ops[at].inputs)] or kernels, default=index)


def _lacking_steps(pair: Match, span: Sequence[Node], search: DivergenceSearch) -> Sequence[Node]:
    """The end of the expected span, if the actual value is that from before it."""
    for position in reversed(range(len(span) - 1)):
        match = closest_match(pair.actual, [span[position]])
        is_whole = pair.actual.size == span[position].size
        if match and is_whole and match.error <= min(search.allowed(match), pair.error / MARGIN):
            return span[position + 1 :]
    return ()


def _differing_operands(pair: Match, search: DivergenceSearch) -> Match | None:
    """Where two like ops read values that differ, of which one has no counterpart."""
    ours, theirs = pair.actual.producer, pair.expected.producer
    are_products = ours.kind in CONTRACTIONS and ours.kind == theirs.kind
    if not (ours.op and theirs.op and (ours.family == theirs.family or are_products)):
        return None
    settled = matches_before(ours, search.matches)
    claimed = {match.expected: match for match in settled.values()}
    our_inputs, their_inputs = (
        [each for each in node.inputs if not _is_fixed(each)] for node in (ours, theirs)
    )
    for node in our_inputs.copy():
        match = _through_moves(node, settled)
        same = [each for each in their_inputs if match and each.origin is match.expected.origin]
        if same:
            our_inputs.remove(node)
            their_inputs.remove(same[0])
    if len(our_inputs) != len(their_inputs):
        return None
    for node, other in zip(our_inputs, their_inputs, strict=True):
        is_lost = node.op and not _through_moves(node, settled)
        is_lost = is_lost or (other.op and other not in claimed)
        match = closest_match(node, [other]) if is_lost and node.size == other.size else None
        if match and match.error > search.allowed(match) and not is_folded(node, other):
            return match
    return None


def _is_fixed(node: Node) -> bool:
    return node.is_weight or node.origin.is_parameter or node.origin.value.role == "constant"


def _through_moves(node: Node, matches: Mapping[Node, Match]) -> Match | None:
    """The match of a node, or of what it is a cast, a slice or a broadcast of."""
    while node not in matches and node.inputs and node.kind in ("move", "slice"):
        node = node.inputs[-1 if node.op and node.op.kind == "update" else 0]
    return matches.get(node)


def _is_only_rearranged(pair: Match, search: DivergenceSearch) -> bool:
    closest = closest_match(pair.actual, [pair.expected])
    is_whole = pair.actual.size == pair.expected.size
    return bool(is_whole and closest and closest.error <= search.allowed(pair) < pair.error)


def _at_the_reshape(blame: Blame, *, is_read: bool) -> Blame:
    """Blames the op that put the values of the cause in the wrong order, if the run has one."""
    assert blame.cause is not None
    moved = blame.cause.match
    readers = without_bias(blame.pair.actual), without_bias(blame.pair.expected)
    ours, theirs = (
        reordering_op(side.node, side.form, reader if is_read else None)
        for side, reader in zip((moved.ours, moved.theirs), readers, strict=True)
    )
    if ours is None or moved.actual.op is None:
        return blame
    return replace(blame, pair=moved, ops=(ours, blame.ops[1] if theirs is None else theirs))


def input_matches(nodes: Sequence[Node], matches: Mapping[Node, Match]) -> list[Match]:
    """The matches of all that some ops read from other ops or from arguments.

    Empty if one of the computed values that they read has no counterpart.
    """
    read = {each for node in nodes for each in node.inputs if not each.is_weight}
    found = []
    for node in read.difference(nodes):
        if match := _through_moves(node, matches):
            found += [] if match.actual in nodes else [match]
        elif node.origin.op and node.origin not in nodes:
            return []
    return found


def greatest_input_error(node: Node, matches: Mapping[Node, Match]) -> float:
    return max((matches[each].error for each in nearest_ancestors(node, matches)), default=0.0)
