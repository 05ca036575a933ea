"""What a scan is asked for, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..source import Array, Index
from .grid import Grid, merge_grids
from .statistics import Statistics


@dataclass(frozen=True)
class ScanRequest:
    """What to gather besides the moments and the counts of zeros, NaN and inf."""

    #: For a grid: how many values along each axis share a cell.
    steps: Index | None = None
    #: For a histogram: about how many values to pick, evenly.
    picks: int = 0
    #: Whether to count and locate values below zero.
    negatives: bool = False
    #: Whether to locate the least and the greatest value.
    extremes: bool = False
    #: Whether six digits of the mean and std will do. That halves the time for float32.
    rough: bool = False
    #: False if only the grid is wanted. The result's statistics must then be ignored.
    statistics: bool = True


@dataclass(frozen=True, eq=False)
class ScanResult:
    """The result of a scan. Its size does not depend on the size of the tensor."""

    statistics: Statistics
    grid: Grid | None = None
    #: Finite values, picked evenly.
    picks: Array | None = None

    @property
    def exact(self) -> bool:
        return self.statistics.exact


def merge_results(parts: Sequence[ScanResult]) -> ScanResult:
    if len(parts) == 1:
        return parts[0]
    grids = [part.grid for part in parts if part.grid]
    picks = [part.picks for part in parts if part.picks is not None]
    return ScanResult(
        sum((part.statistics for part in parts), Statistics()),
        merge_grids(grids) if grids else None,
        np.concatenate(picks) if picks else None,
    )
