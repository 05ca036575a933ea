"""Deviations that belong together, from their cause to the run's recovery."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from .baselines import COLLAPSE, DEAD
from .findings import Incident
from .measurements import Series, precedes

#: A series has recovered once it has been within its bounds for this many values in a row.
_CALM = 3
#: A jump is brief if one of this many next values is low again.
_BRIEF = 5
#: It is back within this factor of its old level, or this share of what the run had gained.
_BACK, _BACK_SHARE = 2, 0.05


class Recovery:
    """Follows the series of a harmful incident until it is back."""

    def __init__(self, incident: Incident) -> None:
        self.incident = incident
        #: The highest value since, and the lowest of the next few.
        self.worst = self.soon = incident.value
        self._low, self._high = _bounds(incident)
        self._since = self._calm = 0

    @property
    def step(self) -> int | None:
        """From which step on it was back."""
        return self._since if self._calm >= _CALM else None

    def observe(self, step: int, value: float, level: float) -> None:
        if math.isfinite(value):
            self.worst = max(self.worst, value)
            if value and step - self.incident.step <= _BRIEF:
                self.soon = min(self.soon, value)
        if not (self._low < value < self._high and self._low < level < self._high):
            self._calm = 0
        else:
            self._since, self._calm = self._since if self._calm else step, self._calm + 1


def _bounds(incident: Incident) -> tuple[float, float]:
    usual = incident.usual
    if incident.is_nonfinite:
        return -math.inf, math.inf
    if incident.series.quantity == "dead":
        return -math.inf, DEAD
    if incident.kind == "collapse":
        return (incident.value if incident.value < 0 else usual) / math.sqrt(COLLAPSE), math.inf
    room = max(abs(usual) * (_BACK - 1), (incident.start - usual) * _BACK_SHARE)
    return -math.inf, usual + min(room, (incident.value - usual) / 2)


@dataclass(eq=False)
class Episode:
    """It is a finding only if it did harm. Without, it is kept for a while as a possible cause."""

    cause: Incident
    #: The latest step at which a series deviated.
    last: int
    #: The first harm to each series.
    harms: dict[Series, Recovery] = field(default_factory=dict)

    def blame_if_earlier(self, incident: Incident) -> None:
        """A loss that is logged after its update is read after the gradients that it caused."""
        is_late = incident.series.quantity == "scalar" and incident.step == self.cause.step
        if is_late and precedes(incident.series, self.cause.series):
            self.cause = replace(incident, inputs=self.cause.inputs)

    @property
    def recovered_at(self) -> int | None:
        steps = [each.step for each in self.harms.values()]
        return None if None in steps else max(filter(None, steps), default=0)
