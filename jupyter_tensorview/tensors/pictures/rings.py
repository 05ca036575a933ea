"""Rings around the cells that must not be missed, however small they are drawn."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...document.markup import NEGATIVE, POSITIVE, TONE_COLOURS
from ..source import Array
from . import palette
from .canvas import LINE, Canvas, width_of
from .document import Ring
from .mosaic import Mosaic

_DIAMETER = 16


def draw_rings(
    canvas: Canvas, rings: Sequence[Ring], centre: Callable[[Ring], tuple[float, float]], cell: int
) -> None:
    """`centre` is down and across. Of rings that would overlap, the first is drawn."""
    diameter = _diameter(cell)
    radius = diameter / 2
    drawn: dict[tuple[float, float], Ring] = {}
    for ring in rings:
        if all(math.dist(centre(ring), other) >= radius for other in drawn):
            drawn[centre(ring)] = ring
    #: The middle, left and right of each ring and label.
    boxes = [(y, x - radius, x + radius) for y, x in drawn]
    labelled: set[str] = set()
    for (y, x), ring in drawn.items():
        canvas.reserve(x - radius - 1, y - radius - 1, diameter + 2, diameter + 2)
        shape = "box-sizing:border-box;border-radius:50%"
        edge = (
            f"border:2px solid rgb({_colour(ring)});box-shadow:0 0 0 1px #fff,inset 0 0 0 1px #fff"
        )
        canvas.mark(x - radius, y - radius, f"{shape};{edge}", title=ring.label, size=diameter)
        # An outlier's ring is the colour of its neighbours, so each needs its label.
        if not ring.label or (ring.label in labelled and not ring.side):
            continue
        width = width_of(ring.label) + 6
        after, before = x + radius + 2, x - radius - 2 - width
        sides = [after] if after + width <= canvas.width or before < 0 else []
        if before >= 0:
            sides.append(before)
        # A label that would cover a ring or another label is left to the ring's tooltip.
        for left in sides:
            if all(
                abs(y - at) > LINE or left > end or left + width < start for at, start, end in boxes
            ):
                labelled.add(ring.label)
                boxes.append((y, left, left + width))
                _draw_label(canvas, ring, y - LINE / 2, left, width)
                break


def paint_rings(codes: Array, rings: Sequence[Ring], mosaic: Mosaic) -> Array:
    """The bitmap of a heat map with the rings of NaN and inf in its own pixels."""
    flagged = [ring for ring in rings if ring.tone]
    if not flagged or mosaic.pixel != (1, 1):
        return codes
    codes, radius = codes.copy(), _diameter(min(mosaic.cell)) / 2
    for ring in reversed(flagged):
        centre = mosaic.centre(*ring.cell)
        box = tuple(slice(max(int(at - radius), 0), math.ceil(at + radius)) for at in centre)
        near = codes[box]
        y, x = (np.arange(n) + 0.5 + part.start for n, part in zip(near.shape, box, strict=True))
        on_edge = np.abs(np.hypot(y[:, None] - centre[0], x - centre[1]) - (radius - 1)) < 1
        is_free = (near != palette.NAN) & (near != palette.INFINITE)
        near[on_edge & is_free] = palette.NAN_RING if ring.tone == "nan" else palette.INFINITE_RING
    return codes


def _diameter(cell: int) -> int:
    return max(_DIAMETER, cell + 10)


def _draw_label(canvas: Canvas, ring: Ring, top: float, left: float, width: int) -> None:
    canvas.reserve(left, top, width, LINE)
    ground = "#333" if ring.side else f"rgb({_colour(ring)})"
    style = f"background:{ground};color:#fff;padding:0 3px;border-radius:3px;font-weight:bold"
    canvas.mark(left, top, style, ring.label)


def _colour(ring: Ring) -> str:
    return TONE_COLOURS.get(ring.tone, NEGATIVE if ring.label.startswith("-") else POSITIVE)
