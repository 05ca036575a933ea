"""Finds the first value whose error neither its inputs nor rounding explain."""

from __future__ import annotations

import math
from collections.abc import Set

from ..op_families import CONTRACTIONS
from .alignment import Alignment
from .causes.wiring import early_steps
from .closeness import AcceptedError
from .dataflow import Node, ancestors, nearest_ancestors
from .distance import rounding_of
from .matching import MOST_ERROR, Match, closest_match
from .rounding import explained_errors, least_error_passed_on
from .spans import ops_since_last_matches
from .weights import differing_weights, first_reader

#: An error is a divergence once it is this many times what rounding explains.
MARGIN = 3.0
#: A value with this much explained error is noise, as a gradient that should be zero is.
_NOISE = 0.5
#: An error is gone where it is this many times less than the least that it must have become.
_FALL = 2
#: Between namesakes it is real, and a norm may take nine tenths of it and still leave a fault.
_FALL_OF_NAMED = 20
#: In 16 bits, a small error cannot be told to have vanished. One past this can, as it does where
#: the next layer undoes a rescaling.
_MOST_UNCOMPENSATED = 0.25
#: Rounding tips over a small share of decisions. This is an error between integers: a root of it.
_MOST_TIPPED = 0.5


class DivergenceSearch:
    """The matches that stand, the error that each may have, and the first that has more.

    That one either leads to a result that differs, or is verified although the results agree.
    """

    def __init__(self, alignment: Alignment, accepted: AcceptedError, failing: Set[Node]) -> None:
        """`failing` are the nodes of the actual run's results that differ."""
        self._alignment, self.accepted, self._failing = alignment, accepted, failing
        self.matches = dict(alignment.matches)
        self.first: Match | None = None
        #: What comes after a step in the actual run cannot explain that step's error.
        self.early = early_steps(self.matches) if failing else {}
        self._pair_commuting_steps()
        self._altered = _altered_in_16_bits(alignment, accepted)
        self._estimate()
        while self._drop_false_matches():
            self._estimate()

    def explained(self, match: Match) -> float:
        ours = self._ours[match.actual.index]
        theirs = ours if match.actual in self.early else self._theirs[match.expected.index]
        return math.hypot(ours, theirs)

    def least_explained(self, match: Match) -> float:
        return min(self._ours[match.actual.index], self._theirs[match.expected.index])

    def allowed(self, match: Match) -> float:
        explained = self.explained(match)
        if explained >= _NOISE:
            return math.inf
        return MARGIN * explained + self.accepted.around(match.expected.magnitude)

    def _pair_commuting_steps(self) -> None:
        """Steps in another order are no fault if they end in the same value, as ReLU and max do."""
        actual_of = {match.expected: node for node, match in self.matches.items()}
        for node, cause in [*self.early.items()]:
            last = actual_of[cause.holds or cause.match.expected]
            same = closest_match(last, [cause.match.expected])
            if same and same.error <= MARGIN * max(last.rounding, same.expected.rounding):
                del self.early[node]
                if self._alignment.results.keys().isdisjoint((node, last)):
                    self.matches.pop(node, None)
                    self.matches[last] = same

    def _estimate(self) -> None:
        ours: dict[Node, float] = {}
        theirs: dict[Node, float] = {}
        for node, match in self.matches.items():
            error = min(match.carried_error, 1.0)
            ours[node] = error
            theirs[match.expected] = min(error, theirs.get(match.expected, 1.0))
        self._ours = explained_errors(self._alignment.actual.nodes, ours)
        self._theirs = explained_errors(self._alignment.expected.nodes, theirs)

    def _drop_false_matches(self) -> bool:
        """Goes through the unexplained errors in order, up to the first that is a divergence."""
        dropped, self.first = False, None
        for node in self._alignment.actual.nodes:
            match = self.matches.get(node)
            if match is None or match.error <= (
                0 if node in self._altered else self.allowed(match)
            ):
                continue
            if not self._failing and self._is_tipped(match):
                continue
            if self._is_chance(match):
                false = [node]
            else:
                reached = self._reached_by(match)
                if not self._failing.isdisjoint(reached) or self._is_verified(match, reached):
                    self.first = match
                    break
                false = [each for each in reached if each in self.matches]
                # What has undone the error must differ too.
                self._altered -= {
                    n for each in reached for n in self._alignment.actual.readers[each]
                }
            for each in false:
                if each not in self._alignment.results:
                    del self.matches[each]
                    dropped = True
        return dropped

    def _is_chance(self, match: Match) -> bool:
        if match.is_named or match.actual in self._alignment.results:
            return False
        return match.actual.op is None or not self._has_matching_inputs(match)

    def _is_verified(self, match: Match, reached: Set[Node]) -> bool:
        """Whether an error that the results would pass for rounding is a fault all the same."""
        results = self._alignment.results
        if match.actual in self._altered and match.error < _MOST_UNCOMPENSATED:
            inexact = [node for node, result in results.items() if result.error]
            return match.actual in ancestors(inexact).union(inexact)
        shows = any(results[node].error for node in reached if node in results)
        return shows and not self._follows_a_tipped_decision(match)

    def _follows_a_tipped_decision(self, match: Match) -> bool:
        """Whether a router or a threshold chose a little differently since the last matches."""
        stretch, _ = ops_since_last_matches(match, self.matches)
        before = ancestors(stretch, lambda node: bool(node.rounding) and node in self.matches)
        return any(self._is_tipped(self.matches[node]) for node in before if node in self.matches)

    def _is_tipped(self, match: Match) -> bool:
        if match.actual.rounding or not 0 < match.error < _MOST_TIPPED:
            return False
        return any(self.matches[n].error for n in nearest_ancestors(match.actual, self.matches))

    def _has_matching_inputs(self, match: Match) -> bool:
        """Values from different places, such as two layers' variances, can be close by chance."""
        ours = nearest_ancestors(match.actual, self.matches)
        counterparts = {self.matches[node].expected for node in ours if node.rounding}
        claimed = {each.expected for each in self.matches.values()}
        theirs = nearest_ancestors(match.expected, claimed)
        return not counterparts or not counterparts.isdisjoint([*theirs, match.expected])

    def _reached_by(self, start: Match) -> Set[Node]:
        """Follows an error forwards until it vanishes, as that of a fused op's inside does.

        A residual connection or a mean dilutes a real error until it looks like rounding. So an
        error is gone only where it is well below what it must have become.
        """
        flow, allowed = self._alignment.actual, self.allowed(start)
        is_alike = start.actual.kind == start.expected.kind and start.error < MOST_ERROR
        is_certain = start.is_named or is_alike
        # Namesakes may be other values after a router has tipped, or among one line's gradients.
        decisions = (self.matches.get(n) for n in ancestors([start.actual]) if not n.rounding)
        is_rerouted = any(each and self._is_tipped(each) for each in decisions)
        is_real = start.is_named and not (start.actual.is_gradient or is_rerouted)
        fall = _FALL_OF_NAMED if is_real else _FALL
        # For each node that the error has reached, its least size there.
        reached = {start.actual: min(start.error, 1.0)}
        for node in flow.nodes[start.actual.index + 1 :]:
            sources = [each for each in node.inputs if each in reached and node.is_live]
            if not sources:
                continue
            least = max(least_error_passed_on(node, each, reached[each]) for each in sources)
            match = self.matches.get(node)
            if match and node.rounding and node not in self._failing:
                error = min(match.carried_error, 1.0)
                is_invisible = not is_certain and least < allowed / MARGIN
                if error <= allowed and (error < least / fall or is_invisible):
                    continue
                least = error
                is_certain |= error <= allowed or node.kind in CONTRACTIONS
            reached[node] = least
        return reached.keys()


def _altered_in_16_bits(alignment: Alignment, accepted: AcceptedError) -> set[Node]:
    """The ops with another weight or another setting than their namesakes.

    In 16 bits, the error that they make may be less than rounding could explain.
    """
    flow, narrow = alignment.actual, rounding_of("float16")
    named = [match for match in alignment.matches.values() if match.is_named]
    if not any(max(each.actual.rounding, each.expected.rounding) >= narrow for each in named):
        return set()
    weights = differing_weights(flow, alignment.expected, accepted)
    readers = {first_reader(weight, flow) for weight in weights}
    return {
        match.actual
        for match in named
        if match.actual in readers or _has_other_setting(match)
        if match.error > accepted.around(match.expected.magnitude)
    }


def _has_other_setting(match: Match) -> bool:
    """Such as an eps. The arguments of other kinds of op include dtypes and their least values."""
    ours, theirs = match.actual.op, match.expected.op
    if not (ours and theirs and ours.name == theirs.name) or match.actual.family == "clamp":
        return False
    is_one_framework = match.actual.run.dialect == match.expected.run.dialect
    is_one_dtype = match.actual.value.dtype == match.expected.value.dtype
    kinds = ("norm", "activation", *(("add", "product") if is_one_dtype else ()))
    return is_one_framework and match.actual.kind in kinds and ours.code != theirs.code
