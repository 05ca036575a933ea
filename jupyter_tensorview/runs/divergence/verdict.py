"""Puts the judge's verdict on two runs together with what the search has found to explain it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal

from ...comparison.verdict import Verdict
from ..events import COMPILED
from ..op_families import CONTRACTIONS
from .alignment import Alignment, align
from .blame import Blame, greatest_input_error, trace_back
from .causes.tensors import differing_arguments
from .closeness import AcceptedError, ceiling_of, judge_closeness
from .dataflow import Dataflow, Node, ancestors, nearest_ancestors
from .judge import JudgedResults, judge_results
from .matching import MOST_ERROR, TIGHT, Match, is_equal, match_values, varies
from .search import DivergenceSearch
from .weights import surplus_weights

#: An op amplifies rounding if its error is this many times that of its inputs. Others double it.
_LEAST_AMPLIFICATION = 10
#: Results this close are as equal as two routes in float32 get, whatever weights they read.
_NO_EFFECT = 5e-7

Conclusion = Literal[
    "agree",
    "incomplete",
    # An op is to blame.
    "diverge",
    "amplified",
    # Something else is.
    "inputs",
    "weights",
    "compiled",
    "unaligned",
    # The results differ, and no place was found.
    "results",
    "raised",
]


@dataclass(frozen=True)
class RunFindings:
    conclusion: Conclusion
    judged: JudgedResults
    alignment: Alignment
    search: DivergenceSearch
    blame: Blame | None = None
    #: The weights that feed one run's results, and that the other lacks.
    surplus: Sequence[Node] = ()
    #: For "inputs", the two arguments.
    arguments: tuple[Node, Node] | None = None

    @property
    def verdict(self) -> Verdict:
        """The judge's, unless a fault was verified besides."""
        has_fault = self.blame or self.surplus or self.arguments
        return Verdict.MISMATCH if has_fault else self.judged.verdict


def compare_flows(actual: Dataflow, expected: Dataflow, accepted: AcceptedError) -> RunFindings:
    judged = op_by_op = judge_results(actual, expected, accepted)
    if actual.uncompiled or expected.uncompiled:
        op_by_op = judge_results(actual, expected, accepted, op_by_op=True)
    alignment = align(actual, expected, [item.pair for item in op_by_op.items if item.pair])
    failing = set(_failing_nodes(op_by_op, actual))
    search = DivergenceSearch(alignment, accepted, failing)
    findings = RunFindings(_without_a_place(judged, op_by_op, alignment), judged, alignment, search)
    errors = (
        match.error - accepted.around(match.expected.magnitude)
        for match in alignment.results.values()
    )
    if max(errors, default=0.0) > _NO_EFFECT and (surplus := surplus_weights(alignment)):
        findings = replace(findings, conclusion="weights", surplus=surplus)
    amplifier = None if search.first else _amplifier(alignment, search.matches, failing, accepted)
    first = search.first or _first_outlier(op_by_op, alignment, search.matches)
    if first and amplifier and amplifier.actual in ancestors([first.actual]):
        first = None
    if first and _follows_compiled_code(first):
        is_wrong = judged.verdict is Verdict.MISMATCH
        return replace(findings, conclusion="compiled") if is_wrong else findings
    if first:
        blame = trace_back(first, alignment, search)
        # Where code that was not recorded has computed a value, no op is to blame for it.
        conclusion: Conclusion = "diverge" if blame.actual_op else "results"
        if blame.actual_op or not judged.verdict:
            findings = replace(findings, conclusion=conclusion, blame=blame)
    elif amplifier:
        ops = amplifier.actual.op_index, amplifier.expected.op_index
        is_alike = amplifier.actual.family == amplifier.expected.family
        spans = [amplifier.actual], [amplifier.expected] if is_alike else []
        findings = replace(findings, conclusion="amplified", blame=Blame(amplifier, ops, spans))
    if findings.verdict is not Verdict.MISMATCH or findings.conclusion == "compiled":
        return findings
    return _with_other_causes(findings, has_failed=bool(failing))


def _without_a_place(
    judged: JudgedResults, op_by_op: JudgedResults, alignment: Alignment
) -> Conclusion:
    if alignment.actual.run.error or alignment.expected.run.error:
        return "raised"
    if judged.verdict is Verdict.MISMATCH:
        return "results" if op_by_op.verdict is Verdict.MISMATCH else "compiled"
    return "agree" if judged.verdict else "incomplete"


def _failing_nodes(judged: JudgedResults, actual: Dataflow) -> Iterator[Node]:
    """Those of the results that differ. A Python value may come from any that left the run."""
    for item in judged.having(Verdict.MISMATCH):
        if item.node and item.node.op:
            yield item.node
        elif item.pair or item.role == "output":
            yield from actual.unread


def _follows_compiled_code(first: Match) -> bool:
    """Whether it is a compiled result, or comes from one that its ops did not give."""
    nodes = first.actual, first.expected
    computed = (node for node in ancestors(nodes) if node.op and node.op.kind == "compute")
    return any(node.family == COMPILED for node in (*nodes, *computed))


def _first_outlier(
    judged: JudgedResults, alignment: Alignment, matches: Mapping[Node, Match]
) -> Match | None:
    """The first value that has an element far out, which a norm does not show."""
    for item in judged.having(Verdict.MISMATCH):
        is_outlier = item.closeness is not None and item.closeness.flaw == "outlier"
        if is_outlier and item.node and item.node in alignment.results:
            found = [alignment.results[item.node]]
            while found:
                first = found[0]
                before = (matches[each] for each in nearest_ancestors(first.actual, matches))
                found = [each for each in before if _has_outlier(each, ceiling_of(item.dtype))]
            return first
    return None


def _has_outlier(match: Match, ceiling: float) -> bool:
    ours, theirs = match.ours.array(), match.theirs.array()
    if ours.size != theirs.size:
        return False
    ours, is_gradient = ours.reshape(theirs.shape), match.actual.is_gradient
    return judge_closeness(ours, theirs, ceiling, is_gradient=is_gradient).flaw == "outlier"


def _amplifier(
    alignment: Alignment, matches: Mapping[Node, Match], failing: Set[Node], accepted: AcceptedError
) -> Match | None:
    """The first op that blows a rounding error up, on the way to a result that differs.

    An angle that has lost its digits, as a position does in bfloat16, is a fault even if the
    results hide it.
    """
    before = ancestors(failing).union(failing)
    errors = (alignment.results[node].error for node in failing if node in alignment.results)
    least = min(errors, default=0.0) / _LEAST_AMPLIFICATION
    for node in alignment.actual.nodes:
        match = matches.get(node)
        if not (match and node.op and (node in before or node.family in ("sin", "cos"))):
            continue
        ceiling = max(map(ceiling_of, (node.coarsest, match.expected.coarsest)))
        limit = max(ceiling, accepted.around(match.expected.magnitude), least)
        if match.error > limit and (node in before or ceiling > ceiling_of("float32")):
            given = greatest_input_error(node, matches)
            if given and match.error > _LEAST_AMPLIFICATION * given:
                return match
    return None


def _with_other_causes(findings: RunFindings, *, has_failed: bool) -> RunFindings:
    """No op is to blame for arguments that differ, nor between two unrelated models."""
    alignment, blame = findings.alignment, findings.blame
    is_unrelated = has_failed and findings.conclusion != "raised" and _are_unrelated(alignment)
    read = {each.origin for node in (blame.spans[0] if blame else ()) for each in node.inputs}
    if blame and blame.cause:
        read.add(blame.cause.match.actual)
    is_unexplained = is_unrelated or (has_failed and findings.conclusion == "results")
    for ours, theirs in differing_arguments(alignment):
        if (ours in read or is_unexplained) and not ours.is_parameter:
            return replace(findings, conclusion="inputs", blame=None, arguments=(ours, theirs))
    if is_unrelated:
        return replace(findings, conclusion="unaligned", blame=None, surplus=())
    return findings


def _are_unrelated(alignment: Alignment) -> bool:
    """Whether both are models, and share no weight and no more than masks and positions."""
    sides = alignment.actual, alignment.expected
    if not all(any(node.is_parameter for node in side.nodes) for side in sides):
        return False
    learned: set[Node] = set()
    for node in alignment.actual.nodes:
        if node.is_parameter or not learned.isdisjoint(node.inputs):
            learned.add(node)
            match = alignment.matches.get(node) if node.op else None
            is_layer = match and {node.kind, match.expected.kind} & CONTRACTIONS.keys()
            if match and match.centred_error < (MOST_ERROR if is_layer else TIGHT):
                return False
    ours, theirs = ([node for node in side.nodes if node.is_parameter] for side in sides)
    return not any(is_equal(each) and varies(each) for each in match_values(ours, theirs).values())
