"""The faults that the watch reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .measurements import Inputs, Series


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


@dataclass(frozen=True)
class Mark:
    """Where a finding is seen in a series."""

    series: Series
    step: int
    value: float


@dataclass(frozen=True)
class Finding:
    anomaly: Anomaly
    marks: tuple[Mark, ...] = ()
    is_nonfinite: bool = False


def worst_first(findings: list[Finding]) -> tuple[Finding, ...]:
    """What lasts comes before what recovered, a NaN before all else, and a cause before effects."""
    return tuple(
        sorted(findings, key=lambda f: (f.anomaly.recovered, not f.is_nonfinite, f.anomaly.step))
    )
