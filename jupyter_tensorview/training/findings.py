"""The faults that the watch reports, and the incidents in its series that show them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from .measurements import Inputs, LearningRate, Series

#: A "drop" is the first step of what becomes a "collapse" if it lasts.
Kind = Literal["nan", "inf", "jump", "drift", "drop", "collapse"]
#: The least jump of a tensor's size, which varies more than a loss does, and of what is noted.
GREAT_CHANGE = 4
#: A learning rate that grows by this factor in one step may be to blame.
_RATE_LEAP = 2


@dataclass(frozen=True)
class Anomaly:
    """Something that went wrong in a training run."""

    #: Where it began, counted from 0.
    step: int
    #: The path that ``named_modules()`` gives, ``""`` for the model itself and its inputs, or the
    #: path of a logged value.
    module: str
    reason: str
    #: A copy of the model's arguments at that step: a tuple, or a dict if any was a keyword.
    #: None if they were not kept.
    inputs: Inputs | None = field(default=None, repr=False, compare=False)
    #: Whether the run came back to what it was before.
    recovered: bool = field(default=False, repr=False)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Without this, a notebook would show it as a table of its inputs."""
        printer.text(repr(self))


class AnomalyList(list[Anomaly]):
    """A list that a notebook shows as text, and not as a table of the findings' inputs."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.pretty(list(self))


@dataclass(frozen=True, eq=False)
class Incident:
    """One departure of a series from what is usual for it, at the step where it began."""

    series: Series
    kind: Kind
    step: int
    value: float
    usual: float = 0.0
    #: The level of the series' first steps, and its greatest size before this value.
    start: float = 0.0
    peak: float = 0.0
    #: For a jump: its factor, and how many times the series' noise it is.
    factor: float = 1.0
    excess: float = 0.0
    inputs: Inputs | None = None
    learning_rate: LearningRate | None = None

    @property
    def is_great(self) -> bool:
        return self.value - self.usual > (GREAT_CHANGE - 1) * abs(self.usual)

    @property
    def is_nonfinite(self) -> bool:
        return self.kind in ("nan", "inf")

    @property
    def rate_leap(self) -> LearningRate | None:
        rate = self.learning_rate
        return rate if rate and rate.current > _RATE_LEAP * rate.previous else None


@dataclass(frozen=True)
class Finding:
    anomaly: Anomaly
    #: Where it is seen in the series.
    marks: tuple[Incident, ...] = ()
    is_nonfinite: bool = False


def worst_first(findings: list[Finding]) -> tuple[Finding, ...]:
    """What lasts comes before what recovered, a NaN before all else, and a cause before effects."""
    return tuple(
        sorted(findings, key=lambda f: (f.anomaly.recovered, not f.is_nonfinite, f.anomaly.step))
    )
