"""Rings around the cells that must not be missed, however small they are drawn."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..markup import NEGATIVE, POSITIVE, TONE_COLOURS
from .canvas import LINE, Canvas, width_of
from .document import Ring

_DIAMETER = 16


def draw_rings(
    canvas: Canvas, rings: Sequence[Ring], centre: Callable[[Ring], tuple[float, float]], cell: int
) -> None:
    """`centre` is down and across. Of rings that would overlap, the first is drawn."""
    diameter = max(_DIAMETER, cell + 10)
    radius = diameter / 2
    drawn: list[tuple[float, float]] = []
    labelled: set[str] = set()
    boxes: list[tuple[float, float, float]] = []
    for ring in rings:
        y, x = centre(ring)
        if any(math.dist((y, x), other) < radius for other in drawn):
            continue
        drawn.append((y, x))
        canvas.reserve(x - radius - 1, y - radius - 1, diameter + 2, diameter + 2)
        shape = f"width:{diameter}px;height:{diameter}px;box-sizing:border-box;border-radius:50%"
        edge = (
            f"border:2px solid rgb({_colour(ring)});box-shadow:0 0 0 1px #fff,inset 0 0 0 1px #fff"
        )
        canvas.mark(x - radius, y - radius, f"{shape};{edge}", title=ring.label)
        # An outlier's ring is the colour of its neighbours, so each needs its label.
        if ring.label in labelled and not ring.side:
            continue
        width = width_of(ring.label) + 6
        fits = x + radius + 2 + width <= canvas.width or x < canvas.width / 2
        left = x + radius + 2 if fits else x - radius - 2 - width
        # A label that would cover another is left to the ring's tooltip.
        if all(
            abs(y - at) > LINE or left > end or left + width < start for at, start, end in boxes
        ):
            labelled.add(ring.label)
            boxes.append((y, left, left + width))
            _draw_label(canvas, ring, y - LINE / 2, left, width)


def _draw_label(canvas: Canvas, ring: Ring, top: float, left: float, width: int) -> None:
    canvas.reserve(left, top, width, LINE)
    ground = "#333" if ring.side else f"rgb({_colour(ring)})"
    style = f"background:{ground};color:#fff;padding:0 3px;border-radius:3px;font-weight:bold"
    canvas.mark(left, top, style, ring.label)


def _colour(ring: Ring) -> str:
    return TONE_COLOURS.get(ring.tone, NEGATIVE if ring.label.startswith("-") else POSITIVE)
