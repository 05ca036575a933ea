"""A tensor as static HTML: its metadata, statistics, picture and digits."""

from __future__ import annotations

from markupsafe import Markup

from ...document import markup
from ...document.line import line_html
from ...document.markup import faint, fold, frame, joined, line, tag
from ..pictures.picture_html import figure_html
from .document import DigitsDocument, RichDisplay, TensorDocument
from .grid import digits_html, needs_repr, scalar_html

_BESIDE = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:0 1.5em"
#: The metadata wraps in its column down to this width, and then moves under the digits.
_METADATA_COLUMN = "flex:1 1 14em;line-height:16px"
#: More digits than this leave no bytes for a histogram, which the interactive view still has.
_MOST_BESIDE_HISTOGRAM = 900


def to_html(document: TensorDocument) -> Markup:
    if not document.in_row:
        return frame(body_html(document))
    digits = document.rich().digits
    return (
        digits_html(digits)
        if digits and digits.axes and not document.parts
        else body_html(document)
    )


def body_html(document: TensorDocument) -> Markup:
    """The display without its frame, for a display that holds others."""
    rich = document.rich()
    title, digits = _title(rich), rich.digits
    lines = [
        *(line(tag("i", note)) for note in rich.notes),
        *(line(line_html(said)) for said in rich.statistics),
    ]
    parts = [_part(label, part) for label, part in document.parts]
    if digits and (rich.constant or not digits.axes):
        value = line_html(rich.constant) or scalar_html(digits)
        return joined([tag("div", joined([value, title], "\xa0 ")), lines, parts])
    if digits and rich.title_beside_digits:
        beside = tag("div", title, style=_METADATA_COLUMN) if title else None
        return joined([tag("div", digits_html(digits), beside, style=_BESIDE), lines, parts])
    shown = _digits(digits, document) if digits else None
    return joined([tag("div", title) if title else None, lines, _picture(rich), shown, parts])


def _title(rich: RichDisplay) -> Markup:
    metadata = line_html(rich.metadata) if rich.trailer != "off" else None
    details = faint(rich.details) if rich.trailer == "full" and rich.details else None
    return joined([metadata, line_html(rich.alarms), details], " ")


def _picture(rich: RichDisplay) -> Markup | None:
    if rich.opens[0] == "digits":
        return None
    figures = rich.figures()
    figure = figures.image or figures.heat_map
    is_heavy = rich.digits is not None and len(rich.digits.padded) > _MOST_BESIDE_HISTOGRAM
    return figure_html(figure, None if is_heavy else figures.histogram) if figure else None


def _digits(digits: DigitsDocument, document: TensorDocument) -> Markup:
    rich = document.rich()
    if needs_repr(digits):
        shown = markup.preformatted(document.plain().literal, style="line-height:16px")
    else:
        shown = digits_html(digits)
    if rich.all_digits:
        summary = faint(f"all {len(rich.all_digits.padded):,} values")
        return joined([shown, fold(summary, digits_html(rich.all_digits))])
    if rich.opens[0] == "digits" or digits.nothing:
        return shown
    summary = faint("digits at the corners" if digits.elided else "digits")
    return fold(summary, shown, open="digits" in rich.opens)


def _part(label: str, part: TensorDocument) -> Markup:
    style = f"margin:4px 0;padding-left:10px;border-left:{markup.RULE}"
    return tag("div", line(tag("b", label)), body_html(part), style=style)
