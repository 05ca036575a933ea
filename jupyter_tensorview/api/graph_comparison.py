"""The result of ``tv.compare`` for two graphs."""

from __future__ import annotations

from ..adapters.graphs import read_graph
from ..comparison.programs.diff import GraphDiff, diff_graphs
from ..options import get_options
from ..render.graph_diff import lay_out_graph_diff
from ..tensors.floating import allowing_underflow
from ..view import Capture, View


class GraphComparison(View):
    """What changed between two graphs. It is true if neither a statement nor a weight did."""

    _snapshot: GraphDiff

    @property
    def mismatched(self) -> int:
        """How many statements differ. One that replaces another counts once."""
        return self._snapshot.mismatched

    def __bool__(self) -> bool:
        return self._snapshot.matches


def compare_graphs(actual: object, expected: object) -> GraphComparison:
    with allowing_underflow():
        diff = diff_graphs(read_graph(actual), read_graph(expected))
    return GraphComparison(Capture(diff, lay_out_graph_diff), get_options())
