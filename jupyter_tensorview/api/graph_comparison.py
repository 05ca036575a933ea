"""The result of ``tv.compare`` for two graphs."""

from __future__ import annotations

from ..comparison.graphs.diff import GraphDiff, diff_graphs
from ..comparison.graphs.display import lay_out_graph_diff
from ..comparison.verdict import Verdict
from ..graphs.readers.registry import read_pair
from ..options import get_options
from ..tensors.floating import allowing_underflow
from ..tensors.source import Index
from ..view import Capture, View


class GraphComparison(View):
    """What changed between two graphs. It is true only if they compute the same."""

    _snapshot: GraphDiff

    @property
    def _verdict(self) -> Verdict:
        """A match, a mismatch, or incomplete if something could not be compared."""
        return self._snapshot.verdict

    @property
    def mismatched(self) -> int:
        """How many statements differ. One that replaces another counts once."""
        return self._snapshot.mismatched

    @property
    def max_abs_error(self) -> float:
        """The largest change of any weight or constant."""
        largest = self._snapshot.weights.largest_error
        return largest[0] if largest else 0.0

    @property
    def worst_index(self) -> tuple[str, Index] | None:
        """The path of the weight with that change, and its index."""
        largest = self._snapshot.weights.largest_error
        return largest[1:] if largest else None

    def __bool__(self) -> bool:
        return bool(self._verdict)


def compare_graphs(
    actual: object, expected: object, rtol: float | None = None, atol: float | None = None
) -> GraphComparison:
    with allowing_underflow():
        diff = diff_graphs(*read_pair(actual, expected), (rtol, atol))
    return GraphComparison(Capture(diff, lay_out_graph_diff), get_options())
