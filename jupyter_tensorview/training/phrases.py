"""An anomaly of a training run, in words."""

from __future__ import annotations

from ..tensors.display.statistics import format_statistic
from .anomalies import Incident
from .measurements import Series

_NOUNS = {"activation": "output", "gradient": "gradient", "update": "update"}


def reason(incident: Incident) -> str:
    """What happened, as a sentence without its full stop."""
    said = _deviation(incident)
    rate = incident.learning_rate
    if rate and rate.current > 2 * rate.previous and incident.deviation.kind in ("jump", "rise"):
        said += f", as the learning rate rose from {rate.previous:.3g} to {rate.current:.3g}"
    if incident.effect:
        later = incident.effect.step
        when = ", and" if later == incident.step else f"; at step {later:,}"
        said += f"{when} {_deviation(incident.effect)}"
    return said


def subject(series: Series) -> str:
    if series.quantity in ("scalar", "array"):
        return series.name
    if series.quantity == "input":
        return "the input" if series.name == "input" else f"the input {series.name}"
    owner = f"module {series.name}" if series.name[:1].isdigit() else series.name or "the model"
    return owner if series.quantity == "dead" else f"the {_NOUNS[series.quantity]} of {owner}"


def _deviation(incident: Incident) -> str:
    what, quantity, deviation = (
        subject(incident.series),
        incident.series.quantity,
        incident.deviation,
    )
    value, usual = (format_statistic(each, 3) for each in (deviation.value, deviation.usual))
    if incident.is_nonfinite:
        name = "NaN" if deviation.kind == "nan" else "inf"
        if quantity == "scalar":
            return f"{what} is {name}"
        # The norm of a tensor is taken in its own dtype, or in float32.
        doubt = ", or values too large to square" * (name == "inf" and quantity != "input")
        return f"{what} holds {name}{doubt}"
    if quantity == "input":
        return (
            f"{what} is far outside its usual range: it reaches ±{value}, against ±{usual} so far"
        )
    if quantity == "dead":
        shares = (
            f"{deviation.value:.0%} of its units are dead, against {deviation.usual:.0%} before"
        )
        return f"{what} collapsed: {shares}"
    if deviation.kind == "collapse":
        return f"{what} collapsed from about {usual} to {value}, and stayed there"
    return (
        f"{what} jumped to {format_statistic(deviation.value / deviation.usual, 2)}× its usual size"
    )
