"""The document of a collection: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass, replace

from markupsafe import Markup

from ...document.base import Document
from ...document.line import Line, Span
from ...document.payload import Json
from ...document.table.document import TableDocument
from ...document.table.narrowing import narrowed_table


@dataclass(frozen=True)
class Problem:
    """A row with NaN, inf or an extreme value, named above the table."""

    path: str
    #: ``3 NaN at [0, 1], …``: one line for each kind of value, in the tensor and in its gradient.
    findings: tuple[Line, ...]
    #: The key of the row's tensor, if it is one.
    key: str | None = None

    @property
    def line(self) -> Line:
        return (
            Span(self.path, "strong"),
            *(span for each in self.findings for span in (" ", *each)),
        )


@dataclass(frozen=True)
class SmallValue:
    """A small collection as Python writes it."""

    #: Blocks of preformatted lines. They stand side by side as far as the width allows.
    blocks: tuple[tuple[Line, ...], ...]
    #: One line under them. May be empty.
    summary: Line


@dataclass(frozen=True)
class CollectionDocument(Document):
    type_name: str
    #: The totals, and what was left unread.
    facts: str
    #: Badges that count the rows with NaN and inf. Text has the problems alone.
    alarms: Line
    problems: tuple[Problem, ...]
    #: Counts the problems that are not named. May be empty.
    more_problems: str
    table: TableDocument
    #: The own repr of a module or other object. It is folded, and text leaves it out.
    structure: str | None = None
    #: Likewise, the values of tensors that have none under their rows.
    digits: str | None = None
    #: What HTML and the interactive view show in place of all the above. Text has the table.
    small: SmallValue | None = None

    @property
    def title(self) -> Line:
        return (Span(self.type_name, "strong"), " ", Span(self.facts, "faint"), *self.alarms)

    kind = "collection"

    def to_text(self) -> str:
        from .text import to_text

        return to_text(self)

    def to_html(self) -> Markup:
        from .html import to_html

        return to_html(self)

    def to_json(self) -> Json | None:
        from .payload import to_payload

        return to_payload(self)

    def narrowed(self, width: int) -> Document:
        return replace(self, table=narrowed_table(self.table, width))
