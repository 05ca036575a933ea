"""`If`, `Loop`, `Scan` and `SequenceMap`, as Python's own `if`, `for` and `while`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from ...build import call, directed, zipped
from ...model import INT, Apply, Block, Carry, Expr, If, Loop, Op, Origin, Stack, Value
from .operands import OMITTED, OnnxOperand, shape_of, spell_dtype, support, written_out
from .schemas import nested_nodes

if TYPE_CHECKING:
    from .reader import OnnxReader

_TRUE = written_out(onnx.numpy_helper.from_array(np.array(True)))
_COUNTER = onnx.helper.make_tensor_type_proto(onnx.TensorProto.INT64, ())


@dataclass(frozen=True)
class Construct:
    """A node that holds graphs, with its inputs and the values of its attributes."""

    node: Any
    inputs: Sequence[OnnxOperand]
    attributes: dict[str, Any]
    origin: Origin

    def input(self, position: int) -> OnnxOperand:
        return self.inputs[position] if position < len(self.inputs) else OMITTED

    def output(self, position: int) -> str:
        return self.node.output[position] if position < len(self.node.output) else ""

    def each(self, name: str, count: int) -> list[int]:
        return self.attributes.get(name) or [0] * count


def _if(reader: OnnxReader, site: Construct) -> None:
    blocks, types = [], []
    for name in ("then_branch", "else_branch"):
        inner = reader.nested(site.origin)
        results = inner.inline(site.attributes[name], [])
        blocks.append(Block(tuple(inner.nodes), tuple(result.expr for result in results)))
        types.append([result.type for result in results])
    merged = (one if one == other else _unsized(one) for one, other in zip(*types, strict=True))
    outputs = tuple(reader.define(site.output(i), proto) for i, proto in enumerate(merged))
    reader.nodes.append(If(outputs, (site.input(0).truth,), tuple(blocks), site.origin))


def _loop(reader: OnnxReader, site: Construct) -> None:
    body = site.attributes["body"]
    trips, start, initial = site.input(0), site.input(1), site.inputs[2:]
    # With no first condition, the specification ignores the body's too. onnxruntime heeds it.
    start = _TRUE if start.expr is None else start
    counted = start.plain is True and _stays_true(body, reader.known)
    counter = Value(body.input[0].name if body.input[0].name.isalpha() else "i", INT)
    step = reader.nested(site.origin)
    going = _TRUE if counted else step.variable(body.input[1], start.type)
    carried = [
        step.variable(v, _unsized(x.type)) for v, x in zip(body.input[2:], initial, strict=True)
    ]
    count = OnnxOperand(call("np.int64", counter), _COUNTER, counter)
    again, *results = step.inline(body, [count, going, *carried])

    carries = _carries(reader, site, initial, carried, results)
    test = None
    if not counted:
        carries = (Carry(start.expr, going.expr, again.expr, Value()), *carries)
        test = Block((), (going.expr,))
    numbered = _is_read(body, body.input[0].name)
    over = None if trips.expr is None else call("range", trips.index)
    if over is None and (numbered or counted):
        over = call("itertools.count")
    stacked = results[len(initial) :]
    stacks = _stacks(site, len(initial), stacked)
    targets = (counter,) if numbered else ()
    reader.nodes.append(Loop(tuple(step.nodes), carries, over, targets, test, stacks, site.origin))

    length = trips.number if counted and type(trips.number) is int else None
    for position, (stack, item) in enumerate(zip(stacks, stacked, strict=True), len(initial)):
        _join(reader, site, position, stack.output, item, 0, length)


def _stays_true(body: Any, outside: Mapping[str, OnnxOperand]) -> bool:
    """Whether the body's condition is the one that it was given, or the constant true."""
    name = body.output[0].name
    for node in reversed(body.node):
        if name in node.output and node.op_type in ("Identity", "Cast"):
            name = node.input[0]
        elif name in node.output:
            tensors = [a.t for a in node.attribute if a.HasField("t")]
            constant = node.op_type == "Constant" and len(tensors) == 1
            return constant and onnx.numpy_helper.to_array(tensors[0]).ravel().tolist() == [True]
    if any(name == own.name for own in (*body.input, *body.initializer)):
        return bool(name == body.input[1].name)
    return outside.get(name, OMITTED).plain is True


def _is_read(graph: Any, name: str) -> bool:
    nodes = list(nested_nodes(graph.node))
    graphs = [graph, *(a.g for node in nodes for a in node.attribute if a.HasField("g"))]
    yielded = any(value.name == name for inner in graphs for value in inner.output)
    return yielded or any(name in node.input for node in nodes)


def _unsized(proto: Any) -> Any:
    """Two branches, or two iterations of a `Loop`, may give different shapes."""
    if proto is None or not proto.HasField("tensor_type"):
        return proto
    return onnx.helper.make_tensor_type_proto(proto.tensor_type.elem_type, None)


def _scan(reader: OnnxReader, site: Construct) -> None:
    body, count = site.attributes["body"], site.attributes["num_scan_inputs"]
    states = len(site.inputs) - count
    initial, scanned = site.inputs[:states], site.inputs[states:]
    axes = site.each("scan_input_axes", count)
    directions = site.each("scan_input_directions", count)
    step = reader.nested(site.origin)
    types = [*(x.type for x in initial), *map(_sliced, scanned, axes)]
    variables = [step.variable(v, proto) for v, proto in zip(body.input, types, strict=True)]
    results = step.inline(body, variables)

    arrays = [
        directed(call("np.moveaxis", x.expr, axis, 0) if axis else x.expr, backwards)
        for x, axis, backwards in zip(scanned, axes, directions, strict=True)
    ]
    carries = _carries(reader, site, initial, variables[:states], results)
    stacked = results[states:]
    stacks = _stacks(site, states, stacked)
    targets = tuple(item.expr for item in variables[states:])
    loop = Loop(tuple(step.nodes), carries, zipped(arrays), targets, None, stacks, site.origin)
    reader.nodes.append(loop)

    shape = shape_of(scanned[0].type)
    length = shape[axes[0]] if shape else None
    for i, (stack, item) in enumerate(zip(stacks, stacked, strict=True)):
        items = directed(stack.output, site.each("scan_output_directions", len(stacks))[i])
        axis = site.each("scan_output_axes", len(stacks))[i]
        _join(reader, site, states + i, items, item, axis, length)


def _sliced(array: OnnxOperand, axis: int) -> Any:
    shape = shape_of(array.type)
    if not shape:
        return _unsized(array.type)
    rest = [size for position, size in enumerate(shape) if position != axis % len(shape)]
    return onnx.helper.make_tensor_type_proto(array.type.tensor_type.elem_type, rest)


def _sequence_map(reader: OnnxReader, site: Construct) -> None:
    body = site.attributes["body"]
    step = reader.nested(site.origin)
    arguments, sequences, targets = [], [], []
    for position, (value, given) in enumerate(zip(body.input, site.inputs, strict=True)):
        if position and given.type is not None and given.type.HasField("tensor_type"):
            arguments.append(given)
            continue
        arguments.append(step.variable(value, given.type and given.type.sequence_type.elem_type))
        targets.append(arguments[-1].expr)
        undecided = position and given.type is None
        sequences.append(Apply(support("each"), (given.expr,)) if undecided else given.expr)
    results = step.inline(body, arguments)
    lists = [r.type and onnx.helper.make_sequence_type_proto(r.type) for r in results]
    stacks = tuple(
        Stack(result.array, reader.define(site.output(i), lists[i]))
        for i, result in enumerate(results)
    )
    over = zipped(sequences)
    reader.nodes.append(Loop((*step.nodes,), (), over, (*targets,), None, stacks, site.origin))


def _carries(
    reader: OnnxReader,
    site: Construct,
    initial: Sequence[OnnxOperand],
    carried: Sequence[OnnxOperand],
    results: Sequence[OnnxOperand],
) -> tuple[Carry, ...]:
    return tuple(
        Carry(first.expr, inner.expr, new.expr, reader.define(site.output(i), inner.type))
        for i, (first, inner, new) in enumerate(zip(initial, carried, results, strict=False))
    )


def _stacks(site: Construct, start: int, items: Sequence[OnnxOperand]) -> tuple[Stack, ...]:
    return tuple(Stack(item.expr, Value(site.output(i))) for i, item in enumerate(items, start))


def _join(
    reader: OnnxReader,
    site: Construct,
    position: int,
    items: Expr,
    item: OnnxOperand,
    axis: int,
    length: Any,
) -> None:
    """Stacks what the iterations yielded. `length` is their number, or None, or a symbol."""
    shape, proto = shape_of(item.type), _unsized(item.type)
    stacked = [length] if shape is None else list(shape)
    if shape is not None:
        stacked.insert(axis % (len(shape) + 1), length)
        proto = onnx.helper.make_tensor_type_proto(item.type.tensor_type.elem_type, stacked)
    keywords: dict[str, Expr] = {"axis": axis} if axis else {}
    if isinstance(length, int) and length > 0:
        expr = call("np.stack", items, **keywords)
    else:
        sizes = tuple(size if isinstance(size, int) and size > 0 else 0 for size in stacked)
        dtype = () if item.dtype is None else (spell_dtype(item.dtype),)
        keywords["empty"] = call("np.empty", sizes, *dtype)
        expr = Apply(support("stack"), (items,), keywords)
    output = reader.define(site.output(position), proto)
    reader.nodes.append(Op((output,), expr, replace(site.origin, op="")))


#: Each reads one node into the reader's nodes and defines its outputs, from this opset on.
#: Before opset 9, `Scan` had a batch axis, and it runs as any other operator does.
STRUCTURES: dict[str, tuple[int, Callable[[OnnxReader, Construct], None]]] = {
    "If": (1, _if),
    "Loop": (1, _loop),
    "Scan": (9, _scan),
    "SequenceMap": (1, _sequence_map),
}
