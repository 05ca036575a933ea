"""The steps that turn a flat graph into one that is laid out like its source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model import Apply, Constant, Expr, Function, Graph, Node, Op, Value, Weight
from ..nodes import every_node, map_blocks, with_atoms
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
    entry = _without_copies(graph.entry)
    positions = Positions(entry.body, entry.result)
    builder = FunctionBuilder(positions, [parameter.value for parameter in entry.parameters])
    nodes = Outliner(positions, graph.weights).outline(entry.body)
    return replace(graph, entry=builder.entry(entry, nodes), unrolled=False)


def _has_provenance(node: Node) -> bool:
    calls_module = (
        isinstance(node, Op) and type(node.expr) is Apply and type(node.expr.function) is Weight
    )
    return bool(node.origin.scope or node.origin.stack or calls_module)


def _without_copies(function: Function) -> Function:
    """A copy would count as a statement of its module, and its value as a second result."""
    sources: dict[Value, Expr] = {}

    def kept(nodes: Sequence[Node]) -> list[Node]:
        result = []
        for node in nodes:
            if isinstance(node, Op) and _is_copy(node):
                sources[node.outputs[0]] = sources.get(node.expr, node.expr)
            else:
                result.append(map_blocks(node, kept))
        return result

    body = tuple(kept(function.body))
    return with_atoms(replace(function, body=body), sources) if sources else function


def _is_copy(op: Op) -> bool:
    plain = len(op.outputs) == 1 and not (op.effect or op.unpack)
    return plain and (op.expr is None or isinstance(op.expr, Value | Weight | Constant))
