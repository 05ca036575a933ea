"""Decides which faults of a finished run are worth telling, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .journal import Journal
from .records import Fault, foremost
from .snapshot import Kind


@dataclass(frozen=True)
class Verdict:
    nan: Fault | None
    inf: Fault | None
    #: Every fault to show, with its kind. The headline is first.
    shown: Sequence[tuple[Kind, Fault]]


def judge(journal: Journal) -> Verdict:
    """A fault with an excuse counts only if it reaches the output, or becomes a NaN that counts."""
    nans = _first_and_harmful(journal.first.get("nan"), journal.arrived.get("nan"))
    causes = [nan.cause for nan in nans]
    infs = _first_and_harmful(
        journal.first.get("inf"), foremost([*causes, journal.arrived.get("inf")])
    )
    shown: list[tuple[Kind, Fault]] = [("error", journal.failure)] if journal.failure else []
    shown += [("nan", fault) for fault in nans]
    shown += [("inf", fault) for fault in infs]
    if journal.mask and not shown:
        shown.append(("mask", journal.mask))
    return Verdict(nans[0] if nans else None, infs[0] if infs else None, shown)


def _first_and_harmful(first: Fault | None, harmful: Fault | None) -> list[Fault]:
    return sorted({*filter(None, (first, harmful))}, key=lambda fault: fault.order)
