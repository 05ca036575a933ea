"""Numbers the nodes of a function in running order, and records where each value is read."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from ..model import Expr, Node, Op, Value
from ..nodes import blocks_of, defined_by, operands_of
from ..walk import values_in


class Positions:
    """A node's span covers its blocks, and each block's results have a position of their own."""

    def __init__(self, nodes: Sequence[Node], result: Expr) -> None:
        #: The node at each position, or None where a block's or the function's results are read.
        self.nodes: list[Node | None] = []
        self.spans: dict[Node, range] = {}
        #: In increasing order.
        self.reads: defaultdict[Value, list[int]] = defaultdict(list)
        self.definers: dict[Value, Node] = {}
        #: For each value in the body of a new loop, the last one that it stands for, and the span
        #: of the node that defined that.
        self.copies: dict[Value, tuple[Value, range | None]] = {}
        self._add_block(nodes, [result])

    def _add_block(self, nodes: Sequence[Node], results: Iterable[Expr]) -> None:
        for node in nodes:
            start = len(self.nodes)
            self._add(node, operands_of(node))
            self.definers.update(dict.fromkeys(defined_by(node), node))
            for block in () if type(node) is Op else blocks_of(node):
                self._add_block(block.nodes, block.results)
            self.spans[node] = range(start, len(self.nodes))
        self._add(None, results)

    def _add(self, node: Node | None, exprs: Iterable[Expr]) -> None:
        for value in values_in(exprs):
            self.reads[value].append(len(self.nodes))
        self.nodes.append(node)

    def span(self, nodes: Sequence[Node]) -> range:
        return range(self.spans[nodes[0]].start, self.spans[nodes[-1]].stop)

    def is_read_from(self, value: Value, position: int) -> bool:
        """Whether anything at or after this position reads the value."""
        reads = self.reads.get(value)
        return reads is not None and reads[-1] >= position

    def results_of(self, span: range) -> list[Value]:
        """The values that are defined in a span and read after it."""
        first, stop = (bisect_left(self._defined_at, at) for at in (span.start, span.stop))
        return [value for value, last in self._last_reads[first:stop] if last >= span.stop]

    @cached_property
    def _defined_at(self) -> list[int]:
        return [self.spans[self.definers[value]].start for value, _ in self._last_reads]

    @cached_property
    def _last_reads(self) -> list[tuple[Value, int]]:
        """For each defined value that is read, in the order of their definitions."""
        return [(value, self.reads[value][-1]) for value in self.definers if self.reads.get(value)]
