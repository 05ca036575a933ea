"""Colours printed Python. A few token classes keep the markup of a whole model small."""

from __future__ import annotations

import keyword
import re

from markupsafe import Markup, escape

from ...graphs.wrap import STRING
from ..markup import FAINT

# Mid tones, which read on a light and on a dark page.
_STYLES = {
    "comment": FAINT,
    "string": "color:#b9770e",
    "keyword": "color:#2e9a4e",
    "call": "color:#3a86d9",
}
_TOKEN = re.compile(
    rf"(?P<comment>#.*)|(?P<string>{STRING})|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b)"
    r"|(?P<call>\b[^\W\d]\w*(?=\())"
)


def highlighted(code: str) -> Markup:
    """
    >>> print(highlighted("x < f()"))
    x &lt; <span style="color:#3a86d9">f</span>()
    """
    pieces, position = [], 0
    for token in _TOKEN.finditer(code):
        pieces.append(str(escape(code[position : token.start()])))
        pieces.append(f'<span style="{_STYLES[str(token.lastgroup)]}">{escape(token[0])}</span>')
        position = token.end()
    return Markup("".join([*pieces, escape(code[position:])]))
