"""Collects the values of each step, reads them at once, and passes them on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .anomalies import Detector, Incident
from .history import History, HistorySnapshot
from .measurements import PendingValue, pooled

MOST_SERIES = 10_000
_MOST_PENDING = 100_000


@dataclass(frozen=True)
class TrainingSnapshot:
    title: str
    #: How many steps have ended.
    steps: int
    history: HistorySnapshot
    first: Incident | None
    is_running: bool


class Monitor:
    def __init__(
        self, on_nonfinite: Callable[[Incident], None], on_step: Callable[[], None]
    ) -> None:
        self.history, self.detector = History(), Detector()
        #: The step under way.
        self.step = 0
        self._on_nonfinite, self._on_step = on_nonfinite, on_step
        self._pending: dict[int, list[PendingValue]] = {}

    def add(self, part: PendingValue, *, late: bool = False) -> None:
        """A `late` value is of the step that has just ended."""
        parts = self._pending.setdefault(max(self.step - late, 0), [])
        parts.append(part)
        if len(parts) >= _MOST_PENDING:
            self.read()

    def end_step(self) -> None:
        self.step += 1
        self._on_step()

    def read(self, *, skipped: Any = None) -> bool:
        """Reads all that is pending, and reports a NaN or inf. Returns whether the step goes on.

        `skipped` is a scalar, read in the same transfer, that says that this step will not be
        made. Its gradients have then overflowed as they are expected to, and are left out.
        """
        incident, is_skipped = self._read(sorted(self._pending), skipped)
        if incident:
            self._on_nonfinite(incident)
        return not is_skipped

    def catch_up(self, *, finished_only: bool) -> Incident | None:
        """Reads pending values for someone who is looking. Returns their first NaN or inf."""
        steps = [step for step in sorted(self._pending) if step < self.step or not finished_only]
        return self._read(steps, None)[0]

    def _read(self, steps: list[int], skipped: Any) -> tuple[Incident | None, bool]:
        groups = [self._pending.pop(step) for step in steps]
        values = [part.value for parts in groups for part in parts]
        *numbers, is_skipped = _to_host([*values, 0.0 if skipped is None else skipped.sum()])
        remaining, nonfinite = iter(numbers), None
        for step, parts in zip(steps, groups, strict=True):
            pairs = list(zip(parts, remaining, strict=False))
            if is_skipped and step == self.step:
                pairs = [pair for pair in pairs if pair[0].series.quantity != "gradient"]
            measurements = pooled(step, pairs)
            self.history.add(measurements)
            found = self.detector.observe(measurements)
            nonfinite = nonfinite or found
        if self.history.series_count > MOST_SERIES:
            raise ValueError(
                f"cannot watch more than {MOST_SERIES:,} series: watch a part of the model, and "
                "log under the same names at each step"
            )
        return nonfinite, bool(is_skipped)


def _to_host(values: list[Any]) -> list[float]:
    if all(type(value) is float for value in values):
        return values
    from .torch.reductions import to_host

    return to_host(values)
