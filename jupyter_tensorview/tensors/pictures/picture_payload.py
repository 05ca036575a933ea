"""A picture as data for the interactive view. ``schema/picture.json`` describes it."""

from __future__ import annotations

import base64
import math

import numpy as np

from ...document.payload import Json, present
from ..scale import Scale
from .bitmap import image_bytes, photograph
from .document import (
    AxisLabels,
    ClassColours,
    FigureDocument,
    HistogramDocument,
    ImagePixels,
    MeanColours,
    Ring,
)
from .palette import LEVELS
from .planes import MOST_LEVELS, deflated, extreme_planes, value_plane

#: The most characters that the cells of a saved picture take. Noise gets fewer levels to fit.
ROOM = 13_500
#: Where the extremes give no colour and only bound a tooltip, noise needs no more levels.
_LEVELS_OF_BOUNDS = 3
#: The share of the room that means may take.
_MEANS_SHARE = 0.52


def figure_payload(figure: FigureDocument, room: float = ROOM) -> Json:
    """`room` is the most characters for the cells; one of three pictures takes less."""
    tiling, cells = figure.tiling, figure.cells
    flags = deflated(cells.flags) if cells.flags.any() else ""
    room = room * (2 / 3 if figure.size == "third" else 1) - len(flags)
    ticks = [axis.ticks and list(axis.ticks) for axis in figure.axes]
    sparse = list(map(_sparse_ticks, figure.axes))
    names = [axis.name for axis in figure.axes]
    return present(
        shape=list(tiling.shape),
        steps=list(tiling.steps),
        rows=tiling.rows,
        columns=tiling.columns,
        names=any(names) and names,
        ticks=any(ticks) and ticks,
        sparse=any(sparse) and sparse,
        enlarged=figure.enlarged and figure.enlarged.panel,
        chart=figure.size == "chart",
        form=tiling.rows is None and ("bars" if figure.has_bars else "line"),
        last=figure.last,
        rings=[_ring(ring, cells.flags.shape) for ring in figure.rings],
        flags=flags,
        caption=list(figure.caption),
        sampled=figure.sampled,
        **(_image(figure, figure.image) if figure.image else _values(figure, room)),
    )


def histogram_payload(histogram: HistogramDocument) -> Json:
    return present(
        **{**vars(histogram.bins), "counts": list(histogram.bins.counts)},
        ends=list(histogram.ends),
        whole=histogram.whole,
    )


def _values(figure: FigureDocument, room: float) -> Json:
    written: Json = {"dimmed": figure.dimmed, "whole": figure.whole}
    if figure.scale is None:
        return written
    is_saved_map = figure.tiling.rows is not None and room < math.inf
    if figure.means:
        levels = LEVELS if is_saved_map else MOST_LEVELS
        written["means"] = _means(figure.means, levels, room * _MEANS_SHARE)
    if figure.classes:
        written["classes"] = _classes(figure.classes)
    colours = written.get("means") or written.get("classes")
    room -= len(colours["plane"]) if colours else 0
    for_noise = _LEVELS_OF_BOUNDS if colours and is_saved_map else MOST_LEVELS
    planes = extreme_planes(figure.cells, figure.scale, figure.whole, room, for_noise)
    return {**written, "scale": _scale(figure.scale, figure.scale_ends), **planes}


def _scale(scale: Scale, ends: tuple[str, str]) -> Json:
    """A log scale has no low and high, so that a renderer which lacks it draws no linear one."""
    span = (
        {"low": scale.low, "high": scale.high}
        if scale.floor is None
        else {"floor": scale.floor, "top": scale.reach}
    )
    return {**span, "least": scale.least, "greatest": scale.greatest, "ends": list(ends)}


def _means(means: MeanColours, levels: int, room: float) -> Json:
    levels, plane = value_plane(means.values, means.scale, levels, room)
    return {
        "plane": plane,
        "levels": levels,
        "scale": _scale(means.scale, means.ends),
        "caption": means.caption,
    }


def _classes(classes: ClassColours) -> Json:
    return {
        "plane": deflated(classes.commonest.astype(np.uint8)),
        "keys": [[key.label, key.count] for key in classes.keys],
        "caption": list(classes.caption),
    }


def _image(figure: FigureDocument, image: ImagePixels) -> Json:
    """The panels one below the other, and what is needed to read values back from them."""
    assert figure.scale is not None
    bitmap = photograph(np.concatenate(image.rgba), image_bytes(math.prod(figure.tiling.shape)))
    black, white = image.range
    is_exact = figure.whole and image.range == (0, 255) and figure.tiling.pooled == image.channels
    pixels = present(
        channels=image.channels,
        black=black,
        white=white,
        clipped=figure.scale.least < black or figure.scale.greatest > white,
        exact=is_exact and bitmap.startswith(b"\x89PNG"),
    )
    return {"bitmap": base64.b64encode(bitmap).decode(), "pixels": pixels}


def _sparse_ticks(axis: AxisLabels) -> list[Json] | None:
    """Left out where they are the two ends, which the renderer can label by itself."""
    if len(axis.sparse) <= 2 and (axis.ticks or not axis.labelled):
        return None
    return [{"at": position, "label": label} for position, label in axis.sparse]


def _ring(ring: Ring, shape: tuple[int, ...]) -> Json:
    cell = int(np.ravel_multi_index(ring.cell, shape))
    return {"cell": cell, "label": ring.label, **present(tone=ring.tone, side=ring.side or None)}
