"""Decides what a picture shows and says: its labels, its rings and its caption."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...tensors.analysis import Analysis
from ...tensors.histogram import Histogram
from ...tensors.image import Image
from ...tensors.metadata import Metadata
from ...tensors.overview import Overview
from ...tensors.scale import Scale
from ...tensors.scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid
from ...tensors.tiling import Tiling
from ..line import Tone
from ..statistics import format_range, format_statistic, telling_digits
from ..words import printable, shortened
from .canvas import label_of
from .document import AxisLabels, FigureDocument, FigureSize, HistogramDocument, Ring

_LONGEST_TICK = 24
_MOST_TICK_CHARACTERS = 4000
#: Of one kind. Where there are more cells than this, they are a pattern, and the first is ringed.
_MOST_RINGS = 4
#: An outlier is ringed if it is this many times farther out than the first that is not.
_RINGED_EXCESS = 2
#: NaN or inf in more than this share of the cells are seen by their colour alone.
_PLAIN_TO_SEE = 0.05
_FLAGS: tuple[tuple[int, str, Tone], ...] = (
    (NAN, "NaN", "nan"),
    (POSITIVE_INF, "+inf", "inf"),
    (NEGATIVE_INF, "-inf", "inf"),
)
_COLOUR_MEANS = {"bool": "colour: True", "complex": "colour: magnitude"}


def lay_out_figure(
    overview: Overview,
    scale: Scale | None,
    metadata: Metadata,
    *,
    size: FigureSize = "overview",
    caption: Iterable[str] = (),
) -> FigureDocument:
    """The overview on this scale, which other pictures may share."""
    tiling, cells = overview.tiling, overview.panels()
    flagged = int(np.count_nonzero(cells.flags))
    return FigureDocument(
        tiling=tiling,
        cells=cells,
        scale=scale,
        scale_ends=format_range(scale.low, scale.high) if scale else ("", ""),
        axes=tuple(_axis_labels(tiling, metadata, axis) for axis in range(len(tiling.shape))),
        rings=(*_flag_rings(cells), *_outlier_rings(cells, scale)),
        dimmed=_MOST_RINGS < flagged < cells.flags.size * _PLAIN_TO_SEE,
        # A curve has its values on its axis.
        has_colour_bar=bool(scale) and tiling.rows is not None and metadata.kind != "bool",
        caption=tuple(caption),
        size=size,
        whole=metadata.kind in ("int", "bool"),
    )


def lay_out_overview(analysis: Analysis, metadata: Metadata) -> FigureDocument | None:
    """The heat map or the curve of an analysis, with its caption."""
    overview, exact = analysis.overview, analysis.statistics.exact
    if overview is None:
        return None
    tiling = overview.tiling
    pooling = "band: range" if tiling.rows is None else "cell: extreme"
    caption = [
        *_axes_caption(tiling, metadata),
        _pooling_caption(tiling, pooling if exact else "cell: a sample"),
        _COLOUR_MEANS.get(metadata.kind),
        _histogram_caption(analysis.histogram),
    ]
    figure = lay_out_figure(overview, analysis.scale, metadata, caption=filter(None, caption))
    return replace(figure, sampled=not exact)


def lay_out_image(image: Image, analysis: Analysis, metadata: Metadata) -> FigureDocument:
    tiling = image.overview.tiling
    black, white = (format_statistic(end, 3) for end in image.range)
    pooling = "pixel: midrange" if analysis.statistics.exact else "cell: a sample"
    caption = [
        *_axes_caption(tiling, metadata),
        f"{image.layout} image, black {black}, white {white}",
        _pooling_caption(tiling, pooling),
        _histogram_caption(analysis.histogram),
    ]
    # One cell holds all the channels of a pixel.
    channels = tuple(n if axis == tiling.channels else 1 for axis, n in enumerate(tiling.shape))
    merged = Overview(
        replace(tiling.coarsened(channels), channels=None), image.overview.grid.pooled(channels)
    )
    figure = lay_out_figure(merged, image.scale, metadata, caption=filter(None, caption))
    return replace(figure, pixels=image.pixels(), has_colour_bar=False, dimmed=False)


def lay_out_histogram(histogram: Histogram, metadata: Metadata) -> HistogramDocument:
    ends = format_range(histogram.low, histogram.high)
    return HistogramDocument(histogram, ends, metadata.kind in ("int", "bool"))


def axis_title(metadata: Metadata, axis: int) -> str:
    return label_of(metadata.axis_name(axis) or f"axis {axis}")


def tick_texts(ticks: Sequence[str], positions: Iterable[int]) -> tuple[str, ...]:
    return tuple(shortened(printable(ticks[at]), _LONGEST_TICK) for at in positions)


def _axis_labels(tiling: Tiling, metadata: Metadata, axis: int) -> AxisLabels:
    name, ticks, length = metadata.axis_name(axis), metadata.ticks(axis), tiling.shape[axis]
    name = name and label_of(name)
    if not ticks:
        return AxisLabels(name, None, ("0", str(length - 1)))
    texts = tick_texts(ticks, range(length)) if tiling.steps[axis] == 1 else ()
    kept = 0 < sum(map(len, texts)) <= _MOST_TICK_CHARACTERS
    return AxisLabels(name, texts if kept else None, (label_of(ticks[0]), label_of(ticks[-1])))


def _axes_caption(tiling: Tiling, metadata: Metadata) -> Iterator[str]:
    drawn = [("↓", tiling.rows), ("→", tiling.columns)]
    yield "  ".join(f"{way} {axis_title(metadata, a)}" for way, a in drawn if a is not None)
    titles = [axis_title(metadata, axis) for axis in tiling.panel_axes if tiling.cells[axis] > 1]
    if titles:
        yield "panels: " + " × ".join(titles if len(titles) <= 3 else [titles[0], "…", titles[-1]])


def _pooling_caption(tiling: Tiling, what: str) -> str | None:
    steps = [step for step in tiling.steps if step > 1]
    counts = "×".join(f"{n:,}" for n in (steps if len(steps) <= 4 else [tiling.pooled]))
    return f"{what} of {counts} values" if steps else None


def _histogram_caption(histogram: Histogram | None) -> str | None:
    return "histogram: √count" + ", of a sample" * histogram.sampled if histogram else None


def _flag_rings(cells: Grid) -> Iterator[Ring]:
    for bit, label, tone in _FLAGS if cells.flags.any() else ():
        found = np.flatnonzero(cells.flags & bit)
        if found.size > _MOST_RINGS:
            found = found[: int(found.size < cells.flags.size * _PLAIN_TO_SEE)]
        yield from (Ring(_cell(at, cells), label, tone) for at in found.tolist())


def _outlier_rings(cells: Grid, scale: Scale | None) -> Iterator[Ring]:
    """A ring for each cell that lies much farther out than all but a few others."""
    if scale is None or scale.usual is None:
        return
    digits = telling_digits(scale.low, scale.high, 3)
    for values, side, fence in ((cells.high, 1, scale.usual[1]), (cells.low, -1, scale.usual[0])):
        flat = values.ravel()
        excess = side * (flat / 2 - fence / 2)
        found = np.flatnonzero(excess > 0)
        found = found[np.argsort(-excess[found], kind="stable")]
        unringed = excess[found[_MOST_RINGS]] if found.size > _MOST_RINGS else 0
        for at in found[:_MOST_RINGS].tolist():
            if excess[at] / _RINGED_EXCESS > unringed:
                yield Ring(_cell(at, cells), format_statistic(float(flat[at]), digits), side=side)


def _cell(position: int, cells: Grid) -> tuple[int, int, int]:
    panel, row, column = map(int, np.unravel_index(position, cells.flags.shape))
    return panel, row, column
