"""One axis as a line, as a band where cells pool values, as bars, or as a strip of classes."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup

from ...document.bitmap import indexed_png
from ..scale import Scale
from ..source import Array
from . import palette
from .axes import TICKED_CELL, label_columns
from .bitmap import image_tag
from .canvas import LINE, Canvas
from .document import FigureDocument, Ring
from .mosaic import Pair
from .rings import draw_rings

_TALLEST, _STRIP_HEIGHT = 112, 28
_WIDEST_CELL = 28
_HALF_STROKE = 0.8
#: More shades would smooth a line no further, and make noise far larger.
_EDGE_SHADES = 3
#: Levels of colour: between the line and zero, of a bar, of a band, and of one behind a line.
_AREA_LEVEL, _BAR_LEVEL, _BAND_LEVEL, _BEHIND_LEVEL = 2, 8, 12, 5


def curve_html(figure: FigureDocument, room: Pair) -> Markup:
    tiling, scale = figure.tiling, figure.scale
    axis, length = figure.axes[tiling.columns], tiling.shape[tiling.columns]
    low, high, flags = (
        a.ravel() for a in (figure.cells.low, figure.cells.high, figure.cells.flags)
    )
    least = TICKED_CELL if axis.has_tick_for_each and figure.size == "overview" else 1
    pitch = max(min(room[1] // low.size, _WIDEST_CELL), least)
    height = _STRIP_HEIGHT if figure.classes else min(room[0], _TALLEST)
    canvas = Canvas(low.size * pitch, height)
    if figure.classes:
        codes = np.tile(palette.cell_codes(figure).ravel().repeat(pitch), (height, 1))
    elif scale:
        codes = _trace(figure, scale, pitch, height)
        _label_values(canvas, scale, figure.scale_ends)
    else:
        codes = np.full((height, canvas.width), palette.CLEAR, np.uint8)
    marks = palette.flagged(np.zeros(low.size, np.uint8), flags).repeat(pitch)
    # Where a cell has values too, they stay in view under a tick at the top.
    bare = np.isnan(low).repeat(pitch) | (np.count_nonzero(flags) <= low.size // 20)
    codes[:, (marks > 0) & bare] = marks[(marks > 0) & bare]
    codes[:6, marks > 0] = marks[marks > 0]
    label_columns(canvas, axis, length, [0], canvas.width)

    def centre(ring: Ring) -> tuple[float, float]:
        cell = ring.cell[2]
        value = low[cell] if ring.side < 0 else high[cell]
        is_on_curve = ring.side or not (flags[cell] or np.isnan(value))
        y = float(_depth(value, scale, height)) if scale and is_on_curve else height / 2
        return y, (cell + 0.5) * pitch

    draw_rings(canvas, figure.rings, centre, 0)
    if figure.last:
        end = (figure.means.values if figure.means else high).flat[-1]
        y = float(_depth(end, scale, height)) if scale and not np.isnan(end) else height / 2
        canvas.write_after(figure.last, min(max(y - LINE / 2, 0), height - LINE))
    if not figure.has_bars and not figure.means and tiling.pooled > 1:
        codes = codes[:, ::pitch]  # a band is the same across each cell
    encoded = indexed_png(codes, palette.palette(classes=figure.classes is not None), columnar=True)
    return canvas.around(image_tag(encoded, canvas.width, height, "the tensor as a curve"))


def _depth(values: Array | float, scale: Scale, height: int) -> Array:
    """Pixels down from the top. Values off the scale stop at the edge."""
    bottom, top = scale.shares(scale.low), scale.shares(scale.high)
    if bottom == top:
        return np.asarray(values) * 0 + height / 2
    return 1 + (top - np.clip(scale.shares(values), bottom, top)) / (top - bottom) * (height - 2)


def _trace(figure: FigureDocument, scale: Scale, pitch: int, height: int) -> Array:
    def depths(values: Array) -> Array:
        return _depth(values.ravel(), scale, height).astype(np.float32)

    top, bottom = depths(figure.cells.high), depths(figure.cells.low)
    base = float(_depth(scale.anchor, scale, height))
    y = np.arange(height, dtype=np.float32)[:, None] + 0.5
    if figure.has_bars:
        if figure.tiling.pooled == 1:
            top, bottom = np.minimum(top, base), np.maximum(bottom, base)
        top, bottom = top.repeat(pitch), bottom.repeat(pitch)
        top[::pitch] = top[pitch - 1 :: pitch] = np.nan
        levels = _outlined(y, top, bottom)
    else:
        if not figure.means and np.array_equal(top, bottom, equal_nan=True):
            levels = _outlined(y, *_joined(top, pitch))
        else:
            inside = np.minimum(y - top, bottom - y).repeat(pitch, axis=1) > -_HALF_STROKE
            levels = inside * np.int8(_BEHIND_LEVEL if figure.means else _BAND_LEVEL)
        if figure.means:
            line = _outlined(y, *_joined(depths(figure.means.values), pitch))
            levels = np.maximum(levels, line)
        top, bottom = top.repeat(pitch), bottom.repeat(pitch)
        between = (y > np.minimum(bottom, base)) & (y < np.maximum(top, base))
        levels = np.maximum(levels, between * np.int8(_AREA_LEVEL))
    below = (y > base) if scale.low < 0 < scale.high else np.full(y.shape, scale.low < 0)
    codes = (palette.ZERO + np.where(below, -levels, levels)).astype(np.uint8)
    codes[levels == 0] = palette.CLEAR
    axis = codes[min(int(base), height - 1)]
    axis[axis == palette.CLEAR] = palette.RULE
    return codes


def _outlined(y: Array, top: Array, bottom: Array) -> Array:
    """Full strength along the edges, with the pixels that they only graze in proportion."""
    inside = np.minimum(y - top, bottom - y)
    cover = np.rint(np.clip(_HALF_STROKE + 0.5 - np.abs(inside), 0, 1) * _EDGE_SHADES)
    return np.fmax(cover * palette.LEVELS // _EDGE_SHADES, (inside > 0) * _BAR_LEVEL).astype(
        np.int8
    )


def _joined(depths: Array, pitch: int) -> tuple[Array, Array]:
    """The top and bottom of a line in each column of pixels, halfway to the neighbouring cells."""
    shares = np.linspace(-0.5, 0.5, pitch + 1, dtype=np.float32)
    rises = np.nan_to_num(np.diff(depths, prepend=depths[0], append=depths[-1]))
    points = depths[:, None] + np.where(shares < 0, rises[:-1, None], rises[1:, None]) * shares

    def swept(ufunc: np.ufunc) -> Array:
        ends = ufunc(points[:, :-1], points[:, 1:])
        ends[:, pitch // 2] = ufunc(ends[:, pitch // 2], depths)  # the peak itself
        return ends.ravel()

    return swept(np.minimum), swept(np.maximum)


def _label_values(canvas: Canvas, scale: Scale, ends: tuple[str, str]) -> None:
    canvas.begin_group("values")
    taken: list[float] = []
    for value, text in ((scale.high, ends[1]), (scale.low, ends[0]), (scale.anchor, "0")):
        y = float(_depth(value, scale, canvas.height)) - LINE / 2
        y = min(max(y, 0), canvas.height - LINE)
        if all(abs(y - other) >= LINE for other in taken):
            taken.append(y)
            canvas.write_beside([text], y)
