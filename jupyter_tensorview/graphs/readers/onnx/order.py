"""Puts nodes in an order in which they can run, and finds the names that nothing defines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from .schemas import subgraphs
from .tensors import name_of


def in_running_order(nodes: Sequence[Any]) -> list[Any]:
    """The specification asks for this order, but graphs edited by hand often lack it."""
    nodes = list(nodes)
    makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    needs = {i: [makers[n] for n in _reads(node) if n in makers] for i, node in enumerate(nodes)}
    if all(maker < i for i, needed in needs.items() for maker in needed):
        return nodes
    try:
        return [nodes[i] for i in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        ops = " → ".join(nodes[i].op_type for i in error.args[1][:8])
        raise ValueError(f"this ONNX graph has a cycle, so it is no program: {ops}") from None


def free_names(graph: Any) -> list[str]:
    """What a graph reads from the graphs around it."""
    defined = {"", *(value.name for value in graph.input)}
    defined.update(map(name_of, (*graph.initializer, *graph.sparse_initializer)))
    defined.update(name for node in graph.node for name in node.output)
    read = [
        *(name for node in graph.node for name in _reads(node)),
        *(v.name for v in graph.output),
    ]
    return [name for name in dict.fromkeys(read) if name not in defined]


def _reads(node: Any) -> Iterator[str]:
    yield from node.input
    for graph in subgraphs(node):
        yield from free_names(graph)
