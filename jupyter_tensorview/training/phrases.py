"""The deviations of a training run, in words."""

from __future__ import annotations

from collections.abc import Sequence

from ..tensors.display.statistics import format_statistic
from .episodes import Episode
from .findings import Anomaly, Finding, Incident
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
    if (recovered := episode.recovered_at) is not None:
        said += f". It recovered by step {recovered:,}"
    elif first.kind == "collapse":
        said += ", and stayed there"
    elif harms[0].worst > 2 * first.value > 0:
        said += f", and went on to {format_statistic(harms[0].worst, 3)}"
    anomaly = Anomaly(
        cause.step, _module_of(cause.series), said, cause.inputs, recovered is not None
    )
    marks = [cause] if cause.is_nonfinite else [cause, *(each.incident for each in harms[:2])]
    return Finding(anomaly, tuple(marks), cause.is_nonfinite)


def note_of(incidents: Sequence[Incident], has_loss: bool) -> str:
    """For harmless deviations of one kind in one series."""
    worst = max(incidents, key=lambda each: each.value / (abs(each.usual) or 1))
    when = "since" if worst.kind in ("drift", "collapse") else "at"
    said = f"{format_incident(worst)} {when} step {worst.step:,}"
    if others := [f"{each.step:,}" for each in incidents if each is not worst]:
        said += f" (also at {format_list(others)})"
    if worst.kind != "drift" and worst.series.quantity not in ("scalar", "array", "loss"):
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
    value, usual = (format_statistic(each, 3) for each in (incident.value, incident.usual))
    if incident.is_nonfinite:
        name = "NaN" if incident.kind == "nan" else "inf"
        if quantity in ("scalar", "loss", "norm"):
            return f"{what} is {name}"
        # The norm of a tensor is taken in its own dtype, or in float32.
        is_doubtful = name == "inf" and quantity != "input"
        return f"{what} holds {name}" + (", or values too large to square" if is_doubtful else "")
    if quantity == "input":
        peak = format_statistic(incident.peak, 3)
        return f"{what} is far outside its usual range: it reaches ±{value}, against ±{peak} so far"
    if quantity == "dead":
        shares = f"{incident.value:.0%} of its units are dead, against {incident.usual:.0%}"
        return f"{what} collapsed: {shares} before"
    if incident.kind == "collapse":
        return f"{what} collapsed from about {usual} to {value}"
    if incident.kind == "drift":
        return f"{what} rose from {usual} to {value}"
    if quantity in ("scalar", "loss") or incident.usual <= 0:
        return f"{what} jumped from {usual} to {value}"
    ratio = format_statistic(incident.value / incident.usual, 2)
    return f"{what} jumped to {ratio}× its usual size"


def _module_of(series: Series) -> str:
    if series.quantity in ("weight", "buffer"):
        return series.name.rpartition(".")[0]
    return "" if series.quantity in ("input", "norm") else series.name
