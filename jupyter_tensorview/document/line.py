"""A line of text with emphasis, and how text, HTML and JSON each write it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from .markup import NEGATIVE, TONE_COLOURS, badge, faint, fill, joined, tag
from .payload import Json, phrase
from .words import printable

Tone = Literal["", "faint", "strong", "symbol", "nan", "inf"]

_SYMBOL = f"{fill(NEGATIVE, 0.22)};border-radius:3px;padding:0 2px"
_INDEX = re.compile(r"(\[(?:0|[1-9][0-9]{0,14})(?:, (?:0|[1-9][0-9]{0,14}))*\])")


@dataclass(frozen=True)
class Span:
    text: str
    #: "nan" is the red badge, which errors have too. "symbol" marks a symbolic size.
    tone: Tone = ""
    #: The element that the text speaks of. An interactive view links to it.
    index: tuple[int, ...] | None = None


Line = tuple[Span | str, ...]


def line_of(*pieces: Span | str | None, separator: str = " ") -> Line:
    """The pieces that are not empty, with a separator between them."""
    kept = [piece for piece in pieces if piece and _span(piece).text]
    return tuple(each for piece in kept for each in (separator, piece) if each)[
        1 if separator else 0 :
    ]


def linked(text: str) -> Line:
    """Text of our own, in which each index, such as ``[3, 4]``, links to its element."""
    return tuple(
        Span(piece, index=tuple(json.loads(piece))) if at % 2 else piece
        for at, piece in enumerate(_INDEX.split(text))
        if piece
    )


def line_text(line: Line) -> str:
    return printable("".join(_span(piece).text for piece in line))


def line_html(line: Line) -> Markup:
    return joined(_span_html(_span(piece)) for piece in line)


def line_payload(line: Line) -> list[Json | str]:
    return [phrase(span.text, span.tone, span.index) for span in map(_span, line)]


def _span(piece: Span | str) -> Span:
    return Span(piece) if isinstance(piece, str) else piece


def _span_html(span: Span) -> str:
    text = printable(span.text)
    if span.tone in TONE_COLOURS:
        return badge(text, TONE_COLOURS[span.tone])
    if span.tone == "faint":
        return faint(text)
    if span.tone == "symbol":
        return tag("span", text, style=_SYMBOL, title="symbolic")
    return tag("b", text) if span.tone == "strong" else text
