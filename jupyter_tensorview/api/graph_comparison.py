"""The result of ``tv.compare`` for two graphs."""

from __future__ import annotations

from collections.abc import Iterator

from ..collections.torch_modules import is_module_class
from ..comparison.graphs.diff import GraphDiff, diff_graphs
from ..comparison.graphs.display import lay_out_graph_diff
from ..graphs.readers.registry import read_graph
from ..options import get_options
from ..tensors.floating import allowing_underflow
from ..tensors.source import Index
from ..view import Capture, View


class GraphComparison(View):
    """What changed between two graphs. It is true if neither a statement nor a weight did."""

    _snapshot: GraphDiff

    def __init__(self, diff: GraphDiff, *, of_modules: bool) -> None:
        super().__init__(Capture(diff, lay_out_graph_diff), get_options())
        self._of_modules = of_modules

    @property
    def mismatched(self) -> int:
        """How many statements differ. One that replaces another counts once.

        A scripted or fx module is also a collection of weights. Where two of them differ in nothing
        but the values of those, this counts the values, as it does for any two modules.
        """
        diff = self._snapshot
        if diff.mismatched or not self._of_modules:
            return diff.mismatched
        changed = diff.weights.changed
        return sum(each.change.values for each in changed if each.path == each.expected_path)

    @property
    def max_abs_error(self) -> float:
        """The largest change of any weight."""
        return max(self._errors(), default=(0.0, None))[0]

    @property
    def worst_index(self) -> tuple[str, Index] | None:
        """The path of the weight with that change, and its index."""
        return max(self._errors(), default=(0.0, None))[1]

    def __bool__(self) -> bool:
        return self._snapshot.matches

    def _errors(self) -> Iterator[tuple[float, tuple[str, Index]]]:
        for each in self._snapshot.weights.changed:
            if each.change.largest_error:
                error, index = each.change.largest_error
                yield error, (each.path, index)


def compare_graphs(actual: object, expected: object) -> GraphComparison:
    with allowing_underflow():
        diff = diff_graphs(read_graph(actual), read_graph(expected))
    of_modules = is_module_class(type(actual)) and is_module_class(type(expected))
    return GraphComparison(diff, of_modules=of_modules)
