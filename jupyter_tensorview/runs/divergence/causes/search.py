"""Tries each kind of cause in turn, the most certain first."""

from __future__ import annotations

from collections.abc import Mapping

from ..alignment import Alignment
from ..dataflow import Node
from ..matching import Match
from .cause import Cause
from .order import misread_matrix, reordered_operands
from .tensors import differing_tensors, outside_tensors
from .wiring import miswired_operand, shifted_operand, swapped_by_name


def find_cause(pair: Match, alignment: Alignment, matches: Mapping[Node, Match]) -> Cause | None:
    """`pair` holds the two results that differ."""
    settled = {n: match for n, match in matches.items() if n.index < pair.actual.producer.index}
    claimed = {match.expected for match in settled.values()}
    ours = outside_tensors(pair.actual.producer, alignment.actual, set(settled))
    theirs = outside_tensors(pair.expected.producer, alignment.expected, claimed)
    return (
        next(differing_tensors(ours, theirs, alignment.expected), None)
        or misread_matrix(pair, alignment, settled)
        or swapped_by_name(pair, alignment, settled)
        or next(reordered_operands(pair, alignment, settled), None)
        or shifted_operand(pair, settled)
        or miswired_operand(pair, alignment, matches, settled)
    )
