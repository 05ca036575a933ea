"""Colours printed Python. A few token classes keep the markup of a whole model small."""

from __future__ import annotations

import html
import keyword
import re

from markupsafe import Markup

from ...document.code import STRING
from ...document.markup import FAINT

#: Past this many characters of markup, code goes without colours.
MOST_COLOURED = 170_000
# Mid tones, which read on a light and on a dark page.
_STYLES = {
    "comment": FAINT,
    "string": "color:#b9770e",
    "word": "color:#2e9a4e",  # Only if it is a keyword.
    "call": "color:#3a86d9",
}
_KEYWORDS = frozenset(keyword.kwlist)
# A dotted path is one token, so that a weight's long name costs one step.
_TOKEN = re.compile(rf"(?P<comment>#.*)|(?P<string>{STRING})|(?P<word>\w[\w.\[\]]*)(?P<call>\()?")
# nbconvert shrinks text that is white space alone, which would undo an indentation.
_BARE_SPACE = re.compile(r"(^|</span>)(\s{2,})(<span [^>]*>)")


def highlighted(code: str) -> Markup:
    """
    >>> print(highlighted("x < F.relu()"))
    x &lt; F.<span style="color:#3a86d9">relu</span>()
    """
    # Quotes need no escape between tags, and the tokens are told by them.
    painted = _TOKEN.sub(_painted, html.escape(code, quote=False))
    return Markup(_BARE_SPACE.sub(r"\1\3\2", painted))


def _painted(token: re.Match[str]) -> str:
    kind, text = str(token.lastgroup), token[0]
    if kind == "call":
        owner, dot, name = token["word"].rpartition(".")
        return f'{owner}{dot}<span style="{_STYLES[kind]}">{name}</span>('
    if kind == "word" and text not in _KEYWORDS:
        return text
    return f'<span style="{_STYLES[kind]}">{text}</span>'
