"""A measure over the steps of a run: a curve, or a map with a labelled row for each thing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...document.words import printable
from ...options import ScaleOption
from ..overview import Overview
from ..scale import log_scale_of, scale_of, spans_decades
from ..scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid
from ..source import Array, Index
from ..tiling import Tiling
from .document import AxisLabels, FigureDocument, Ring
from .picture_layout import lay_out_cells

_LONGEST_LABEL = 40
_MOST_STEP_TICKS = 8


def lay_out_chart_figure(
    values: Array,
    low: Array | None,
    row_labels: Sequence[str] | None,
    steps_per_column: int,
    marks: Sequence[tuple[Index, str]],
    scale: ScaleOption,
) -> FigureDocument:
    """See `tensor.layout.lay_out_chart`."""
    *rows, columns = values.shape
    shape = (*rows, columns * steps_per_column)
    tiling = Tiling(shape, (*[1] * len(rows), steps_per_column), 0 if rows else None, len(rows))
    grid = _grid_of(values, values if low is None else low)
    finite = grid.high[~np.isnan(grid.high)]
    is_log = scale == "log" or (scale == "auto" and (finite >= 0).all() and spans_decades(finite))
    chosen = (log_scale_of(grid) if is_log else None) or scale_of(grid)
    axes = (*(_row_axis(length, row_labels) for length in rows), _step_axis(shape[-1]))
    figure = lay_out_cells(Overview(tiling, grid), chosen, axes, "chart")
    rings = [Ring((0, at[0] if rows else 0, at[-1]), printable(text), "nan") for at, text in marks]
    caption = "→ step" + " · values on a log scale" * bool(chosen and chosen.floor)
    return replace(figure, rings=(*rings, *figure.rings), caption=(caption,), dimmed=False)


def _grid_of(high: Array, low: Array) -> Grid:
    ends = np.stack([np.ma.filled(np.ma.asarray(end, np.float64), 0.0) for end in (low, high)])
    found = ((NAN, np.isnan(ends)), (POSITIVE_INF, ends == np.inf), (NEGATIVE_INF, ends == -np.inf))
    flags = np.asarray(sum(bit * where.any(axis=0) for bit, where in found), np.uint8)
    hidden = np.stack([np.ma.getmaskarray(low), np.ma.getmaskarray(high)])
    ends[hidden | ~np.isfinite(ends)] = np.nan
    return Grid(np.fmin(*ends), np.fmax(*ends), flags, (0,) * high.ndim)


def _row_axis(length: int, labels: Sequence[str] | None) -> AxisLabels:
    """A long label keeps its end, which is what tells the paths of modules apart."""
    texts = [printable(label) for label in labels or map(str, range(length))]
    ticks = tuple(t if len(t) <= _LONGEST_LABEL else "…" + t[1 - _LONGEST_LABEL :] for t in texts)
    return AxisLabels(None, ticks, ((0, ticks[0]), (length - 1, ticks[-1])), labelled=True)


def _step_axis(length: int) -> AxisLabels:
    """Ticks at round numbers."""
    strides = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if length <= stride * _MOST_STEP_TICKS)
    return AxisLabels("step", None, tuple((at, str(at)) for at in range(0, length, stride)))
