"""Pictures for the payload: each cell's extremes as small whole numbers, deflated."""

from __future__ import annotations

import base64
import math
import zlib
from dataclasses import replace

import numpy as np

from ...tensors.histogram import Histogram
from ...tensors.metadata import Metadata
from ...tensors.overview import Overview
from ...tensors.scale import Scale
from ...tensors.scan.grid import Grid
from ...tensors.source import Array
from ...tensors.survey import Survey
from ...tensors.tiling import Tiling
from ..markup import ALARM, INFINITE
from ..payload import Json, present
from ..pictures.bitmap import photograph
from ..pictures.rings import has_unringed_flags, rings_of
from ..statistics import format_statistic, telling_digits
from .digits_payload import tick_texts
from .survey import caption_lines

#: The most characters that the cells of a saved picture take. Noise gets fewer levels to fit.
ROOM = 13_500
TONES = {ALARM: "nan", INFINITE: "inf"}
_MOST_LEVELS = 120
#: The number and the length of the runs in a trial, and how far below its estimate it aims.
_TRIAL, _MARGIN = (12, 200), 0.95
_EMPTY = -128
_MOST_TICK_CHARACTERS = 4000
_IMAGE_BYTES = 30_000


def picture_payload(survey: Survey, metadata: Metadata, room: float = ROOM) -> Json:
    """The heat map or the curve of a survey, if it has one."""
    overview = survey.overview
    if overview is None:
        return {}
    caption = caption_lines(replace(survey, image=None), overview.tiling, metadata)
    drawn = overview_payload(overview, survey.scale, metadata, room)
    return present(**drawn, caption=caption, sampled=not survey.exact)


def overview_payload(
    overview: Overview, scale: Scale | None, metadata: Metadata, room: float = ROOM
) -> Json:
    grid, whole = overview.panels(), metadata.kind in ("int", "bool")
    flags = _deflated(grid.flags) if grid.flags.any() else ""
    return present(
        **_frame(overview.tiling, grid, scale, metadata),
        flags=flags,
        dimmed=bool(has_unringed_flags(grid.flags)),
        whole=whole,
        **(_levels(grid.low, grid.high, scale, whole, room - len(flags)) if scale else {}),
    )


def image_payload(survey: Survey, metadata: Metadata) -> Json:
    """The image of a survey, if it has one, with its panels one below the other in a bitmap."""
    image = survey.image
    if image is None:
        return {}
    tiling, grid, pixels = image.overview.tiling, image.overview.panels(), image.pixels()
    flags = np.bitwise_or.reduce(grid.flags.reshape(*pixels.shape[:3], -1), axis=3)
    bitmap = photograph(np.concatenate(pixels), _IMAGE_BYTES)
    # One cell holds all the channels of a pixel.
    channels = tuple(n if axis == tiling.channels else 1 for axis, n in enumerate(tiling.shape))
    return present(
        **_frame(tiling.coarsened(channels), grid, image.scale, metadata),
        caption=caption_lines(survey, tiling, metadata),
        flags=_deflated(flags) if flags.any() else "",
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


def _levels(low: Array, high: Array, scale: Scale, whole: bool, room: float) -> Json:
    """The value that colours each cell and its other extreme, on as many levels as fit."""
    shown = scale.shown(low, high).ravel()
    ends = [shown]
    if (low < high).any():
        ends.append(np.where(shown == low.ravel(), high.ravel(), low.ravel()))
    levels = max(int(min(scale.reach, _MOST_LEVELS)), 1) if whole else _MOST_LEVELS
    # A trial on a few runs of cells usually spares the whole picture a second attempt.
    trial = [values[_trial_cells(shown.size)] for values in ends]
    smooth = _is_smooth(_quantized(trial[0], scale, levels))
    if trial[0].size < shown.size:
        levels, _ = _fitted(trial, scale, levels, smooth, room * trial[0].size / shown.size)
    levels, planes = _fitted(ends, scale, levels, smooth, room)
    return {"scale": _scale(scale), "levels": levels, "smooth": smooth, **planes}


def _trial_cells(size: int) -> Array | slice:
    runs, length = _TRIAL
    if size <= 2 * runs * length:
        return slice(None)
    return (np.arange(runs)[:, None] * (size // runs) + np.arange(length)).ravel()


def _fitted(
    ends: list[Array], scale: Scale, levels: int, smooth: bool, room: float
) -> tuple[int, dict[str, str]]:
    while True:
        planes = _written([_quantized(values, scale, levels) for values in ends], smooth)
        excess = sum(map(len, planes.values())) - room
        if excess <= 0 or levels == 1:
            return levels, planes
        # Half as many levels save up to one bit a number, and a character holds six bits.
        fewer = levels / 2 ** (excess * 6 / (ends[0].size * len(ends)))
        levels = max(math.floor(fewer * _MARGIN), 1)


def _is_smooth(codes: Array) -> bool:
    """Whether most cells are much closer to the one before than to one far away."""
    wide = codes.astype(np.int16)
    near, far = (np.abs(wide - np.roll(wide, by)).sum() for by in (1, codes.size * 5 // 13))
    return bool(near * 2 < far)


def _written(planes: list[Array], smooth: bool) -> dict[str, str]:
    shown, *others = planes
    # In noise the other extreme has the other sign. Mirrored, it costs a bit less a cell.
    planes = [shown, *(np.where(shown < 0, -other, other) for other in others)]
    if smooth:
        planes = [np.diff(plane, prepend=np.int8(0)) for plane in planes]
    return dict(zip(("shown", "other"), map(_deflated, planes), strict=False))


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
