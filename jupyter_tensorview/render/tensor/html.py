"""A tensor as static HTML: header, statistics and pictures, digits, trailer."""

from __future__ import annotations

from markupsafe import Markup

from ...options import Options
from ...tensors.excerpt import BUDGET
from ...tensors.metadata import Metadata
from ...tensors.snapshot import TensorSnapshot
from .. import markup
from ..markup import badge, faint, fold, frame, joined, line, tag
from .document import TensorDocument
from .grid import entries_html, grid_html, styled_cells
from .header import (
    SLICES_BESIDE_PICTURE,
    asks_for_slices,
    digit_alarms,
    digits_style,
    header_of,
    nothing_text,
)
from .literal import write_literal
from .survey import survey_html
from .trailer import notes_of, trailer_text

#: In bytes. Short rows need a label for nearly every value: past this, digits are plain text.
_HEAVIEST_GRID = 110_000
_ALARM_COLOURS = {"NaN": markup.ALARM, "inf": markup.INFINITE}


def to_html(document: TensorDocument) -> Markup:
    snapshot, options = document.snapshot, document.options
    return frame(body_html(snapshot, options))


def body_html(snapshot: TensorSnapshot, options: Options) -> Markup:
    """The display without its frame, for a display that holds others."""
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    trailer = trailer_text(metadata, options.trailer)
    notes = [line(tag("i", note)) for note in notes_of(snapshot)]
    parts = [_part(label, part, options) for label, part in snapshot.parts]
    if excerpt is not None and not excerpt.edges:
        (text,), (shade,) = styled_cells(excerpt.values, metadata, snapshot.style.under(options))
        value = tag("b", text, style=f"white-space:pre;{shade}".rstrip(";"))
        said = [value, _header(metadata), faint(trailer) if trailer else None]
        return joined([line(joined(said, "\xa0 ")), notes, parts])
    surveyed = snapshot.survey is not None and options.stats != "off"
    return joined(
        [
            line(joined([_header(metadata), *(() if surveyed else _alarms(snapshot))], " ")),
            notes,
            survey_html(snapshot, options) if surveyed else None,
            _digits(snapshot, options, surveyed),
            parts,
            line(faint(trailer)) if trailer else None,
        ]
    )


def _header(metadata: Metadata) -> Markup:
    header = header_of(metadata)
    facts = [faint(header.type_name), header.dtype, tag("b", header.shape), faint(header.state)]
    return joined(facts, " ")


def _alarms(snapshot: TensorSnapshot) -> list[Markup]:
    return [badge(text, _ALARM_COLOURS[what]) for what, text in digit_alarms(snapshot).items()]


def _digits(snapshot: TensorSnapshot, options: Options, surveyed: bool) -> Markup | None:
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    if excerpt is None:
        return None
    if not excerpt.values.size:
        return line(faint(nothing_text(snapshot)))
    style = digits_style(snapshot, options)
    if snapshot.entries is not None:
        return entries_html(excerpt, snapshot.entries, metadata, style)
    pictured = surveyed and snapshot.survey and snapshot.survey.has_picture
    asked = asks_for_slices(options)
    most_slices = SLICES_BESIDE_PICTURE if pictured and not asked else None
    grid = grid_html(excerpt, metadata, style, most_slices)
    if len(grid) > _HEAVIEST_GRID and excerpt.values.size <= BUDGET:
        grid = markup.preformatted(write_literal(metadata, excerpt, style))
    if not pictured:
        return grid
    unfolded = asked or options.precision is not None
    return fold(faint("corners" if excerpt.elided else "digits"), grid, open=unfolded)


def _part(label: str, part: TensorSnapshot, options: Options) -> Markup:
    style = f"margin:4px 0;padding-left:10px;border-left:{markup.RULE}"
    return tag("div", line(tag("b", label)), body_html(part, options), style=style)
