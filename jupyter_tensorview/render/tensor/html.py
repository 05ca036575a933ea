"""A tensor as static HTML: header, statistics and pictures, digits, trailer."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup

from ...options import Options
from ...tensors.metadata import Metadata, widened
from ...tensors.snapshot import Snapshot
from .. import markup
from ..markup import badge, faint, fold, frame, joined, line, tag
from ..words import format_shape, shortened
from .grid import entries_html, grid_html, styled_cells
from .survey import survey_html
from .trailer import finer_style, notes_of, trailer_text

#: Beside a picture of the whole, a few slices of corners are enough.
_SLICES_BESIDE_PICTURE = 2
_LONGEST_DTYPE = 120


def to_html(snapshot: Snapshot, options: Options) -> Markup:
    return frame(body_html(snapshot, options))


def body_html(snapshot: Snapshot, options: Options) -> Markup:
    """The display without its frame, for a display that holds others."""
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    trailer = trailer_text(metadata, options.trailer)
    notes = [line(tag("i", note)) for note in notes_of(snapshot)]
    parts = [_part(label, part, options) for label, part in snapshot.parts]
    if excerpt is not None and not excerpt.edges:
        (text,), (shade,) = styled_cells(excerpt, metadata, snapshot.style.under(options))
        value = tag("b", text, style=f"white-space:pre;{shade}".rstrip(";"))
        said = [value, _header(metadata), faint(trailer) if trailer else None]
        return joined([line(joined(said, "\u2003")), notes, parts])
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
    shape = metadata.shape
    if shape is not None and metadata.axis_names:
        pairs = zip(metadata.axis_names, shape, strict=True)
        shape = tuple(f"{name}: {length}" if name else length for name, length in pairs)
    facts = [
        faint(f"{metadata.framework}.{metadata.type_name}"),
        shortened(metadata.dtype, _LONGEST_DTYPE),
        tag("b", format_shape(shape)),
        faint(" · ".join(filter(None, [metadata.device, metadata.gradient]))),
    ]
    return joined(facts, " ")


def _alarms(snapshot: Snapshot) -> list[Markup]:
    """Counts of the NaN and inf among the digits, where no statistics line gives them."""
    if snapshot.excerpt is None or snapshot.metadata.kind not in ("float", "complex"):
        return []
    values = widened(np.ma.compressed(snapshot.excerpt.values))
    nan, inf = int(np.isnan(values).sum()), int((np.isinf(values) & ~np.isnan(values)).sum())
    where = " shown" if snapshot.elided else ""
    found = [(nan, "NaN", markup.ALARM), (inf, "inf", markup.INFINITE)]
    return [badge(f"{count:,} {what}{where}", colour) for count, what, colour in found if count]


def _digits(snapshot: Snapshot, options: Options, surveyed: bool) -> Markup | None:
    metadata, excerpt = snapshot.metadata, snapshot.excerpt
    if excerpt is None:
        return None
    if not excerpt.values.size:
        nothing = "empty" if snapshot.entries is None else "no stored values"
        return line(faint("⋯" if excerpt.elided and metadata.size else nothing))
    finer = finer_style(snapshot, options) if options.precision is None else None
    style = finer[0] if finer else snapshot.style.under(options)
    if snapshot.entries is not None:
        return entries_html(excerpt, snapshot.entries, metadata, style)
    if not (surveyed and snapshot.survey and snapshot.survey.has_picture):
        return grid_html(excerpt, metadata, style)
    # Someone who set how much to show wants to see the digits.
    asked = any(option is not None for option in (options.threshold, options.edgeitems))
    grid = grid_html(excerpt, metadata, style, None if asked else _SLICES_BESIDE_PICTURE)
    unfolded = asked or options.precision is not None
    return fold(faint("corners" if excerpt.elided else "digits"), grid, open=unfolded)


def _part(label: str, part: Snapshot, options: Options) -> Markup:
    style = f"margin:4px 0;padding-left:10px;border-left:{markup.RULE}"
    return tag("div", line(tag("b", label)), body_html(part, options), style=style)
