"""Tries each kind of cause in turn, the most certain first."""

from __future__ import annotations

from collections.abc import Mapping

from ...op_families import CONTRACTIONS
from ..alignment import Alignment
from ..dataflow import Node
from ..matching import Match
from .cause import Cause
from .order import misread_image, misread_matrix, reordered_operands
from .tensors import differing_tensor, outside_tensors
from .wiring import miswired_operand, shifted_operand


def find_cause(pair: Match, alignment: Alignment, matches: Mapping[Node, Match]) -> Cause | None:
    """`pair` holds the two results that differ."""
    settled = {n: match for n, match in matches.items() if n.index < pair.actual.producer.index}
    claimed = {match.expected for match in settled.values()}
    ours = outside_tensors(pair.actual.producer, alignment.actual, set(settled))
    theirs = outside_tensors(pair.expected.producer, alignment.expected, claimed)
    # An export folds a batch norm into the layer before it, whose weights then differ by design.
    kinds = {pair.actual.producer.kind, pair.expected.producer.kind}
    is_folded = "norm" in kinds and not kinds.isdisjoint(CONTRACTIONS)
    return (
        differing_tensor([] if is_folded else ours, theirs, alignment.expected)
        or misread_matrix(pair, alignment, settled)
        or misread_image(pair, alignment)
        or next(reordered_operands(pair, alignment, settled), None)
        or shifted_operand(pair, alignment, settled)
        or miswired_operand(pair, matches, settled)
    )
