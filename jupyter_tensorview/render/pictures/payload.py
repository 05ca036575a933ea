"""A picture as data for the interactive view. ``schema/picture.json`` describes it."""

from __future__ import annotations

import base64
import math

import numpy as np

from ...tensors.source import Array
from ..payload import Json, present
from .bitmap import photograph
from .document import FigureDocument, HistogramDocument, Ring
from .planes import deflated, value_planes

#: The most characters that the cells of a saved picture take. Noise gets fewer levels to fit.
ROOM = 13_500
#: A huge image is pooled so smooth that it needs far fewer bytes.
_IMAGE_BYTES, _HUGE_IMAGE_BYTES, _HUGE = 28_000, 8_000, 2**26


def figure_payload(figure: FigureDocument, room: float = ROOM) -> Json:
    """`room` is the most characters for the cells; one of three pictures takes less."""
    tiling, cells = figure.tiling, figure.cells
    flags = deflated(cells.flags) if cells.flags.any() else ""
    room = room * (2 / 3 if figure.size == "third" else 1) - len(flags)
    ticks = [axis.ticks and list(axis.ticks) for axis in figure.axes]
    ends = [
        None if axis.ticks or axis.ends == ("0", str(length - 1)) else list(axis.ends)
        for axis, length in zip(figure.axes, tiling.shape, strict=True)
    ]
    return present(
        shape=list(tiling.shape),
        steps=list(tiling.steps),
        rows=tiling.rows,
        columns=tiling.columns,
        ticks=any(ticks) and ticks,
        ends=any(ends) and ends,
        rings=[_ring(ring, cells.flags.shape) for ring in figure.rings],
        flags=flags,
        caption=list(figure.caption),
        sampled=figure.sampled,
        **(_values(figure, room) if figure.pixels is None else _bitmap(figure, figure.pixels)),
    )


def histogram_payload(histogram: HistogramDocument) -> Json:
    return present(
        **{**vars(histogram.bins), "counts": list(histogram.bins.counts)},
        ends=list(histogram.ends),
        whole=histogram.whole,
    )


def _values(figure: FigureDocument, room: float) -> Json:
    scale, written = figure.scale, {"dimmed": figure.dimmed, "whole": figure.whole}
    if scale is None:
        return written
    bounds = {name: getattr(scale, name) for name in ("low", "high", "least", "greatest")}
    planes = value_planes(figure.cells, scale, figure.whole, room)
    return {**written, "scale": {**bounds, "ends": list(figure.scale_ends)}, **planes}


def _bitmap(figure: FigureDocument, pixels: Array) -> Json:
    """The panels of an image, one below the other."""
    room = _IMAGE_BYTES if math.prod(figure.tiling.shape) < _HUGE else _HUGE_IMAGE_BYTES
    return {"bitmap": base64.b64encode(photograph(np.concatenate(pixels), room)).decode()}


def _ring(ring: Ring, shape: tuple[int, ...]) -> Json:
    cell = int(np.ravel_multi_index(ring.cell, shape))
    return present(cell=cell, label=ring.label, tone=ring.tone, side=ring.side or None)
