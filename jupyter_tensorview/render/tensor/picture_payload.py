"""Pictures for the payload: each cell's extremes as small whole numbers, deflated."""

from __future__ import annotations

import base64
import math
import zlib

import numpy as np

from ...tensors.histogram import Histogram
from ...tensors.metadata import Metadata
from ...tensors.scale import Scale
from ...tensors.source import Array
from ...tensors.survey import Survey
from ..payload import Json, present
from .digits_payload import tick_texts

#: The most characters that the cells of a saved picture take. Noise gets fewer levels to fit.
ROOM = 14_000
_MOST_LEVELS = 120
_EMPTY = -128
_MOST_TICK_CHARACTERS = 4000


def picture_payload(survey: Survey, metadata: Metadata, room: float = ROOM) -> Json:
    overview, scale = survey.overview, survey.scale
    if overview is None:
        return {}
    tiling, grid = overview.tiling, overview.panels()
    whole = metadata.kind in ("int", "bool")
    flags = _deflated(grid.flags) if grid.flags.any() else ""
    ticks = [_ticks(metadata, axis, step) for axis, step in enumerate(tiling.steps)]
    return present(
        shape=list(tiling.shape),
        steps=list(tiling.steps),
        rows=tiling.rows,
        columns=tiling.columns,
        ticks=ticks if any(ticks) else None,
        flags=flags,
        whole=whole,
        sampled=not survey.exact,
        **(_levels(grid.low, grid.high, scale, whole, room - len(flags)) if scale else {}),
    )


def histogram_payload(histogram: Histogram, metadata: Metadata) -> Json:
    return present(
        **{**vars(histogram), "counts": list(histogram.counts)},
        whole=metadata.kind in ("int", "bool"),
    )


def _ticks(metadata: Metadata, axis: int, step: int) -> list[str] | None:
    ticks = metadata.ticks(axis)
    if ticks is None or step > 1:
        return None
    texts = tick_texts(ticks, range(len(ticks)))
    return texts if sum(map(len, texts)) <= _MOST_TICK_CHARACTERS else None


def _levels(low: Array, high: Array, scale: Scale, whole: bool, room: float) -> Json:
    """The value that colours each cell and its other extreme, on as many levels as fit."""
    shown = scale.shown(low, high)
    ends = (
        [shown] if np.array_equal(low, high, True) else [shown, np.where(shown == low, high, low)]
    )
    levels = max(int(min(scale.reach, _MOST_LEVELS)), 1) if whole else _MOST_LEVELS
    while True:
        codes = [_quantized(values, scale, levels) for values in ends]
        if len(codes) == 2:
            # In noise the other extreme has the other sign. Mirrored, it costs a bit less a cell.
            codes[1] = np.where(codes[0] < 0, -codes[1], codes[1])
        planes = [_deflated(plane) for plane in codes]
        excess = sum(map(len, planes)) - room
        if excess <= 0 or levels == 1:
            named = dict(zip(("shown", "other"), planes, strict=False))
            return {"scale": vars(scale).copy(), "levels": levels, **named}
        # Half as many levels save up to one bit a number, and a character holds six bits.
        levels = max(math.floor(levels / 2 ** (excess * 6 / (shown.size * len(ends)))), 1)


def _quantized(values: Array, scale: Scale, levels: int) -> Array:
    """Levels out from the anchor, rounded away from it. One level more is off the scale."""
    with np.errstate(all="ignore"):
        distances = np.abs(values - scale.anchor)
        # Less a hair, so that a whole number which is a level is not rounded to the next.
        codes = np.ceil(distances / (scale.reach or 1) * (levels * (1 - 1e-12)))
        codes = np.copysign(np.maximum(codes, distances > 0), values - scale.anchor)
    codes[values > scale.high] = levels + 1
    codes[values < scale.low] = -levels - 1
    codes[np.isnan(values)] = _EMPTY
    return codes.astype(np.int8)


def _deflated(plane: Array) -> str:
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(plane.tobytes()) + packer.flush()).decode()
