"""One axis as a line, as an envelope where cells pool many values, or as bars where few."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup

from ...tensors.scale import Scale
from ...tensors.source import Array
from . import palette
from .axes import TICKED_CELL, ticks_along, write_extent, write_ticks
from .bitmap import image_tag, indexed_png
from .canvas import LINE, Canvas
from .document import FigureDocument, Ring
from .mosaic import Pair
from .rings import draw_rings

_ROOM = (112, 640)
_WIDEST_CELL, _NARROWEST_BAR = 28, 8
_HALF_STROKE = 0.8
#: Levels of colour: between the curve and zero, and within an envelope.
_AREA_LEVEL, _BAND_LEVEL = 2, 8


def curve_html(figure: FigureDocument, room: Pair) -> Markup:
    tiling, panels, scale = figure.tiling, figure.cells, figure.scale
    height, widest = map(min, room, _ROOM)
    cells = panels.low.size
    pitch = max(min(widest // cells, _WIDEST_CELL), 1)
    low, high, flags = (array.ravel() for array in (panels.low, panels.high, panels.flags))
    canvas = Canvas(cells * pitch, height)
    if scale:
        codes = _trace(low, high, scale, pitch, height)
        _label_values(canvas, scale, figure.scale_ends)
    else:
        codes = np.full((height, canvas.width), palette.CLEAR, np.uint8)
    marks = palette.flagged(np.zeros(cells, np.uint8), flags).repeat(pitch)
    # Where a cell has values too, they stay in view under a tick at the top.
    bare = np.isnan(low).repeat(pitch) | (np.count_nonzero(flags) <= cells // 20)
    codes[:, (marks > 0) & bare] = marks[(marks > 0) & bare]
    codes[:6, marks > 0] = marks[marks > 0]

    ticks = ticks_along(figure, tiling.columns)
    if ticks and pitch >= TICKED_CELL:
        write_ticks(canvas, ticks, pitch, height)
    else:
        write_extent(canvas, figure.axes[tiling.columns].ends, canvas.width, height)

    def centre(ring: Ring) -> tuple[float, float]:
        cell = ring.cell[2]
        value = high[cell] if ring.side > 0 else low[cell]
        y = float(_depth(value, scale, height)) if scale and ring.side else height / 2
        return y, (cell + 0.5) * pitch

    draw_rings(canvas, figure.rings, centre, 0)
    encoded = indexed_png(codes, palette.palette())
    return canvas.around(image_tag(encoded, canvas.width, height, "the tensor as a curve"))


def _depth(values: Array | float, scale: Scale, height: int) -> Array:
    """Pixels down from the top. Values off the scale stop at the edge."""
    span = scale.high / 2 - scale.low / 2
    if not span:
        return np.asarray(values) * 0 + height / 2
    share = (scale.high / 2 - np.clip(values, scale.low, scale.high) / 2) / span
    return 1 + share * (height - 2)


def _trace(low: Array, high: Array, scale: Scale, pitch: int, height: int) -> Array:
    top, bottom = (_depth(values, scale, height).astype(np.float32) for values in (high, low))
    base = float(_depth(scale.anchor, scale, height))
    bars = pitch >= _NARROWEST_BAR
    if bars:
        if np.array_equal(low, high, equal_nan=True):
            top, bottom = np.minimum(top, base), np.maximum(bottom, base)
        top, bottom = top.repeat(pitch), bottom.repeat(pitch)
        top[::pitch] = top[pitch - 1 :: pitch] = np.nan
    else:
        top, bottom = _joined(top, bottom, pitch)
    y = np.arange(height, dtype=np.float32)[:, None] + 0.5
    inside = np.minimum(y - top, bottom - y)
    # Full strength along the edges, with the pixels that they only graze in proportion.
    edge = np.clip(_HALF_STROKE + 0.5 - np.abs(inside), 0, 1) * palette.LEVELS
    levels = np.fmax(np.rint(edge), (inside > 0) * _BAND_LEVEL).astype(np.int8)
    if not bars:
        between = (y > np.minimum(bottom, base)) & (y < np.maximum(top, base))
        levels = np.maximum(levels, between * np.int8(_AREA_LEVEL))
    below = (y > base) if scale.low < 0 < scale.high else np.full(y.shape, scale.low < 0)
    codes = (palette.ZERO + np.where(below, -levels, levels)).astype(np.uint8)
    codes[levels == 0] = palette.CLEAR
    axis = codes[min(int(base), height - 1)]
    axis[axis == palette.CLEAR] = palette.RULE
    return codes


def _joined(top: Array, bottom: Array, pitch: int) -> tuple[Array, Array]:
    """The band in each column of pixels, reaching halfway to the neighbouring cells."""
    shares = np.linspace(-0.5, 0.5, pitch + 1, dtype=np.float32)

    def swept(values: Array, ufunc: np.ufunc) -> Array:
        rises = np.nan_to_num(np.diff(values, prepend=values[0], append=values[-1]))
        slopes = np.where(shares < 0, rises[:-1, None], rises[1:, None])
        points = values[:, None] + slopes * shares
        band = ufunc(points[:, :-1], points[:, 1:])
        band[:, pitch // 2] = ufunc(band[:, pitch // 2], values)  # the peak itself
        return band.ravel()

    return swept(top, np.minimum), swept(bottom, np.maximum)


def _label_values(canvas: Canvas, scale: Scale, ends: tuple[str, str]) -> None:
    taken: list[float] = []
    for value, text in ((scale.high, ends[1]), (scale.low, ends[0]), (scale.anchor, "0")):
        y = float(_depth(value, scale, canvas.height)) - LINE / 2
        y = min(max(y, 0), canvas.height - LINE)
        if all(abs(y - other) >= LINE for other in taken):
            taken.append(y)
            canvas.write_beside([text], y)
