"""Walks the nodes of a graph or a function body, and turns each into nodes of the model."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from ...build import call
from ...model import Apply, Expr, Node, Op, Operator, Origin, Value
from . import tensors
from .attributes import spell_attributes
from .control import STRUCTURES, Construct
from .operands import OMITTED, OnnxOperand, spell_dtype, type_of
from .operators import spell_directly
from .order import in_running_order
from .provenance import is_chosen, result_name, trace_origins
from .schemas import domain_of, infer_types, schema_of

if TYPE_CHECKING:
    from .library import Callee, Library

#: An optional is the value that it holds, or None.
_PLUMBING = ("Identity", "Optional", "OptionalGetElement", "OptionalHasElement")
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomUniform")
#: The dtype of each way in which `Constant` gives a number, a string or a list of them.
_CONSTANT_DTYPES = {"float": "float32", "int": "int64", "string": "object"}


class OnnxReader:
    """Collects the nodes of one block of one function."""

    def __init__(
        self,
        library: Library,
        opsets: Mapping[str, int],
        attributes: Mapping[str, Expr],
        weights: tensors.Weights | None,
    ) -> None:
        self.nodes: list[Node] = []
        self.known: ChainMap[str, OnnxOperand] = ChainMap({"": OMITTED})
        self._library, self._opsets = library, opsets
        self._attributes, self._weights = attributes, weights
        self._declared: dict[str, Any] = {}
        self._from_kernels: set[OnnxOperand] = set()
        self._outer = Origin()

    def nested(self, outer: Origin) -> OnnxReader:
        """A reader for a graph inside the node that has this origin. It sees the names so far."""
        inner = copy(self)
        inner.nodes, inner.known, inner._outer = [], self.known.new_child(), outer
        return inner

    def variable(self, info: Any, inferred: Any = None) -> OnnxOperand:
        """A parameter or a loop variable, from its ValueInfoProto.

        ONNX names every value, so a name is only a hint, and no sign of a variable in some source.
        """
        proto = info.type if info.type.WhichOneof("value") else inferred
        return OnnxOperand(Value(info.name, type_of(proto)), proto)

    def define(self, name: str, inferred: Any = None, op: str = "") -> Value:
        """The value of a node's output. An output that is not asked for has no name."""
        proto = self._declared.get(name, inferred)
        chosen = self._library.keeps_names and is_chosen(name)
        value = Value(name if chosen else result_name(op), type_of(proto))
        if name:
            self.known[name] = OnnxOperand(value, proto)
        return value

    def inline(self, graph: Any, arguments: Sequence[OnnxOperand]) -> list[OnnxOperand]:
        """Adds the nodes of a GraphProto, and returns its results."""
        names = (value.name for value in graph.input)
        given = dict(zip(names, arguments, strict=False))
        self.known.update(given)
        for tensor in (*graph.initializer, *graph.sparse_initializer):
            if (name := tensors.name_of(tensor)) not in self.known.maps[0]:
                self.known[name] = tensors.initializer(tensor, self._weights)
        self.read(graph.node, [*graph.value_info, *graph.output])
        return [self._result(value.name) for value in graph.output]

    def read(self, nodes: Sequence[Any], infos: Sequence[Any]) -> None:
        self._declared = {info.name: info.type for info in infos if info.type.WhichOneof("value")}
        nodes = in_running_order(nodes)
        for node, origin in zip(nodes, trace_origins(nodes, self._outer), strict=True):
            self._node(node, origin)

    def _result(self, name: str) -> OnnxOperand:
        found = self.operand(name)
        known = found.type is not None or name not in self._declared
        return found if known else OnnxOperand(found.expr, self._declared[name])

    def leaving(self, results: Sequence[OnnxOperand]) -> list[Expr]:
        """The program's outputs, as arrays: numpy's operators turn a 0-d array into a scalar."""
        return [
            call("np.asarray", result.expr)
            if result.dtype is not None and not result.rank and result not in self._from_kernels
            else result.expr
            for result in results
        ]

    def operand(self, name: str) -> OnnxOperand:
        if name not in self.known:
            raise ValueError(f"this ONNX function reads {name!r}, which nothing defines")
        return self.known[name]

    def _node(self, node: Any, origin: Origin) -> None:
        inputs = [self.operand(name) for name in node.input]
        domain, op = domain_of(node), node.op_type
        version = self._opsets.get(domain, 1)
        if callee := self._library.callee(node):
            return self._call(node, callee, inputs, origin)
        structured = not domain and op in STRUCTURES and version >= STRUCTURES[op][0]
        if structured and not any(attribute.ref_attr_name for attribute in node.attribute):
            values = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            return STRUCTURES[op][1](self, Construct(node, inputs, values, origin))
        if not domain and op == "Constant" and len(node.attribute) == len(node.output) == 1:
            self.known[node.output[0]] = self._constant(node.output[0], node.attribute[0])
        elif not domain and op in _PLUMBING and len(node.output) == 1:
            self.known[node.output[0]] = _plumbed(op, inputs)
        elif not domain and _changes_nothing(node, version, inputs):
            self.known[node.output[0]] = inputs[0]
        else:
            self._operator(node, version, inputs, origin)
        return None

    def _constant(self, name: str, attribute: Any) -> OnnxOperand:
        dtype = _CONSTANT_DTYPES.get(attribute.name.removeprefix("value_").removesuffix("s"))
        if attribute.ref_attr_name:
            given = self._attributes.get(attribute.ref_attr_name)
            if dtype is None:
                return OnnxOperand(given)
            spelled = spell_dtype(np.dtype(dtype))
            element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            shape = [None] if attribute.name.endswith("s") else []
            proto = onnx.helper.make_tensor_type_proto(element, shape)
            scalar = not shape and dtype != "object"
            return OnnxOperand(
                Apply(spelled, (given,)) if scalar else call("np.array", given, spelled), proto
            )
        value = onnx.helper.get_attribute_value(attribute)
        if dtype is not None:
            value = onnx.numpy_helper.from_array(np.array(value, dtype))
        return tensors.constant(name, value, self._weights)

    def _operator(self, node: Any, version: int, inputs: list[OnnxOperand], origin: Origin) -> None:
        domain, op = domain_of(node), node.op_type
        schema = schema_of(op, version, domain)
        names = _trimmed(node.output, "")
        undeclared = any(name not in self._declared for name in names)
        inferred = infer_types(schema, node, inputs, self._opsets) if undeclared else {}
        inputs = _trimmed(inputs, OMITTED)
        keywords = spell_attributes(node, schema, self._attributes)
        expr = None if domain else spell_directly(op, inputs, keywords)
        direct = expr is not None
        if not direct:
            if len(names) != keywords.get("num_outputs", 1):
                keywords["n_outputs"] = len(names)
            arguments = tuple(operand.argument for operand in inputs)
            expr = Apply(self._library.operator(domain, version, op), arguments, keywords)
        outputs = tuple(self.define(name, inferred.get(name), op) for name in names)
        if not direct:
            self._from_kernels.update(self.known[name] for name in names)
        self.nodes.append(Op(outputs, expr, origin, effect=op.startswith(_RANDOM)))

    def _call(self, node: Any, callee: Callee, inputs: list[OnnxOperand], origin: Origin) -> None:
        keywords = callee.keywords
        padded = [*inputs, *[OMITTED] * callee.inputs][: callee.inputs]
        given = spell_attributes(node, None, self._attributes)
        arguments = {keywords[name]: value for name, value in given.items() if name in keywords}
        names = [*node.output, *[""] * callee.outputs][: callee.outputs]
        outputs = tuple(self.define(name, None, node.op_type) for name in names)
        expr = Apply(callee.function, tuple(operand.expr for operand in padded), arguments)
        self.nodes.append(Op(outputs, expr, origin))


def _plumbed(op: str, inputs: Sequence[OnnxOperand]) -> OnnxOperand:
    given = inputs[0] if inputs else OMITTED
    if op == "OptionalHasElement":
        test = given.expr is not None and Operator("is not", (given.expr, None))
        proto = onnx.helper.make_tensor_type_proto(onnx.TensorProto.BOOL, ())
        return OnnxOperand(call("np.bool_", test), proto, test)
    if op == "OptionalGetElement" and given.type and given.type.HasField("optional_type"):
        return OnnxOperand(given.expr, given.type.optional_type.elem_type)
    return given


def _changes_nothing(node: Any, version: int, inputs: Sequence[OnnxOperand]) -> bool:
    """A cast to its input's own type, or a dropout that is not training and gives no mask."""
    if node.op_type == "Dropout" and version >= 7:
        training = any(given is not OMITTED and given.number is not False for given in inputs[2:])
        return bool(inputs) and not training and len(node.output) == 1
    if node.op_type != "Cast":
        return False
    types = [operand.type.tensor_type.elem_type for operand in inputs if operand.dtype is not None]
    return bool(types) and types == [a.i for a in node.attribute if a.name == "to"]


def _trimmed(items: Sequence[Any], omitted: Any) -> list[Any]:
    """Without the omitted ones at the end."""
    kept = list(items)
    while kept and kept[-1] == omitted:
        kept.pop()
    return kept
