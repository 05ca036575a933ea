"""Decides what the display of a compiler's frame says."""

from __future__ import annotations

from dataclasses import dataclass

from .frame import FrameSnapshot, Slot

_TITLES = {"locals": "locals", "stack": "value stack"}
_EMPTY = {"locals": "(no local variables)", "stack": "(the value stack is empty)"}


@dataclass(frozen=True)
class FrameDocument:
    title: str
    place: str
    #: Whether the variables have names. An entry of the value stack has only its function's.
    named: bool
    variables: tuple[Slot, ...]
    #: Says that there are no variables, or how many are left out.
    note: str


def lay_out_frame(snapshot: FrameSnapshot) -> FrameDocument:
    note = "" if snapshot.slots else _EMPTY[snapshot.part]
    return FrameDocument(
        title=f"{_TITLES[snapshot.part]} of {snapshot.function}",
        place=f"line {snapshot.line} · at compile time",
        named=snapshot.part == "locals",
        variables=snapshot.slots,
        note=f"… {snapshot.left_out:,} more" if snapshot.left_out else note,
    )
