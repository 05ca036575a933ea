"""Picks the rows that stand out, which a table that is cut must keep."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..tensors.analysis import Analysis
from ..tensors.scan.moments import Moments
from .snapshot import Row
from .tree import Leaf

#: A row stands out if it is among this many highest by a measure, at this many times the median.
_HIGHEST, _FAR = 3, 4
#: The largest magnitude is named above the table if it is this many times that of nearly all rows.
_VERY_FAR = 100
_FEWEST_TO_COMPARE = 16


def outstanding(rows: Mapping[Leaf, Row]) -> tuple[set[Leaf], Row | None]:
    """The rows with far the largest, smallest or most isolated values, gradients or size.

    With them comes the row with the largest magnitude, if that dwarfs those of nearly all others.
    """
    leaves = [leaf for leaf, row in rows.items() if row.same_as is None]
    measures = np.array([_measures(rows[leaf]) for leaf in leaves], np.float64)
    found, largest = set[Leaf](), None
    for column, values in enumerate(measures.T):
        ranked = np.argsort(-values, kind="stable")[: np.count_nonzero(~np.isnan(values))].tolist()
        falling = values[ranked].tolist()
        if not ranked:
            continue
        usual = falling[len(falling) // 2]
        highest = zip(ranked[:_HIGHEST], falling, strict=False)
        found |= {leaves[at] for at, value in highest if value > _FAR * usual}
        if column == 0 and falling[0] > usual:  # the first row that sorting by magnitude would give
            found.add(leaves[ranked[0]])
            high = falling[len(falling) // 20 + 1]
            if len(falling) >= _FEWEST_TO_COMPARE and falling[0] > _VERY_FAR * high > 0:
                largest = rows[leaves[ranked[0]]]
    return found, largest


def _measures(row: Row) -> tuple[float | None, ...]:
    """A float's magnitude and its inverse, an integer's, a spike, the gradient's, and the size."""
    moments, kind = _moments(row.analysis), row.metadata.kind
    magnitude = _magnitude(moments)
    # Indices and step counts are large by nature, so they are ranked apart.
    of_floats = magnitude if kind in ("float", "complex") else None
    spike = None
    if moments and moments.std:
        spike = float(max(moments.high - moments.mean, moments.mean - moments.low) / moments.std)
    return (
        of_floats,
        None if of_floats is None else 1 / max(of_floats, 1e-300),
        magnitude if kind == "int" else None,
        spike,
        _magnitude(_moments(row.gradient_analysis)),
        row.metadata.nbytes,
    )


def _moments(analysis: Analysis | None) -> Moments | None:
    return analysis.statistics.moments if analysis else None


def _magnitude(moments: Moments | None) -> float | None:
    return float(max(-moments.low, moments.high)) if moments else None
