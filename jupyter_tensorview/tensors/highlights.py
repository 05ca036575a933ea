"""Places worth naming: the top entries along a labelled axis, and lines that hold the outliers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .metadata import Metadata
from .overview import Overview
from .scale import Scale
from .scan.host_block import real_values
from .source import Array, Block, Index, Source
from .tiling import Tiling

#: Up to this many rows each get their top entries. Fewer labels than this are read at a glance.
_MOST_ROWS, _FEWEST_LABELS = 12, 5
_TOP, _TOP_OF_EACH = 5, 3
#: The most values that are read again, for one row or for all the outlying cells.
_MOST_READ = 2**20

_MOST_LINES, _SHORTEST_AXIS = 6, 16
#: An outlier is this many times farther from the centre than nine cells in ten reach. Where those
#: are scattered, the far outliers among them may still keep to a few lines.
_FACTORS = (3, 9, 27)
#: The share of the outlying cells that the named lines hold.
_HELD = 0.8
#: In each line.
_CELLS_READ = 4


@dataclass(frozen=True)
class TopEntries:
    """The greatest values of one line along a labelled axis, the greatest first."""

    axis: int
    indices: tuple[Index, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class OutlierLines:
    """The few positions along one axis that hold the outliers, the farthest first."""

    axis: int
    #: One position each, unless a cell was too large to read again.
    spans: tuple[range, ...]
    #: Whether more positions hold outliers than are listed.
    more: bool


def top_entries(
    source: Source, metadata: Metadata, greatest_at: Index | None
) -> tuple[TopEntries, ...]:
    """For scores over labels, such as logits. Of many rows, the one at `greatest_at` is taken."""
    shape = source.shape
    labelled = [axis for axis in range(len(shape)) if metadata.ticks(axis) and shape[axis] > 1]
    if metadata.kind != "float" or not labelled or 0 in shape:
        return ()
    axis = max(reversed(labelled), key=shape.__getitem__)
    # Two labelled axes of one length pair things, as attention does, and rank nothing.
    is_pairing = sum(shape[other] == shape[axis] for other in labelled) > 1
    is_scores = all(length == 1 for length in shape[axis + 1 :]) and not is_pairing
    if not is_scores or not _FEWEST_LABELS <= shape[axis] <= _MOST_READ:
        return ()
    rest = (*shape[:axis], 1, *shape[axis + 1 :])
    if math.prod(rest) <= _MOST_ROWS:
        rows = list(np.ndindex(rest))
    else:
        rows = [greatest_at] if greatest_at else []
    count = min(_TOP if len(rows) == 1 else _TOP_OF_EACH, (shape[axis] + 1) // 2)
    blocks = [
        tuple(slice(0, shape[axis]) if a == axis else slice(at, at + 1) for a, at in enumerate(row))
        for row in rows
    ]
    read = zip(rows, _read_numbers(source, blocks), strict=True)
    found = (_top_of_row(values.ravel(), row, axis, count) for row, values in read)
    return tuple(top for top in found if top.values)


def _top_of_row(values: Array, row: Index, axis: int, count: int) -> TopEntries:
    ranked = np.flatnonzero(values > -np.inf)
    if ranked.size > count:
        ranked = ranked[values[ranked] >= np.partition(values[ranked], -count)[-count]]
    ranked = ranked[np.argsort(-values[ranked], kind="stable")][:count]
    indices = tuple((*row[:axis], at, *row[axis + 1 :]) for at in ranked.tolist())
    return TopEntries(axis, indices, tuple(values[ranked].tolist()))


def outlier_lines(source: Source, overview: Overview, scale: Scale) -> tuple[OutlierLines, ...]:
    """The axes along which a few positions hold nearly all the outliers."""
    tiling, grid = overview.tiling, overview.grid
    if tiling.rows is None:
        return ()
    # A thousand cells give the quantiles well enough.
    spacing = grid.low.size // 1000 | 1
    low, high = grid.low.ravel()[::spacing], grid.high.ravel()[::spacing]
    low, high = low[~np.isnan(low)], high[~np.isnan(low)]
    if not low.size:
        return ()
    with np.errstate(over="ignore"):
        centre = _quantile(low / 2 + high / 2, 0.5)
        usual = _quantile(np.maximum(high - centre, centre - low), 0.9)
        if max(scale.greatest - centre, centre - scale.least) <= _FACTORS[0] * usual:
            return ()
        reaches = np.maximum(grid.high - centre, centre - grid.low)
    for limit in (factor * usual for factor in _FACTORS):
        outlying = np.argwhere(reaches > limit)
        if not (usual and len(outlying)):
            break
        outlying = outlying[np.argsort(-reaches[tuple(outlying.T)], kind="stable")]
        found = [
            _lines_along(source, overview, axis, outlying, (centre - limit, centre + limit))
            for axis in range(len(tiling.shape))
        ]
        if any(found):
            return tuple(filter(None, found))
    return ()


def _lines_along(
    source: Source, overview: Overview, axis: int, outlying: Array, usual: tuple[float, float]
) -> OutlierLines | None:
    """`outlying` has a row for each cell with an outlier, the farthest first."""
    tiling = overview.tiling
    along = outlying[:, axis]
    counts = np.bincount(along)
    most = min(_MOST_LINES, tiling.cells[axis] // 4)
    lines = [line for line in np.argsort(-counts, kind="stable")[:most] if counts[line]]
    # One cell makes no line, but is worth naming beside lines that hold the rest.
    in_lines = sum(counts[line] for line in lines if counts[line] > 1)
    if tiling.shape[axis] < _SHORTEST_AXIS or in_lines < _HELD * len(outlying):
        return None
    lines.sort(key=lambda line: int(np.argmax(along == line)))
    cells = [cell for line in lines for cell in outlying[along == line][:_CELLS_READ].tolist()]
    spans = tuple(dict.fromkeys(_outlying_spans(source, tiling, cells, axis, usual)))
    more = len(spans) > _MOST_LINES or counts[lines].sum() < len(outlying)
    return OutlierLines(axis, spans[:_MOST_LINES], bool(more)) if spans else None


def _outlying_spans(
    source: Source, tiling: Tiling, cells: list[list[int]], axis: int, usual: tuple[float, float]
) -> Iterator[range]:
    """Where along an axis the outliers of these cells are. They are read again to tell."""
    regions = [[tiling.span(each, at) for each, at in enumerate(cell)] for cell in cells]
    if tiling.steps[axis] == 1 or tiling.pooled * len(cells) > _MOST_READ:
        yield from (region[axis] for region in regions)
        return
    blocks = [tuple(slice(span.start, span.stop) for span in region) for region in regions]
    for region, values in zip(regions, _read_numbers(source, blocks), strict=True):
        outlying = np.isfinite(values) & ((values < usual[0]) | (values > usual[1]))
        for at in np.unique(np.nonzero(outlying)[axis]).tolist():
            yield region[axis][at : at + 1]


def _read_numbers(source: Source, blocks: list[Block]) -> Iterator[Array]:
    """In one transfer, as float64, with NaN where a value is masked."""
    for read in source.read_many(blocks):
        with np.errstate(all="ignore"):
            numbers = real_values(np.ma.getdata(read)).astype(np.float64)
        yield np.where(np.ma.getmaskarray(read), np.nan, numbers)


def _quantile(values: Array, share: float) -> float:
    at = int(values.size * share)
    return float(np.partition(values, at)[at])
