"""One line for each variable."""

from __future__ import annotations

from ..document.words import printable
from .frame_display import FrameDocument


def to_text(document: FrameDocument) -> str:
    lines = [
        printable(f"{each.name} = {each.text}" if document.named else f"- {each.text}")
        for each in document.variables
    ]
    return "\n".join(filter(None, [*lines, document.note]))
