"""Places worth naming: the top entries along a labelled axis, and lines that hold the outliers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .metadata import Metadata
from .overview import Overview
from .scan.scanner import real_values
from .source import Array, Block, Index, Source

#: Up to this many rows each get their top entries. Fewer labels than this are read at a glance.
_MOST_ROWS, _FEWEST_LABELS = 12, 5
_TOP, _TOP_OF_EACH = 5, 3
#: The most values that are read for one row or for one cell.
_MOST_READ = 2**20

_MOST_LINES, _SHORTEST_AXIS = 6, 16
#: An outlier is this many times farther from the centre than nine cells in ten reach. Where those
#: are scattered, the far outliers among them may still keep to a few lines.
_FACTORS = (3, 9, 27)
#: The share of the outlying cells that the named lines hold.
_HELD = 0.8
_CELLS_READ_IN_A_LINE = 4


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
    found = (_top_of_row(source, row, axis, count) for row in rows)
    return tuple(top for top in found if top.values)


def _top_of_row(source: Source, row: Index, axis: int, count: int) -> TopEntries:
    block = [slice(at, at + 1) for at in row]
    block[axis] = slice(0, source.shape[axis])
    values = _read_numbers(source, tuple(block)).ravel()
    ranked = np.flatnonzero(values > -np.inf)
    if ranked.size > count:
        ranked = ranked[values[ranked] >= np.partition(values[ranked], -count)[-count]]
    ranked = ranked[np.argsort(-values[ranked], kind="stable")][:count]
    indices = tuple((*row[:axis], at, *row[axis + 1 :]) for at in ranked.tolist())
    return TopEntries(axis, indices, tuple(values[ranked].tolist()))


def outlier_lines(source: Source, overview: Overview) -> tuple[OutlierLines, ...]:
    """The axes along which a few positions hold nearly all the outliers."""
    tiling, grid = overview.tiling, overview.grid
    if tiling.rows is None:
        return ()
    # A few thousand cells give the quantiles well enough.
    spacing = grid.low.size // 2000 | 1
    low, high = grid.low.ravel()[::spacing], grid.high.ravel()[::spacing]
    low, high = low[~np.isnan(low)], high[~np.isnan(low)]
    if not low.size:
        return ()
    with np.errstate(over="ignore"):
        centre = _quantile(low / 2 + high / 2, 0.5)
        usual = _quantile(np.maximum(high - centre, centre - low), 0.9)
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
    lines = [line for line in np.argsort(-counts, kind="stable")[:most] if counts[line] > 1]
    if tiling.shape[axis] < _SHORTEST_AXIS or counts[lines].sum() < _HELD * len(outlying):
        return None
    spans: dict[range, None] = {}
    for line in sorted(lines, key=lambda line: int(np.argmax(along == line))):
        for cell in outlying[along == line][:_CELLS_READ_IN_A_LINE].tolist():
            spans |= dict.fromkeys(_outlying_spans(source, overview, cell, axis, usual))
    more = len(spans) > _MOST_LINES or counts[lines].sum() < len(outlying)
    return OutlierLines(axis, tuple(spans)[:_MOST_LINES], bool(more)) if spans else None


def _outlying_spans(
    source: Source, overview: Overview, cell: list[int], axis: int, usual: tuple[float, float]
) -> list[range]:
    """Where along an axis the outliers of one cell are. The cell is read again to tell."""
    tiling = overview.tiling
    spans = [tiling.span(each, at) for each, at in enumerate(cell)]
    if len(spans[axis]) == 1 or tiling.pooled > _MOST_READ:
        return [spans[axis]]
    values = _read_numbers(source, tuple(slice(span.start, span.stop) for span in spans))
    outlying = np.isfinite(values) & ((values < usual[0]) | (values > usual[1]))
    return [spans[axis][at : at + 1] for at in np.unique(np.nonzero(outlying)[axis]).tolist()]


def _read_numbers(source: Source, block: Block) -> Array:
    """As float64, with NaN where a value is masked."""
    read = source.read(block)
    with np.errstate(all="ignore"):
        numbers = real_values(np.ma.getdata(read)).astype(np.float64)
    return np.where(np.ma.getmaskarray(read), np.nan, numbers)


def _quantile(values: Array, share: float) -> float:
    at = int(values.size * share)
    return float(np.partition(values, at)[at])
