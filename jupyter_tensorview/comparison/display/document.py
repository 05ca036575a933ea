"""The document of a comparison: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass, replace

from markupsafe import Markup

from ...document.base import Document
from ...document.line import Line, Span
from ...document.payload import Json
from ...document.table.document import TableDocument
from ...document.table.narrowing import narrowed_table
from ...tensors.metadata import Kind
from ...tensors.pictures.document import FigureDocument
from ..tolerance import GivenTolerance


@dataclass(frozen=True)
class ComparisonFact:
    label: str
    line: Line
    #: Whether it is a disagreement that no tolerance would excuse.
    alarming: bool = False
    #: For two collections: the path of the row that the indices in the line belong to.
    key: str | None = None


@dataclass(frozen=True)
class ComparisonFigures:
    """Both tensors on one colour scale, and their absolute error on its own."""

    actual: FigureDocument
    expected: FigureDocument
    error: FigureDocument
    caption: str
    #: What the explorer needs to show the digits of both sides.
    kinds: tuple[Kind, Kind]
    axis_names: tuple[str | None, ...]
    #: Which pair of two collections is drawn.
    path: str | None = None


@dataclass(frozen=True)
class ComparisonDocument(Document):
    #: A word or two, such as "match" or "shapes differ", and the counts or the reason behind them.
    verdict: Span
    summary: str
    facts: tuple[ComparisonFact, ...]
    #: For two collections, a row for each path.
    pairs: TableDocument | None = None
    #: For two tensors, the first few values that differ.
    mismatches: TableDocument | None = None
    mismatches_open: bool = True
    figures: ComparisonFigures | None = None
    #: For two collections: what a front end sends back when it asks for one pair in full.
    given: GivenTolerance = (None, None)

    @property
    def title(self) -> Line:
        """The verdict and summary where there is emphasis. A tick stands for the lack of red."""
        verdict = self.verdict
        ticked = Span(f"✓ {verdict.text}", "strong") if verdict.tone == "strong" else verdict
        return ticked, " ", self.summary

    kind = "comparison"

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
        return replace(self, pairs=self.pairs and narrowed_table(self.pairs, width))
