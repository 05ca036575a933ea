"""Turns what the probe's consumers gathered into the snapshot of a finished run."""

from __future__ import annotations

from dataclasses import replace

from .events import NON_FINITE
from .history import OmittedOps
from .nonfinite import NonFiniteTracker, ProblemOrigin
from .program import CallFacts, ProgramListing, clipped, short_label
from .snapshot import Finding, FindingKind, OperandSnapshot, RunSnapshot
from .strip import MagnitudeStrip
from .verdict import Verdict

_LONGEST_MESSAGE = 600
_MOST_SNAPSHOTS, _FEW_DIGITS = 4, 64


def snapshot_run(
    listing: ProgramListing,
    facts: CallFacts,
    tracker: NonFiniteTracker,
    strip: MagnitudeStrip,
    verdict: Verdict,
) -> RunSnapshot:
    findings = [
        _finding(kind, origin, listing, facts, tracker, verdict) for kind, origin in verdict.shown
    ]
    marked = {f.statement for f in findings if f.statement is not None and f.kind != "mask"}
    return RunSnapshot(
        listing.opened_at(marked),
        tuple(state.statistics for state in listing.states),
        tuple(_trimmed(finding, number) for number, finding in enumerate(findings)),
        tuple(replace(bar, statement=listing.statement_of(bar.statement)) for bar in strip.bars()),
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
    kind: FindingKind,
    origin: ProblemOrigin,
    listing: ProgramListing,
    facts: CallFacts,
    tracker: NonFiniteTracker,
    verdict: Verdict,
) -> Finding:
    statement = listing.statement_of(origin.op_index)
    inputs, outputs = (
        tuple(replace(operand, name=listing.name_of(value, statement)) for value, operand in pairs)
        for pairs in (origin.inputs, origin.outputs)
    )
    error = facts.error if kind == "error" else None
    return Finding(
        kind,
        short_label(origin.op),
        short_label(origin.module),
        origin.location and origin.location.shortened(),
        statement,
        inputs,
        outputs,
        origin.how,
        origin.backward,
        short_label(origin.reaches),
        later=kind in ("nan", "inf") and origin not in (verdict.nan, verdict.inf),
        became_nan=any(other.cause is origin for _, other in verdict.shown),
        path=tuple(n for n, state in enumerate(listing.states) if tracker.carries(state, origin)),
        error=error and (short_label(error[0]), clipped(error[1], _LONGEST_MESSAGE)),
        deliberate=origin.benign == "mask",
        kernel="".join(listing.graph.statements[statement].ops[-1:]),
    )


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
