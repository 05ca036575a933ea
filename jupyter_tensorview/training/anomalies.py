"""Finds the first anomaly of a run: the earliest cause, and not its loudest effect."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from .baselines import Baseline, DeadUnitsBaseline, Deviation, InputBaseline
from .measurements import Inputs, LearningRate, Measurements, Series

#: A rise is blamed for an anomaly that comes within this many steps.
_SOON = 10
#: Under this share of its peak, a learning rate gives updates that are mostly rounding.
_NEGLIGIBLE_RATE = 0.01
#: Inputs are kept for this many steps at which a collapse may have begun.
_MOST_PENDING_INPUTS = 3


@dataclass(frozen=True)
class Incident:
    """One deviation of one series, at the step where it began."""

    step: int
    series: Series
    deviation: Deviation
    inputs: Inputs | None = None
    learning_rate: LearningRate | None = None
    #: For a rise, the anomaly that followed it.
    effect: Incident | None = None

    @property
    def is_nonfinite(self) -> bool:
        return self.deviation.kind in ("nan", "inf")


class Detector:
    def __init__(self) -> None:
        self.first: Incident | None = None
        self._baselines: dict[Series, Baseline | InputBaseline | DeadUnitsBaseline] = {}
        self._masks: set[Series] = set()
        self._rise: Incident | None = None
        self._drops: dict[Series, Incident] = {}

    def observe(self, measurements: Measurements) -> Incident | None:
        """Takes in values. Returns the first of them that is NaN or inf and should not be."""
        nonfinite = None
        for series, value in measurements.values.items():
            rate = measurements.learning_rates.get(series)
            deviation = self._deviation(series, value, rate, measurements)
            if deviation is None:
                continue
            inputs = measurements.inputs[series] if self.first is None else None
            incident = Incident(measurements.step, series, deviation, inputs, rate)
            self._note(incident)
            if incident.is_nonfinite:
                nonfinite = nonfinite or incident
        return nonfinite

    def _deviation(
        self, series: Series, value: float, rate: LearningRate | None, measurements: Measurements
    ) -> Deviation | None:
        if value != value:
            return Deviation("nan", value)
        if math.isinf(value):
            return None if self._is_mask(series, measurements) else Deviation("inf", value)
        if series not in self._baselines:
            self._baselines[series] = _baseline_for(series)
        if rate is None:
            return self._baselines[series].observe(abs(value))
        if rate.current <= rate.peak * _NEGLIGIBLE_RATE:
            return None
        # A schedule that decays and restarts changes the updates on purpose.
        return self._baselines[series].observe(value * rate.peak / rate.current)

    def _is_mask(self, series: Series, measurements: Measurements) -> bool:
        """Whether an input or an activation holds an inf by design: it does no harm."""
        if series.quantity in ("input", "activation") and series not in self._masks:
            values = measurements.values
            gradients = [value for each, value in values.items() if each.quantity == "gradient"]
            is_harmless = all(map(math.isfinite, gradients)) and not any(
                map(math.isnan, values.values())
            )
            if is_harmless and (gradients or series not in self._baselines):
                self._masks.add(series)
        return series in self._masks

    def _note(self, incident: Incident) -> None:
        kind = incident.deviation.kind
        if kind == "rise":
            if self._rise is None or incident.step > self._rise.step + _SOON:
                self._rise = incident
        elif kind == "drop":
            self._drops.pop(incident.series, None)
            self._drops[incident.series] = incident
            self._forget_old_inputs()
        elif kind == "collapse":
            began = self._drops.pop(incident.series)
            self._confirm(replace(began, deviation=incident.deviation))
        else:
            self._confirm(incident)

    def _confirm(self, incident: Incident) -> None:
        if self.first is not None and self.first.step <= incident.step:
            return
        rise = self._rise
        if rise is not None and 0 <= incident.step - rise.step <= _SOON:
            # A NaN that comes with the data is its own cause.
            is_fresh = incident.series.quantity == "input"
            if not is_fresh and not (incident.is_nonfinite and rise.step == incident.step):
                incident = replace(rise, effect=replace(incident, inputs=None))
        self.first = incident

    def _forget_old_inputs(self) -> None:
        steps = sorted({drop.step for drop in self._drops.values() if drop.inputs is not None})
        for series, drop in self._drops.items():
            if drop.step in steps[:-_MOST_PENDING_INPUTS]:
                self._drops[series] = replace(drop, inputs=None)


def _baseline_for(series: Series) -> Baseline | InputBaseline | DeadUnitsBaseline:
    if series.quantity == "input":
        return InputBaseline()
    if series.quantity == "dead":
        return DeadUnitsBaseline()
    # A logged learning rate or error count may well go to zero.
    return Baseline(may_collapse=series.quantity != "scalar")
