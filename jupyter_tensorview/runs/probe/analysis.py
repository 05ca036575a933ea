"""Gives the events of a run to the probe's consumers, and gathers what they found."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

from ...options import Options
from ...tensors.scan.progress import open_bar
from ..events import EventConsumer, EventStream, OpEvent, ValueState
from ..facts import CallFacts
from ..layers.model import RunValue
from ..layers.tally import LayerTally
from .history import OpHistory
from .nonfinite import NonFiniteTracker
from .program import ProgramBuilder
from .report import alarm_of, snapshot_run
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
    #: The value in the snapshot for each state of the events.
    values: Mapping[ValueState, RunValue]
    facts: CallFacts


def analyze_run(
    emit: Callable[[EventStream], tuple[Any, Exception | None, CallFacts]],
    options: Options,
    consumers: Sequence[EventConsumer] = (),
    *,
    keeps_all_ops: bool = False,
) -> Outcome:
    """`emit` sends a run's events to the stream, and returns its output, error and facts."""
    history = OpHistory(keeps_all_ops or any(each.keeps_values for each in consumers))
    tracker, tally = NonFiniteTracker(options, history.keep_around), LayerTally()
    strip = MagnitudeStrip(tracker)
    with closing(_ProgressCounter()) as progress:
        events = EventStream([tracker, history, strip, tally, progress, *consumers])
        output, error, facts = emit(events)
    verdict = judge(tracker)
    builder = ProgramBuilder(facts, partial(alarm_of, tracker=tracker, verdict=verdict))
    program = builder.build(history, tally)
    snapshot = snapshot_run(program, facts, tracker, strip, verdict, events.iterations)
    return Outcome(output, error, verdict, snapshot, builder.values, facts)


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
