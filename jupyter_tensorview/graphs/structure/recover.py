"""The steps that turn a flat graph into one that is laid out like its source."""

from __future__ import annotations

from dataclasses import replace

from ..model import Apply, Graph, Node, Op, Weight
from ..nodes import every_node, without_copies
from .functions import FunctionBuilder
from .modules import Outliner
from .positions import Positions
from .weights import with_weights_under_modules


def recover_structure(graph: Graph) -> Graph:
    """The same computation, with a function for each module and a loop over like layers."""
    if not graph.unrolled or not any(map(_has_provenance, every_node(graph.entry.body))):
        return graph
    if graph.synthetic_self:
        graph = with_weights_under_modules(graph)
    # A copy would count as a statement of its module, and its value as a second result.
    entry = without_copies(graph.entry)
    positions = Positions(entry.body, entry.result)
    builder = FunctionBuilder(positions, [parameter.value for parameter in entry.parameters])
    nodes = Outliner(positions, graph.weights).outline(entry.body)
    return replace(graph, entry=builder.entry(entry, nodes), unrolled=False)


def _has_provenance(node: Node) -> bool:
    calls_module = (
        isinstance(node, Op) and type(node.expr) is Apply and type(node.expr.function) is Weight
    )
    return bool(node.origin.scope or node.origin.stack or calls_module)
