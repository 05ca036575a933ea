"""Decides which problems of a finished run to report, in what order, and which to blame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .nonfinite import NonFiniteTracker
from .origins import ProblemOrigin, earliest


@dataclass(frozen=True)
class ProbeVerdict:
    #: The first of each kind, harmless or not.
    nan: ProblemOrigin | None
    inf: ProblemOrigin | None
    #: What the headline blames, or None for a healthy run.
    culprit: ProblemOrigin | None
    #: Every origin to show. The headline is first, and the harmless ones are last.
    shown: Sequence[ProblemOrigin]
    #: The origins that did harm, or may have, whether or not they are shown.
    alarming: frozenset[ProblemOrigin]


def judge(tracker: NonFiniteTracker) -> ProbeVerdict:
    """An exception comes first, then a NaN that did harm, then such an inf."""
    harmful = [*tracker.harmful, *_of_unknown_effect(tracker)]
    # A model with NaN in it is not healthy, even if this input did not meet that element.
    harmful = harmful or [*filter(None, [tracker.in_model])]
    nan = earliest(origin for origin in harmful if origin.kind == "nan")
    causes = [origin.cause for origin in harmful if origin.cause]
    inf = (nan and nan.cause) or earliest(origin for origin in harmful if origin.kind == "inf")
    first_nan = _first(tracker.first.get("nan"), nan)
    first_inf = _first(tracker.first.get("inf"), inf or (first_nan and first_nan.cause))
    alarms = [origin for origin in (tracker.failure, nan, inf) if origin]
    shown = [*dict.fromkeys(filter(None, (*alarms, first_nan, first_inf)))]
    culprit = alarms[0] if alarms else None
    if culprit and culprit.cause and not culprit.cause.benign:
        culprit = culprit.cause
    shown = shown or [*filter(None, [tracker.mask])]
    return ProbeVerdict(
        first_nan, first_inf, culprit, shown, frozenset([*alarms, *harmful, *causes])
    )


def _of_unknown_effect(tracker: NonFiniteTracker) -> list[ProblemOrigin]:
    """If the call gave nothing to check, a NaN or an overflow counts unless it was dropped."""
    if tracker.has_results and not tracker.failure:
        return []
    return [
        origin
        for origin in tracker.first.values()
        if not origin.dropped or (tracker.failure and (origin.kind == "nan" or origin.is_overflow))
    ]


def _first(*origins: ProblemOrigin | None) -> ProblemOrigin | None:
    return min(filter(None, origins), key=lambda origin: origin.order, default=None)
