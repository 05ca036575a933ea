"""Splits source text into the tokens that a report colours."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from ...graphs.wrap import STRING
from ..words import printable, shortened
from .document import LineMark, SourceCode, TokenizedLine

Language = Literal["python", "mlir"]

_LONGEST_LINE = 400
_PATTERNS = {
    "python": re.compile(
        rf"(?P<comment>#.*)|(?P<string>{STRING})"
        rf"|(?P<keyword>(?<!\.)\b(?:{'|'.join(keyword.kwlist)})\b)|(?P<call>\w+(?=\())|\w+"
    ),
    # Types are faint, as they are in printed Python, where they stand in a comment.
    "mlir": re.compile(
        r'(?P<string>"(?:[^"\\]|\\.)*")|(?P<comment>//.*| : (?:\(|tensor<|!).*?(?=(?: \{)?$))'
        r"|(?P<keyword>\b(?:module|func\.func|public|private|return|call|cond|do)\b)"
        r"|(?P<call>@[\w.]+|\b(?:stablehlo|chlo|mhlo|sdy)\.\w+)|\w+"
    ),
}


def source_code(
    lines: Iterable[str | tuple[LineMark, str]], language: Language = "python"
) -> SourceCode:
    """A block of code from its lines, each alone or after its mark."""
    marked: Iterable[tuple[LineMark, str]] = (
        ("", line) if isinstance(line, str) else line for line in lines
    )
    return SourceCode(
        tuple(TokenizedLine(tuple(_tokens(text, language)), mark) for mark, text in marked)
    )


def _tokens(line: str, language: Language) -> Iterator[tuple[str, str]]:
    text, end = printable(shortened(line.expandtabs(4), _LONGEST_LINE)), 0
    for token in _PATTERNS[language].finditer(text):
        if token.lastgroup:
            if token.start() > end:
                yield text[end : token.start()], ""
            yield token[0], token.lastgroup
            end = token.end()
    if end < len(text):
        yield text[end:], ""
