"""The blocks of a report. A kind of output that is made of these needs a layout and no more."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..line import Line

if TYPE_CHECKING:
    from ..writers import Document

#: As in a diff or a traceback: "+" is added, "-" removed, and ">" the line in question.
LineMark = Literal["", "+", "-", ">"]


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Section:
    """Blocks that fold under a summary. Text gives the summary alone unless it is open."""

    summary: Line
    blocks: tuple[ReportBlock, ...]
    open: bool = False


@dataclass(frozen=True)
class SideBySide:
    """Columns of blocks. They stack in a narrow window, and in text."""

    columns: tuple[tuple[ReportBlock, ...], ...]


@dataclass(frozen=True)
class PlainTable:
    #: Empty for a table with no heading.
    headings: tuple[str, ...]
    rows: tuple[tuple[Line, ...], ...]
    #: The positions of the columns that are set to the right.
    numeric: tuple[int, ...] = ()


@dataclass(frozen=True)
class TokenizedLine:
    #: Pieces of text, each with its kind: "keyword", "call", "string", "comment" or "".
    tokens: tuple[tuple[str, str], ...]
    mark: LineMark = ""


@dataclass(frozen=True)
class SourceCode:
    """`source.source_code` makes one from text."""

    lines: tuple[TokenizedLine, ...]

    @property
    def is_marked(self) -> bool:
        return any(line.mark for line in self.lines)


@dataclass(frozen=True)
class Embedded:
    document: Document
    #: Goes before the keys by which the document's own view asks for its live tensors.
    key: str = ""
    #: False for a document that is there for its picture.
    in_text: bool = True


ReportBlock = Paragraph | Section | SideBySide | PlainTable | SourceCode | Embedded


@dataclass(frozen=True)
class Report:
    blocks: tuple[ReportBlock, ...]
