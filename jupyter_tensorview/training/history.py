"""The values of every series at every step, in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..tensors.source import Array
from .baselines import ENOUGH
from .measurements import Measurements, Series
from .roles import role_of

COLUMNS = 256


@dataclass(frozen=True, eq=False)
class HistorySnapshot:
    series: tuple[Series, ...]
    #: Series by columns: the least and the greatest value, masked where none was measured.
    low: Array
    high: Array
    steps_per_column: int
    #: Whether no series that speaks of the training has enough values to be judged.
    is_sparse: bool


class History:
    """Keeps the range of each series over each column of steps, so that no spike is lost.

    When the columns are full, neighbours merge. A NaN takes over its column.
    """

    def __init__(self) -> None:
        self._ranges: dict[Series, tuple[list[float], list[float]]] = {}
        self._steps_per_column = 1
        self._steps = 0

    def add(self, measurements: Measurements) -> None:
        self._steps = max(self._steps, measurements.step + 1)
        while self._steps > COLUMNS * self._steps_per_column:
            self._merge_columns()
        column = measurements.step // self._steps_per_column
        for series, value in measurements.values.items():
            if series not in self._ranges:
                self._ranges[series] = [math.inf] * COLUMNS, [-math.inf] * COLUMNS
            low, high = self._ranges[series]
            if value < low[column] or value != value:
                low[column] = value
            if value > high[column] or value != value:
                high[column] = value

    def has_moved(self, module: str) -> bool:
        """Whether any update of this module's weights has been other than 0."""
        _, high = self._ranges.get(Series("update", module), ([], [0.0]))
        return max(high) > 0

    def snapshot(self) -> HistorySnapshot:
        used = math.ceil(self._steps / self._steps_per_column)
        ranges = np.array(list(self._ranges.values())).reshape(-1, 2, COLUMNS)[:, :, :used]
        empty = ranges[:, 0] > ranges[:, 1]
        low, high = (np.ma.masked_array(ranges[:, side], empty) for side in (0, 1))
        series = tuple(self._ranges)
        judged = [role_of(each) != "aside" for each in series]
        is_sparse = bool(high.count(axis=1)[judged].max(initial=0) < ENOUGH)
        return HistorySnapshot(series, low, high, self._steps_per_column, is_sparse)

    def _merge_columns(self) -> None:
        self._steps_per_column *= 2
        for low, high in self._ranges.values():
            low[:] = np.minimum(low[::2], low[1::2]).tolist() + [math.inf] * (COLUMNS // 2)
            high[:] = np.maximum(high[::2], high[1::2]).tolist() + [-math.inf] * (COLUMNS // 2)
