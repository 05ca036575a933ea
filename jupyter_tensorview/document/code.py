"""Colours source code: as a block of a report, or as markup inside another document."""

from __future__ import annotations

import html
import keyword
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from . import markup
from .markup import joined, tag
from .payload import Json
from .report import ReportBlock
from .words import printable, shortened

Language = Literal["python", "mlir"]
#: As in a diff or a traceback: "+" is added, "-" removed, and ">" the line in question.
LineMark = Literal["", "+", "-", ">"]

#: A string literal of Python.
STRING = r"""b?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
#: Mid tones, which read on a light and on a dark page.
_TOKEN_STYLES = {
    "comment": markup.FAINT,
    "string": "color:#b9770e",
    "keyword": "color:#2e9a4e",
    "call": "color:#3a86d9",
}
_MARK_COLOURS = {"+": markup.POSITIVE, "-": markup.NEGATIVE, ">": markup.NEUTRAL}
_CODE = "margin:2px 0;padding:0;background:none;font:inherit;white-space:pre;overflow-x:auto"
_LONGEST_LINE = 400
_PATTERNS = {
    "python": re.compile(
        rf"(?P<comment>#.*)|(?P<string>{STRING})"
        rf"|(?P<keyword>(?<!\.)\b(?:{'|'.join(keyword.kwlist)})\b)|(?P<call>\w+(?=\())"
        # A weight's long path is passed over in one step.
        r"|\w+(?:\.\w+\b(?!\()|\[\d+\])*"
    ),
    # Types are faint, as they are in printed Python, where they stand in a comment.
    "mlir": re.compile(
        r'(?P<string>"(?:[^"\\]|\\.)*")|(?P<comment>//.*| : (?:\(|tensor<|!).*?(?=(?: \{)?$))'
        r"|(?P<keyword>\b(?:module|func\.func|public|private|return|call|cond|do)\b)"
        r"|(?P<call>@[\w.]+|\b(?:stablehlo|chlo|mhlo|sdy)\.\w+)|\w+"
    ),
}
#: nbconvert shrinks text that is white space alone, which would undo an indentation.
_BARE_SPACE = re.compile(r"(^|</span>)(\s{2,})(<span [^>]*>)")


@dataclass(frozen=True)
class TokenizedLine:
    #: Pieces of text, each with its kind: "keyword", "call", "string", "comment" or "".
    tokens: tuple[tuple[str, str], ...]
    mark: LineMark = ""

    def to_html(self, gutter: int) -> Markup:
        written = _coloured([(self.mark.ljust(gutter), ""), *self.tokens]) or Markup(" ")
        if not self.mark:
            return written
        return tag("span", written, style=markup.fill(_MARK_COLOURS[self.mark], 0.18))


@dataclass(frozen=True)
class SourceCode(ReportBlock):
    """Coloured lines of code. `source_code` makes one from text."""

    lines: tuple[TokenizedLine, ...]

    @property
    def _gutter(self) -> int:
        return len("+ ") if any(line.mark for line in self.lines) else 0

    def text_lines(self) -> Iterator[str]:
        gutter = self._gutter
        for line in self.lines:
            yield line.mark.ljust(gutter) + "".join(text for text, _ in line.tokens)

    def to_html(self) -> Markup:
        gutter = self._gutter
        return tag("pre", joined((line.to_html(gutter) for line in self.lines), "\n"), style=_CODE)

    def to_json(self) -> Json:
        return {
            "type": "code",
            "lines": [
                [[text, kind] if kind else text for text, kind in line.tokens]
                for line in self.lines
            ],
            "marks": "".join(line.mark or " " for line in self.lines) if self._gutter else "",
        }


def source_code(
    lines: Iterable[str | tuple[LineMark, str]], language: Language = "python"
) -> SourceCode:
    """A block of code from its lines, each alone or after its mark."""
    marked: Iterable[tuple[LineMark, str]] = (
        ("", line) if isinstance(line, str) else line for line in lines
    )
    shown = ((mark, printable(shortened(t.expandtabs(4), _LONGEST_LINE))) for mark, t in marked)
    return SourceCode(
        tuple(TokenizedLine(tuple(_tokens(text, language)), mark) for mark, text in shown)
    )


def highlighted(code: str) -> Markup:
    """Python as escaped, coloured markup. It may have several lines.

    >>> print(highlighted("x < F.relu()"))
    x &lt; F.<span style="color:#3a86d9">relu</span>()
    """
    return _coloured(_tokens(code, "python"))


def _coloured(tokens: Iterable[tuple[str, str]]) -> Markup:
    escaped = ((html.escape(text, quote=False), kind) for text, kind in tokens)
    spans = [
        f'<span style="{_TOKEN_STYLES[k]}">{text}</span>' if k else text for text, k in escaped
    ]
    return Markup(_BARE_SPACE.sub(r"\1\3\2", "".join(spans)))


def _tokens(text: str, language: Language) -> Iterator[tuple[str, str]]:
    end = 0
    for token in _PATTERNS[language].finditer(text):
        if token.lastgroup:
            if token.start() > end:
                yield text[end : token.start()], ""
            yield token[0], token.lastgroup
            end = token.end()
    if end < len(text):
        yield text[end:], ""
