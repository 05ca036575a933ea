"""A measure over the steps of a run: a curve, or a map with a labelled row for each thing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from ...document.words import printable
from ..display.statistics import format_statistic
from ..overview import Overview
from ..scale import Scale
from ..scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid
from ..source import Array, Index
from ..tiling import Tiling
from .document import AxisLabels, FigureDocument, Ring
from .picture_layout import lay_out_cells

#: On the scale "ratio", 20 stands for 20 times the usual, and -20 for a twentieth of it.
ChartScale = Literal["auto", "linear", "log", "ratio"]

LONGEST_LABEL = 28
_MOST_STEP_TICKS = 8
#: A curve has a log scale if its median would otherwise lie in the lowest twentieth.
_FLATTENED = 20
#: Colour is strongest at the greatest ratio, or at these bounds: noise stays pale, and a blow-up
#: does not hide all else.
_LEAST_REACH, _MOST_REACH = 10.0, 1000.0


def lay_out_chart_figure(
    values: Array,
    low: Array | None,
    row_labels: Sequence[str] | None,
    steps_per_column: int,
    marks: Sequence[tuple[Index, str]],
    scale: ChartScale,
    label_width: int = 0,
) -> FigureDocument:
    """The picture of `lay_out_chart`, which describes the arguments."""
    *rows, columns = values.shape
    shape = (*rows, columns * steps_per_column)
    tiling = Tiling(shape, (*[1] * len(rows), steps_per_column), 0 if rows else None, len(rows))
    grid = _grid_of(values, values if low is None else low)
    chosen = _scale_of(grid, scale)
    row_axes = (_row_axis(length, row_labels, label_width) for length in rows)
    axes = (*row_axes, _step_axis(shape[-1]))
    figure = lay_out_cells(Overview(tiling, grid), chosen, axes, "chart")
    ends, caption = figure.scale_ends, "→ step"
    if chosen and scale == "ratio":
        below, above = -max(chosen.low, chosen.least), min(chosen.high, chosen.greatest)
        ends = f"÷{format_statistic(max(below, 1), 2)}", f"×{format_statistic(max(above, 1), 2)}"
    elif chosen and chosen.floor:
        caption += " · log scale"
    if marks:
        caption += " · ring: a finding"
    if not rows:
        ends = ends[0].rjust(label_width), ends[1].rjust(label_width)
    rings = [Ring((0, at[0] if rows else 0, at[-1]), printable(text), "nan") for at, text in marks]
    marked = {ring.cell for ring in rings}
    rings += [ring for ring in figure.rings if ring.cell not in marked]
    return replace(figure, rings=tuple(rings), scale_ends=ends, caption=(caption,), dimmed=False)


def _scale_of(grid: Grid, choice: ChartScale) -> Scale | None:
    """Unlike that of a tensor, it holds every value: a spike is what the reader looks for."""
    highs, lows = (side[~np.isnan(side)] for side in (grid.high, grid.low))
    if not highs.size:
        return None
    least, greatest = float(lows.min()), float(highs.max())
    if choice == "ratio":
        reach = min(max(-least, greatest, _LEAST_REACH), _MOST_REACH)
        reach = float(f"{reach:.0e}") if reach < _MOST_REACH else reach
        low, high = -reach if least < 0 else 0.0, reach if greatest > 0 else 0.0
        return Scale(low, high, least, greatest, floor=1.0)
    positive = lows[lows > 0]
    is_flattened = greatest / _FLATTENED > np.median(highs)
    if least >= 0 and positive.size and (choice == "log" or (choice == "auto" and is_flattened)):
        floor = float(positive.min())
        return Scale(0.0, greatest, least, greatest, floor=min(floor, greatest / 10))
    return Scale(min(least, 0.0), max(greatest, 0.0), least, greatest)


def _grid_of(high: Array, low: Array) -> Grid:
    ends = np.stack([np.ma.filled(np.ma.asarray(end, np.float64), 0.0) for end in (low, high)])
    found = ((NAN, np.isnan(ends)), (POSITIVE_INF, ends == np.inf), (NEGATIVE_INF, ends == -np.inf))
    flags = np.asarray(sum(bit * where.any(axis=0) for bit, where in found), np.uint8)
    hidden = np.stack([np.ma.getmaskarray(low), np.ma.getmaskarray(high)])
    ends[hidden | ~np.isfinite(ends)] = np.nan
    return Grid(np.fmin(*ends), np.fmax(*ends), flags, (0,) * high.ndim)


def _row_axis(length: int, labels: Sequence[str] | None, width: int) -> AxisLabels:
    """A long label keeps its end, which is what tells the paths of modules apart."""
    texts = [printable(label) for label in labels or map(str, range(length))]
    short = (t if len(t) <= LONGEST_LABEL else "…" + t[1 - LONGEST_LABEL :] for t in texts)
    ticks = tuple(text.rjust(width) for text in short)
    return AxisLabels(None, ticks, ((0, ticks[0]), (length - 1, ticks[-1])), labelled=True)


def _step_axis(length: int) -> AxisLabels:
    """Ticks at round numbers."""
    strides = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if length <= stride * _MOST_STEP_TICKS)
    return AxisLabels("step", None, tuple((at, str(at)) for at in range(0, length, stride)))
