"""One line for each variable."""

from __future__ import annotations

from ...tensors.frame import FrameSnapshot
from ..words import printable

NOTHING = {"locals": "(no local variables)", "stack": "(the value stack is empty)"}


def to_text(snapshot: FrameSnapshot) -> str:
    lines = [
        printable(f"{slot.name} = {slot.text}" if snapshot.part == "locals" else f"- {slot.text}")
        for slot in snapshot.slots
    ]
    if snapshot.left_out:
        lines.append(f"… {snapshot.left_out:,} more")
    return "\n".join(lines) or NOTHING[snapshot.part]
