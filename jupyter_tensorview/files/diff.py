"""What two files are compared by besides their tensors: their metadata and their graphs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..comparison.display.layout import lay_out_comparison
from ..comparison.graphs.diff import GraphDiff, diff_graphs
from ..comparison.graphs.display import lay_out_graph_diff
from ..comparison.graphs.weights import WeightsDiff
from ..comparison.snapshot import CollectionComparison
from ..document.report import Embedded, Report
from ..graphs.readers.registry import read_graph
from ..options import Options
from .stored import FileContents

if TYPE_CHECKING:
    from ..document.base import Document


def with_metadata_and_graphs(
    found: CollectionComparison, actual: FileContents, expected: FileContents
) -> tuple[CollectionComparison, Callable[[CollectionComparison, Options], Document]]:
    """The comparison of two files' entries, completed, and its layout.

    Files of different formats are compared by their entries alone.
    """
    if actual.format_name != expected.format_name:
        return found, lay_out_comparison
    ours, theirs = actual.metadata, expected.metadata
    # By repr, under which a NaN equals itself.
    keys = [key for key in {**ours, **theirs} if repr(ours.get(key)) != repr(theirs.get(key))]
    found = replace(found, metadata_keys=tuple(keys))
    if actual.graph is None or expected.graph is None:
        return found, lay_out_comparison
    diff = diff_graphs(read_graph(actual.graph), read_graph(expected.graph))
    if not diff.mismatched:
        return found, lay_out_comparison
    found = replace(
        found, mismatched=found.mismatched + diff.mismatched, statements=diff.mismatched
    )
    without_weights = replace(diff, weights=WeightsDiff(0, 0, (), (), ()))  # the table has them
    return found, partial(_lay_out_with_graphs, without_weights)


def _lay_out_with_graphs(diff: GraphDiff, found: CollectionComparison, options: Options) -> Report:
    table = Embedded(lay_out_comparison(found, options))
    return Report((table, *lay_out_graph_diff(diff, options).blocks))
