"""Compares two recorded runs, and turns the findings into a snapshot."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...comparison.snapshot import TensorComparison
from ...comparison.tensors import compare_tensors
from ...comparison.verdict import Verdict
from ...options import Options
from ...tensors.source import Index, Source
from ..layers.places import Culprit, culprit_at, short_label
from ..values.keys import keys_of
from ..values.model import KeptRun
from ..values.replay import open_array
from . import phrases
from .annotated_program import AnnotatedProgram, ValueDistance
from .arrangements import Arrangement
from .closeness import AcceptedError, ceiling_of
from .dataflow import Dataflow, Node
from .display import RunComparisonSnapshot, lay_out_findings
from .matching import MOST_ERROR, Match, closest_match, measured
from .ranking import rank_modules
from .search import MARGIN
from .verdict import RunFindings, compare_flows


@dataclass(frozen=True)
class ComparedRuns:
    snapshot: RunComparisonSnapshot
    mismatched: int
    #: Of the output that differs most.
    output_error: float | None
    culprit: Culprit | None
    #: Given its run, each opens one of the two values that the snapshot compares.
    openers: Sequence[Callable[[KeptRun], Source]]


def compare_kept_runs(
    actual: KeptRun, expected: KeptRun, accepted: AcceptedError, options: Options
) -> ComparedRuns:
    our_keys, their_keys = _key_of_each_value(actual), _key_of_each_value(expected)
    with np.errstate(all="ignore"):
        findings = compare_flows(Dataflow(actual), Dataflow(expected), accepted)
        is_ranked = findings.conclusion == "diverge"
        ranking = rank_modules(findings.alignment, findings.search) if is_ranked else []
        matches, shown = _shown_matches(findings), _shown_values(findings)
        key_of = partial(_key_of, keys=their_keys)
        blocks = tuple(lay_out_findings(findings, matches, ranking, key_of))
    blamed = findings.blame.ops[0] if findings.blame else None
    errors = {
        form: ValueDistance(match.error, key_of(match.expected))
        for node, match in matches.items()
        for form in node.forms
    }
    points = [
        (n.op_index, m.error) for n, m in matches.items() if n.op_index is not None and n.rounding
    ]
    sides = ((our_keys, shown.ours), (their_keys, shown.theirs)) if shown else ()
    snapshot = RunComparisonSnapshot(
        blocks,
        values=_compare_values(shown, findings, options) if shown else None,
        value_keys=tuple(keys.get(side.form, "") for keys, side in sides),
        opens_values=findings.verdict is Verdict.MISMATCH and not ranking,
        program=AnnotatedProgram(actual, errors, sorted(points), blamed) if actual.ops else None,
    )
    figures = _count_mismatched(findings), phrases.greatest_error(findings.judged, "output")
    return ComparedRuns(snapshot, *figures, _culprit(findings), _openers(shown) if shown else ())


def _culprit(findings: RunFindings) -> Culprit | None:
    """A step that the actual run lacks is blamed on the module that should have it."""
    blame = findings.blame
    if blame is None or blame.actual_op is None:
        return None
    op, lacking = blame.actual_op, blame.expected_op
    modules = {"", *blame.pair.actual.run.modules}
    if lacking and not blame.spans[0] and lacking.site.module in modules:
        op = lacking
    return culprit_at(op.site.forward or op.name, op.site.module, op.site.location)


def _shown_values(findings: RunFindings) -> Match | None:
    """The two values that the headline speaks of."""
    if findings.arguments:
        ours, theirs = findings.arguments
        return closest_match(ours, [theirs]) if ours.size == theirs.size else None
    if blame := findings.blame:
        is_operand = blame.cause and blame.cause.kind in ("differs", "reordered")
        match = blame.cause.match if blame.cause and is_operand else blame.pair
        return match if match.ours.array().size == match.theirs.array().size else None
    item = phrases.leading_result(findings.judged)
    sides = item.pair.arranged() if item and item.pair and item.closeness is not None else None
    return measured(*sides) if sides else None


def _shown_matches(findings: RunFindings) -> dict[Node, Match]:
    """Without values that are nothing but rounding noise, like the gradient of a key's bias."""
    if findings.conclusion == "unaligned":
        return dict(findings.alignment.results)
    matches = findings.search.matches
    if findings.verdict:
        return {node: match for node, match in matches.items() if match.error < MOST_ERROR}
    blame = findings.blame
    return {blame.pair.actual: blame.pair, **matches} if blame else matches


def _count_mismatched(findings: RunFindings) -> int:
    """The matched values that differ by more than rounding, from the divergence on."""
    search, first = findings.search, findings.search.first
    if findings.verdict:
        return 0
    if first is None:
        return max(sum(not item.verdict for item in findings.judged.items), 1)
    limit, start = search.allowed(first), first.actual.index
    return max(sum(n.index >= start and m.error > limit for n, m in search.matches.items()), 1)


def _key_of_each_value(run: KeptRun) -> dict[int, str]:
    """The first key of each, but not that of a module which only passes it on, as dropout does."""
    module_of = {value: op.site.module for op in run.ops for value in op.outputs}
    return {
        value: short_label(key)
        for key, values in reversed(keys_of(run).items())
        for value in values
        if key not in run.modules or f"{module_of.get(value)}.".startswith(f"{key}.")
    }


def _key_of(node: Node, keys: Mapping[int, str]) -> str:
    """The key of any of its forms, and a module's if there is one."""
    names = [keys[form] for form in node.forms if form in keys]
    return min(names, key=lambda name: "/" in name, default="")


def _openers(match: Match) -> list[Callable[[KeptRun], Source]]:
    """Both give the shape of the side that was not rearranged. Neither refers to a run."""
    plain = match.theirs if match.ours.arrangement and not match.theirs.arrangement else match.ours
    shape = plain.array().shape if plain.arrangement else plain.shape
    return [
        partial(_open, side.form, side.arrangement, shape) for side in (match.ours, match.theirs)
    ]


def _open(value: int, arrangement: Arrangement, shape: Index, run: KeptRun) -> Source:
    array = arrangement.of(run, value).reshape(shape)
    return open_array(array, run.values[value].dtype, run.framework)


def _compare_values(match: Match, findings: RunFindings, options: Options) -> TensorComparison:
    """With a tolerance under which the elements that are off by rounding alone match."""
    runs = match.actual.run, match.expected.run
    ours, theirs = (opener(run) for opener, run in zip(_openers(match), runs, strict=True))
    if not match.expected.rounding or match.actual.value.role not in (None, "result"):
        return compare_tensors(ours, theirs, (None, None), options)
    allowed = max(ceiling_of(side.coarsest) for side in (match.actual, match.expected))
    if findings.conclusion == "diverge":
        # An element's rounding error follows the magnitude of the whole value, with a long tail.
        allowed = min(allowed, MARGIN * findings.search.allowed(match))
    relative = float(f"{allowed:.1g}")
    absolute = float(f"{relative * match.expected.magnitude:.1g}")
    tolerance = relative, absolute if math.isfinite(absolute) else 0
    return compare_tensors(ours, theirs, tolerance, options)
