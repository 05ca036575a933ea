"""Finds the first value whose error neither its inputs nor rounding explain."""

from __future__ import annotations

import math

from ..op_families import CONTRACTIONS
from .alignment import Alignment
from .closeness import AcceptedError
from .dataflow import Node, nearest_ancestors
from .matching import MOST_ERROR, Match
from .rounding import explained_errors, least_error_passed_on

#: An error is a divergence once it is this many times what rounding explains.
MARGIN = 3.0
#: A value with this much explained error is noise, as a gradient that should be zero is.
_NOISE = 0.5
#: A tensor from outside may have been computed by other kernels, as a cache of keys is.
_OUTSIDE_ROUNDINGS = 30
#: How far an error must fall to count as gone: at the next match, and once a match has shown it.
_FIRST_FALL, _LATER_FALL = 2.0, 20.0


class Judgement:
    """The matches that stand, the error that each may have, and the first that has more."""

    def __init__(self, alignment: Alignment, tolerance: AcceptedError) -> None:
        self._alignment, self.tolerance = alignment, tolerance
        self.matches = dict(alignment.matches)
        self.first: Match | None = None
        self._estimate()
        while self._drop_false_matches():
            self._estimate()

    def explained(self, match: Match) -> float:
        return math.hypot(self._ours[match.actual.index], self._theirs[match.expected.index])

    def least_explained(self, match: Match) -> float:
        return min(self._ours[match.actual.index], self._theirs[match.expected.index])

    def allowed(self, match: Match) -> float:
        explained = self.explained(match)
        if explained >= _NOISE:
            return math.inf
        return MARGIN * explained + self.tolerance.around(match.expected.magnitude)

    def _estimate(self) -> None:
        ours: dict[Node, float] = {}
        theirs: dict[Node, float] = {}
        for node, match in self.matches.items():
            error = min(match.carried_error, 1.0)
            if not (node.op and match.expected.op):
                coarsest = max(node.rounding, match.expected.rounding)
                error = min(error, _OUTSIDE_ROUNDINGS * coarsest)
            ours[node] = error
            theirs[match.expected] = min(error, theirs.get(match.expected, 1.0))
        self._ours = explained_errors(self._alignment.actual.nodes, ours)
        self._theirs = explained_errors(self._alignment.expected.nodes, theirs)

    def _drop_false_matches(self) -> bool:
        """Goes through the unexplained errors in order, up to the first that is a divergence."""
        dropped, self.first = False, None
        for node in self._alignment.actual.nodes:
            match = self.matches.get(node)
            if match is None or match.error <= self.allowed(match):
                continue
            false = [] if node in self._alignment.results else self._false_matches(match)
            if not false:
                self.first = match
                break
            for each in false:
                del self.matches[each]
            dropped = True
        return dropped

    def _false_matches(self, match: Match) -> list[Node]:
        """The matches to drop if this error is harmless: the inside of a fused op, say."""
        if match.actual.op is None or not self._has_matching_inputs(match):
            return [match.actual]
        return self._affected_until_it_vanishes(match)

    def _has_matching_inputs(self, match: Match) -> bool:
        """Values from different places, such as two layers' variances, can be close by chance."""
        ours = nearest_ancestors(match.actual, self.matches)
        counterparts = {self.matches[node].expected for node in ours if node.rounding}
        claimed = {each.expected for each in self.matches.values()}
        theirs = nearest_ancestors(match.expected, claimed)
        return not counterparts or not counterparts.isdisjoint([*theirs, match.expected])

    def _affected_until_it_vanishes(self, start: Match) -> list[Node]:
        """Follows an error forwards. Empty if it reaches a result.

        A residual connection or a mean dilutes a real error until it looks like rounding. So an
        error is gone only where it is well below what it must have become.
        """
        flow, allowed = self._alignment.actual, self.allowed(start)
        is_certain = start.actual.kind == start.expected.kind and start.error < MOST_ERROR
        # For each node that the error has reached: its least size, and how far it must fall.
        reached = {start.actual: (min(start.error, 1.0), _FIRST_FALL)}
        for node in flow.nodes[start.actual.index + 1 :]:
            sources = [each for each in node.inputs if each in reached and node.is_live]
            if not sources:
                continue
            least, fall = max(
                (least_error_passed_on(node, each, reached[each][0]), reached[each][1])
                for each in sources
            )
            match = self.matches.get(node)
            if match and node.rounding:
                is_invisible = fall == _FIRST_FALL and not is_certain and least < allowed / MARGIN
                error = min(match.carried_error, 1.0)
                if error <= allowed and (error < least / fall or is_invisible):
                    continue
                # A result that is far off may be another false match, unless a matmul gave it.
                is_true = node.kind in CONTRACTIONS and match.centred_error < MOST_ERROR / 2
                least, fall = error, _LATER_FALL if is_true or error <= allowed else fall
            reached[node] = least, fall
        if not flow.roots.isdisjoint(reached):
            return []
        return [node for node in reached if node in self.matches]
