"""Compares two recorded runs, and turns the findings into a snapshot."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...comparison.snapshot import TensorComparison
from ...comparison.tensors import compare_tensors
from ...comparison.verdict import ItemVerdict, Verdict
from ...options import Options
from ...tensors.source import Index, Source
from ..layers.places import Culprit, culprit_at, short_label
from ..values.keys import keys_of
from ..values.model import KeptRun
from ..values.replay import open_array
from . import phrases
from .annotated_program import ValueDistance, annotate_program
from .arrangements import Arrangement
from .closeness import AcceptedError, ceiling_of
from .dataflow import Dataflow, Node
from .matching import MOST_ERROR, Match, closest_match, measured
from .ranking import rank_modules
from .search import MARGIN
from .shortlist import Arranged
from .snapshot import RunComparisonSnapshot, SourceLine
from .verdict import RunFindings, compare_flows

#: The most rows of a table.
_MOST_ROWS = 10


@dataclass(frozen=True)
class ComparedRuns:
    snapshot: RunComparisonSnapshot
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
        headline = phrases.headline(findings, accepted)
        explanations = phrases.explanations(findings, partial(_key_of, keys=their_keys))
    blamed = findings.blame.ops[0] if findings.blame else None
    errors = {
        form: ValueDistance(match.error, _key_of(match.expected, their_keys))
        for node, match in matches.items()
        for form in node.forms
    }
    points = [
        (n.op_index, m.error) for n, m in matches.items() if n.op_index is not None and n.rounding
    ]
    program = annotate_program(actual, errors, sorted(points), blamed)
    judged = findings.judged
    failed = [*judged.having(Verdict.MISMATCH), *judged.having(Verdict.INCOMPLETE)]
    snapshot = RunComparisonSnapshot(
        verdict=findings.verdict,
        mismatched=_count_mismatched(findings),
        output_error=phrases.greatest_error(judged, "output"),
        culprit=_culprit(findings),
        headline=headline,
        explanations=tuple(explanations),
        facts=tuple(phrases.closing_facts(findings, matches)),
        sources=tuple(_source_lines(findings)),
        results=tuple(
            ItemVerdict(short_label(each.name), each.verdict, phrases.brief(each.reason))
            for each in failed[:_MOST_ROWS]
        ),
        failed=len(failed),
        ranking=tuple(replace(m, module=short_label(m.module)) for m in ranking[:_MOST_ROWS]),
        ranked=len(ranking),
        values=_compare_values(shown, findings, options) if shown else None,
        value_keys=(
            (our_keys.get(shown.ours.form, ""), their_keys.get(shown.theirs.form, ""))
            if shown
            else ("", "")
        ),
        program=program if actual.ops else None,
    )
    return ComparedRuns(snapshot, _openers(shown) if shown else ())


def _culprit(findings: RunFindings) -> Culprit | None:
    """A step that the actual run lacks is blamed on the module that should have it."""
    blame = findings.blame
    if blame is None or blame.actual_op is None:
        return None
    op, lacking = blame.actual_op, blame.expected_op
    if lacking and not blame.spans[0] and phrases.has_module(blame.pair.actual.run, lacking.site):
        op = lacking
    return culprit_at(op.site.forward or op.name, op.site.module, op.site.location)


def _source_lines(findings: RunFindings) -> Iterator[SourceLine]:
    if blame := findings.blame:
        sides = ("actual", blame.actual_op), ("expected", blame.expected_op)
        lines = [SourceLine(side, phrases.op_name(op), op.site) for side, op in sides if op]
        is_one = len(lines) > 1 and (lines[0].op, lines[0].site) == (lines[1].op, lines[1].site)
        yield from [replace(lines[0], side="both")] if is_one else lines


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
    return (
        {findings.blame.pair.actual: findings.blame.pair, **matches} if findings.blame else matches
    )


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
    plain = min(match.ours, match.theirs, key=_is_rearranged)
    own = plain.node.run.values[plain.form].shape
    shape = plain.array().shape if _is_rearranged(plain) else own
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
    return compare_tensors(
        ours, theirs, (relative, absolute if math.isfinite(absolute) else 0), options
    )


def _is_rearranged(side: Arranged) -> bool:
    return bool(side.arrangement)
