"""Decides what the display of a comparison says."""

from __future__ import annotations

import math
from dataclasses import replace

from ...comparison.snapshot import CollectionComparison, ComparisonSnapshot, TensorComparison
from ...options import Options
from ...tensors.metadata import Metadata
from ...tensors.tiling import Tiling
from ..line import Span, line_text, linked
from ..pictures.layout import axis_title, lay_out_figure
from .document import ComparisonDocument, ComparisonFigures
from .facts import facts, verdict
from .tables import mismatch_table, pair_table

#: For so few values, the digits of the mismatches matter more than the pictures.
_FEW_VALUES = 64


def lay_out_comparison(snapshot: ComparisonSnapshot, options: Options) -> ComparisonDocument:
    word, summary = verdict(snapshot)
    document = ComparisonDocument(
        Span(word, "nan" if snapshot.mismatched else "strong"), summary, tuple(facts(snapshot))
    )
    if isinstance(snapshot, CollectionComparison):
        pictured = snapshot.pictured
        figures = _figures(pictured, pictured.path) if pictured else None
        return replace(document, pairs=pair_table(snapshot), figures=figures)
    figures = _figures(snapshot, None)
    if figures:
        with_links = (replace(fact, line=linked(line_text(fact.line))) for fact in document.facts)
        document = replace(document, facts=tuple(with_links))
    is_small = snapshot.difference is not None and snapshot.difference.size <= _FEW_VALUES
    return replace(
        document,
        mismatches=mismatch_table(snapshot),
        mismatches_open=is_small or not figures,
        figures=figures,
    )


def _figures(pair: TensorComparison, path: str | None) -> ComparisonFigures | None:
    pictures, actual, expected = pair.pictures, pair.actual, pair.expected
    if not (pictures and isinstance(actual, Metadata) and isinstance(expected, Metadata)):
        return None
    # On one scale, the levels are whole numbers only if both sides hold nothing else.
    both = actual if actual.kind == expected.kind else replace(actual, kind="float")
    return ComparisonFigures(
        lay_out_figure(pictures.actual, pictures.scale, both, size="third"),
        lay_out_figure(pictures.expected, pictures.scale, both, size="third"),
        lay_out_figure(pictures.error, pictures.error_scale, both, size="third"),
        _caption(pictures.error.tiling, actual),
        (actual.kind, expected.kind),
        actual.axis_names,
        path,
    )


def _caption(tiling: Tiling, metadata: Metadata) -> str:
    """Which axis of the pictures runs which way, and what a cell stands for."""
    drawn = [("↓", tiling.rows), ("→", tiling.columns)]
    said = [f"{way} {axis_title(metadata, axis)}" for way, axis in drawn if axis is not None]
    if (pooled := math.prod(tiling.steps)) > 1:
        said.append(f"each cell keeps the extremes of up to {pooled:,} values")
    if metadata.kind == "complex":
        said.append("values are magnitudes")
    return " · ".join(said)
