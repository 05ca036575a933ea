"""Turns what the probe's consumers gathered into the snapshot of a finished run."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

from ..events import NON_FINITE, CallSite, ValueState
from ..facts import CallFacts
from ..layers.places import clipped, format_layer, short_label
from .nonfinite import NonFiniteTracker
from .operands import OperandSnapshot
from .origins import ProblemOrigin
from .program import Alarm, RecordedProgram
from .snapshot import ProbeFinding, RunSnapshot
from .strip import MagnitudeStrip
from .verdict import ProbeVerdict

_LONGEST_MESSAGE = 600
_MOST_SNAPSHOTS, _FEW_DIGITS = 4, 64


def alarm_of(state: ValueState, tracker: NonFiniteTracker, verdict: ProbeVerdict) -> Alarm:
    """What a value holds that does harm, or may."""
    alarms = [origin for origin in verdict.shown if origin in verdict.alarming]
    blamed = {origin.kind for origin in alarms}
    carried = [origin for origin in verdict.shown if tracker.carries(state, origin)]
    if carried and not any(origin in alarms for origin in carried):
        return ""
    if state.has("nan") and "nan" in blamed:
        return "nan"
    carries_inf = any(origin.kind == "inf" and origin in alarms for origin in carried)
    return "inf" if carries_inf or (state.statistics.positive_inf.count and "inf" in blamed) else ""


def snapshot_run(
    program: RecordedProgram,
    facts: CallFacts,
    tracker: NonFiniteTracker,
    strip: MagnitudeStrip,
    verdict: ProbeVerdict,
    iterations: Mapping[Hashable, int],
) -> RunSnapshot:
    findings = [_finding(origin, program, facts, verdict, iterations) for origin in verdict.shown]
    return RunSnapshot(
        program,
        tuple(_trimmed(finding, number) for number, finding in enumerate(findings)),
        tuple(strip.bars(verdict.alarming)),
        strip.ceiling(),
        tracker.unread,
        any(
            state.is_uninitialised and state.has(kind) and not tracker.origin_of(state, kind)
            for state in facts.results
            for kind in NON_FINITE
        ),
        facts.compiled,
    )


def _finding(
    origin: ProblemOrigin,
    program: RecordedProgram,
    facts: CallFacts,
    verdict: ProbeVerdict,
    iterations: Mapping[Hashable, int],
) -> ProbeFinding:
    error = facts.error if origin.kind == "error" else None
    site = origin.site

    def named(operand: OperandSnapshot) -> OperandSnapshot:
        name = program.names.get(operand.value, operand.value.hint)
        source = _source_layer(name, site, program) if error else ""
        return replace(operand, name=short_label(name), source=source)

    harmless, total = origin not in verdict.alarming, iterations[site.code_position]
    is_first, kernel = origin in (verdict.nan, verdict.inf), program.ops.get(origin.op_index)
    cause = _finding(origin.cause, program, facts, verdict, iterations) if origin.cause else None
    return ProbeFinding(
        origin,
        tuple(map(named, origin.inputs)),
        tuple(map(named, origin.outputs)),
        harmless=harmless,
        iteration=(site.iteration, total) if total > 1 and not origin.benign else None,
        cause=cause,
        later=not (error or harmless or is_first),
        became_nan=any(other.cause is origin for other in verdict.shown),
        error=error and (short_label(error[0]), _message(error[1])),
        kernel=kernel.call.op if kernel else "",
    )


def _source_layer(name: str, site: CallSite, program: RecordedProgram) -> str:
    """The nearest layer with weights that a value comes from, if only one value leads to it."""
    layers = {node.nesting: node for node in program.layers.walk()}
    wanted = [name]
    for op in reversed(program.ops.values()):
        if len(wanted) == 1 and any(each.name == wanted[0] for each in op.outputs):
            node = layers[op.nesting]
            is_other_layer = op.nesting not in ((), site.scope) and not node.children
            if is_other_layer and node.layer.parameters:
                return format_layer(node.layer.path, node.layer.class_name)
            wanted = [each.name for each in op.inputs]
    return ""


def _message(text: str) -> str:
    """A lone surrogate, as in a file name that is not UTF-8, cannot be sent as JSON."""
    return clipped(text.encode("utf-8", "backslashreplace").decode(), _LONGEST_MESSAGE)


def _trimmed(finding: ProbeFinding, number: int) -> ProbeFinding:
    """Only the headline has room for pictures, and for more than a few digits."""
    room = _MOST_SNAPSHOTS

    def trim(operand: OperandSnapshot) -> OperandSnapshot:
        nonlocal room
        snapshot, room = operand.snapshot, room - 1
        if snapshot is None or (number == 0 and room >= 0):
            return operand
        if room < 0 or snapshot.excerpt is None or snapshot.excerpt.values.size > _FEW_DIGITS:
            return replace(operand, snapshot=None)
        analysis = snapshot.analysis and replace(snapshot.analysis, overview=None, scale=None)
        return replace(operand, snapshot=replace(snapshot, analysis=analysis))

    outputs = tuple(map(trim, finding.outputs))
    return replace(finding, outputs=outputs, inputs=tuple(map(trim, finding.inputs)))
