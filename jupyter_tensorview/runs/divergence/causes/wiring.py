"""Operands that are right in themselves, but come from the wrong layer or position."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from ...op_families import CONTRACTIONS
from ..dataflow import Node, ancestors, nearest_ancestors
from ..matching import Match, closest_match
from .cause import Cause

#: The wrong operand is this many times further from the right one than from its own counterpart.
_FURTHER = 10


def early_steps(matches: Mapping[Node, Match]) -> dict[Node, Cause]:
    """The named steps that feed, in the actual run, a step that feeds them in the expected one."""
    counterparts = {match.expected: match for match in matches.values()}
    found = {}
    for node, match in matches.items():
        feeding = nearest_ancestors(match.expected, counterparts) if match.is_named else ()
        later = [counterparts[n] for n in feeding if counterparts[n].actual.index > node.index]
        if match.error and (overtaken := [m for m in later if node in ancestors([m.actual])]):
            before = (counterparts.get(each) for each in ancestors([match.expected]))
            layers = [m for m in before if m and m.actual.index > node.index and m.expected.module]
            last = max(layers or overtaken, key=lambda each: each.expected.index)
            found[node] = Cause("early", match, last.expected)
    return found


def shifted_operand(pair: Match, settled: Mapping[Node, Match]) -> Cause | None:
    """Operands that match different positions of a sequence, as with a wrong offset in a cache."""
    inputs = [settled[node] for node in nearest_ancestors(pair.actual, settled)]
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
    pair: Match, matches: Mapping[Node, Match], settled: Mapping[Node, Match]
) -> Cause | None:
    """An operand that is right in itself, but is not the one that the expected op reads."""
    counterparts = {match.expected for match in matches.values()}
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
        held = settled[node].expected
        is_read = node.origin in (each.origin for each in pair.actual.inputs)
        match = closest_match(node, [wanted]) if is_read and held is not pair.expected else None
        if match and match.error > _FURTHER * max(settled[node].error, node.rounding):
            return Cause("miswired", match, held)
    return None
