"""Pictures for the payload: each cell's extremes as small whole numbers, deflated."""

from __future__ import annotations

import base64
import math
from dataclasses import replace

import numpy as np

from ...tensors.histogram import Histogram
from ...tensors.metadata import Metadata
from ...tensors.overview import Overview
from ...tensors.scale import Scale
from ...tensors.scan.grid import Grid
from ...tensors.survey import Survey
from ...tensors.tiling import Tiling
from ..markup import ALARM, INFINITE
from ..payload import Json, present
from ..pictures.bitmap import photograph
from ..pictures.rings import has_unringed_flags, rings_of
from ..statistics import format_statistic, telling_digits
from .digits_payload import tick_texts
from .planes import deflated, value_planes
from .survey import caption_lines

#: The most characters that the cells of a saved picture take. Noise gets fewer levels to fit.
ROOM = 13_500
TONES = {ALARM: "nan", INFINITE: "inf"}
_MOST_TICK_CHARACTERS = 4000
#: A huge image is pooled so smooth that it needs far fewer bytes.
_IMAGE_BYTES, _HUGE_IMAGE_BYTES, _HUGE = 28_000, 8_000, 2**26


def picture_payload(survey: Survey, metadata: Metadata, room: float = ROOM) -> Json:
    """The heat map or the curve of a survey, if it has one."""
    overview = survey.overview
    if overview is None:
        return {}
    caption = caption_lines(replace(survey, image=None), overview.tiling, metadata)
    # The heat map of an image is a second choice, and gives way to the bitmap.
    drawn = overview_payload(overview, survey.scale, metadata, room / 3 if survey.image else room)
    return present(**drawn, caption=caption, sampled=not survey.exact)


def overview_payload(
    overview: Overview, scale: Scale | None, metadata: Metadata, room: float = ROOM
) -> Json:
    grid, whole = overview.panels(), metadata.kind in ("int", "bool")
    flags = deflated(grid.flags) if grid.flags.any() else ""
    return present(
        **_frame(overview.tiling, grid, scale, metadata),
        flags=flags,
        dimmed=bool(has_unringed_flags(grid.flags)),
        whole=whole,
        scale=scale and _scale(scale),
        **(value_planes(grid, scale, whole, room - len(flags)) if scale else {}),
    )


def image_payload(survey: Survey, metadata: Metadata) -> Json:
    """The image of a survey, if it has one, with its panels one below the other in a bitmap."""
    image = survey.image
    if image is None:
        return {}
    tiling, grid, pixels = image.overview.tiling, image.overview.panels(), image.pixels()
    flags = np.bitwise_or.reduce(grid.flags.reshape(*pixels.shape[:3], -1), axis=3)
    room = _IMAGE_BYTES if math.prod(tiling.shape) < _HUGE else _HUGE_IMAGE_BYTES
    bitmap = photograph(np.concatenate(pixels), room)
    # One cell holds all the channels of a pixel.
    channels = tuple(n if axis == tiling.channels else 1 for axis, n in enumerate(tiling.shape))
    return present(
        **_frame(tiling.coarsened(channels), grid, image.scale, metadata),
        caption=caption_lines(survey, tiling, metadata),
        flags=deflated(flags) if flags.any() else "",
        bitmap=base64.b64encode(bitmap).decode(),
    )


def histogram_payload(histogram: Histogram, metadata: Metadata) -> Json:
    return present(
        **{**vars(histogram), "counts": list(histogram.counts)},
        ends=_ends(histogram.low, histogram.high),
        whole=metadata.kind in ("int", "bool"),
    )


def _scale(scale: Scale) -> Json:
    bounds = {name: getattr(scale, name) for name in ("low", "high", "least", "greatest")}
    return {**bounds, "ends": _ends(scale.low, scale.high)}


def _ends(low: float, high: float) -> list[str]:
    return [format_statistic(end, telling_digits(low, high, 3)) for end in (low, high)]


def _frame(tiling: Tiling, grid: Grid, scale: Scale | None, metadata: Metadata) -> Json:
    ticks = [_ticks(metadata, axis, step) for axis, step in enumerate(tiling.steps)]
    rings = [
        present(
            cell=int(np.ravel_multi_index(ring.cell, grid.flags.shape[:3])),
            label=ring.label,
            tone=TONES.get(ring.colour),
            side=ring.side or None,
        )
        for ring in rings_of(grid, scale)
    ]
    return {
        "shape": list(tiling.shape),
        "steps": list(tiling.steps),
        "rows": tiling.rows,
        "columns": tiling.columns,
        "ticks": any(ticks) and ticks,
        "rings": rings,
    }


def _ticks(metadata: Metadata, axis: int, step: int) -> list[str] | None:
    ticks = metadata.ticks(axis)
    if ticks is None or step > 1:
        return None
    texts = tick_texts(ticks, range(len(ticks)))
    return texts if sum(map(len, texts)) <= _MOST_TICK_CHARACTERS else None
