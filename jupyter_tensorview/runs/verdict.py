"""Decides which problems of a finished run to report, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .nonfinite import NonFiniteTracker, ProblemOrigin, earliest
from .snapshot import FindingKind


@dataclass(frozen=True)
class Verdict:
    nan: ProblemOrigin | None
    inf: ProblemOrigin | None
    #: Every origin to show, with its kind. The headline is first.
    shown: Sequence[tuple[FindingKind, ProblemOrigin]]


def judge(tracker: NonFiniteTracker) -> Verdict:
    """A benign origin counts only if it reaches the output, or becomes a NaN that counts."""
    nans = _first_and_harmful(tracker.first.get("nan"), tracker.arrived.get("nan"))
    causes = [nan.cause for nan in nans]
    infs = _first_and_harmful(
        tracker.first.get("inf"), earliest([*causes, tracker.arrived.get("inf")])
    )
    shown: list[tuple[FindingKind, ProblemOrigin]] = (
        [("error", tracker.failure)] if tracker.failure else []
    )
    shown += [("nan", origin) for origin in nans]
    shown += [("inf", origin) for origin in infs]
    if tracker.mask and not shown:
        shown.append(("mask", tracker.mask))
    return Verdict(nans[0] if nans else None, infs[0] if infs else None, shown)


def _first_and_harmful(
    first: ProblemOrigin | None, harmful: ProblemOrigin | None
) -> list[ProblemOrigin]:
    return sorted({*filter(None, (first, harmful))}, key=lambda origin: origin.order)
