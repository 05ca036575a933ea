"""Gives the verdict on the results of two runs.

Every output, gradient and change of either run is accounted for as equal, different or not
compared. The recorded ops tell only which dtypes a result went through, and what a sum added up.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations

import numpy as np

from ...collections.paths import joined_path
from ...comparison.verdict import Verdict, overall
from ...document.words import format_shape
from ...tensors.dtypes import eps_of
from ...tensors.source import Array
from ..results import KeptContainer, KeptItem, KeptTensor
from .closeness import AcceptedError, Closeness, ceiling_of, flaw_text, judge_closeness
from .dataflow import Dataflow, Node
from .matching import MOST_ERROR, closest_match, is_equal, match_in_order
from .pairing import ResultPair, pair_outputs, pair_state
from .results import Result, ResultRole, list_results
from .rounding import size_of_terms

#: Python code may grow the error that it is given this much, as a perplexity does that of a loss.
_MOST_UNSEEN_GAIN = 10
_NUMBER_KINDS = {"b": "boolean", "i": "integer", "u": "integer", "f": "floating", "c": "complex"}


@dataclass(frozen=True)
class ResultVerdict:
    role: ResultRole
    name: str
    verdict: Verdict
    #: Words that follow the name: how it differs, why it was not compared, or a remark on a match.
    reason: str = ""
    pair: ResultPair | None = None
    #: Set where numbers were compared.
    closeness: Closeness | None = None
    #: The coarsest dtype that either side went through.
    dtype: str = ""
    #: Whether it is a sum that cancels, and matches only against the size of its terms.
    is_noise: bool = False

    @property
    def node(self) -> Node | None:
        """That of the actual result, if it has a counterpart."""
        return self.pair.actual.node if self.pair else None

    @property
    def error(self) -> float | None:
        return None if self.closeness is None else self.closeness.error


@dataclass(frozen=True)
class JudgedResults:
    items: tuple[ResultVerdict, ...]

    @property
    def verdict(self) -> Verdict:
        return overall(item.verdict for item in self.items)

    def having(self, verdict: Verdict) -> list[ResultVerdict]:
        return [item for item in self.items if item.verdict is verdict]


def judge_results(
    actual: Dataflow, expected: Dataflow, accepted: AcceptedError, *, op_by_op: bool = False
) -> JudgedResults:
    """With `op_by_op`, it judges what compiled code gives when its ops run one by one."""
    if actual.run.error or expected.run.error:
        verdict = Verdict.INCOMPLETE if actual.run.error == expected.run.error else Verdict.MISMATCH
        return JudgedResults((ResultVerdict("output", "output", verdict, "was not returned"),))
    results = [list_results(flow, op_by_op=op_by_op) for flow in (actual, expected)]
    items: list[ResultVerdict] = []
    for role in ("output", "gradient", "change"):
        ours, theirs = ([each for each in side if each.role == role] for side in results)
        if role == "output":
            pairs = pair_outputs(ours, theirs)
        else:
            pairs = pair_state(ours, theirs, lambda pair: bool(_judge(pair, accepted).verdict))
        items += (_judge(pair, accepted) for pair in pairs)
        items += _judge_unpaired(ours, "actual", pairs, expected)
        items += _judge_unpaired(theirs, "expected", pairs, actual)
    items += _other_classes("output", actual.run.result, expected.run.result)
    for side, flow in (("actual", actual), ("expected", expected)):
        if (compiled := flow.run.compiled) and compiled.why_not_run and not op_by_op:
            reason = f"of the {side} run was not run: {compiled.why_not_run}"
            items.append(ResultVerdict("change", "the compiled code", Verdict.INCOMPLETE, reason))
    if all(each.item is None for side in results for each in side):
        reason = "is None in both runs, and neither changed anything"
        items = [ResultVerdict("output", "output", Verdict.INCOMPLETE, reason)]
    return JudgedResults(tuple(items))


def _other_classes(path: str, ours: KeptItem, theirs: KeptItem) -> Iterator[ResultVerdict]:
    """A plain object's class gives its attributes their meaning, as a distribution's does."""
    if isinstance(ours, KeptContainer) and isinstance(theirs, KeptContainer):
        if ours.is_object and theirs.is_object and ours.kind != theirs.kind:
            reason = f"is a {ours.kind}, against a {theirs.kind}"
            yield ResultVerdict("output", path, Verdict.INCOMPLETE, reason)
        others = dict(theirs.items)
        for key, item in ours.items:
            yield from _other_classes(joined_path(path, key), item, others.get(key))


def _judge(pair: ResultPair, accepted: AcceptedError) -> ResultVerdict:
    ours, theirs = pair.actual, pair.expected
    found = ResultVerdict(ours.role, ours.name, Verdict.MISMATCH, pair=pair)
    differs = f"is {_described(ours)}, against {_described(theirs)}"
    if None not in (ours.shape, theirs.shape) and ours.shape != theirs.shape:
        differs = f"has shape {format_shape(ours.shape)}, against {format_shape(theirs.shape)}"
        if pair.arrangements is None:
            return replace(found, reason=differs)
    if why := ours.why_unread or theirs.why_unread:
        return replace(found, verdict=Verdict.INCOMPLETE, reason=f"could not be compared: {why}")
    if ours.shape is None or theirs.shape is None:
        is_same = ours.shape == theirs.shape and _described(ours) == _described(theirs)
        return replace(found, verdict=Verdict.MATCH) if is_same else replace(found, reason=differs)
    found = _judge_numbers(found, pair, accepted)
    if ours.role == "gradient" or not pair.arrangements:
        return found
    if ours.role == "change":
        is_reshaped = ours.size == theirs.size and sorted(ours.shape) != sorted(theirs.shape)
        return replace(found, verdict=Verdict.MISMATCH, reason=differs) if is_reshaped else found
    # An output may have its axes in another order, and nothing else.
    if not found.verdict and not (found.error or 0.0) < MOST_ERROR:
        return replace(found, reason=differs)
    if any(each.window for each in pair.arrangements):
        if not found.verdict:
            return replace(found, reason=f"{differs}, and the part that both have {found.reason}")
        return replace(found, verdict=Verdict.INCOMPLETE, reason=_slice_text(pair))
    if sorted(ours.shape) != sorted(theirs.shape):
        return replace(found, verdict=Verdict.MISMATCH, reason=differs)
    order = f"with its axes in the order {_axis_order(pair)}"
    return replace(found, reason=f"{found.reason or 'agrees'} {order}")


def _judge_numbers(
    found: ResultVerdict, pair: ResultPair, accepted: AcceptedError
) -> ResultVerdict:
    sides = pair.actual, pair.expected
    ours, theirs = _arrays(pair)
    kinds = [_NUMBER_KINDS.get(each.dtype.kind, "integer") for each in (ours, theirs)]
    if kinds[0] != kinds[1]:
        return replace(found, reason="is {}, against {}".format(*kinds))
    dtype = max((side.flow.coarsest_dtype(side.node) for side in sides), key=eps_of)
    if found.role == "change" and pair.actual.form is None:
        dtype = "float32"  # a setting, such as a learning rate, owes nothing to the model's dtype
    ceiling = ceiling_of(dtype)
    if any(side.node is None or side.node.value.role == "result" for side in sides):
        own = (ceiling_of(each) for each in ("float32", ours.dtype.name, theirs.dtype.name))
        ceiling = min(ceiling, max(*own, _MOST_UNSEEN_GAIN * _error_that_left(pair)))
    is_gradient = any(s.role == "gradient" or (s.node and s.node.is_gradient) for s in sides)
    judge = partial(judge_closeness, ours, theirs, ceiling, is_gradient=is_gradient)
    closeness = judge(accepted)
    found = replace(found, closeness=closeness, dtype=dtype)
    is_output = found.role == "output" and kinds[0] == "floating" and ours.size > 0
    if closeness and is_output and np.isnan(ours.flat[0]) and np.isnan(ours).all():
        return replace(found, verdict=Verdict.INCOMPLETE, reason="holds only NaN in both runs")
    if closeness:
        return replace(found, verdict=Verdict.MATCH)
    if closeness.flaw in ("beyond", "typical") and sides[0].node and sides[1].node:
        # The rounding of a sum goes by its terms, as in the gradient of a bias before a norm.
        sizes = (size_of_terms(side.node) for side in sides if side.node)
        terms = ceiling * min(filter(None, sizes), default=0.0)
        if terms and judge(replace(accepted, absolute=terms)):
            return replace(found, verdict=Verdict.MATCH, is_noise=True)
    return replace(found, reason=flaw_text(closeness, ours, theirs))


def _error_that_left(pair: ResultPair) -> float:
    """The most error that code out of sight was given by the recorded ops, or inf if unknown."""
    ours, theirs = pair.actual.flow.unread, pair.expected.flow.unread
    if not (pair.actual.flow.run.sees_ops and pair.expected.flow.run.sees_ops):
        return math.inf
    if [each.size for each in ours] != [each.size for each in theirs]:
        return math.inf
    errors = (
        match_in_order(a, a.forms[0], e, e.forms[0]).error
        if a.kept_forms and e.kept_forms
        else math.inf
        for a, e in zip(ours, theirs, strict=True)
    )
    return max(errors, default=0.0)


def _arrays(pair: ResultPair) -> tuple[Array, Array]:
    """In one shape, which is the expected one's if it is whole."""
    if pair.arrangements is None:
        return pair.actual.array(), pair.expected.array()
    ours, theirs = (each.of(side.flow.run, side.form or 0) for side, each in pair.sides)
    shape = theirs.shape if pair.arrangements[1] else pair.expected.shape or ()
    return ours.reshape(shape), theirs.reshape(shape)


def _judge_unpaired(
    results: Sequence[Result], side: str, pairs: Sequence[ResultPair], other: Dataflow
) -> Iterator[ResultVerdict]:
    """An output with no counterpart was not compared. A gradient or a change is a mismatch."""
    shares: Counter[Result] = Counter()
    for pair in pairs:
        for (result, part), (counterpart, _) in permutations(pair.sides):
            shares[result] += counterpart.size if part.window else result.size or 1
    for result in results:
        found = ResultVerdict(result.role, result.name, Verdict.MISMATCH)
        if result.role == "output":
            if result not in shares and result.item is not None:
                reason = f"is returned only by the {side} run"
                yield replace(found, verdict=Verdict.INCOMPLETE, reason=reason)
        elif shares[result] < max(result.size, 1) and not _is_no_effect(result, other):
            verb = "computed" if result.role == "gradient" else "changed"
            extent = "in part " if shares[result] else ""
            if not (result.flow.run.is_whole and other.run.is_whole) and result.role == "change":
                found = replace(found, verdict=Verdict.INCOMPLETE)
            yield replace(found, reason=f"is {extent}{verb} only by the {side} run")


def _is_no_effect(result: Result, other: Dataflow) -> bool:
    """Whether it is a write that changed nothing, or a gradient that no one asked for."""
    owner = result.owner
    if owner is None or not owner.kept_forms or result.why_unread:
        return False
    if result.role == "change":
        return np.array_equal(owner.run.array(owner.forms[0]), result.array(), equal_nan=True)
    # jax has no buffers: it differentiates the statistics of a batch norm, and the batch too.
    if owner.run.framework != "jax" or other.run.framework == "jax":
        return False
    given = [node for node in other.outside.values() if node.value.role in ("buffer", "argument")]
    match = closest_match(owner, [node for node in given if node.size == owner.size])
    return match is not None and is_equal(match)


def _described(result: Result) -> str:
    if isinstance(result.item, KeptContainer) and not result.item.items:
        return f"an empty {result.item.kind}" if result.item.is_object else "empty"
    if isinstance(result.item, KeptTensor | KeptContainer):
        kind = "tensor" if isinstance(result.item, KeptTensor) else result.item.kind
        return f"a {kind} of shape {format_shape(result.shape)}"
    return repr(result.item)


def _slice_text(pair: ResultPair) -> str:
    """``agrees only with [:, 9:10] of the expected one``"""
    result, part = next(side for side in pair.sides if side[1].window)
    long_axes = [axis for axis, length in enumerate(result.shape or ()) if length != 1]
    spans = {long_axes[axis]: f"{start}:{stop}" for axis, start, stop in part.window}
    index = ", ".join(spans.get(axis, ":") for axis in range(max(spans) + 1))
    if result is pair.actual:
        return f"agrees in [{index}], and the expected run returns no more of it"
    return f"agrees with [{index}] of the expected one, whose rest has no counterpart"


def _axis_order(pair: ResultPair) -> tuple[int, ...]:
    """The arguments of the `permute` that gives the actual output the expected one's layout."""
    assert pair.arrangements is not None
    shape = pair.actual.shape or ()
    long_axes = [axis for axis, length in enumerate(shape) if length != 1]
    order = pair.arrangements[0].axes or range(len(long_axes))
    longs = (long_axes[axis] for axis in order)
    ones = (axis for axis, length in enumerate(shape) if length == 1)
    return tuple(next(ones if length == 1 else longs) for length in pair.expected.shape or ())
