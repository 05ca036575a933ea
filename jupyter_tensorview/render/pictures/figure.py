"""An overview as a picture with its axes and marks: a heat map, a curve or an image."""

from __future__ import annotations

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
_ROOM, _ROOM_FOR_PANELS = (340, 640), (440, 660)
#: With more labelled cells than this in all, a tick for each would make the picture huge.
_MOST_TICKED_CELLS = 6000
_IMAGE_BYTES = 30_000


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
    whole = mosaic.assemble(pixels, 0)
    # A JPEG has no transparency, so the gaps that hold captions are left out of the bitmaps.
    pitch, height = (length // mosaic.pixel[0] for length in (mosaic.pitch(0), mosaic.panel(0)))
    strips = []
    for band in range(mosaic.panels[0]):
        count = min(mosaic.count - band * mosaic.panels[1], mosaic.panels[1])
        width = count * mosaic.pitch(1) - mosaic.gap[1]
        strip = whole[band * pitch : band * pitch + height, : width // mosaic.pixel[1]]
        encoded = photograph(strip, _IMAGE_BYTES // mosaic.panels[0])
        style = f"position:absolute;left:0;top:{band * mosaic.pitch(0)}px"
        strips.append(image_tag(encoded, width, mosaic.panel(0), "the image", style=style))
    return _annotated(joined(strips), mosaic, image.overview, panels, image.scale, metadata)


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
