"""Breaks a line of Python at its brackets, commas, operators and, as a last resort, dots."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..document.code import STRING

INDENT = "    "
# The lookahead lets the search pass quickly over names.
_MARK = re.compile(
    rf"""(?=[][(){{}}"', ])(?:{STRING}|\[\d+\]|(?P<open>[(\[{{])|(?P<close>[)\]}}])|(?P<comma>, )"""
    r"|(?P<logic> (?=(?:and|or|if|else) ))|(?P<sum> (?=(?:[-+|^&]|[<>=!]=|[<>]+|in|is) ))"
    r"|(?P<product> (?=(?:[*/]+|[%@]) )))"
)
_MARK_OR_DOT = re.compile(rf"{_MARK.pattern}|(?P<dot>(?=\.[^\W\d]))")
_OPERATORS = ("logic", "sum", "product")


@dataclass(frozen=True)
class _Outline:
    """What lies outside all brackets: the places to break, and the widest pair of brackets."""

    breaks: dict[str, list[int]]
    inside: slice


def _outline(text: str, marks: re.Pattern[str] = _MARK) -> _Outline:
    breaks: dict[str, list[int]] = {}
    depth = opened = 0
    widest = slice(0, 0)
    for mark in marks.finditer(text):
        kind = mark.lastgroup
        if kind == "open":
            opened, depth = opened if depth else mark.end(), depth + 1
        elif kind == "close":
            depth -= 1
            if not depth and mark.start() - opened >= widest.stop - widest.start:
                widest = slice(opened, mark.start())
        elif kind and not depth:
            breaks.setdefault(kind, []).append(mark.end())
    return _Outline(breaks, widest)


def top_level_commas(text: str) -> int:
    """How many commas, each followed by a space, lie outside all brackets and strings."""
    return len(_outline(text).breaks.get("comma", ()))


def wrap(
    lead: str, text: str, end: str, indent: str, width: int, *, parenthesise: bool = False
) -> list[str]:
    """The rows of `lead + text + end`, where `text` may be put in parentheses.

    >>> print("\\n".join(wrap("y = ", "f(first, second, key=[1, 2])", "", "", 24)))
    y = f(
        first, second,
        key=[1, 2]
    )
    """
    outline = _outline(text)
    head, tail = lead + text[: outline.inside.start], text[outline.inside.stop :] + end
    body = text[outline.inside]
    loose = parenthesise or bool(outline.breaks)
    chained = outline.inside.stop < len(text) - 1 and len(indent + INDENT + text) <= width
    if loose or chained or not body or len(indent) + max(len(head), len(tail)) > width:
        head, body, tail = f"{lead}(", text, f"){end}"
    return [indent + head, *_enclosed(body, indent + INDENT, width), indent + tail]


def _enclosed(text: str, indent: str, width: int) -> list[str]:
    """Inside brackets a line may break between any two tokens."""
    if len(indent) + len(text) <= width:
        return [indent + text]
    outline = _outline(text)
    for kind in ("comma", *_OPERATORS):
        if kind in outline.breaks:
            return _filled(text, outline.breaks[kind], indent, width)
    head, body, tail = (
        text[: outline.inside.start],
        text[outline.inside],
        text[outline.inside.stop :],
    )
    if len(body) > 8 and len(indent) + max(len(head), len(tail)) <= width:
        return [indent + head, *_enclosed(body, indent + INDENT, width), indent + tail]
    dots = [dot for dot in _outline(text, _MARK_OR_DOT).breaks.get("dot", ()) if dot]
    return _filled(text, dots, indent, width) if dots else [indent + text]


def _filled(text: str, breaks: list[int], indent: str, width: int) -> list[str]:
    """As many pieces on each row as fit. A piece too long for any row is broken in its turn."""
    rows: list[str] = []
    row = ""
    for start, stop in zip([0, *breaks], [*breaks, len(text)], strict=True):
        piece = text[start:stop]
        if row and len(indent) + len((row + piece).rstrip()) > width:
            rows += _enclosed(row.rstrip(), indent, width)
            row = ""
        row += piece
    return rows + _enclosed(row, indent, width)
