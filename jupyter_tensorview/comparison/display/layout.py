"""Decides what the display of a comparison says."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from ...document.line import Span
from ...document.report import ByMedium, Headline, Paragraph, Report, ReportBlock, Section
from ...options import Options
from ...tensors.metadata import Metadata
from ...tensors.pictures.picture_layout import axis_title, lay_out_figure, lay_out_sides
from ..snapshot import ComparisonPictures, ComparisonSnapshot, TensorComparison
from ..verdict import ItemVerdict
from .block import ComparedBlock, ComparisonFigures
from .facts import collection_facts, fact_table, tensor_facts
from .headline import collection_headline, tensor_headline
from .tables import mismatch_table, pair_table

#: For so few values, the digits of the mismatches matter more than the pictures.
_FEW_VALUES = 64


def lay_out_comparison(snapshot: ComparisonSnapshot, options: Options) -> Report:
    if isinstance(snapshot, TensorComparison):
        return Report((*lay_out_pair(snapshot).blocks, *_details(snapshot.judged, options)))
    pictured, pairs = snapshot.pictured, pair_table(snapshot)
    block = ComparedBlock(
        (fact_table(collection_facts(snapshot)), *([pairs] if pairs else [])),
        _figures(pictured.pair, pictured.path) if pictured else None,
        given=snapshot.given,
    )
    others = (*snapshot.other_differences.first, *snapshot.other_uncompared.first)
    return Report((_headline(*collection_headline(snapshot)), block, *_details(others, options)))


def lay_out_pair(pair: TensorComparison, path: str | None = None) -> Report:
    """Two tensors. With a `path`, they are entries of two collections."""
    figures, mismatches = _figures(pair, path), mismatch_table(pair)
    below: tuple[ReportBlock, ...] = ()
    if mismatches and pair.difference:
        is_open = pair.difference.size <= _FEW_VALUES or not figures
        folded = Section((Span("first mismatches", "faint"),), (mismatches,), open=is_open)
        below = (ByMedium(text=(mismatches,), rich=(folded,)),)
    block = ComparedBlock((fact_table(tensor_facts(pair)),), figures, below)
    return Report((_headline(*tensor_headline(pair)), block))


def _headline(verdict: Span, sentence: str) -> ReportBlock:
    """Where there is emphasis, a tick stands for the lack of red."""
    ticked = Span(f"✓ {verdict.text}", "strong") if verdict.tone == "strong" else verdict
    return ByMedium(
        text=(Paragraph((verdict, ": ", sentence)),), rich=(Headline((ticked, " ", sentence)),)
    )


def _details(verdicts: Iterable[ItemVerdict], options: Options) -> list[ReportBlock]:
    return [block for each in verdicts if each.details for block in each.details(options)]


def _figures(pair: TensorComparison, path: str | None) -> ComparisonFigures | None:
    pictures, actual, expected = pair.pictures, pair.actual, pair.expected
    if not (pictures and isinstance(actual, Metadata) and isinstance(expected, Metadata)):
        return None
    # On one scale, the levels are whole numbers only if both sides hold nothing else.
    both = actual if actual.kind == expected.kind else replace(actual, kind="float")
    if expected.tick_labels and expected.tick_labels != actual.tick_labels:
        both = replace(both, tick_labels=())  # which would be untrue of expected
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
