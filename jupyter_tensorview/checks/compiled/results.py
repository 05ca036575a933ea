"""All that a caller can see of one call, and the verdict on two such."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...collections.leaves import NotVisited, leaves
from ...collections.objects import is_atom
from ...comparison.judge import judge
from ...comparison.stored import UnreadValue
from ...comparison.verdict import ItemVerdict, Verdict
from ...document.words import format_shape
from ...runs.divergence.closeness import ceiling_of, flaw_text, judge_closeness
from ...runs.recording.state import HeldState
from ...tensors.dtypes import eps_of
from ...tensors.readers.registry import is_tensor_class, source_of
from ..experiment import Experiment, HostTensor, host_tensor

#: Fused float32 kernels put healthy networks up to a few eps from their op-by-op results.
_WIDE_ALLOWANCE = 32
_LARGEST_BUFFER = 2**16


@dataclass(frozen=True)
class SeenResults:
    """By path. A tensor is a `HostTensor`."""

    output: dict[str, object]
    #: The arguments, buffers, weights and gradients that the call has changed.
    state: dict[str, object]


@dataclass(frozen=True)
class ResultsVerdict:
    #: The worst item, or a match.
    worst: ItemVerdict
    #: The largest relative error of any tensor.
    error: float


def results_of(experiment: Experiment, call: Callable[[], object]) -> SeenResults:
    """Call it within whatever then undoes the call."""
    held = HeldState(experiment.call)
    before = {path: (x, _version(x)) for path, x in _with_gradients(held.tensors)}
    output, changes = call(), held.changes()
    written = changes.written | {id(x) for x, _ in experiment.written_arguments()}
    state = {
        path: _kept(x)
        for path, x in _with_gradients(changes.tensors)
        if path not in before
        or before[path][0] is not x
        or before[path][1] != _version(x)
        or id(x) in written
        or _may_change_unnoticed(x)
    }
    return SeenResults(flattened(output), state | dict(changes.values))


def flattened(output: object) -> dict[str, object]:
    found = leaves(
        [("output", output)], lambda cls: is_tensor_class(cls) or is_atom(cls) or cls is NotVisited
    )
    return {path: _kept(value) for path, value in found}


def _with_gradients(named: list[tuple[str, object]]) -> list[tuple[str, object]]:
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    trained = ((path, x) for path, x in named if isinstance(x, tensor) and x.is_leaf)
    return [*named, *((f"{path}.grad", x.grad) for path, x in trained if x.grad is not None)]


def _may_change_unnoticed(tensor: Any) -> bool:
    """Batch norm writes to its buffers, which are small, and counts no version."""
    is_buffer = type(tensor) is getattr(sys.modules.get("torch"), "Tensor", None)
    return is_buffer and not tensor.is_meta and tensor.numel() <= _LARGEST_BUFFER


def _version(tensor: object) -> object:
    source = source_of(tensor)
    return source and source.version()


def _kept(value: object) -> object:
    if isinstance(value, NotVisited):
        return UnreadValue("it has too many items")
    if not is_tensor_class(type(value)):
        return value
    return host_tensor(value) or UnreadValue("its values cannot be read")


def allowance_of(dtype: str) -> float:
    """The relative error that is taken for rounding without a second look."""
    is_wide = eps_of(dtype) <= eps_of("float32")
    return _WIDE_ALLOWANCE * eps_of(dtype) if is_wide else ceiling_of(dtype)


def judge_results(
    actual: SeenResults,
    expected: SeenResults,
    unchanged: Callable[[str], object],
    limit_of: Callable[[str], float],
) -> ResultsVerdict:
    """`unchanged` gives the state that one side left alone, and `limit_of` a dtype's allowance."""
    judged = []
    for ours, theirs in ((actual.output, expected.output), (actual.state, expected.state)):
        for path in {**theirs, **ours}:
            if ours is actual.output and (path not in ours or path not in theirs):
                reason = f"is {'missing' if path in theirs else 'there only when compiled'}"
                judged.append(ResultsVerdict(ItemVerdict(path, Verdict.MISMATCH, reason), math.inf))
            else:
                one, other = (
                    s[path] if path in s else _kept(unchanged(path)) for s in (ours, theirs)
                )
                judged.append(_judge_item(path, one, other, limit_of))
    if not judged:
        nothing = ItemVerdict("the call", Verdict.INCOMPLETE, "returns and changes nothing")
        return ResultsVerdict(nothing, 0.0)
    order = list(Verdict).index
    worst = max(judged, key=lambda each: (order(each.worst.verdict), each.error))
    return ResultsVerdict(worst.worst, max(each.error for each in judged))


def _judge_item(
    path: str, ours: object, theirs: object, limit_of: Callable[[str], float]
) -> ResultsVerdict:
    if type(ours) is float and type(theirs) is float:  # as from .item()
        ours, theirs = (HostTensor(np.array(each), "float32") for each in (ours, theirs))
    if not (isinstance(ours, HostTensor) and isinstance(theirs, HostTensor)):
        ours, theirs = (x.values if isinstance(x, HostTensor) else x for x in (ours, theirs))
        for item in judge(ours, theirs).items:
            if not item.verdict:
                verb = "is" if item.verdict is Verdict.MISMATCH else "was not compared:"
                return ResultsVerdict(ItemVerdict(path, item.verdict, f"{verb} {item.reason}"), 0.0)
        return ResultsVerdict(ItemVerdict(path, Verdict.MATCH), 0.0)
    forms = [f"{each.dtype} {format_shape(each.values.shape)}" for each in (ours, theirs)]
    if forms[0] != forms[1]:
        reason = f"is {forms[0]}, against {forms[1]}"
        return ResultsVerdict(ItemVerdict(path, Verdict.MISMATCH, reason), math.inf)
    closeness = judge_closeness(ours.values, theirs.values, limit_of(theirs.dtype))
    if closeness:
        return ResultsVerdict(ItemVerdict(path, Verdict.MATCH), closeness.error)
    reason = flaw_text(closeness, ours.values, theirs.values)
    return ResultsVerdict(ItemVerdict(path, Verdict.MISMATCH, reason), closeness.error)
