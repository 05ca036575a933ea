"""Recognises images by their shape, and finds the values that are black and white."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .metadata import Metadata
from .overview import Overview
from .scale import Scale
from .source import Array, Index
from .tiling import CELLS, Tiling, tile_panels

PIXELS = 110_000
_LARGEST_PANEL = (340, 640)
_CHANNEL_COUNTS = (1, 3, 4)
_CHANNEL_NAMES = ("ch", "colo", "rgb", "band")
_SHORTEST_SIDE, _MOST_ELONGATED = 16, 4
#: Where each layout has its rows, columns and channels.
_AXES = {"CHW": (-2, -1, -3), "HWC": (-3, -2, -1), "HW": (-2, -1, None)}


@dataclass(frozen=True, eq=False)
class Image:
    """One image or a batch of them."""

    layout: str
    #: It has more cells than a heat map's.
    overview: Overview
    scale: Scale
    #: The values that are black and white.
    range: tuple[float, float]

    def pixels(self) -> Array:
        """RGBA bytes by panel, row and column. Where there is no value, it is transparent."""
        panels = self.overview.panels()
        black, white = (end / 2 for end in self.range)
        with np.errstate(all="ignore"):
            means = panels.low if panels.mean is None else panels.mean
            shares = (means / 2 - black) / (white - black or 1)
        shares = shares.reshape(*shares.shape[:3], -1)
        pixels = np.full((*shares.shape[:3], 4), 255, np.uint8)
        pixels[..., : max(shares.shape[3], 3)] = np.rint(np.fmin(np.fmax(shares, 0), 1) * 255)
        pixels[np.isnan(shares[..., 0]), 3] = 0
        return pixels


def as_heat_map(overview: Overview) -> Overview:
    """An image's overview with a panel for each channel, pooled to a heat map's number of cells."""
    overview = replace(overview, tiling=replace(overview.tiling, channels=None))
    factor = int(np.ceil(np.sqrt(overview.grid.low.size / CELLS)))
    return overview.coarsened(factor) if factor > 1 else overview


def image_layout(metadata: Metadata, shape: Index, asked: bool | str | None) -> str | None:
    """The layout that was asked for, or that is obvious from the shape. `asked` is the option."""
    if asked is False:
        return None
    if asked is None:
        obvious = (
            layout for layout in ("CHW", "HWC") if _is_obvious_image(layout, metadata, shape)
        )
        return next(obvious, None)
    layouts = [asked] if isinstance(asked, str) else list(_AXES)
    fitting = [layout for layout in layouts if _fits(layout, shape)]
    if not fitting:
        raise ValueError(
            f"image: shape {shape} is not {' or '.join(layouts)}, with 1, 3 or 4 channels for C"
        )
    # A batch of one in HWC has a 1 where CHW wants its channels: go by the larger picture.
    return max(fitting, key=lambda layout: (layout != "HW", min(_sides(layout, shape))))


def image_tiling(shape: Index, layout: str, pixels: int = PIXELS) -> Tiling:
    rows, columns, channels = (None if a is None else a % len(shape) for a in _AXES[layout])
    assert columns is not None
    return tile_panels(Tiling(shape, shape, rows, columns, channels), pixels, _LARGEST_PANEL)


def image_of(layout: str, overview: Overview, scale: Scale, metadata: Metadata) -> Image:
    low, high = max(scale.low, scale.least), min(scale.high, scale.greatest)
    if low >= 0 and 1 < scale.greatest <= 255 and (metadata.dtype == "uint8" or high > 32):
        low, high = 0, 255
    elif low >= 0 and (high == 0 or 0.1 < high <= 1):
        low, high = 0, 1
    elif -1 <= low < -0.5 and 0.5 < high <= 1:
        low, high = -1, 1
    elif low == high:
        low, high = scale.low, scale.high
    return Image(layout, overview, scale, (low, high))


def _sides(layout: str, shape: Index) -> tuple[int, int]:
    rows, columns, _ = _AXES[layout]
    return shape[rows], shape[columns]


def _fits(layout: str, shape: Index) -> bool:
    channels = _AXES[layout][2]
    return len(shape) >= len(layout) and (channels is None or shape[channels] in _CHANNEL_COUNTS)


def _is_obvious_image(layout: str, metadata: Metadata, shape: Index) -> bool:
    """Whether it has three float channels, or is bytes. Otherwise 1 or 4 could count heads."""
    if len(shape) not in (3, 4) or not _fits(layout, shape):
        return False
    axis = layout.index("C") - 3
    if any(metadata.ticks(side) for side in _AXES[layout][:2] if side):  # pixels have no labels
        return False
    name = metadata.axis_name(axis)
    if name and not name.lower().startswith(_CHANNEL_NAMES) and name.lower() != "c":
        return False
    if metadata.dtype == "uint8":
        coloured = shape[axis] != 4 or layout == "HWC"
    else:
        coloured = metadata.kind == "float" and shape[axis] == 3
    short, long = sorted(_sides(layout, shape))
    return coloured and short >= _SHORTEST_SIDE and long <= short * _MOST_ELONGATED
