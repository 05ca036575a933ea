"""An overview as a picture with its axes and marks: a heat map, a curve or an image."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from ...tensors.image import Image
from ...tensors.metadata import Metadata
from ...tensors.overview import Overview
from ...tensors.scale import Scale
from ...tensors.scan.grid import Grid
from ..markup import joined
from . import palette
from .axes import TICKED_CELL, label_mosaic, ticks_along
from .bitmap import image_tag, indexed_png, photograph
from .canvas import Canvas
from .curve import curve_html
from .mosaic import Mosaic, Pair, plan_mosaic
from .rings import draw_rings, has_unringed_flags, rings_of

#: Pixels down and across, for one panel and for several.
_ROOM, _ROOM_FOR_PANELS = (384, 640), (440, 660)
#: With more labelled cells than this in all, a tick for each would make the picture huge.
_MOST_TICKED_CELLS = 6000
#: A huge image is pooled so smooth that it needs only half the bytes.
_IMAGE_BYTES, _HUGE = 28_000, 2**26


def figure_html(
    overview: Overview, scale: Scale | None, metadata: Metadata, room: Pair | None = None
) -> Markup:
    """The overview on this scale, which may be shared. `room` is in pixels, down and across."""
    if overview.tiling.rows is None:
        return curve_html(overview, scale, metadata, room)
    panels = overview.panels()
    mosaic = _mosaic_of(overview, metadata, room)
    codes = mosaic.assemble(palette.cell_codes(panels, scale), palette.CLEAR)
    colours = palette.palette(dimmed=has_unringed_flags(panels.flags))
    encoded = indexed_png(codes, colours, noisy=mosaic.pixel == mosaic.cell)
    bitmap = image_tag(encoded, mosaic.extent(1), mosaic.extent(0), "overview of the tensor")
    return _annotated(bitmap, mosaic, overview, panels, scale, metadata)


def image_html(image: Image, metadata: Metadata) -> Markup:
    panels = image.overview.panels()
    mosaic = _mosaic_of(image.overview, metadata, None)
    pixels = image.pixels()
    flags = np.bitwise_or.reduce(panels.flags.reshape(*pixels.shape[:3], -1), axis=3)
    marks = palette.flagged(np.zeros(flags.shape, np.uint8), flags)
    pixels[flags != 0] = palette.palette()[marks[flags != 0]]
    room = _IMAGE_BYTES if math.prod(image.overview.tiling.shape) < _HUGE else _IMAGE_BYTES // 2
    # A JPEG has no transparency, so gaps that hold captions must be outside it.
    pieces = list(pixels[:, None]) if mosaic.captioned else [pixels]
    layout = replace(mosaic, count=1, panels=(1, 1)) if mosaic.captioned else mosaic
    bitmaps = []
    for panel, piece in enumerate(pieces):
        encoded = photograph(layout.assemble(piece, 0), room // len(pieces))
        style = "position:absolute;top:{}px;left:{}px".format(*mosaic.corner(panel))
        bitmaps.append(image_tag(encoded, layout.extent(1), layout.extent(0), "image", style=style))
    return _annotated(joined(bitmaps), mosaic, image.overview, panels, image.scale, metadata)


def _mosaic_of(overview: Overview, metadata: Metadata, room: Pair | None) -> Mosaic:
    tiling = overview.tiling
    several = any(tiling.cells[axis] > 1 for axis in tiling.panel_axes)
    ticked = any(ticks_along(tiling, metadata, axis) for axis in (tiling.rows, tiling.columns))
    longest = max(tiling.cells[axis] for axis in (tiling.rows or 0, tiling.columns))
    roomy = overview.grid.low.size <= _MOST_TICKED_CELLS and longest * TICKED_CELL <= _ROOM[1]
    least_cell = TICKED_CELL if ticked and roomy else 1
    return plan_mosaic(tiling, room or (_ROOM_FOR_PANELS if several else _ROOM), least_cell)


def _annotated(
    bitmap: Markup,
    mosaic: Mosaic,
    overview: Overview,
    panels: Grid,
    scale: Scale | None,
    metadata: Metadata,
) -> Markup:
    canvas = Canvas(mosaic.extent(1), mosaic.extent(0))
    label_mosaic(canvas, mosaic, overview, metadata)
    rings = rings_of(panels, scale)
    draw_rings(canvas, rings, lambda ring: mosaic.centre(*ring.cell), min(mosaic.cell))
    return canvas.around(bitmap)
