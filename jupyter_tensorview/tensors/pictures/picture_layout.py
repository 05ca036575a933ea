"""Decides what a picture shows and says: its colours, labels, rings and caption."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...document.line import Tone
from ...document.markup import CLASS_COLOURS
from ...document.words import printable, shortened
from ..analysis import Analysis
from ..classes import Classes
from ..display.statistics import format_range, format_share, format_statistic, telling_digits
from ..histogram import Histogram
from ..image import Image
from ..metadata import Metadata
from ..overview import Overview
from ..scale import Scale, scale_of_means
from ..scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid
from ..tiling import MOST_TICKS, Tiling
from .canvas import label_of
from .document import (
    AxisLabels,
    ClassColours,
    ClassKey,
    EnlargedPanel,
    FigureDocument,
    FigureSize,
    HistogramDocument,
    ImagePixels,
    MeanColours,
    Ring,
)

_FEWEST_FOR_TREND = 8
_LONGEST_TICK = 24
_MOST_TICK_CHARACTERS = 4000
#: How many labels are drawn along an axis that has too many.
_SPARSE_TICKS = 16
#: Labelled panels stand in one row if they have at most this many columns among them.
_COLUMNS_IN_A_ROW = 52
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
    """The extremes of the cells on this scale, which other pictures may share."""
    tiling = overview.tiling
    axes = tuple(_axis_labels(tiling, metadata, axis) for axis in range(len(tiling.shape)))
    figure = lay_out_cells(overview, scale, axes, size)
    return replace(
        figure,
        has_colour_bar=figure.has_colour_bar and metadata.kind != "bool",
        caption=tuple(caption),
        whole=metadata.kind in ("int", "bool"),
    )


def lay_out_cells(
    overview: Overview, scale: Scale | None, axes: tuple[AxisLabels, ...], size: FigureSize
) -> FigureDocument:
    """For cells that are no tensor's, and whose axes are labelled already."""
    cells = overview.panels()
    flagged = int(np.count_nonzero(cells.flags))
    return FigureDocument(
        tiling=overview.tiling,
        cells=cells,
        scale=scale,
        scale_ends=_scale_ends(scale) if scale else ("", ""),
        axes=axes,
        rings=(*_flag_rings(cells), *_outlier_rings(cells, scale)),
        dimmed=_MOST_RINGS < flagged < cells.flags.size * _PLAIN_TO_SEE,
        # A curve has its values on its axis.
        has_colour_bar=bool(scale) and overview.tiling.rows is not None,
        size=size,
    )


def lay_out_overview(analysis: Analysis, metadata: Metadata) -> FigureDocument | None:
    """The heat map or the curve of an analysis: each cell shows what is typical of it."""
    overview, scale = analysis.overview, analysis.scale
    if overview is None:
        return None
    figure = lay_out_figure(overview, scale, metadata)
    tiling, exact = overview.tiling, analysis.statistics.exact
    is_curve = tiling.rows is None
    # The mean of a few neighbours, or of scores for unrelated labels, is no trend.
    is_trend = tiling.pooled >= _FEWEST_FOR_TREND and not figure.axes[tiling.columns].labelled
    if analysis.classes:
        classes = _class_colours(analysis.classes, overview)
        rings = tuple(ring for ring in figure.rings if ring.tone)
        figure = replace(figure, classes=classes, rings=rings, has_colour_bar=False)
    elif scale and (is_trend if is_curve else tiling.pooled > 1):
        (means,) = _mean_colours([figure], scale, metadata, exact)
        figure = replace(figure, means=means, has_colour_bar=not is_curve)
    is_band = is_curve and not (figure.means or figure.classes)
    band = "band: range" if exact else "band: range of a sample"
    caption = [
        *_axes_caption(tiling, metadata),
        *_thinned_caption(figure, metadata),
        "log scale" if scale and scale.floor else None,
        None if figure.means and metadata.kind == "bool" else _COLOUR_MEANS.get(metadata.kind),
        _histogram_caption(analysis.histogram),
        _pooling_caption(tiling, band) if is_band else None,
    ]
    figure = replace(figure, caption=tuple(filter(None, caption)), sampled=not exact)
    return replace(figure, enlarged=_enlarged_panel(figure))


def lay_out_sides(
    actual: Overview, expected: Overview, scale: Scale | None, metadata: Metadata, exact: bool
) -> tuple[FigureDocument, FigureDocument]:
    """Two pictures to compare by eye. Pooled cells show their means, on one scale."""
    sides = [lay_out_figure(each, scale, metadata, size="third") for each in (actual, expected)]
    has_means = actual.grid.total is not None and expected.grid.total is not None
    if scale and has_means and actual.tiling.rows is not None and actual.tiling.pooled > 1:
        pairs = zip(sides, _mean_colours(sides, scale, metadata, exact), strict=True)
        sides = [replace(side, means=means, has_colour_bar=True) for side, means in pairs]
    return sides[0], sides[1]


def lay_out_image(image: Image, analysis: Analysis, metadata: Metadata) -> FigureDocument:
    tiling = image.overview.tiling
    black, white = (format_statistic(end, 3) for end in image.range)
    pooling = "pixel: mean" if analysis.statistics.exact else "pixel: a sample"
    caption = [
        *_axes_caption(tiling, metadata),
        f"{image.layout} image, black {black}, white {white}",
        _histogram_caption(analysis.histogram),
        _pooling_caption(tiling, pooling),
    ]
    # One cell holds all the channels of a pixel.
    channels = tuple(n if axis == tiling.channels else 1 for axis, n in enumerate(tiling.shape))
    merged = Overview(
        replace(tiling.coarsened(channels), channels=None), image.overview.grid.pooled(channels)
    )
    figure = lay_out_figure(merged, image.scale, metadata, caption=filter(None, caption))
    pixels = ImagePixels(image.pixels(), max(channels), image.range)
    return replace(
        figure,
        image=pixels,
        has_colour_bar=False,
        dimmed=False,
        sampled=not analysis.statistics.exact,
    )


def lay_out_histogram(histogram: Histogram, metadata: Metadata) -> HistogramDocument:
    if histogram.log:
        with np.errstate(all="ignore"):
            low, high = np.power(10.0, [histogram.low, histogram.high]).tolist()
        return HistogramDocument(histogram, format_range(low, high), whole=False)
    ends = format_range(histogram.low, histogram.high)
    return HistogramDocument(histogram, ends, metadata.kind in ("int", "bool"))


def axis_title(metadata: Metadata, axis: int) -> str:
    return label_of(metadata.axis_name(axis) or f"axis {axis}")


def tick_texts(ticks: Sequence[str], positions: Iterable[int]) -> tuple[str, ...]:
    return tuple(shortened(printable(ticks[at]), _LONGEST_TICK) for at in positions)


def _scale_ends(scale: Scale) -> tuple[str, str]:
    """A log scale of one sign starts at its floor, which smaller sizes share."""
    if scale.floor is None or scale.low < 0 < scale.high:
        return format_range(scale.low, scale.high)
    if scale.high > 0:
        low, high = format_range(scale.floor, scale.high)
        return f"≤{low}" if scale.least < scale.floor else low, high
    low, high = format_range(scale.low, -scale.floor)
    return low, f"≥{high}" if scale.greatest > -scale.floor else high


def _mean_colours(
    figures: Sequence[FigureDocument], scale: Scale, metadata: Metadata, exact: bool
) -> list[MeanColours]:
    """For figures of one tiling and one scale. The means get one scale too."""
    tiling, of_sample = figures[0].tiling, "" if exact else " of a sample"
    grids = [figure.cells for figure in figures]
    means = [grid.low if grid.mean is None else grid.mean for grid in grids]
    if tiling.rows is None:  # the band shows the extremes, so the line needs no scale of its own
        caption = _pooling_caption(tiling, f"line, band: mean, range{of_sample}") or ""
        return [MeanColours(each, scale, _scale_ends(scale), caption) for each in means]
    outlying = [scale.has_outlier(grid.low, grid.high) for grid in grids]
    ordinary = [each[~(far | np.isnan(each))] for each, far in zip(means, outlying, strict=True)]
    fitted = scale_of_means(scale, np.concatenate(ordinary))
    what = "share True" if metadata.kind == "bool" else "mean"
    caption = _pooling_caption(tiling, f"cell: {what}{of_sample}") or ""
    if any(far.any() for far in outlying):
        cells = zip(grids, means, outlying, strict=True)
        means = [np.where(far, scale.shown(grid.low, grid.high), each) for grid, each, far in cells]
        caption += ", or its outlier"
    return [MeanColours(each, fitted, _scale_ends(fitted), caption) for each in means]


def _class_colours(classes: Classes, overview: Overview) -> ClassColours:
    total = sum(classes.counts)
    keys = tuple(
        ClassKey(
            format_statistic(value, 8),
            f"≈{format_share(count, total)}"
            if classes.sampled
            else f"{count:,} ({format_share(count, total)})",
        )
        for value, count in zip(classes.values, classes.counts, strict=True)
    )
    caption = [
        f"{len(keys)} classes" + (", counted in a sample" if classes.sampled else ""),
        f"colours repeat after {len(CLASS_COLOURS)}" if len(keys) > len(CLASS_COLOURS) else None,
        _pooling_caption(overview.tiling, "cell: commonest"),
    ]
    commonest = overview.by_panel(classes.commonest)
    return ClassColours(commonest, keys, tuple(filter(None, caption)))


def _axis_labels(tiling: Tiling, metadata: Metadata, axis: int) -> AxisLabels:
    name, ticks, length = metadata.axis_name(axis), metadata.ticks(axis), tiling.shape[axis]
    name = name and label_of(name)
    if not ticks:
        return AxisLabels(name, None, tuple((at, str(at)) for at in sorted({0, length - 1})))
    texts = tick_texts(ticks, range(length)) if tiling.steps[axis] == 1 else ()
    kept = 0 < sum(map(len, texts)) <= _MOST_TICK_CHARACTERS
    count = 2 if kept and length <= MOST_TICKS else _SPARSE_TICKS
    positions = np.unique(np.linspace(0, length - 1, count).round().astype(int)).tolist()
    sparse = tuple(zip(positions, tick_texts(ticks, positions), strict=True))
    return AxisLabels(name, texts if kept else None, sparse, labelled=True)


def _enlarged_panel(figure: FigureDocument) -> EnlargedPanel | None:
    """Where labelled panels are too many for a label on each cell, one is drawn again, larger."""
    tiling, (panels, _, columns) = figure.tiling, figure.cells.flags.shape
    drawn = [figure.axes[axis] for axis in (tiling.rows, tiling.columns) if axis is not None]
    if panels == 1 or not any(axis.labelled for axis in drawn):
        return None
    width = columns if drawn[-1].labelled else columns / 5
    if panels * (width + 0.5) <= _COLUMNS_IN_A_ROW:
        return None
    panel = figure.rings[0].cell[0] if figure.rings else 0
    return EnlargedPanel(panel, figure.panel_name(panel))


def _axes_caption(tiling: Tiling, metadata: Metadata) -> Iterator[str]:
    drawn = [("↓", tiling.rows), ("→", tiling.columns)]
    yield "  ".join(f"{way} {axis_title(metadata, a)}" for way, a in drawn if a is not None)
    titles = [axis_title(metadata, axis) for axis in tiling.panel_axes if tiling.cells[axis] > 1]
    if titles:
        yield "panels: " + " × ".join(titles if len(titles) <= 3 else [titles[0], "…", titles[-1]])


def _thinned_caption(figure: FigureDocument, metadata: Metadata) -> Iterator[str]:
    """Says which axes have labels that are not all drawn."""
    tiling = figure.tiling
    for axis, labels in enumerate(figure.axes):
        if labels.labelled and tiling.shape[axis] > 1:
            title, length = axis_title(metadata, axis), tiling.shape[axis]
            if axis in (tiling.rows, tiling.columns) and not labels.has_tick_for_each:
                yield f"{title}: some of {length:,} labels"
            elif labels.ticks is None:
                yield f"{title}: too many to label"


def _pooling_caption(tiling: Tiling, what: str) -> str | None:
    steps = [step for step in tiling.steps if step > 1]
    counts = "×".join(f"{n:,}" for n in (steps if len(steps) <= 4 else [tiling.pooled]))
    return f"{what} of {counts} values" if steps else None


def _histogram_caption(histogram: Histogram | None) -> str | None:
    if histogram is None:
        return None
    return "histogram: √count, of a sample" if histogram.sampled else "histogram: √count"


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
