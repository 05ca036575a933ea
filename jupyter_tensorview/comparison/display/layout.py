"""Decides what the display of a comparison says."""

from __future__ import annotations

import math
from dataclasses import replace

from ...options import Options
from ...tensors.metadata import Metadata
from ...tensors.pictures.picture_layout import axis_title, lay_out_figure, lay_out_sides
from ..snapshot import ComparisonPictures, ComparisonSnapshot, TensorComparison
from .document import ComparisonDocument, ComparisonFigures
from .facts import collection_facts, tensor_facts
from .headline import collection_headline, tensor_headline
from .tables import mismatch_table, pair_table

#: For so few values, the digits of the mismatches matter more than the pictures.
_FEW_VALUES = 64


def lay_out_comparison(snapshot: ComparisonSnapshot, options: Options) -> ComparisonDocument:
    if isinstance(snapshot, TensorComparison):
        return lay_out_pair(snapshot)
    pictured = snapshot.pictured
    return ComparisonDocument(
        *collection_headline(snapshot),
        tuple(collection_facts(snapshot)),
        pairs=pair_table(snapshot),
        figures=_figures(pictured.pair, pictured.path) if pictured else None,
        given=snapshot.given,
    )


def lay_out_pair(pair: TensorComparison, path: str | None = None) -> ComparisonDocument:
    """Two tensors. With a `path`, they are entries of two collections."""
    figures = _figures(pair, path)
    is_small = pair.difference is not None and pair.difference.size <= _FEW_VALUES
    return ComparisonDocument(
        *tensor_headline(pair),
        tuple(tensor_facts(pair)),
        mismatches=mismatch_table(pair),
        mismatches_open=is_small or not figures,
        figures=figures,
    )


def _figures(pair: TensorComparison, path: str | None) -> ComparisonFigures | None:
    pictures, actual, expected = pair.pictures, pair.actual, pair.expected
    if not (pictures and isinstance(actual, Metadata) and isinstance(expected, Metadata)):
        return None
    # On one scale, the levels are whole numbers only if both sides hold nothing else.
    both = actual if actual.kind == expected.kind else replace(actual, kind="float")
    error = lay_out_figure(pictures.error, pictures.error_scale, both, size="third")
    if not (pictures.error_scale and pictures.error_scale.greatest):
        error = replace(error, has_colour_bar=False)
    return ComparisonFigures(
        *lay_out_sides(
            pictures.actual, pictures.expected, pictures.scale, both, not pictures.sampled
        ),
        error,
        _caption(pictures, actual),
        (actual.kind, expected.kind),
        actual.axis_names,
        path,
    )


def _caption(pictures: ComparisonPictures, metadata: Metadata) -> str:
    """Which axis of the pictures runs which way, and what a cell stands for."""
    tiling = pictures.error.tiling
    drawn = [("↓", tiling.rows), ("→", tiling.columns)]
    said = [f"{way} {axis_title(metadata, axis)}" for way, axis in drawn if axis is not None]
    if (pooled := math.prod(tiling.steps)) > 1:
        said.append(f"a cell of the error is the largest of up to {pooled:,}")
    if pictures.sampled:
        said.append("actual and expected are drawn from a sample")
    if metadata.kind == "complex":
        said.append("values are magnitudes")
    return " · ".join(said)
