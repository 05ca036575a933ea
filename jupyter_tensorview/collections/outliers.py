"""Picks the rows that stand out, which a table that is cut must keep."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping

from ..tensors.analysis import Analysis
from .snapshot import Row
from .tree import Leaf

#: A row stands out if it is among this many highest by a measure, at this many times the median.
_HIGHEST, _FAR = 3, 4
#: The largest magnitude is named above the table if it is this many times that of nearly all rows.
_VERY_FAR = 100
_FEWEST_TO_COMPARE = 16


def _magnitude(analysis: Analysis | None) -> float | None:
    moments = analysis.statistics.moments if analysis else None
    return float(max(abs(moments.low), abs(moments.high))) if moments else None


def _float_magnitude(row: Row) -> float | None:
    # Indices and step counts are large by nature.
    return _magnitude(row.analysis) if row.metadata.kind in ("float", "complex") else None


def _smallness(row: Row) -> float | None:
    magnitude = _float_magnitude(row)
    return None if magnitude is None else 1 / max(magnitude, 1e-300)


def _spikiness(row: Row) -> float | None:
    """How many standard deviations the furthest value lies from the mean."""
    moments = row.analysis.statistics.moments if row.analysis else None
    if not moments or not moments.std:
        return None
    return float(max(moments.high - moments.mean, moments.mean - moments.low) / moments.std)


_MEASURES: tuple[Callable[[Row], float | None], ...] = (
    _float_magnitude,
    lambda row: _magnitude(row.analysis) if row.metadata.kind == "int" else None,
    _smallness,
    _spikiness,
    lambda row: _magnitude(row.gradient_analysis),
    lambda row: row.metadata.nbytes,
)


def _ranked(
    rows: Mapping[Leaf, Row], measure: Callable[[Row], float | None]
) -> list[tuple[float, Leaf]]:
    measured = ((measure(row), leaf) for leaf, row in rows.items() if row.same_as is None)
    known = [(value, leaf) for value, leaf in measured if value is not None]
    return sorted(known, key=lambda each: each[0], reverse=True)


def outstanding(rows: Mapping[Leaf, Row]) -> set[Leaf]:
    """The rows with far the largest, smallest or most isolated values, gradients or size."""
    found = set()
    for measure in _MEASURES:
        ranked = _ranked(rows, measure)
        usual = statistics.median_low(value for value, _ in ranked) if ranked else 0
        found |= {leaf for value, leaf in ranked[:_HIGHEST] if value > _FAR * usual}
        if measure is _float_magnitude:  # the first row that sorting by magnitude would give
            found |= {leaf for value, leaf in ranked[:1] if value > usual}
    return found


def far_largest(rows: Mapping[Leaf, Row]) -> Leaf | None:
    """The row with the largest magnitude, if that dwarfs the magnitudes of nearly all others."""
    ranked = _ranked(rows, _float_magnitude)
    if len(ranked) < _FEWEST_TO_COMPARE:
        return None
    (largest, leaf), (high, _) = ranked[0], ranked[len(ranked) // 20 + 1]
    return leaf if largest > _VERY_FAR * high > 0 else None
