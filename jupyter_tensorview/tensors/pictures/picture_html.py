"""A picture as static HTML: a heat map, a curve or an image, with its labels and its legend."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from ...document.bitmap import indexed_png
from ...document.markup import FAINT, joined, line, tag
from ..source import Array
from . import palette
from .axes import TICKED_CELL, label_mosaic
from .bitmap import image_bytes, image_tag, photograph
from .canvas import FITS, SMALL, Canvas
from .curve import curve_html
from .document import EnlargedPanel, FigureDocument, HistogramDocument
from .legend import WIDTH, classes_html, colour_bar_html, histogram_html, key_html
from .mosaic import Mosaic, plan_chart, plan_mosaic
from .rings import draw_rings, paint_rings

#: Pixels down and across: for one panel, for several, and for those above an enlarged one.
_ROOM, _ROOM_FOR_PANELS, _ROOM_FOR_THUMBNAILS = (384, 640), (440, 660), (150, 660)
_SMALLER_ROOMS = {"third": (260, 260), "chart": (64, 520)}
_CAPTION = f"{SMALL};{FAINT};white-space:pre-wrap;line-height:14px"


def figure_html(figure: FigureDocument, histogram: HistogramDocument | None = None) -> Markup:
    """The picture, and beside it the histogram, the legend and the caption."""
    caption = [*figure.caption, *(figure.classes.caption if figure.classes else ())]
    caption += [figure.means.caption] if figure.means else []
    if histogram is None:
        caption = [said for said in caption if not said.startswith("histogram")]
    beside = [
        histogram_html(histogram) if histogram else None,
        legend_html(figure),
        tag("div", (tag("div", said) for said in caption), style=_CAPTION) if caption else None,
    ]
    plots = [
        plot_html(figure),
        _enlarged(figure, figure.enlarged) if figure.enlarged else None,
    ]
    column = f"display:flex;flex-direction:column;gap:8px;width:{WIDTH}px"
    row = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 20px;margin:6px 0 4px"
    drawn = tag("div", tag("div", *plots, style=FITS), tag("div", *beside, style=column), style=row)
    return joined([classes_html(figure.classes) if figure.classes else None, drawn])


def legend_html(*figures: FigureDocument) -> Markup:
    """The colour bar and the key of pictures that share a scale."""
    return joined([colour_bar_html(*figures), key_html(*figures)])


def plot_html(figure: FigureDocument) -> Markup:
    """The picture with its labels and rings."""
    if figure.tiling.rows is None:
        return curve_html(figure, _SMALLER_ROOMS.get(figure.size, _ROOM))
    mosaic = _mosaic_of(figure)
    canvas = Canvas(mosaic.extent(1), mosaic.extent(0))
    label_mosaic(canvas, mosaic, figure)
    draw_rings(canvas, figure.rings, lambda ring: mosaic.centre(*ring.cell), min(mosaic.cell))
    if figure.image is None:
        return canvas.around(_heat_map(figure, mosaic))
    return canvas.around(_images(figure, figure.image.rgba, mosaic, canvas))


def _enlarged(figure: FigureDocument, enlarged: EnlargedPanel) -> Markup:
    tiling, one = figure.tiling, slice(enlarged.panel, enlarged.panel + 1)
    merged = tuple(n if axis in tiling.panel_axes else 1 for axis, n in enumerate(tiling.shape))
    means, classes = figure.means, figure.classes
    panel = replace(
        figure,
        tiling=tiling.coarsened(merged),
        cells=figure.cells.mapped(lambda array: array[one]),
        rings=tuple(
            replace(ring, cell=(0, *ring.cell[1:]))
            for ring in figure.rings
            if ring.cell[0] == enlarged.panel
        ),
        means=means and replace(means, values=means.values[one]),
        classes=classes and replace(classes, commonest=classes.commonest[one]),
        enlarged=None,
    )
    heading = line(f"panel {enlarged.name}, enlarged", style=f"{SMALL};{FAINT};margin-top:8px")
    return joined([heading, plot_html(panel)])


def _heat_map(figure: FigureDocument, mosaic: Mosaic) -> Markup:
    codes = mosaic.assemble(palette.cell_codes(figure), palette.CLEAR)
    # Without styles, the rings that are drawn over the bitmap are lost.
    codes = paint_rings(codes, figure.rings, mosaic)
    colours = palette.palette(dimmed=figure.dimmed, classes=figure.classes is not None)
    encoded = indexed_png(codes, colours, noisy=mosaic.pixel == mosaic.cell)
    return image_tag(encoded, mosaic.extent(1), mosaic.extent(0), "overview of the tensor")


def _images(figure: FigureDocument, pixels: Array, mosaic: Mosaic, canvas: Canvas) -> Markup:
    flags = figure.cells.flags
    marks = palette.flagged(np.zeros(flags.shape, np.uint8), flags)
    pixels = pixels.copy()
    pixels[flags != 0] = palette.palette()[marks[flags != 0]]
    room = image_bytes(math.prod(figure.tiling.shape))
    # A JPEG has no transparency, so gaps that hold captions must be outside it.
    pieces = list(pixels[:, None]) if mosaic.captioned else [pixels]
    layout = replace(mosaic, count=1, panels=(1, 1)) if mosaic.captioned else mosaic
    bitmaps = []
    for panel, piece in enumerate(pieces):
        encoded = photograph(layout.assemble(piece, 0), room // len(pieces))
        style, width = canvas.placed(*mosaic.corner(panel)[::-1]), layout.extent(1)
        share = width / canvas.width
        bitmaps.append(
            image_tag(encoded, width, layout.extent(0), "image", style=style, share=share)
        )
    return joined(bitmaps)


def _mosaic_of(figure: FigureDocument) -> Mosaic:
    tiling, panels = figure.tiling, len(figure.cells.flags)
    assert tiling.rows is not None
    if figure.size == "chart":
        return plan_chart(tiling, _SMALLER_ROOMS["chart"][1])
    named = any(figure.axes[axis].ticks for axis in tiling.panel_axes)
    sharp = _needs_sharp_bitmap(figure)
    if figure.enlarged:
        return plan_mosaic(tiling, _ROOM_FOR_THUMBNAILS, named=named, sharp=sharp)
    room = _SMALLER_ROOMS.get(figure.size, _ROOM_FOR_PANELS if panels > 1 else _ROOM)
    axes = figure.axes[tiling.rows], figure.axes[tiling.columns]
    # Several panels of a comparison have no enlarged one, and no room for ticks.
    has_room = panels == 1 or figure.size == "overview"
    down, across = (TICKED_CELL if has_room and axis.has_tick_for_each else 1 for axis in axes)
    return plan_mosaic(tiling, room, (down, across), named=named, sharp=sharp)


def _needs_sharp_bitmap(figure: FigureDocument) -> bool:
    """A ring needs pixels of its own, and a browser's blur would mix the colours of regions."""
    changes = np.count_nonzero(np.diff(figure.classes.commonest)) if figure.classes else math.inf
    if changes < figure.cells.low.size / 4:
        return True
    return figure.image is None and any(ring.tone for ring in figure.rings)
