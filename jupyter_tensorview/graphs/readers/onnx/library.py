"""What the nodes of one model may call: the operators of its opsets, and its local functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from ...expressions import quote
from ...model import Attribute, Expr, Function, Helper, Parameter, Unavailable, Value
from ...names import BUILTINS, Namer, identifier, snake_case
from .attributes import spell_attribute
from .control import STRUCTURES
from .operands import support
from .reader import OnnxReader
from .runtime import Opset
from .schemas import domain_of, nested_nodes

#: The domains for which onnx or onnxruntime has kernels, and what printed code calls each.
_DOMAINS = {
    "": "op",
    "ai.onnx.ml": "ml",
    "ai.onnx.preview": "preview",
    "ai.onnx.preview.training": "training",
    "com.microsoft": "microsoft",
    "com.microsoft.nchwc": "nchwc",
}
_OPSET_ATTRIBUTES = frozenset(dir(Opset("", 1)))  # type: ignore[no-untyped-call]
_HEADER_NAMES = (
    "CONSTANTS",
    "Opset",
    "contextlib",
    "each",
    "itertools",
    "ml_dtypes",
    "np",
    "onnx",
    "stack",
    "self",
)


@dataclass(frozen=True)
class Callee:
    function: Function
    inputs: int
    outputs: int
    #: The printed keyword of each attribute.
    keywords: Mapping[str, str]


def opsets_of(proto: Any) -> dict[str, int]:
    return {domain_of(opset): opset.version for opset in proto.opset_import}


class Library:
    def __init__(self, opsets: Mapping[str, int], functions: Iterable[Any], keeps_names: bool):
        #: Whether the names of values are a person's, and say more than their operators do.
        self.keeps_names = keeps_names
        self._opsets = opsets
        self._protos = {(domain_of(f), f.name, getattr(f, "overload", "")): f for f in functions}
        self._callees: dict[object, Callee] = {}
        names = (identifier(snake_case(name)) for _, name, _ in self._protos)
        self._reserved = {*BUILTINS, *_HEADER_NAMES, *_DOMAINS.values(), *names}

    def operator(self, domain: str, version: int, op: str) -> Expr:
        if domain not in _DOMAINS:
            return Unavailable(f"{domain}.{op}", is_fully_described=True)
        # Python would find `op.__eq__` or `op.version` on the object, and never ask for a kernel.
        if op in _OPSET_ATTRIBUTES or op.startswith("__"):
            return Unavailable(f"{domain}.{op}".lstrip("."), is_fully_described=True)
        # A local function may import another version than its model does.
        name = _DOMAINS[domain] + ("" if self._opsets.get(domain) == version else str(version))
        source = f"{name} = Opset({quote(domain)}, {version})"
        return Attribute(Helper(name, source, (support("Opset"),)), op)

    def callee(self, node: Any) -> Callee | None:
        """The local function that a node calls, if any."""
        proto = self._proto(node)
        if proto is None:
            return None
        key: object = id(proto)
        if self._shapes_code(proto):
            proto = _specialised(proto, node.attribute)
            key = proto.SerializeToString()
        if key not in self._callees:
            self._callees[key] = self.read_function(proto)
        return self._callees[key]

    def read_function(self, proto: Any, *, entry: bool = False) -> Callee:
        """An `entry` returns a list; any other, one output as it is and several as a tuple."""
        defaults = {a.name: spell_attribute(a) for a in proto.attribute_proto}
        namer = Namer(self._reserved)
        keywords = {name: namer.fresh(name) for name in (*proto.attribute, *defaults)}
        attributes = {name: Value(keyword, named=True) for name, keyword in keywords.items()}
        reader = OnnxReader(self, {**self._opsets, **opsets_of(proto)}, attributes, None)
        infos = {info.name: info for info in getattr(proto, "value_info", ())}
        parameters = []
        for name in proto.input:
            info = onnx.ValueInfoProto(name=namer.fresh(name))
            reader.known[name] = reader.variable(info, infos[name].type if name in infos else None)
            parameters.append(Parameter(reader.known[name].expr))
        for name, value in attributes.items():
            parameters.append(Parameter(value, (defaults.get(name),), kind="keyword"))
        reader.read(proto.node, list(infos.values()))

        outputs = [reader.operand(name) for name in proto.output]
        results = tuple(output.expr for output in outputs)
        result = reader.leaving(outputs) if entry else results[0] if len(results) == 1 else results
        function = Function(snake_case(proto.name), (*parameters,), (*reader.nodes,), result)
        return Callee(function, len(proto.input), len(proto.output), keywords)

    def _proto(self, node: Any) -> Any:
        if not self._protos:
            return None
        return self._protos.get((domain_of(node), node.op_type, getattr(node, "overload", "")))

    def _shapes_code(self, proto: Any) -> bool:
        """Whether attributes decide the function's branches and loops, as no argument can."""
        for node in nested_nodes(proto.node):
            if any(attribute.ref_attr_name for attribute in node.attribute):
                inner = self._proto(node)
                if self._shapes_code(inner) if inner else node.op_type in STRUCTURES:
                    return True
        return False


def _specialised(proto: Any, given: Sequence[Any]) -> Any:
    """A copy of a function, with these attributes written in."""
    values = {attribute.name: attribute for attribute in (*proto.attribute_proto, *given)}
    copy = onnx.FunctionProto()
    copy.CopyFrom(proto)
    del copy.attribute[:], copy.attribute_proto[:]
    for node in list(nested_nodes(copy.node)):
        for attribute in [a for a in node.attribute if a.ref_attr_name]:
            name, value = attribute.name, values.get(attribute.ref_attr_name)
            if value is None:
                node.attribute.remove(attribute)
            else:
                attribute.CopyFrom(value)
                attribute.name = name
    return copy
