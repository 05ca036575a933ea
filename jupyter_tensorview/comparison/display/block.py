"""The block of a report that holds the three pictures of a comparison."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from markupsafe import Markup

from ...document.markup import faint, joined, line, tag
from ...document.payload import Json, present
from ...document.report import ReportBlock
from ...document.words import printable
from ...tensors.metadata import Kind
from ...tensors.pictures.document import FigureDocument
from ...tensors.pictures.picture_html import legend_html, plot_html
from ...tensors.pictures.picture_payload import figure_payload
from ..tolerance import GivenTolerance

_FIGURES = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 20px;margin:6px 0 2px"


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

    def to_html(self) -> Markup:
        means = self.actual.means
        same_scale = f"on the same scale; {means.caption}" if means else "on the same scale"
        panels = [
            ("actual", self.actual, legend_html(self.actual, self.expected)),
            ("expected", self.expected, faint(same_scale)),
            ("|actual − expected|", self.error, legend_html(self.error)),
        ]
        drawn = (
            tag("div", line(title), plot_html(figure), line(below, style="margin-top:6px"))
            for title, figure, below in panels
        )
        path = self.path and line(tag("b", printable(self.path)), style="margin-top:8px")
        return joined([path, tag("div", drawn, style=_FIGURES), line(faint(self.caption))])

    def to_json(self) -> Json:
        return present(
            actual=figure_payload(self.actual),
            expected=figure_payload(self.expected),
            error=figure_payload(self.error),
            kinds=list(self.kinds),
            names=[name and printable(name) for name in self.axis_names],
            caption=printable(self.caption),
            path=self.path,
        )


@dataclass(frozen=True)
class ComparedBlock(ReportBlock):
    """The pictures, between blocks whose indices lead into them.

    A row with a key leads to that pair of two collections, which the kernel compares on a click.
    """

    above: tuple[ReportBlock, ...]
    figures: ComparisonFigures | None
    below: tuple[ReportBlock, ...] = ()
    #: What a front end sends back when it asks for one pair.
    given: GivenTolerance = (None, None)

    def text_lines(self) -> Iterator[str]:
        return (text for block in (*self.above, *self.below) for text in block.text_lines())

    def to_html(self) -> Markup:
        return joined(part.to_html() for part in (*self.above, self.figures, *self.below) if part)

    def to_json(self) -> Json:
        return present(
            type="compared",
            above=[block.to_json() for block in self.above],
            pictures=self.figures and self.figures.to_json(),
            below=[block.to_json() for block in self.below],
            rtol=self.given[0],
            atol=self.given[1],
        )

    def narrowed(self, width: int) -> ComparedBlock:
        return replace(self, above=tuple(block.narrowed(width) for block in self.above))
