"""One axis as a line, as a band where cells pool values, as bars, or as a strip of classes."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup

from ...tensors.scale import Scale
from ...tensors.source import Array
from . import palette
from .axes import TICKED_CELL, label_columns
from .bitmap import image_tag, indexed_png
from .canvas import LINE, Canvas
from .document import FigureDocument, Ring
from .mosaic import Pair
from .rings import draw_rings

_TALLEST, _STRIP_HEIGHT = 112, 28
_WIDEST_CELL = 28
_HALF_STROKE = 0.8
#: Levels of colour: between the line and zero, within a bar or a band, and behind a line of means.
_AREA_LEVEL, _BODY_LEVEL, _BEHIND_LEVEL = 2, 8, 5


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
    label_columns(canvas, axis, length, 0, canvas.width)

    def centre(ring: Ring) -> tuple[float, float]:
        cell = ring.cell[2]
        value = high[cell] if ring.side > 0 else low[cell]
        y = float(_depth(value, scale, height)) if scale and ring.side else height / 2
        return y, (cell + 0.5) * pitch

    draw_rings(canvas, figure.rings, centre, 0)
    encoded = indexed_png(codes, palette.palette(classes=figure.classes is not None))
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
        top, bottom = _joined(top, bottom, pitch)
        if figure.means:
            middle = depths(figure.means.values)
            band = (np.minimum(y - top, bottom - y) > -0.5) * np.int8(_BEHIND_LEVEL)
            levels = np.maximum(_outlined(y, *_joined(middle, middle, pitch)), band)
        else:
            levels = _outlined(y, top, bottom)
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
    edge = np.clip(_HALF_STROKE + 0.5 - np.abs(inside), 0, 1) * palette.LEVELS
    return np.fmax(np.rint(edge), (inside > 0) * _BODY_LEVEL).astype(np.int8)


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
    canvas.begin_group("values")
    taken: list[float] = []
    for value, text in ((scale.high, ends[1]), (scale.low, ends[0]), (scale.anchor, "0")):
        y = float(_depth(value, scale, canvas.height)) - LINE / 2
        y = min(max(y, 0), canvas.height - LINE)
        if all(abs(y - other) >= LINE for other in taken):
            taken.append(y)
            canvas.write_beside([text], y)
