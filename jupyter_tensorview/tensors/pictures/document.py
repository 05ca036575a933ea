"""The document of a picture, from which both its HTML and its JSON are written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...document.line import Tone
from ..analysis import FEW_FLOATS
from ..histogram import Histogram
from ..scale import Scale
from ..scan.grid import Grid
from ..source import Array
from ..tiling import MOST_TICKS, Tiling

#: "third" is for three pictures in a row. A "chart" is wide and low, and blank where it is masked.
FigureSize = Literal["overview", "third", "chart"]


@dataclass(frozen=True)
class AxisLabels:
    #: The name that the user or the library gave the axis.
    name: str | None
    #: A label for each cell, if the axis has labels and each cell is one position.
    ticks: tuple[str, ...] | None
    #: A few positions and their labels or numbers, for where not every tick is drawn.
    sparse: tuple[tuple[int, str], ...]
    #: Whether the positions have labels, and not only numbers.
    labelled: bool = False

    @property
    def has_tick_for_each(self) -> bool:
        """Whether the cells are drawn large enough for all the ticks."""
        return self.ticks is not None and len(self.ticks) <= MOST_TICKS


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


@dataclass(frozen=True, eq=False)
class MeanColours:
    """What colours pooled cells, or draws the line through the band of a curve."""

    #: By panel, row and column: the mean of each cell, or in a heat map its outlier.
    values: Array
    scale: Scale
    #: The ends of the scale, as text.
    ends: tuple[str, str]
    caption: str


@dataclass(frozen=True)
class ClassKey:
    label: str
    #: How many values are of this class, as text.
    count: str


@dataclass(frozen=True, eq=False)
class ClassColours:
    #: By panel, row and column: a position in `keys`, or -1 for a cell with no value.
    commonest: Array
    keys: tuple[ClassKey, ...]
    caption: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ImagePixels:
    #: RGBA bytes by panel, row and column.
    rgba: Array
    channels: int
    #: The values that are black and white.
    range: tuple[float, float]


@dataclass(frozen=True)
class EnlargedPanel:
    """The panel that is drawn a second time, large enough for its labels."""

    panel: int
    name: str


@dataclass(frozen=True)
class HistogramDocument:
    bins: Histogram
    #: The ends of its range, as text.
    ends: tuple[str, str]
    #: Whether the values are integers.
    whole: bool


@dataclass(frozen=True, eq=False)
class FigureDocument:
    """A heat map, or a curve if the tiling has no rows.

    A cell has the colour of its extreme, unless there are `means`, `classes` or an `image`.
    """

    tiling: Tiling
    #: The cells by panel, row and column.
    cells: Grid
    #: Of the cells' extremes. ``None`` if no value is finite.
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
    size: FigureSize
    caption: tuple[str, ...] = ()
    #: Whether the values are integers.
    whole: bool = False
    #: Whether only some values of each cell were read.
    sampled: bool = False
    means: MeanColours | None = None
    classes: ClassColours | None = None
    image: ImagePixels | None = None
    enlarged: EnlargedPanel | None = None
    #: What is written at the end of a curve.
    last: str = ""

    @property
    def has_bars(self) -> bool:
        """For a curve: whether its values are labelled or few, and so are no series."""
        labels = self.axes[self.tiling.columns]
        is_few = self.cells.flags.size <= FEW_FLOATS and self.size != "chart"
        return is_few or (labels.has_tick_for_each and self.size == "overview")

    def panel_places(self, panel: int) -> list[tuple[str | None, str]]:
        """For each axis that has several panels: its name, and this panel's label or span."""
        tiling, places = self.tiling, []
        for axis, cell in zip(tiling.panel_axes, tiling.panel_cell(panel), strict=True):
            span, labels = tiling.span(axis, cell), self.axes[axis]
            numbers = f"{span.start}:{span.stop}" if len(span) > 1 else str(span.start)
            if tiling.cells[axis] > 1:
                places.append((labels.name, labels.ticks[cell] if labels.ticks else numbers))
        return places

    def panel_name(self, panel: int) -> str:
        """``batch 0, head 3``."""
        return ", ".join(f"{name or ''} {at}".strip() for name, at in self.panel_places(panel))
