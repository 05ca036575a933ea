"""Labels a mosaic: its panels, and the extents or ticks of its rows and columns."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .canvas import CHARACTER, LINE, Canvas, label_of, width_of
from .document import FigureDocument
from .mosaic import Mosaic

#: The least pixels for a cell that has a tick of its own.
TICKED_CELL = 11
MOST_TICKS = 48
_MOST_TIERS = 6


def ticks_along(figure: FigureDocument, axis: int | None) -> tuple[str, ...] | None:
    """The labels of an axis, if there are few enough to show them all."""
    ticks = None if axis is None else figure.axes[axis].ticks
    return ticks if ticks and len(ticks) <= MOST_TICKS else None


def _cell_name(figure: FigureDocument, axis: int, cell: int) -> str:
    """A position's label or number, or a slice where the cell pools several."""
    span, ticks = figure.tiling.span(axis, cell), figure.axes[axis].ticks
    if len(span) > 1:
        return f"{span.start}:{span.stop}"
    return label_of(ticks[span.start]) if ticks else str(span.start)


def label_mosaic(canvas: Canvas, mosaic: Mosaic, figure: FigureDocument) -> None:
    tiling = figure.tiling
    assert tiling.rows is not None
    bottom = mosaic.extent(0)
    rows, columns = (ticks_along(figure, a) for a in (tiling.rows, tiling.columns))
    if rows and mosaic.cell[0] >= TICKED_CELL:
        for band in range(mosaic.panels[0]):
            canvas.write_beside(list(map(label_of, rows)), band * mosaic.pitch(0), mosaic.cell[0])
    elif mosaic.count == 1 or mosaic.captioned:
        first, last = figure.axes[tiling.rows].ends
        canvas.write_beside([first], bottom - mosaic.panel(0))
        if mosaic.panel(0) >= 2 * LINE:
            canvas.write_beside([last], bottom - LINE)
    if columns and mosaic.cell[1] >= TICKED_CELL:
        write_ticks(canvas, columns, mosaic.cell[1], bottom)
    else:
        write_extent(canvas, figure.axes[tiling.columns].ends, mosaic.panel(1), bottom)
    if mosaic.count > 1:
        _label_panels(canvas, mosaic, figure)


def write_extent(canvas: Canvas, ends: tuple[str, str], width: int, y: int) -> None:
    first, last = ends
    canvas.write(first, 0, y + 2)
    if last != first:
        canvas.write(last, max(width, width_of(f"{first} {last}")), y + 2, align=1)


def write_ticks(canvas: Canvas, ticks: Sequence[str], pitch: int, y: int) -> None:
    """A label for each column. The sanitizer allows no rotation, so long ones hang in tiers."""
    labels = [label_of(tick, int(_MOST_TIERS * pitch / CHARACTER) - 1) for tick in ticks]
    tiers = math.ceil((max(map(width_of, labels)) + 4) / pitch)
    for column, label in enumerate(labels):
        middle = (column + 0.5) * pitch
        if tiers == 1:
            canvas.write(label, middle, y + 2, align=0.5)
        else:  # stepping up to the right, a label crosses few of its neighbours' lines
            canvas.write_hanging(label, middle, y, 2 + LINE * (tiers - 1 - column % tiers))


def _label_panels(canvas: Canvas, mosaic: Mosaic, figure: FigureDocument) -> None:
    tiling = figure.tiling

    def names(panel: int) -> list[tuple[int, str]]:
        along = zip(tiling.panel_axes, tiling.panel_cell(panel), strict=True)
        return [(a, _cell_name(figure, a, at)) for a, at in along if tiling.cells[a] > 1]

    def caption(named: list[tuple[int, str]], width: int) -> str:
        most = max(int(width / CHARACTER), 3)
        titled = ", ".join(f"{figure.axes[a].name or ''} {n}".strip() for a, n in named)
        return titled if len(titled) <= most else label_of(",".join(n for _, n in named), most)

    down, across = mosaic.panels
    if mosaic.captioned:
        for panel in range(mosaic.count):
            top, left = mosaic.corner(panel)
            canvas.write(caption(names(panel), mosaic.pitch(1)), left, top - LINE - 1)
        return
    if mosaic.tabular:
        for panel in range(0, across, math.ceil(3 * CHARACTER / mosaic.pitch(1))):
            text = caption(names(panel)[-1:], mosaic.pitch(1) - 2)
            canvas.write(text, mosaic.corner(panel)[1], -LINE - 1)
    firsts = [names(band * across) for band in range(down)]
    lines = [caption(named[:-1] if mosaic.tabular else named, 100) for named in firsts]
    every = math.ceil(LINE / mosaic.pitch(0))
    y = (mosaic.panel(0) - every * mosaic.pitch(0)) / 2
    canvas.write_beside(lines[::every], y, every * mosaic.pitch(0), x=-canvas.left)
