"""Chooses which steps are shown: those near a fault, and what each module gave."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise

from .records import RecordedOp
from .trail import CONTEXT, OmittedOps, folds_of, leave_out, shared_depth

#: A gap takes a line too, so fewer steps than this are shown and not left out.
_SHORTEST_GAP = 3


def select(
    entries: Sequence[RecordedOp | OmittedOps], focus: Collection[int], most: int
) -> list[RecordedOp | OmittedOps]:
    """About `most` entries. `focus` holds the indices of the steps that must be among them."""
    if len(entries) <= most:
        return list(entries)
    marks = [place for place, entry in enumerate(entries) if entry.index in focus]
    kept = {0, len(entries) - 1, *marks}
    distances = [min(abs(place - mark) for mark in marks or [0]) for place in range(len(entries))]
    # An output that stands alone brings a gap with it, and so counts twice.
    outputs = _module_outputs(entries, most // 4)
    kept.update(outputs)
    room = max(most - 2 * len(outputs) - CONTEXT, CONTEXT)
    kept.update(sorted(range(len(entries)), key=distances.__getitem__)[:room])
    kept.update(range(len(entries))[-CONTEXT:])
    for before, after in pairwise(sorted(kept)):
        if after - before <= _SHORTEST_GAP:
            kept.update(range(before, after))
    chosen: list[RecordedOp | OmittedOps] = []
    for place, entry in enumerate(entries):
        if place in kept and isinstance(entry, RecordedOp):
            chosen.append(entry)
        else:
            leave_out(entry, chosen)
    return chosen


def _module_outputs(entries: Sequence[RecordedOp | OmittedOps], most: int) -> list[int]:
    """The places of the last steps of modules, for as many outer levels as fit."""
    levels: dict[int, list[int]] = {}
    for place, (folds, following) in enumerate(pairwise(map(folds_of, entries))):
        shared = shared_depth(folds, following)
        if shared < len(folds):
            levels.setdefault(shared, []).append(place)
    places: list[int] = []
    for level in sorted(levels):
        if len(places) + len(levels[level]) > most:
            break
        places += levels[level]
    return places
