"""Labels a picture: its panels, and the ticks of its rows and columns."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .canvas import CHARACTER, LINE, Canvas, label_of, width_of
from .document import AxisLabels, FigureDocument
from .mosaic import Mosaic

#: The least pixels for a cell that has a tick of its own.
TICKED_CELL = 11
_MOST_TIERS = 6


def label_mosaic(canvas: Canvas, mosaic: Mosaic, figure: FigureDocument) -> None:
    tiling = figure.tiling
    assert tiling.rows is not None
    rows, columns = figure.axes[tiling.rows], figure.axes[tiling.columns]
    if not figure.enlarged:
        if mosaic.count == 1 or mosaic.captioned:
            top = mosaic.extent(0) - mosaic.panel(0)
            _label_rows(canvas, rows, tiling.shape[tiling.rows], top, mosaic.panel(0))
        # Labels are repeated under each panel, and numbers are given once.
        count = mosaic.count if columns.labelled and mosaic.panels[0] == 1 else 1
        lefts = [panel * mosaic.pitch(1) for panel in range(count)]
        label_columns(canvas, columns, tiling.shape[tiling.columns], lefts, mosaic.panel(1))
    if mosaic.count > 1:
        _label_panels(canvas, mosaic, figure)


def label_columns(
    canvas: Canvas, axis: AxisLabels, length: int, lefts: list[int], width: int
) -> None:
    """Under the canvas, for `length` positions that take `width` pixels from each of `lefts`."""
    canvas.begin_group("columns")
    ticks = _ticks_that_fit(axis, length, width)
    if len(ticks) > 2 or (axis.labelled and len(ticks) == length):
        places = [left + (at + 0.5) * width / length for left in lefts for at, _ in ticks]
        _write_ticks(canvas, [text for _, text in ticks] * len(lefts), places, width / len(ticks))
        return
    first, last = label_of(ticks[0][1]), label_of(ticks[-1][1])
    canvas.write(first, 0, canvas.height + 2)
    if len(ticks) > 1:
        canvas.write(last, max(width, width_of(f"{first} {last}")), canvas.height + 2, align=1)


def _ticks_that_fit(axis: AxisLabels, length: int, pixels: int) -> Sequence[tuple[int, str]]:
    if axis.ticks and axis.has_tick_for_each and pixels >= length * TICKED_CELL:
        return list(enumerate(axis.ticks))
    is_crowded = len(axis.sparse) > 2 and pixels < len(axis.sparse) * TICKED_CELL
    return [axis.sparse[0], axis.sparse[-1]] if is_crowded else axis.sparse


def _label_rows(canvas: Canvas, axis: AxisLabels, length: int, top: int, height: int) -> None:
    canvas.begin_group("rows")
    ticks = _ticks_that_fit(axis, length, height)
    if len(ticks) == length and height >= length * TICKED_CELL:
        canvas.write_beside([text for _, text in ticks], top, height // length)
        return
    for position, text in ticks if height >= 2 * LINE else ticks[:1]:
        middle = (position + 0.5) * height / length if len(ticks) > 2 else position and height
        canvas.write_beside([text], top + max(min(middle - LINE / 2, height - LINE), 0))


def _write_ticks(canvas: Canvas, ticks: list[str], places: list[float], pitch: float) -> None:
    """The sanitizer allows no rotation, so labels that are wider than `pitch` hang in tiers."""
    labels = [label_of(tick, int(_MOST_TIERS * pitch / CHARACTER) - 1) for tick in ticks]
    tiers = math.ceil((max(map(width_of, labels)) + 4) / pitch)
    for column, (label, x) in enumerate(zip(labels, places, strict=True)):
        if tiers == 1:
            canvas.write(label, x, canvas.height + 2, align=0.5)
        else:  # stepping up to the right, a label crosses few of its neighbours' lines
            canvas.write_hanging(label, x, canvas.height, 2 + LINE * (tiers - 1 - column % tiers))


def _label_panels(canvas: Canvas, mosaic: Mosaic, figure: FigureDocument) -> None:
    def caption(places: list[tuple[str | None, str]], width: int) -> str:
        most = max(int(width / CHARACTER), 3)
        titled = ", ".join(f"{name or ''} {at}".strip() for name, at in places)
        return titled if len(titled) <= most else label_of(",".join(at for _, at in places), most)

    canvas.begin_group("panels")
    down, across = mosaic.panels
    if mosaic.captioned:
        for panel in range(mosaic.count):
            top, left = mosaic.corner(panel)
            text = caption(figure.panel_places(panel), mosaic.pitch(1) - 2)
            canvas.write(text, left, top - LINE - 1)
        return
    if mosaic.tabular:
        for panel in range(0, across, math.ceil(3 * CHARACTER / mosaic.pitch(1))):
            text = caption(figure.panel_places(panel)[-1:], mosaic.pitch(1) - 2)
            canvas.write(text, mosaic.corner(panel)[1], -LINE - 1)
    firsts = [figure.panel_places(band * across) for band in range(down)]
    lines = [caption(places[:-1] if mosaic.tabular else places, 100) for places in firsts]
    every = math.ceil(LINE / mosaic.pitch(0))
    y = (mosaic.panel(0) - every * mosaic.pitch(0)) / 2
    canvas.write_beside(lines[::every], y, every * mosaic.pitch(0), x=-canvas.left)
