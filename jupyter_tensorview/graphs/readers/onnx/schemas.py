"""What onnx knows of each operator: its defaults, its output types and the opsets that have it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import onnx

from .operands import OnnxOperand


def domain_of(proto: Any) -> str:
    return "" if proto.domain == "ai.onnx" else str(proto.domain)


@lru_cache(maxsize=1024)
def schema_of(op: str, version: int, domain: str) -> Any:
    return onnx.defs.get_schema(op, version, domain) if onnx.defs.has(op, version, domain) else None


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nested_nodes(nodes: Iterable[Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)


def assumed_opsets(graph: Any) -> dict[str, int]:
    """A GraphProto names no opset: take the newest in which all its nodes are well formed."""
    uses: set[tuple[Any, ...]] = {
        (domain_of(n), n.op_type, len(n.input), len(n.output), *(a.name for a in n.attribute))
        for n in nested_nodes(graph.node)
    }
    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
    opsets = {}
    for domain in {"", *(use[0] for use in uses)}:
        versions = range(newest.get(domain, 1), 0, -1)
        ours = [use for use in uses if use[0] == domain]
        opsets[domain] = max(versions, key=lambda v: sum(_fits(v, *use) for use in ours))
    return opsets


def _fits(version: int, domain: str, op: str, inputs: int, outputs: int, *attributes: str) -> bool:
    schema = schema_of(op, version, domain)
    if schema is None or schema.deprecated:
        return False
    if op == "Split" and "num_outputs" in schema.attributes and inputs == 1:
        return "num_outputs" in attributes  # the schema calls both ways of giving sizes optional
    counted = schema.min_input <= inputs <= schema.max_input and outputs <= schema.max_output
    return bool(counted and set(attributes) <= set(schema.attributes))


def infer_types(
    schema: Any, node: Any, inputs: Sequence[OnnxOperand], opsets: Mapping[str, int]
) -> Mapping[str, Any]:
    """One node at a time, since inferring a whole model would serialise its weights."""
    given = {name: operand for name, operand in zip(node.input, inputs, strict=True) if name}
    referring = any(attribute.ref_attr_name for attribute in node.attribute)
    if schema is None or referring or any(operand.type is None for operand in given.values()):
        return {}
    types = {name: operand.type for name, operand in given.items()}
    data = {name: o.tensor for name, o in given.items() if o.tensor is not None}
    imports = [onnx.helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    try:
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, imports)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return {}  # a faulty graph is just what someone may want to look at
