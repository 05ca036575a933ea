"""Collects the functions, classes and state that a TorchScript graph reaches."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ....compat.torch.script import (
    compiled_method,
    inline_calls,
    is_child,
    is_parameter,
    module_type,
    tensor_names,
)
from ...model import SELF, Class, Constant, Expr, Function, Parameter, Path, Value, Weight, path_of
from ..torch_spelling.data import constant, counted_once, to_expr, weight
from .callees import function_graph, method_graph
from .modules import CompiledModule
from .reader import ScriptReader
from .stored_data import UNREADABLE, attribute_data
from .values import annotation_of, name_of, plain_name, property_of, type_from


class ScriptUnit:
    """What the readers of all the functions of one program share."""

    def __init__(self, root: CompiledModule | None) -> None:
        self.root = root
        self.weights: dict[Path, Weight] = {}
        self.methods: dict[Path, dict[str, Function]] = {}
        self.class_names: dict[Path, str] = {}
        #: The types of the containers that something writes to.
        self.written: set[str] = set()
        self.writes_objects = False
        self.literals: dict[Hashable, Constant] = {}
        #: The parameters that are, or hold, objects or named tuples.
        self.objects: set[Value] = set()
        self._functions: dict[str, Function] = {}
        self._classes: dict[str, tuple[Class, list[Function]]] = {}
        #: Each class's methods, with their argument types. A call may precede the constructor's.
        self._called: dict[str, dict[str, Sequence[Any]]] = {}
        self._constants: dict[int, Expr] = {}
        graphs = root.graphs() if root else ()
        stores = (node for graph in graphs for node in graph.findAllNodes("prim::SetAttr"))
        self._rebound = {node.s("name") for node in stores}

    def constant(self, data: Any) -> Expr:
        if data is UNREADABLE:
            return Constant(None)
        return self._constants.setdefault(id(data), constant(data))

    def attribute(
        self, owner: CompiledModule, name: str, type: Any
    ) -> CompiledModule | Weight | None:
        """What a module's attribute is, unless the program rebinds it."""
        path = owner.path + path_of(name)
        if owner.handle is None:
            if type.kind() == "ClassType":
                return CompiledModule(None, path)
            self.weights.setdefault(path, Weight(path, None, type_from(type), "attribute"))
        elif is_child(owner.handle, name):
            return owner.child(name)
        elif path not in self.weights:
            self.weights[path] = _state(owner, name, type)
        if name in self._rebound:
            return None
        return (
            replace(self.weights[path], path=path[owner.base :])
            if owner.base
            else self.weights[path]
        )

    def read(self, name: str, graph: Any, schema: Any = None, receiver: Expr = None) -> Function:
        """`receiver` stands for the graph's first input, and makes the function a method."""
        skip = receiver is not None
        inputs = list(graph.inputs())[skip:]
        arguments = schema.arguments[skip:] if schema else [None] * len(inputs)
        parameters = tuple(map(_parameter, inputs, arguments))
        typed = zip(parameters, inputs, strict=True)
        self.objects.update(p.value for p, value in typed if _holds_objects(value.type()))
        reader, values = ScriptReader(graph, self), [parameter.value for parameter in parameters]
        result = reader.read([receiver, *values] if skip else values)
        function = Function(name, parameters, tuple(reader.nodes), result, method=skip)
        return _as_property(function) if skip else function

    def read_bare(self, graph: Any) -> Function:
        """A graph alone has no weights. A method's graph still shows which it would read."""
        first = next(graph.inputs(), None)
        if first is None or name_of(first) != "self" or first.type().kind() != "ClassType":
            return self.read("graph", graph)
        inlined = graph.copy()
        inline_calls(inlined)
        self._rebound = {node.s("name") for node in inlined.findAllNodes("prim::SetAttr")}
        return self.read("forward", inlined, receiver=CompiledModule(None))

    def state(self) -> tuple[Weight, ...]:
        """What the program reads, and every other parameter and buffer of its modules."""
        for module in self.root.walk() if self.root else ():
            for name in tensor_names(module.handle):
                if (path := module.path + path_of(name)) not in self.weights:
                    self.weights[path] = weight(path, module.handle.getattr(name))
        return counted_once(self.weights.values())

    def method(self, owner: CompiledModule, name: str) -> Function:
        methods = self.methods.setdefault(owner.path, {})
        self.class_names[owner.path] = owner.class_name
        if name not in methods:
            if _getter_for(name):
                self.method(owner, _getter_for(name))
            compiled = compiled_method(owner.handle, name)
            receiver = replace(owner, base=len(owner.path))
            methods[name] = self.read(name, compiled.graph, compiled.schema, receiver)
        return methods[name]

    def any_method(self, type: Any, name: str, types: Sequence[Any]) -> None:
        """Prints a method for a receiver that is known only by its type."""
        modules = list(self.root.walk()) if self.root else []
        matching = [m for m in modules if module_type(m.handle).isSubtypeOf(type)]
        for module in matching:
            self.method(module, name)
        if matching or type.kind() != "ClassType":
            return
        if _getter_for(name):
            self.any_method(type, _getter_for(name), types[:1])
        called = self._called.setdefault(type.annotation_str, {})
        if name not in called:
            called[name] = types
            if type.annotation_str in self._classes:
                self._add_method(name, types)

    def _add_method(self, name: str, types: Sequence[Any]) -> None:
        method = self.read(name, method_graph(name, types), receiver=SELF)
        self._classes[types[0].annotation_str][1].append(method)

    def script_class(self, type: Any) -> Class:
        """A class whose methods are added as calls of them turn up."""
        if type.annotation_str not in self._classes:
            methods: Any = []
            self._classes[type.annotation_str] = Class(type.name(), methods), methods
            for name, types in [*self._called.get(type.annotation_str, {}).items()]:
                self._add_method(name, types)
        return self._classes[type.annotation_str][0]

    def function(self, call: Any) -> Function:
        qualified = call.inputsAt(0).type().annotation_str
        if qualified not in self._functions:
            name = plain_name(qualified).rpartition(".")[2]
            self._functions[qualified] = self.read(name, function_graph(call))
        return self._functions[qualified]

    def subgraph(self, graph: Any, inputs: Sequence[Expr]) -> Function:
        """A forked body. Modules among its inputs are reached through `self` instead."""
        given = [
            expr
            if isinstance(expr, CompiledModule)
            else Value(name_of(value), type_from(value.type()))
            for value, expr in zip(graph.inputs(), inputs, strict=True)
        ]
        reader = ScriptReader(graph, self)
        result = reader.read(given)
        parameters = tuple(Parameter(value) for value in given if isinstance(value, Value))
        uses_self = len(parameters) < len(given)
        return Function("forked", parameters, tuple(reader.nodes), result, uses_self)


def _holds_objects(type: Any) -> bool:
    named = type.annotation_str.startswith("__torch__.") and type.kind() != "EnumType"
    return named or any(map(_holds_objects, type.containedTypes()))


def _getter_for(method: str) -> str:
    """The method that Python must define before this one, if this is a property's setter."""
    name, role = property_of(method) or ("", "")
    return f"__{name}_getter" if role == "setter" else ""


def _as_property(method: Function) -> Function:
    name, role = property_of(method.name) or (method.name, "")
    decorator = {"getter": "property", "setter": f"{name}.setter"}.get(role, "")
    return replace(method, name=name, decorator=decorator)


def _state(owner: CompiledModule, name: str, type: Any) -> Weight:
    path, data = owner.path + path_of(name), attribute_data(owner.handle, name, type)
    if data is UNREADABLE:
        return Weight(path, None, type_from(type), "attribute")
    entry = weight(path, data)
    if is_parameter(owner.handle, name):
        return replace(entry, kind="parameter")
    # Each load gets a list or a dict of its own.
    return replace(entry, read=lambda: attribute_data(owner.handle, name, type))


def _parameter(value: Any, argument: Any) -> Parameter:
    name = argument.name if argument else name_of(value) or "x"
    return Parameter(
        Value(name, type_from(value.type()), named=True),
        (to_expr(argument.default_value),) if argument and argument.has_default_value() else (),
        None if value.type().kind() == "TensorType" else annotation_of(value.type()),
        "keyword" if argument and argument.kwarg_only else "positional",
    )
