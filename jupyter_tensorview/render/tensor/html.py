"""A tensor as static HTML: title, statistics and pictures, digits, trailer."""

from __future__ import annotations

from markupsafe import Markup

from ...tensors.excerpt import BUDGET
from .. import markup
from ..line import line_html
from ..markup import faint, fold, frame, joined, line, tag
from ..pictures.html import figure_html
from .document import DigitsDocument, RichDisplay, TensorDocument
from .grid import cell_styles, digits_html

#: In bytes. Short rows need a label for nearly every value: past this, digits are plain text.
_HEAVIEST_GRID = 110_000


def to_html(document: TensorDocument) -> Markup:
    return frame(body_html(document))


def body_html(document: TensorDocument) -> Markup:
    """The display without its frame, for a display that holds others."""
    rich = document.rich()
    title, digits = line_html(rich.title), rich.digits
    trailer = faint(rich.trailers[rich.trailer]) if rich.trailer != "off" else None
    notes = [line(tag("i", note)) for note in rich.notes]
    parts = [_part(label, part) for label, part in document.parts]
    if digits and not digits.axes:
        style = f"white-space:pre;{cell_styles(digits)[0]}".rstrip(";")
        value = tag("b", digits.padded[0], style=style)
        return joined([line(joined([value, title, trailer], "\xa0 ")), notes, parts])
    return joined(
        [
            line(title),
            notes,
            (line(line_html(said)) for said in rich.statistics),
            _picture(rich),
            _digits(digits, document) if digits else None,
            parts,
            line(trailer) if trailer else None,
        ]
    )


def _picture(rich: RichDisplay) -> Markup | None:
    if rich.opens[0] == "digits":
        return None
    figures = rich.figures()
    figure = figures.image or figures.heat_map
    return figure_html(figure, figures.histogram) if figure else None


def _digits(digits: DigitsDocument, document: TensorDocument) -> Markup:
    opens = document.rich().opens
    grid = digits_html(digits)
    if len(grid) > _HEAVIEST_GRID and len(digits.padded) <= BUDGET and digits.entries is None:
        grid = markup.preformatted(document.plain().literal)
    if opens[0] == "digits" or digits.nothing:
        return grid
    return fold(faint("corners" if digits.elided else "digits"), grid, open="digits" in opens)


def _part(label: str, part: TensorDocument) -> Markup:
    style = f"margin:4px 0;padding-left:10px;border-left:{markup.RULE}"
    return tag("div", line(tag("b", label)), body_html(part), style=style)
