"""Compares two recorded runs, and turns the verdict into a snapshot."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...comparison.snapshot import TensorComparison
from ...comparison.tensors import compare_tensors
from ...graphs.lines import type_text
from ...graphs.model import Type
from ...options import Options
from ...tensors.source import Index, Source
from ..probe.program import clipped, short_label
from ..values.keys import keys_of
from ..values.model import KeptOp, KeptRun
from ..values.replay import open_array
from .alignment import Alignment, align
from .annotated_program import ValueDistance, annotate_program
from .arrangements import Arrangement
from .closeness import AcceptedError
from .dataflow import Dataflow, Node
from .matching import Match
from .ranking import rank_modules
from .search import MARGIN, Judgement
from .shortlist import Arranged
from .snapshot import OperandFault, OpPlace, RunComparisonSnapshot
from .verdict import RunVerdict, decide, unpaired_results, worst_output

_MOST_RANKED, _MOST_UNPAIRED, _MOST_NAMED_OPS, _LONGEST_MESSAGE = 10, 3, 10, 200


@dataclass(frozen=True)
class ComparedRuns:
    snapshot: RunComparisonSnapshot
    #: For each symbol of the snapshot's program, an index of the actual run's values.
    symbol_values: Sequence[int | None]
    #: Given its run, each opens one of the two values that the snapshot compares.
    openers: Sequence[Callable[[KeptRun], Source]]


def compare_kept_runs(
    actual: KeptRun, expected: KeptRun, tolerance: AcceptedError, options: Options
) -> ComparedRuns:
    with np.errstate(all="ignore"):
        alignment = align(Dataflow(actual), Dataflow(expected))
        judgement = Judgement(alignment, tolerance)
        verdict = decide(alignment, judgement)
        ranking = rank_modules(alignment, judgement) if verdict.conclusion == "diverge" else []
        unpaired = unpaired_results(alignment)
    matches = _shown_matches(alignment, judgement, verdict)
    our_keys, their_keys = _key_of_each_value(actual), _key_of_each_value(expected)
    blamed, counterpart = verdict.ops
    computed = [n for n in alignment.actual.nodes if _is_computed(n)]
    shown = (
        verdict.cause.match
        if verdict.cause and verdict.cause.kind in ("differs", "reordered")
        else verdict.pair
    )
    gradients = (alignment.results.get(node) for _, node, _ in alignment.actual.gradients)
    worst = worst_output(alignment)
    errors = {
        form: ValueDistance(match.error, _key_of(match.expected, their_keys))
        for node, match in matches.items()
        for form in node.forms
    }
    points = sorted(
        (n.op_index, m.error) for n, m in matches.items() if n.op_index is not None and n.rounding
    )
    program, symbol_values = annotate_program(actual, errors, points, blamed)
    snapshot = RunComparisonSnapshot(
        conclusion=verdict.conclusion,
        mismatched=_count_mismatched(judgement, verdict),
        titles=(short_label(actual.title), short_label(expected.title)),
        actual=None if blamed is None else _place(actual.ops[blamed]),
        expected=None if counterpart is None else _place(expected.ops[counterpart]),
        input_error=verdict.input_error,
        error=verdict.pair.error if verdict.pair else None,
        stretches=tuple(map(_op_names, verdict.stretches)),
        fault=_fault(verdict, their_keys),
        values=_compare_values(shown, judgement, options) if shown else None,
        value_keys=(
            (our_keys.get(shown.ours.form, ""), their_keys.get(shown.theirs.form, ""))
            if shown
            else ("", "")
        ),
        output_error=worst.error if worst else None,
        gradient_error=max((m.error for m in gradients if m and m.actual in matches), default=None),
        matched=(sum(node in matches for node in computed), len(computed)),
        unkept=sum(map(_is_unkept, alignment.actual.nodes + alignment.expected.nodes)),
        unpaired=tuple(
            (tuple(map(short_label, names[:_MOST_UNPAIRED])), len(names)) for names in unpaired
        ),
        raised=(_raised(actual), _raised(expected)),
        has_tolerance=tolerance != AcceptedError(),
        ranking=tuple(replace(m, module=short_label(m.module)) for m in ranking[:_MOST_RANKED]),
        ranked=len(ranking),
        program=program,
    )
    return ComparedRuns(snapshot, symbol_values, _openers(shown) if shown else ())


def _shown_matches(
    alignment: Alignment, judgement: Judgement, verdict: RunVerdict
) -> dict[Node, Match]:
    """Without values that are nothing but rounding noise, like the gradient of a key's bias."""
    if verdict.conclusion == "unaligned":
        return dict(alignment.results)
    matches = {
        node: match
        for node, match in judgement.matches.items()
        if verdict.conclusion != "agree" or match.error < 0.5
    }
    if verdict.conclusion == "diverge" and verdict.pair:
        matches.setdefault(verdict.pair.actual, verdict.pair)
    return matches


def _is_computed(node: Node) -> bool:
    return bool(node.op and node.is_live and node.rounding and not node.is_weight)


def _is_unkept(node: Node) -> bool:
    return (
        _is_computed(node)
        and isinstance(node.value.contents, str)
        and node.kind != "move"
        and bool(node.inputs)
    )


def _count_mismatched(judgement: Judgement, verdict: RunVerdict) -> int:
    """The matched values that differ by more than rounding, from the divergence on."""
    if verdict.conclusion == "agree":
        return 0
    first = judgement.first
    limit, start = (judgement.allowed(first), first.actual.index) if first else (math.inf, 0)
    beyond = [m for n, m in judgement.matches.items() if n.index >= start and m.error > limit]
    return max(len(beyond), 1)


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


def _op_names(nodes: Sequence[Node]) -> tuple[str, ...]:
    names = [short_label(n.op.name) for n in nodes if n.op and n.kind not in ("move", "slice")]
    return ("…",) * (len(names) > _MOST_NAMED_OPS) + tuple(names[-_MOST_NAMED_OPS:])


def _place(op: KeptOp) -> OpPlace:
    site = op.site
    return OpPlace(site.forward or op.name, site.module, site.location, bool(site.forward))


def _raised(run: KeptRun) -> str:
    return clipped(": ".join(run.error), _LONGEST_MESSAGE) if run.error else ""


def _fault(verdict: RunVerdict, keys: Mapping[int, str]) -> OperandFault | None:
    cause = verdict.cause
    pair = (cause.match.actual, cause.match.expected) if cause else verdict.arguments
    if pair is None:
        return None
    ours, theirs = (type_text(Type(node.value.dtype, node.value.shape)) for node in pair)
    return OperandFault(
        cause.kind if cause else "differs",
        _outside_name(pair[0]),
        _outside_name(pair[1]) or (_key_of(pair[1], keys) if cause and cause.holds else ""),
        cause.match.error if cause else None,
        (short_label(ours), short_label(theirs)),
        (_outside_name(cause.holds) or _key_of(cause.holds, keys)) if cause and cause.holds else "",
    )


def _outside_name(node: Node) -> str:
    return short_label(f"{node.value.role} {node.value.name}".strip()) if node.value.role else ""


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


def _compare_values(match: Match, judgement: Judgement, options: Options) -> TensorComparison:
    """With a tolerance under which the elements that are off by rounding alone match."""
    runs = match.actual.run, match.expected.run
    ours, theirs = (opener(run) for opener, run in zip(_openers(match), runs, strict=True))
    # An element's rounding error follows the magnitude of the whole value, and has a long tail.
    is_computed = match.actual.op and match.expected.rounding
    allowed = min(MARGIN * judgement.allowed(match), 0.5)
    relative = float(f"{allowed:.1g}") if is_computed else None
    absolute = relative and float(f"{relative * match.expected.magnitude:.1g}")
    return compare_tensors(ours, theirs, (relative, absolute), options)


def _is_rearranged(side: Arranged) -> bool:
    return bool(side.arrangement.axes or side.arrangement.window)
