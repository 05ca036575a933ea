"""Counts the steps, reads the values of each at once, and passes them on to be judged."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

from .anomalies import Detector
from .facts import Facts
from .findings import Incident
from .history import History
from .measurements import Measurements, PendingValue, Series, pooled

MOST_SERIES = 10_000
_MOST_UNREAD = 100_000

Result = TypeVar("Result")


class Monitor:
    """A step is a round in which each optimizer acts at most once."""

    def __init__(
        self,
        on_nonfinite: Callable[[Incident, Measurements], None],
        on_step: Callable[[], None],
        has_model: bool,
    ) -> None:
        self.on_step = on_step
        #: Whether hooks measure the training, and not `log` alone.
        self.has_model = has_model
        self.history, self.detector, self.facts = History(), Detector(), Facts()
        #: How many steps have been made.
        self.steps = 0
        #: What an error of our own has said. From then on nothing is measured.
        self.failure: str | None = None
        #: To be raised in the training, as soon as our own work is done.
        self.stop_error: FloatingPointError | None = None
        self.series: set[Series] = set()
        self.has_too_many_series = False
        self._on_nonfinite = on_nonfinite
        #: The optimizers that have acted in the latest step.
        self.actors: set[Hashable] = set()
        #: Scalars that may still be on their device, each list with what receives its numbers.
        self._requests: list[tuple[Sequence[Any], Callable[[list[float]], None]]] = []
        #: The values that have been read for the coming update, and for the last.
        self._coming: list[tuple[PendingValue, float]] = []
        self._late: list[tuple[PendingValue, float]] = []
        self._unread = 0

    def guarded(
        self, work: Callable[..., Result], *args: Any, even_after_failure: bool = False
    ) -> Result | None:
        """Does our part of a step, so that no error in it stops the training."""
        result = None
        if self.failure is None or even_after_failure:
            try:
                result = work(*args)
            except Exception as error:
                self.failure = f"{type(error).__name__}: {error}"[:200]
                self._requests, self._coming, self._late = [], [], []
                # Not a warning, which a filter may turn into an error.
                logging.getLogger(__package__).warning("tv.watch has stopped.", exc_info=True)
        if self.stop_error:
            stop, self.stop_error = self.stop_error, None
            raise stop
        return result

    def add(self, parts: Iterable[PendingValue], *, late: bool = False) -> None:
        """`late` values are of the update that has just been made."""
        listed, queue = [*parts], self._late if late and self.steps else self._coming
        values = [each.value for each in listed]
        self.ask(values, lambda numbers: queue.extend(zip(listed, numbers, strict=True)))
        self._unread += len(values)
        if self._unread >= _MOST_UNREAD:  # The loop goes on with no update.
            self._unread = 0
            self.flush()

    def ask(self, scalars: Sequence[Any], answer: Callable[[list[float]], None]) -> None:
        """Has scalars read with the next transfer."""
        self._requests.append((scalars, answer))

    def step_of(self, actor: Hashable) -> int:
        """The step that it would be if this optimizer acted now."""
        return self.steps if actor in self.actors or not self.actors else self.steps - 1

    def count(self, actor: Hashable) -> None:
        if self.step_of(actor) == self.steps:
            self.steps, self.actors = self.steps + 1, set()
        self.actors.add(actor)

    def restart(self) -> None:
        """Forgets the calls of `log` that were taken for steps before an optimizer was found."""
        if self.steps > 1 and not any(each.is_nonfinite for each in self.detector.findings()):
            self.history, self.detector = History(), Detector()
            self.steps, self.actors, self.series = 0, set(), set()

    def catch_up(self) -> None:
        """Reads all that was asked for, and judges the values of the steps that have been made."""
        while self._requests:  # An answer may add values, which need no other transfer.
            requests, self._requests = self._requests, []
            numbers = iter(_to_host([scalar for scalars, _ in requests for scalar in scalars]))
            for scalars, answer in requests:
                answer([*islice(numbers, len(scalars))])
        if self._late:
            late, self._late = self._late, []
            self.judge(pooled(self.steps - 1, late))

    def read(self, step: int) -> Measurements:
        """All that has been measured since the last update, as values of this step."""
        self.catch_up()
        coming, self._coming, self._unread = self._coming, [], 0
        return pooled(step, coming)

    def flush(self) -> None:
        """Judges all that is pending, as part of the next step."""
        self.judge(self.read(self.steps))

    def judge(self, measurements: Measurements) -> None:
        values = measurements.values
        if not values:
            return
        if not self.series.issuperset(values):
            self._admit(values)
        self.history.add(measurements)
        if incident := self.detector.observe(measurements):
            self._on_nonfinite(incident, measurements)

    def _admit(self, values: dict[Series, float]) -> None:
        """Past the limit, a new series is left out, unless it is a loss or the first NaN."""
        has_nan = False
        for series, value in [*values.items()]:
            is_first_nan = value != value and not has_nan and len(self.series) < 2 * MOST_SERIES
            has_nan |= value != value
            is_needed = is_first_nan or series.quantity in ("loss", "norm")
            if len(self.series) < MOST_SERIES or is_needed:
                self.series.add(series)
            elif series not in self.series:
                self.has_too_many_series = True
                del values[series]


def _to_host(values: list[Any]) -> list[float]:
    if all(type(value) is float for value in values):
        return values
    from .torch.reductions import to_host

    return to_host(values)
