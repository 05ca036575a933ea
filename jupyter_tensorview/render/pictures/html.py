"""A picture as static HTML: a heat map, a curve or an image, with its labels and its legend."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from ...tensors.source import Array
from ..markup import FAINT, joined, tag
from . import palette
from .axes import TICKED_CELL, label_mosaic, ticks_along
from .bitmap import image_tag, indexed_png, photograph
from .canvas import SMALL, Canvas
from .curve import curve_html
from .document import FigureDocument, HistogramDocument
from .legend import WIDTH, colour_bar_html, histogram_html, key_html
from .mosaic import Mosaic, plan_mosaic
from .rings import draw_rings

#: Pixels down and across: for one panel, for several, and for one of three pictures in a row.
_ROOM, _ROOM_FOR_PANELS, _THIRD_ROOM = (384, 640), (440, 660), (260, 260)
#: With more labelled cells than this in all, a tick for each would make the picture huge.
_MOST_TICKED_CELLS = 6000
#: A huge image is pooled so smooth that it needs only half the bytes.
_IMAGE_BYTES, _HUGE = 28_000, 2**26
_CAPTION = f"{SMALL};{FAINT};white-space:pre-wrap;line-height:14px"


def figure_html(figure: FigureDocument, histogram: HistogramDocument | None = None) -> Markup:
    """The picture, and beside it the histogram, the legend and the caption."""
    beside = [
        histogram_html(histogram) if histogram else None,
        legend_html(figure),
        tag("div", "\n".join(figure.caption), style=_CAPTION),
    ]
    column = f"display:flex;flex-direction:column;gap:8px;width:{WIDTH}px"
    row = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 20px;margin:8px 0 4px"
    return tag("div", plot_html(figure), tag("div", *beside, style=column), style=row)


def legend_html(*figures: FigureDocument) -> Markup:
    """The colour bar and the key of pictures that share a scale."""
    return joined([colour_bar_html(*figures), key_html(*figures)])


def plot_html(figure: FigureDocument) -> Markup:
    """The picture with its labels and rings."""
    if figure.tiling.rows is None:
        return curve_html(figure, _THIRD_ROOM if figure.size == "third" else _ROOM)
    mosaic = _mosaic_of(figure)
    canvas = Canvas(mosaic.extent(1), mosaic.extent(0))
    label_mosaic(canvas, mosaic, figure)
    draw_rings(canvas, figure.rings, lambda ring: mosaic.centre(*ring.cell), min(mosaic.cell))
    if figure.pixels is None:
        return canvas.around(_heat_map(figure, mosaic))
    return canvas.around(_images(figure, figure.pixels, mosaic))


def _heat_map(figure: FigureDocument, mosaic: Mosaic) -> Markup:
    codes = mosaic.assemble(palette.cell_codes(figure.cells, figure.scale), palette.CLEAR)
    colours = palette.palette(dimmed=figure.dimmed)
    encoded = indexed_png(codes, colours, noisy=mosaic.pixel == mosaic.cell)
    return image_tag(encoded, mosaic.extent(1), mosaic.extent(0), "overview of the tensor")


def _images(figure: FigureDocument, pixels: Array, mosaic: Mosaic) -> Markup:
    flags = figure.cells.flags
    marks = palette.flagged(np.zeros(flags.shape, np.uint8), flags)
    pixels = pixels.copy()
    pixels[flags != 0] = palette.palette()[marks[flags != 0]]
    room = _IMAGE_BYTES if math.prod(figure.tiling.shape) < _HUGE else _IMAGE_BYTES // 2
    # A JPEG has no transparency, so gaps that hold captions must be outside it.
    pieces = list(pixels[:, None]) if mosaic.captioned else [pixels]
    layout = replace(mosaic, count=1, panels=(1, 1)) if mosaic.captioned else mosaic
    bitmaps = []
    for panel, piece in enumerate(pieces):
        encoded = photograph(layout.assemble(piece, 0), room // len(pieces))
        style = "position:absolute;top:{}px;left:{}px".format(*mosaic.corner(panel))
        bitmaps.append(image_tag(encoded, layout.extent(1), layout.extent(0), "image", style=style))
    return joined(bitmaps)


def _mosaic_of(figure: FigureDocument) -> Mosaic:
    tiling = figure.tiling
    panels, *sides = figure.cells.flags.shape
    room = _THIRD_ROOM if figure.size == "third" else _ROOM_FOR_PANELS if panels > 1 else _ROOM
    ticked = any(ticks_along(figure, axis) for axis in (tiling.rows, tiling.columns))
    roomy = figure.cells.flags.size <= _MOST_TICKED_CELLS and max(sides) * TICKED_CELL <= _ROOM[1]
    return plan_mosaic(tiling, room, TICKED_CELL if ticked and roomy else 1)
