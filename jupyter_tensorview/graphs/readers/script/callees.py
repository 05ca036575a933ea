"""Finds the graph that a call runs. TorchScript's Python interface has no accessor for it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from ....compat.torch.script import empty_graph, inline_calls, scripted_function
from .values import MOST_LOCATED, nodes_in


def function_graph(call: Any) -> Any:
    callee, *inputs = call.inputs()
    stub = empty_graph()
    constant = stub.insertNode(stub.createClone(callee.node(), lambda value: value))
    parameters = [stub.addInput().copyMetadata(value) for value in inputs]
    node = stub.create("prim::CallFunction", [constant.output(), *parameters], 1)
    return _resolved(stub, node, callee.type().annotation_str)


def method_graph(name: str, types: Sequence[Any]) -> Any:
    """A method of a TorchScript class, which is the first of the arguments' `types`."""
    stub = empty_graph()
    node = stub.create("prim::CallMethod", [stub.addInput().setType(type) for type in types], 1)
    return _resolved(stub, node.s_("name", name), f"{types[0].annotation_str}.{name}")


def _resolved(stub: Any, call: Any, qualified: str) -> Any:
    """Inlining a lone call always gives the callee, but flattens the calls that it makes in turn.

    Looking it up by name does not. That finds only what this process scripted, which may be a
    namesake of a loaded function, so it is trusted only if it has the very same source.
    """
    stub.registerOutput(stub.insertNode(call).output())
    inline_calls(stub)
    found = scripted_function(qualified)
    sources = _sources(stub)
    if found is not None and sources and sources <= _sources(found.inlined_graph):
        return found.graph
    return stub


def _sources(graph: Any) -> set[str]:
    nodes = (
        node for node in islice(nodes_in(graph), MOST_LOCATED) if node.kind() != "prim::Constant"
    )
    return {node.sourceRange() for node in nodes} - {""}
