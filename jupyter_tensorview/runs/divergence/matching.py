"""Pairs the values of two runs by their contents, with no use of names or of the order of ops."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .arrangements import squeezed
from .closeness import ceiling_of
from .dataflow import Node
from .distance import is_constant, relative_error, sample_of, typical_error, variation
from .linear import is_folded
from .shortlist import (
    FEWEST_ELEMENTS,
    SHORTLIST,
    Arranged,
    Candidate,
    part_candidates,
    slice_candidates,
    whole_candidates,
)

#: Unrelated values are about 1.4 apart, and a counterpart is at most half of that away.
MOST_ERROR = 0.7
#: A few numbers are that close to some others by chance, so they must be much closer.
_MOST_ERROR_OF_FEW = 0.02
#: A value has many slices to be near by chance, so one must be this many times nearer to count.
_SLICE_HANDICAP = 2
#: A value that is nearly constant counts as varying by this much, so that rounding stays small.
_LEAST_VARIATION = 0.02
#: A match this close is no accident. It is not looked for in slices, nor checked for its depth.
TIGHT = 0.05
#: A sample's distance is within this factor of the error over all elements.
_SAMPLING_FACTOR = 1.5


@dataclass(frozen=True)
class Match:
    """Two values whose elements correspond in row-major order, once they are arranged."""

    ours: Arranged
    theirs: Arranged
    error: float
    #: The greater of `error` and that of a typical element. A few huge tokens hide the latter,
    #: until a norm gives every token the same size.
    carried_error: float
    #: The error against the spread of the expected value. Any two variances are close, say,
    #: only because both are nearly constant.
    centred_error: float
    #: Whether both are the output of one module, or come from one line of code.
    is_named: bool = False

    @property
    def actual(self) -> Node:
        return self.ours.node

    @property
    def expected(self) -> Node:
        return self.theirs.node

    @property
    def claim(self) -> object:
        """The expected node, and the part of it that is matched."""
        return self.expected, self.theirs.arrangement.window


def measured(ours: Arranged, theirs: Arranged) -> Match:
    actual, expected = ours.array().reshape(-1), theirs.array().reshape(-1)
    error = relative_error(actual, expected)
    if not (error and ours.node.rounding):
        return Match(ours, theirs, error, error, error)
    actual, expected = sample_of(actual), sample_of(expected)
    carried = max(error, typical_error(actual, expected))
    return Match(ours, theirs, error, carried, error / max(variation(expected), _LEAST_VARIATION))


def match_values(
    actual: Sequence[Node], expected: Sequence[Node], known: Iterable[Match] = ()
) -> dict[Node, Match]:
    """The counterpart of each actual node that has one. Near misses lose to closer matches."""
    matches = {match.actual: match for match in known}
    found = _best_matches([node for node in actual if node not in matches], expected, MOST_ERROR)
    matches |= _uncontested([*matches.values(), *found.values()])
    claimed = {match.expected for match in matches.values()}
    larger = [node for node in actual if node not in matches]
    smaller = [node for node in expected if node not in claimed]
    return matches | _uncontested(_verified(part_candidates(larger, smaller), MOST_ERROR).values())


def closest_matches(actual: Sequence[Node], expected: Sequence[Node]) -> dict[Node, Match]:
    """The closest expected node to each actual one of a compatible shape, however far it is."""
    matches = _best_matches(actual, expected, math.inf)
    matches |= _verified(
        part_candidates([n for n in actual if n not in matches], expected), math.inf
    )
    for node, match in matches.items():
        # Between unrelated values, some order of the axes is the closest by chance.
        forms = node.kept_forms[0], match.expected.kept_forms[0]
        shapes = node.run.values[forms[0]].shape, match.expected.run.values[forms[1]].shape
        if match.error >= MOST_ERROR and squeezed(shapes[0]) == squeezed(shapes[1]):
            matches[node] = match_in_order(node, forms[0], match.expected, forms[1])
    return matches


def match_in_order(actual: Node, our_form: int, expected: Node, their_form: int) -> Match:
    """Of two forms of one size, element by element."""
    return measured(Arranged(actual, our_form), Arranged(expected, their_form))


def closest_match(actual: Node, expected: Sequence[Node]) -> Match | None:
    return closest_matches([actual], expected).get(actual)


def is_equal(match: Match) -> bool:
    """Whether the two differ by no more than a conversion between their dtypes."""
    coarse, fine = sorted([match.actual.cast_error, match.expected.cast_error], reverse=True)
    return match.error <= (coarse if coarse != fine else 0.0)


def varies(match: Match) -> bool:
    """All zeros or all ones equal many a bias or gain, so such a match says nothing."""
    return not is_constant(match.ours.array())


def _uncontested(matches: Iterable[Match]) -> dict[Node, Match]:
    """`x - mean` is near the other run's `x`, but `x` is nearer. Copies and casts tie."""
    least: dict[object, float] = {}
    kept = {}
    for match in sorted(filter(_is_convincing, matches), key=lambda match: match.error):
        best = least.setdefault(match.claim, match.error)
        if match.error <= _SAMPLING_FACTOR * best + match.actual.cast_error:
            kept[match.actual] = match
    return kept


def _is_convincing(match: Match) -> bool:
    if not match.actual.rounding:
        return not match.error
    if is_folded(match.actual, match.expected):
        return match.error <= ceiling_of(match.actual.coarsest)
    few = min(match.actual.size, match.expected.size) < FEWEST_ELEMENTS
    is_slice = match.actual.size != match.expected.size
    limit = MOST_ERROR / _SLICE_HANDICAP if is_slice else MOST_ERROR
    return match.centred_error < (_MOST_ERROR_OF_FEW if few else limit)


def _best_matches(
    actual: Sequence[Node], expected: Sequence[Node], limit: float
) -> dict[Node, Match]:
    """Matches that cover all of an actual node: with a whole expected one, or else a slice."""
    matches = _verified(whole_candidates(actual, expected), limit)
    far = [node for node in actual if node not in matches or matches[node].error > TIGHT]
    for node, match in _verified(slice_candidates(far, expected), limit).items():
        if node not in matches or match.error < matches[node].error / _SLICE_HANDICAP:
            matches[node] = match
    return matches


def _verified(candidates: Iterable[Candidate], limit: float) -> dict[Node, Match]:
    shortlists: dict[Node, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        if candidate[0] <= _SAMPLING_FACTOR * limit:
            shortlists[candidate[1].node].append(candidate)
    return {node: _closest_in_full(shortlist) for node, shortlist in shortlists.items()}


def _closest_in_full(shortlist: list[Candidate]) -> Match:
    shortlist.sort(key=lambda each: (each[0], each[2].node.index, _is_rearranged(each)))
    matches: list[Match] = []
    for distance, ours, theirs in shortlist:
        least = min((match.error for match in matches), default=math.inf)
        if len(matches) == SHORTLIST or not least or distance > _SAMPLING_FACTOR * least:
            break
        if all(match.expected is not theirs.node for match in matches):
            matches.append(measured(ours, theirs))
    return min(matches, key=lambda match: match.error)


def _is_rearranged(candidate: Candidate) -> int:
    return sum(side.arrangement.axes is not None for side in candidate[1:])
