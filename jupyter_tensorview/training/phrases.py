"""The deviations of a training run, in words."""

from __future__ import annotations

from collections.abc import Sequence

from ..tensors.display.statistics import format_statistic
from .episodes import Episode, Incident, Recovery
from .findings import Anomaly, Finding, Mark
from .measurements import Series

_NOUNS = {"activation": "output", "gradient": "gradient", "update": "update"}
_MOST_LISTED = 3


def finding_of(episode: Episode) -> Finding:
    cause, harms = episode.cause, [*episode.harms.values()]
    first = harms[0].incident
    is_own_harm = (first.series, first.step) == (cause.series, cause.step)
    said = format_incident(cause)
    if rate := cause.rate_leap:
        said += f", as the learning rate rose from {rate.previous:.3g} to {rate.current:.3g}"
    if not (is_own_harm or cause.is_nonfinite):
        when = ", and" if first.step == cause.step else f"; at step {first.step:,}"
        said += f"{when} {format_incident(first)}"
    recovered = episode.recovered_at
    said += _outcome(harms[0]) if recovered is None else f". It recovered by step {recovered:,}"
    shown = [cause] if cause.is_nonfinite else [cause, *(each.incident for each in harms[:2])]
    marks = (Mark(each.series, each.step, each.deviation.value) for each in shown)
    anomaly = Anomaly(
        cause.step, _module_of(cause.series), said, cause.inputs, recovered is not None
    )
    return Finding(anomaly, tuple(dict.fromkeys(marks)), cause.is_nonfinite)


def note_of(incidents: Sequence[Incident], has_loss: bool) -> str:
    """For harmless deviations of one kind in one series."""
    worst = max(incidents, key=lambda each: each.deviation.value / (abs(each.deviation.usual) or 1))
    said = f"{format_incident(worst)} at step {worst.step:,}"
    if worst.deviation.since is not None:
        said = f"{format_incident(worst)} since step {worst.step:,}"
    if others := [f"{each.step:,}" for each in incidents if each is not worst]:
        said += f" (also at {format_list(others)})"
    if worst.deviation.kind != "drift" and worst.series.quantity not in ("scalar", "array", "loss"):
        said += ", without harm to the loss" if has_loss else "; log the loss to see if it did harm"
    return said


def format_list(items: Sequence[str]) -> str:
    """The first few items, and a count of the others.

    >>> format_list("ab"), format_list("abcde")
    ('a and b', 'a, b, c and 2 more')
    """
    if len(items) > _MOST_LISTED:
        items = [*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def format_module(path: str) -> str:
    return f"module {path}" if path[:1].isdigit() else path or "the model"


def format_subject(series: Series) -> str:
    quantity, name = series
    if quantity in ("scalar", "array"):
        return name
    if quantity in ("weight", "buffer"):
        return f"the {quantity} {name}"
    if quantity == "loss":
        return "the loss"
    if quantity == "norm":
        return f"the gradient norm of {name}" if name else "the gradient norm"
    if quantity == "input":
        return "the input" if name == "input" else f"the input {name}"
    owner = format_module(name)
    return owner if quantity == "dead" else f"the {_NOUNS[quantity]} of {owner}"


def format_incident(incident: Incident) -> str:
    """What happened, as a sentence without its full stop."""
    what, quantity = format_subject(incident.series), incident.series.quantity
    deviation = incident.deviation
    value, usual = (format_statistic(each, 3) for each in (deviation.value, deviation.usual))
    if incident.is_nonfinite:
        name = "NaN" if deviation.kind == "nan" else "inf"
        if quantity in ("scalar", "loss", "norm"):
            return f"{what} is {name}"
        # The norm of a tensor is taken in its own dtype, or in float32.
        is_doubtful = name == "inf" and quantity != "input"
        return f"{what} holds {name}" + (", or values too large to square" if is_doubtful else "")
    if quantity == "input":
        peak = format_statistic(deviation.peak, 3)
        return f"{what} is far outside its usual range: it reaches ±{value}, against ±{peak} so far"
    if quantity == "dead":
        shares = f"{deviation.value:.0%} of its units are dead, against {deviation.usual:.0%}"
        return f"{what} collapsed: {shares} before"
    if deviation.kind == "collapse":
        return f"{what} collapsed from about {usual} to {value}"
    if deviation.kind == "drift":
        return f"{what} rose from {usual} to {value}"
    if quantity in ("scalar", "loss") or deviation.usual <= 0:
        return f"{what} jumped from {usual} to {value}"
    ratio = format_statistic(deviation.value / deviation.usual, 2)
    return f"{what} jumped to {ratio}× its usual size"


def _outcome(harm: Recovery) -> str:
    deviation = harm.incident.deviation
    if deviation.kind == "collapse":
        return ", and stayed there"
    if harm.worst > 2 * deviation.value > 0:
        return f", and went on to {format_statistic(harm.worst, 3)}"
    return ""


def _module_of(series: Series) -> str:
    if series.quantity in ("weight", "buffer"):
        return series.name.rpartition(".")[0]
    return "" if series.quantity in ("input", "norm") else series.name
