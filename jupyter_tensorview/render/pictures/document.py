"""The document of a picture, from which both its HTML and its JSON are written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...tensors.histogram import Histogram
from ...tensors.scale import Scale
from ...tensors.scan.grid import Grid
from ...tensors.source import Array
from ...tensors.tiling import Tiling
from ..line import Tone

#: "third" is for three pictures in a row.
FigureSize = Literal["overview", "third"]


@dataclass(frozen=True)
class AxisLabels:
    #: The name that the user or the library gave the axis.
    name: str | None
    #: A label for each cell, if the axis has labels and each cell is one position.
    ticks: tuple[str, ...] | None
    #: The labels, or else the numbers, of the first and the last position.
    ends: tuple[str, str]


@dataclass(frozen=True)
class Ring:
    """A mark around a cell that holds a NaN, an inf or an outlier."""

    #: Panel, row and column.
    cell: tuple[int, int, int]
    label: str
    #: "nan" or "inf". An outlier has none.
    tone: Tone = ""
    #: 1 for an outlier above the rest, -1 for one below, 0 for NaN and inf.
    side: int = 0


@dataclass(frozen=True)
class HistogramDocument:
    bins: Histogram
    #: The ends of its range, as text.
    ends: tuple[str, str]
    #: Whether the values are integers.
    whole: bool


@dataclass(frozen=True, eq=False)
class FigureDocument:
    """A heat map, a curve (if the tiling has no rows) or an image (if there are pixels)."""

    tiling: Tiling
    #: The cells by panel, row and column.
    cells: Grid
    #: ``None`` if no value is finite.
    scale: Scale | None
    #: The ends of the scale, as text.
    scale_ends: tuple[str, str]
    #: One for each axis of the tensor.
    axes: tuple[AxisLabels, ...]
    #: NaN first, then inf, then outliers.
    rings: tuple[Ring, ...]
    #: Whether the values are paled, so that NaN and inf with no ring stand out.
    dimmed: bool
    has_colour_bar: bool
    caption: tuple[str, ...]
    size: FigureSize
    #: Whether the values are integers.
    whole: bool
    #: Whether only some values of each cell were read.
    sampled: bool = False
    #: For an image: RGBA bytes by panel, row and column.
    pixels: Array | None = None
