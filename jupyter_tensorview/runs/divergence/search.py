"""Finds the first value whose error neither its inputs nor rounding explain."""

from __future__ import annotations

import math
from collections.abc import Set

from ..op_families import CONTRACTIONS
from .alignment import Alignment
from .causes.wiring import early_steps
from .closeness import AcceptedError
from .dataflow import Node, ancestors, nearest_ancestors
from .distance import cast_error_of, common_factor, rounding_of
from .matching import Match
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
#: Gradients are left out, since one line has several.
_FALL_OF_NAMED = 20
#: In 16 bits, a small error cannot be told to have vanished. One past this can, as it does where
#: the next layer undoes a rescaling.
_MOST_UNCOMPENSATED = 0.25
#: Rounding tips over a small share of decisions. This is an error between integers: a root of it.
_MOST_TIPPED = 0.5
#: Ops that make a common factor of no more than this many times their input's error.
_LINEAR_KINDS = ("move", "slice", "select", "add", "product", "matmul", "conv", "norm")
_MOST_FACTOR_GAIN = 2
#: Fewer elements than this may err to one side by chance.
_FEWEST_SCALED = 64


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
            if match is None:
                continue
            if match.error <= (0 if node in self._altered else self.allowed(match)):
                continue
            if not self._failing and self._is_tipped(match):
                continue
            # A tensor from outside that differs is a cause, and not a counterpart.
            if node.op is None and node not in self._alignment.results:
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

    def _reached_by(self, start: Match) -> Set[Node]:
        """Follows an error forwards until it vanishes, as that of a fused op's inside does.

        A residual connection or a mean dilutes a real error until it looks like rounding. So an
        error is gone only where it is well below what it must have become.
        """
        flow, allowed = self._alignment.actual, self.allowed(start)
        fall = _FALL_OF_NAMED if start.is_named and not start.actual.is_gradient else _FALL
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
                if error <= allowed and error < least / fall:
                    continue
                least = error
            reached[node] = least
        return reached.keys()


def _altered_in_16_bits(alignment: Alignment, accepted: AcceptedError) -> set[Node]:
    """The ops that scale their result, or have another weight or setting than their namesakes.

    In 16 bits, the error that they make may be less than rounding could explain.
    """
    flow, matches = alignment.actual, alignment.matches.values()
    if all(max(m.actual.rounding, m.expected.rounding) < rounding_of("float16") for m in matches):
        return set()
    weights = differing_weights(flow, alignment.expected, accepted)
    readers = {first_reader(weight, flow) for weight in weights}
    # A layer that has a batch norm folded into its weight is the namesake of that norm.
    named = [each for each in matches if each.is_named and each.actual.kind == each.expected.kind]
    altered = [each for each in named if each.actual in readers or _has_other_setting(each)]
    altered += (each for each in matches if _is_scaled(each, alignment))
    return {m.actual for m in altered if m.error > accepted.around(m.expected.magnitude)}


def _is_scaled(match: Match, alignment: Alignment) -> bool:
    """Whether a value has a common factor that neither its inputs nor a rounded constant give."""
    node, matches = match.actual, alignment.matches
    least = MARGIN * max(cast_error_of(side.coarsest) for side in (node, match.expected))
    if match.error <= least or node.is_gradient or node.size < _FEWEST_SCALED:
        return False
    computed = [each for each in ancestors([node], matches.__contains__) if each.op]
    given = max((matches[each].carried_error for each in computed if each in matches), default=0.0)
    steps = [node, *(each for each in computed if each not in matches)]
    # The next layer may undo the factor.
    layers = [each for each in alignment.actual.readers[node] if each.kind in CONTRACTIONS]
    factor = _factor(match)
    return (
        factor > math.hypot(least, _MOST_FACTOR_GAIN * given)
        and all(each.kind in _LINEAR_KINDS for each in steps)
        and all(_factor(matches[each]) > factor / _FALL for each in layers if each in matches)
    )


def _factor(match: Match) -> float:
    return common_factor(match.ours.array(), match.theirs.array()) if match.error < 1 else 0.0


def _has_other_setting(match: Match) -> bool:
    """Such as an eps. The arguments of other kinds of op include dtypes and their least values."""
    ours, theirs = match.actual.op, match.expected.op
    if not (ours and theirs and ours.name == theirs.name) or match.actual.family == "clamp":
        return False
    is_one_framework = match.actual.run.dialect == match.expected.run.dialect
    is_one_dtype = match.actual.value.dtype == match.expected.value.dtype
    kinds = ("norm", "activation", *(("add", "product") if is_one_dtype else ()))
    return is_one_framework and match.actual.kind in kinds and ours.code != theirs.code
