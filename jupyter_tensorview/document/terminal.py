"""Fits the text of a document to the width of a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .base import Document
from .table.widths import text_width

#: A word and the spaces after it.
_PIECE = re.compile(r"\S+\s*|\s+")
_HANGING_INDENT = 4


def fitted_text(document: Document, width: int) -> str:
    """The document's text, with tables narrowed and whatever is still too long wrapped."""
    lines = document.narrowed(width).to_text().split("\n")
    return "\n".join(piece for line in lines for piece in _wrapped(line, width))


def _wrapped(line: str, width: int) -> Iterator[str]:
    """Breaks at spaces, and inside a word only if it is longer than a line."""
    if text_width(line) <= width:
        yield line
        return
    indent = " " * min(len(line) - len(line.lstrip()) + _HANGING_INDENT, width // 2)
    current = ""
    for piece in _PIECE.findall(line):
        if current.strip() and text_width((current + piece).rstrip()) > width:
            yield current.rstrip()
            current = indent
        for char in piece:
            if not char.isspace() and text_width(current + char) > width:
                yield current.rstrip()
                current = indent
            current += char
    yield current.rstrip()
