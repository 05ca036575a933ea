"""Reads an `fx.Graph`, a `GraphModule` or an `ExportedProgram`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import torch

from ....compat.torch.graphs import call_hooks, pytree_info, spec_children
from ... import model
from ...build import builtin, method
from ...model import Block, Expr, Function, Graph, Op, Operator, Value, path_of
from ..torch_spelling.data import constant, counted_once, shared_constant, weight
from ..torch_spelling.indexing import with_plain_indexing
from .dynamo import with_source_names
from .nesting import nested, read_signature
from .no_ops import NoOps, input_checks
from .origins import example_of, type_from
from .reader import LIFTED, FxReader, SharedState, Subgraph, parameters_of
from .targets import is_only_an_operand


def read_graph(obj: Any) -> Graph:
    if isinstance(obj, torch.fx.Graph):
        return _read_module(obj, obj.owning_module)
    if isinstance(obj, torch.fx.GraphModule):
        return _read_module(obj.graph, obj)
    return _read_exported(obj)


def _read_module(graph: Any, module: Any) -> Graph:
    state = SharedState(NoOps(module, graph, exported=False))
    stored = graph.find_nodes(op="get_attr") if module is not None else ()
    state.no_ops.require_exported_types((node, attrgetter(node.target)(module)) for node in stored)
    reader = FxReader(Subgraph(graph, module), state)
    parameters = parameters_of(graph)
    inputs = [parameter.value for parameter in parameters]
    trees = pytree_info(graph)
    if trees:
        names = [name for name in trees.orig_args if name != "self"]
        parameters, inputs = read_signature(trees.in_spec, names, inputs, reader.nodes)
    result = _read_checked(reader, inputs)
    if trees and trees.out_spec:
        leaves = result if isinstance(result, tuple | list) else [result]
        result = nested(trees.out_spec, iter(leaves))
    held = (*module.named_parameters(), *module.named_buffers()) if module is not None else ()
    for name, tensor in held:
        if not LIFTED.fullmatch(name):
            state.weights.setdefault(path_of(name), weight(path_of(name), tensor))
    entry = Function("forward", parameters, tuple(reader.nodes), result, method=True)
    entry = with_plain_indexing(entry, known_ranks=state.no_ops.fixed_types)
    title = "Graph" if module is None else type(module).__name__
    weights, hooks = counted_once(state.weights.values()), _hooks(module)
    return with_source_names(
        Graph(entry, "torch.fx", title, weights, unrolled=True, settings=hooks)
    )


def _hooks(root: Any) -> dict[str, object]:
    """Those of the modules that are read as graphs. A leaf's hooks stay with the leaf."""
    modules = root.named_modules() if root is not None else ()
    return {
        f"a hook of {path}" if path else "a hook": call_hooks(module)
        for path, module in modules
        if isinstance(module, torch.fx.GraphModule) and call_hooks(module)
    }


def _read_checked(reader: FxReader, inputs: Sequence[Expr]) -> Expr:
    """Reads the graph, with a check of its inputs for the casts and checks that it left out."""
    start = len(reader.nodes)
    result = reader.read(inputs)
    placeholders = zip(reader.source.graph.find_nodes(op="placeholder"), inputs, strict=False)
    given = {node: expr for node, expr in placeholders if isinstance(expr, Value)}
    reader.nodes[start:start] = input_checks(reader.rely_on_types, given)
    return result


def _tied(state: SharedState) -> dict[model.Weight, list[model.Weight]]:
    by_data: defaultdict[int, list[model.Weight]] = defaultdict(list)
    for entry in state.weights.values():
        by_data[id(entry.read() if entry.read else entry)].append(entry)
    return {entry: alike for alike in by_data.values() if len(alike) > 1 for entry in alike}


def _read_exported(program: Any) -> Graph:
    state = SharedState(NoOps(program.graph_module, program.graph, exported=True))
    reader = FxReader(Subgraph(program.graph, program.graph_module), state)
    placeholders = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    users = {
        node.name: Value(node.name, type_from(example_of(node)))
        for node, spec in zip(placeholders, specs, strict=True)
        if spec.kind.name == "USER_INPUT"
    }
    signature = program.module_call_graph[0].signature
    names = signature.forward_arg_names or ()
    parameters, values = read_signature(signature.in_spec, names, [*users.values()], reader.nodes)
    given = dict(zip(users, values, strict=True))
    inputs = [
        given[node.name] if node.name in given else _lifted(node, spec, program, state)
        for node, spec in zip(placeholders, specs, strict=True)
    ]
    reader.nodes += _specialised(specs, inputs)
    lifted = zip(placeholders, (getattr(expr, "read", None) for expr in inputs), strict=True)
    state.no_ops.require_exported_types((node, read()) for node, read in lifted if read)
    state.tied = _tied(state)
    flat = _read_checked(reader, inputs)
    written = {spec.target: expr for spec, expr in zip(specs, inputs, strict=True)} | given
    results = _write_back(program.graph_signature.output_specs, flat, written, reader.nodes)
    result = nested(signature.out_spec, iter(results))
    entry = Function("forward", parameters, tuple(reader.nodes), result, method=True)
    entry = with_plain_indexing(entry, known_ranks=True)
    ranges = [f"{each.lower} to {each.upper}" for each in program.range_constraints.values()]
    settings = {"the range of a dynamic size": ", ".join(ranges)} if ranges else {}
    if keywords := spec_children(signature.in_spec)[1].context:
        settings["naming of keyword arguments"] = ", ".join(keywords)
    title, weights = _root_class(program.graph), counted_once(state.weights.values())
    return Graph(entry, "torch.export", title, weights, unrolled=True, settings=settings)


def _lifted(node: Any, spec: Any, program: Any, state: SharedState) -> Expr:
    if spec.kind.name == "TOKEN":
        return None
    data = program.state_dict.get(spec.target, program.constants.get(spec.target))
    is_literal = spec.target.rpartition(".")[2].startswith("lifted_tensor")
    if is_literal and data is not None and is_only_an_operand(node):
        return shared_constant(data, state.literals)
    # A tensor that is a plain attribute of a layer is reached from that layer, like its weights.
    in_layer = spec.kind.name == "CONSTANT_TENSOR" and "." in spec.target and not is_literal
    if spec.kind.name not in ("PARAMETER", "BUFFER") and not in_layer:
        return model.Constant(None) if data is None else constant(data)
    path = path_of(spec.target)
    state.weights[path] = model.Weight(path, None) if data is None else weight(path, data)
    return state.weights[path]


def _specialised(specs: Sequence[Any], inputs: Sequence[Expr]) -> list[model.Node]:
    """Export bakes the value of a Python argument into the graph, so no other value may come."""
    checks: list[model.Node] = []
    for spec, value in zip(specs, inputs, strict=True):
        expected = getattr(spec.arg, "value", None)
        if isinstance(value, Value) and expected is not None and expected == expected:
            error = builtin("AssertionError", f"exported for {value.hint} = {expected!r}")
            blocks = Block(), Block((model.Raise(error),))
            checks.append(model.If((), (Operator("==", (value, expected)),), blocks))
    return checks


def _write_back(
    specs: Sequence[Any], flat: Sequence[Expr], targets: Mapping[str, Expr], nodes: list[model.Node]
) -> list[Expr]:
    """Copies each mutated input's new value back into it, and returns the user's outputs."""
    mutated = {}
    for spec, value in zip(specs, flat, strict=True):
        if spec.kind.name.endswith("_MUTATION"):
            mutated[value] = targets[spec.target]
            nodes.append(Op((), method(mutated[value], "copy_", value), effect=True))
    return [
        mutated.get(value, value)
        for spec, value in zip(specs, flat, strict=True)
        if spec.kind.name in ("USER_OUTPUT", "LOSS_OUTPUT")
    ]


def _root_class(graph: Any) -> str:
    stacks = (node.meta.get("nn_module_stack", {}).values() for node in graph.nodes)
    root = next((kind for stack in stacks for path, kind in stack if not path), "ExportedProgram")
    return str(root).rpartition(".")[2]
