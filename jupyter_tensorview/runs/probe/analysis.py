"""Gives the events of a run to the probe's consumers, and gathers what they found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from ...options import Options
from ...tensors.scan.progress import open_bar
from ..events import EventConsumer, EventStream, OpEvent
from ..facts import CallFacts
from .history import OpHistory
from .nonfinite import NonFiniteTracker
from .program import ProgramListing, list_program
from .report import snapshot_run
from .snapshot import RunSnapshot
from .strip import MagnitudeStrip
from .verdict import ProbeVerdict, judge

SECONDS_BEFORE_PROGRESS = 3.0


@dataclass(frozen=True)
class Outcome:
    output: Any
    error: Exception | None
    verdict: ProbeVerdict
    snapshot: RunSnapshot
    #: Ties the symbols and statements of the snapshot's program to the events.
    listing: ProgramListing
    #: With these, `list_program` prints the program again around other ops.
    history: OpHistory
    facts: CallFacts


def analyze_run(
    emit: Callable[[EventStream], tuple[Any, Exception | None, CallFacts]],
    options: Options,
    consumers: Sequence[EventConsumer] = (),
) -> Outcome:
    """`emit` sends a run's events to the stream, and returns its output, error and facts."""
    history = OpHistory()
    tracker = NonFiniteTracker(options, history.keep_around)
    strip = MagnitudeStrip(tracker)
    with closing(_ProgressCounter()) as progress:
        events = EventStream([tracker, history, strip, progress, *consumers])
        output, error, facts = emit(events)
    verdict = judge(tracker)
    listing = list_program(history, facts, {origin.op_index for origin in verdict.shown})
    snapshot = snapshot_run(listing, facts, tracker, strip, verdict, events.iterations)
    return Outcome(output, error, verdict, snapshot, listing, history, facts)


class _ProgressCounter(EventConsumer):
    """Counts the ops of a long run. A short run shows nothing and imports nothing."""

    def __init__(self) -> None:
        self._due: float | None = None
        self._bar: Any = None

    def on_op(self, event: OpEvent) -> None:
        self._due = self._due or monotonic() + SECONDS_BEFORE_PROGRESS
        if self._bar is not None:
            self._bar.update()
        elif monotonic() >= self._due:
            self._bar = open_bar("probing", " ops", initial=event.index + 1)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
