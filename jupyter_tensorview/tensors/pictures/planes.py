"""The cells of a picture as planes of small whole numbers, deflated, in a given number of bytes."""

from __future__ import annotations

import base64
import math
import zlib

import numpy as np

from ...document.payload import Json
from ..scale import Scale
from ..scan.grid import Grid
from ..source import Array

MOST_LEVELS = 120
_EMPTY = -128
#: The number and the length of the runs of cells in a trial.
_TRIAL_RUNS, _TRIAL_LENGTH = 10, 160
#: How far below its estimate the next attempt aims.
_MARGIN = 0.95


def extreme_planes(
    grid: Grid, scale: Scale, whole: bool, room: float, levels_for_noise: int
) -> Json:
    """The extreme that stands out in each cell and the other one, on as many levels as fit."""
    shares = _shares(grid, scale)
    size, counted = shares.shape[1], whole and scale.floor is None
    levels = max(int(min(scale.reach, MOST_LEVELS)), 1) if counted else MOST_LEVELS
    smooth = False
    if size > 2 * _TRIAL_RUNS * _TRIAL_LENGTH:
        # A trial usually spares the whole picture a second attempt.
        starts = np.arange(_TRIAL_RUNS) * (size // _TRIAL_RUNS)
        trial = shares[:, (starts[:, None] + np.arange(_TRIAL_LENGTH)).ravel()]
        smooth = _is_smooth(_quantized(trial[0], levels))
        if smooth or levels <= levels_for_noise:
            levels, _ = _fitted(trial, levels, smooth, room * trial.shape[1] / size)
        else:
            levels = levels_for_noise
    levels, planes = _fitted(shares, levels, smooth, room)
    return {"levels": levels, "smooth": smooth, **planes}


def value_plane(values: Array, scale: Scale, levels: int, room: float) -> tuple[int, str]:
    """One value for each cell, and on how many of these `levels` it fits."""
    levels, planes = _fitted(_marked_shares(values.reshape(1, -1), scale), levels, False, room)
    return levels, planes["shown"]


def deflated(plane: Array) -> str:
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(plane.tobytes()) + packer.flush()).decode()


def _shares(grid: Grid, scale: Scale) -> Array:
    """A row for each plane: from -1 to 1 on the scale, infinite off it, NaN for no value."""
    low, high = grid.low.ravel(), grid.high.ravel()
    if not (low < high).any():
        return _marked_shares(low[None], scale)
    # Choosing by position is much quicker than np.where, whose branches noise defeats.
    first = np.arange(low.size) + low.size * scale.shows_high(low, high)
    return _marked_shares(np.concatenate([low, high])[np.stack([first, first - low.size])], scale)


def _marked_shares(values: Array, scale: Scale) -> Array:
    shares = scale.shares(values)
    if scale.greatest > scale.high:
        shares[values > scale.high] = np.inf
    if scale.least < scale.low:
        shares[values < scale.low] = -np.inf
    return shares


def _fitted(shares: Array, levels: int, smooth: bool, room: float) -> tuple[int, dict[str, str]]:
    while True:
        planes = _written(_quantized(shares, levels), smooth)
        excess = sum(map(len, planes.values())) - room
        if excess <= 0 or levels == 1:
            return levels, planes
        # Half as many levels save up to one bit a number, and a character holds six bits.
        levels = max(math.floor(_MARGIN * levels / 2 ** (excess * 6 / shares.size)), 1)


def _quantized(shares: Array, levels: int) -> Array:
    """Levels out from the anchor, rounded away from it. One level more is off the scale."""
    codes = np.abs(shares)
    # Less a rounding error, so that a whole number which is a level is not rounded to the next.
    codes *= levels * (1 - 1e-12)
    np.minimum(np.ceil(codes, out=codes), levels + 1, out=codes)
    return np.fmax(np.copysign(codes, shares, out=codes), _EMPTY, out=codes).astype(np.int8)


def _is_smooth(codes: Array) -> bool:
    """Whether most cells are much closer to the one before than to one far away."""
    wide, far = codes.astype(np.int16), codes.size * 5 // 13
    near, apart = (np.abs(wide[by:] - wide[:-by]).mean() for by in (1, far))
    return bool(near * 2 < apart)


def _written(codes: Array, smooth: bool) -> dict[str, str]:
    # In noise the other extreme has the other sign. Mirrored, it costs a bit less a cell.
    codes[1:] *= (codes[0] >> 7) | 1
    if smooth:
        codes = np.diff(codes, prepend=np.int8(0))
    return dict(zip(("shown", "other"), map(deflated, codes), strict=False))
