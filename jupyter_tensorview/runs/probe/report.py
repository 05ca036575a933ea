"""Turns what the probe's consumers gathered into the snapshot of a finished run."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

from ...graphs.model import Location
from ..events import NON_FINITE
from .history import OmittedOps
from .nonfinite import NonFiniteTracker
from .origins import ProblemOrigin
from .program import CallFacts, ProgramListing, clipped, short_label
from .snapshot import Finding, OperandSnapshot, RunSnapshot
from .strip import MagnitudeStrip
from .verdict import ProbeVerdict

_LONGEST_MESSAGE = 600
_MOST_SNAPSHOTS, _FEW_DIGITS = 4, 64


def snapshot_run(
    listing: ProgramListing,
    facts: CallFacts,
    tracker: NonFiniteTracker,
    strip: MagnitudeStrip,
    verdict: ProbeVerdict,
    iterations: Mapping[Hashable, int],
) -> RunSnapshot:
    findings = [
        _finding(origin, listing, facts, tracker, verdict, iterations) for origin in verdict.shown
    ]
    marked = {f.statement for f in findings if f.statement is not None and not f.harmless}
    bars = strip.bars(verdict.alarming)
    return RunSnapshot(
        listing.opened_at(marked),
        tuple(state.statistics for state in listing.states),
        tuple(_trimmed(finding, number) for number, finding in enumerate(findings)),
        tuple(replace(bar, statement=listing.statement_of(bar.statement)) for bar in bars),
        strip.ceiling(),
        tuple(
            (number, tuple((short_label(op), times) for op, times in entry.ops.most_common(3)))
            for number, entry in enumerate(listing.entries, 1)
            if isinstance(entry, OmittedOps)
        ),
        tracker.unread,
        any(
            state.is_uninitialised and state.has(kind) and not tracker.origin_of(state, kind)
            for state in facts.results
            for kind in NON_FINITE
        ),
    )


def _finding(
    origin: ProblemOrigin,
    listing: ProgramListing,
    facts: CallFacts,
    tracker: NonFiniteTracker,
    verdict: ProbeVerdict,
    iterations: Mapping[Hashable, int],
) -> Finding:
    statement = listing.statement_of(origin.op_index)
    inputs, outputs = (
        tuple(replace(operand, name=listing.name_of(value, statement)) for value, operand in pairs)
        for pairs in (origin.inputs, origin.outputs)
    )
    error = facts.error if origin.kind == "error" else None
    site, absorber, shown = origin.site, origin.absorbed_by, verdict.shown
    harmless, total = origin not in verdict.alarming, iterations[site.code_position]
    absorbed_by = cause = None
    if absorber:
        absorbed_by = short_label(absorber.op), _shortened(absorber.site.location)
    if origin.cause:
        cause = _finding(origin.cause, listing, facts, tracker, verdict, iterations)
        cause = replace(cause, inputs=(), outputs=())
    is_first = origin in (verdict.nan, verdict.inf)
    return Finding(
        "mask" if harmless and origin.benign == "mask" else origin.kind,
        short_label(origin.op),
        short_label(origin.module),
        _shortened(site.location),
        statement,
        inputs,
        outputs,
        origin.how,
        bool(site.forward),
        short_label(origin.reaches),
        left_in=(short_label(origin.left_in[0]), len(origin.left_in)) if origin.left_in else None,
        spoils=short_label(origin.spoils),
        absorbed_by=absorbed_by,
        harmless=harmless,
        iteration=(site.iteration, total) if total > 1 and not origin.benign else None,
        overflow=origin.is_overflow,
        forward_had_zero=origin.forward_had_zero,
        cause=cause,
        later=not (error or harmless or is_first),
        became_nan=any(other.cause is origin for other in shown),
        path=tuple(n for n, state in enumerate(listing.states) if tracker.carries(state, origin)),
        error=error and (short_label(error[0]), _message(error[1])),
        deliberate=origin.benign == "mask",
        kernel="".join(listing.graph.statements[statement].ops[-1:]),
    )


def _shortened(location: Location | None) -> Location | None:
    return location and location.shortened()


def _message(text: str) -> str:
    """A lone surrogate, as in a file name that is not UTF-8, cannot be sent as JSON."""
    return clipped(text.encode("utf-8", "backslashreplace").decode(), _LONGEST_MESSAGE)


def _trimmed(finding: Finding, number: int) -> Finding:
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
