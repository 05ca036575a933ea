"""A whole tensor in a bounded number of cells."""

from __future__ import annotations

from dataclasses import dataclass

from .scan.grid import Grid
from .source import Array
from .tiling import Tiling


@dataclass(frozen=True, eq=False)
class Overview:
    tiling: Tiling
    #: Its arrays have the shape `tiling.cells`.
    grid: Grid

    def panels(self) -> Grid:
        """The cells by panel, row and column, and then by channel in an image."""
        return self.grid.mapped(self.by_panel)

    def by_panel(self, array: Array) -> Array:
        """An array of the shape `tiling.cells`, arranged as `panels` arranges the grid."""
        tiling = self.tiling
        drawn = [tiling.rows, tiling.columns]
        if tiling.channels is not None:
            drawn.append(tiling.channels)
        order = [*tiling.panel_axes, *(axis for axis in drawn if axis is not None)]
        shape = [-1, *(1 if axis is None else tiling.cells[axis] for axis in drawn)]
        return array.transpose(order).reshape(shape)

    def coarsened(self, factor: int) -> Overview:
        """With `factor` cells made into one, down and across."""
        tiling = self.tiling
        drawn = (tiling.rows, tiling.columns)
        factors = tuple(factor if axis in drawn else 1 for axis in range(len(tiling.shape)))
        return Overview(tiling.coarsened(factors), self.grid.pooled(factors))
