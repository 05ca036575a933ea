"""A tensor as text: the framework's own repr, then the trailer, statistics and notes."""

from __future__ import annotations

from textwrap import indent

from .document import TensorDocument


def to_text(document: TensorDocument) -> str:
    plain = document.plain()
    lines = [plain.literal, *plain.lines]
    for label, part in document.parts:
        lines += [f"{label}:", indent(to_text(part), "  ")]
    return "\n".join(lines)
