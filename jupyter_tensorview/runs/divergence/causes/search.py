"""Tries each kind of cause in turn, the most certain first."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product

from ...op_families import CONTRACTIONS
from ..alignment import Alignment
from ..dataflow import Node
from ..linear import is_folded
from ..matching import Match
from ..spans import matches_before, ops_since_last_matches
from .cause import Cause
from .order import misread_image, misread_matrix, reordered_operand
from .tensors import differing_tensor, outside_tensors
from .wiring import miswired_operand, shifted_operand


def find_cause(pair: Match, alignment: Alignment, matches: Mapping[Node, Match]) -> Cause | None:
    """`pair` holds the two results that differ."""
    settled = matches_before(pair.actual.producer, matches)
    claimed = {match.expected for match in settled.values()}
    ours = outside_tensors(pair.actual.producer, alignment.actual, set(settled))
    theirs = outside_tensors(pair.expected.producer, alignment.expected, claimed)
    # An export folds a batch norm into the layer before it, whose weights then differ by design.
    spans = ops_since_last_matches(pair, matches)
    layers = ([node for node in span if node.kind in CONTRACTIONS] for span in spans)
    if any(is_folded(*both) for both in product(*layers)):
        ours = []
    return (
        differing_tensor(ours, theirs, alignment.expected)
        or misread_matrix(pair, alignment, settled)
        or misread_image(pair, alignment)
        or reordered_operand(pair, alignment, settled)
        or shifted_operand(pair, settled)
        or miswired_operand(pair, matches, settled)
    )
