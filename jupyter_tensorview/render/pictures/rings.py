"""Rings around the cells that must not be missed, however small they are drawn."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...tensors.scale import Scale
from ...tensors.scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid
from ...tensors.source import Array
from ..markup import ALARM, INFINITE, NEGATIVE, POSITIVE
from ..statistics import format_statistic, telling_digits
from .canvas import LINE, Canvas, width_of

#: Of one kind. Where there are more cells than this, they are a pattern, and the first is ringed.
_MOST_RINGS = 4
_CLEAR_OF_CROWD = 2
#: NaN or inf in more than this share of the cells are seen by their colour alone.
_PLAIN_TO_SEE = 0.05
_DIAMETER = 16
_FLAGS = ((NAN, "NaN", ALARM), (POSITIVE_INF, "+inf", INFINITE), (NEGATIVE_INF, "-inf", INFINITE))

Cell = tuple[int, int, int]


@dataclass(frozen=True)
class Ring:
    #: Panel, row and column.
    cell: Cell
    label: str
    colour: str
    #: 1 for an outlier above the rest, -1 for one below, 0 for NaN and inf.
    side: int = 0


def rings_of(panels: Grid, scale: Scale | None) -> list[Ring]:
    """For cells by panel, row and column: NaN first, then inf, then outliers."""
    rings = []
    if panels.flags.any():
        for bit, label, colour in _FLAGS:
            found = np.flatnonzero(panels.flags & bit)
            if found.size > _MOST_RINGS:
                found = found[: int(found.size < panels.flags.size * _PLAIN_TO_SEE)]
            rings += [Ring(_cell(at, panels), label, colour) for at in found.tolist()]
    if scale:
        digits = telling_digits(scale.low, scale.high, 3)
        for at, value, side in _outliers(panels, scale):
            colour = NEGATIVE if value < 0 else POSITIVE
            rings.append(Ring(_cell(at, panels), format_statistic(value, digits), colour, side))
    return rings


def has_unringed_flags(flags: Array) -> bool:
    """Whether some NaN or inf have only their colour to be seen by, and are too few for that."""
    count = int(np.count_nonzero(flags))
    return _MOST_RINGS < count < flags.size * _PLAIN_TO_SEE


def draw_rings(
    canvas: Canvas, rings: list[Ring], centre: Callable[[Ring], tuple[float, float]], cell: int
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
        canvas.claim(x - radius - 1, y - radius - 1, diameter + 2, diameter + 2)
        shape = f"width:{diameter}px;height:{diameter}px;box-sizing:border-box;border-radius:50%"
        edge = f"border:2px solid rgb({ring.colour});box-shadow:0 0 0 1px #fff,inset 0 0 0 1px #fff"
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
    canvas.claim(left, top, width, LINE)
    ground = "#333" if ring.side else f"rgb({ring.colour})"
    style = f"background:{ground};color:#fff;padding:0 3px;border-radius:3px;font-weight:bold"
    canvas.mark(left, top, style, ring.label)


def _outliers(panels: Grid, scale: Scale) -> Iterator[tuple[int, float, int]]:
    """The position, value and side of each cell that stands clear of all but a few others."""
    if scale.usual is None:
        return
    for values, side, fence in ((panels.high, 1, scale.usual[1]), (panels.low, -1, scale.usual[0])):
        flat = values.ravel()
        excess = side * (flat / 2 - fence / 2)
        found = np.flatnonzero(excess > 0)
        found = found[np.argsort(-excess[found], kind="stable")]
        crowd = excess[found[_MOST_RINGS]] if found.size > _MOST_RINGS else 0
        for at in found[:_MOST_RINGS]:
            if excess[at] / _CLEAR_OF_CROWD > crowd:
                yield int(at), float(flat[at]), side


def _cell(position: int, panels: Grid) -> Cell:
    panel, row, column = map(int, np.unravel_index(position, panels.flags.shape)[:3])
    return panel, row, column
