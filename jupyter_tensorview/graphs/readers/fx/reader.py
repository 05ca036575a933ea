"""Converts the nodes of an fx graph."""

from __future__ import annotations

import operator
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import cycle
from typing import Any

import torch

from ....compat.torch.graphs import is_overload, is_torch_operator
from ... import model
from ...build import method, public
from ...model import SELF, Apply, Expr, Op, Origin, Path, Scope, Value, Weight, path_of
from ...walk import subexpressions
from ..torch_spelling import aten
from ..torch_spelling.data import constant, shared_constant, to_expr, weight
from ..torch_spelling.schemas import schema_of
from .control import CONTROL_FLOW, HigherOrderCall
from .no_ops import NoOps, is_idle_dropout, is_unused_constant
from .origins import example_of, origin_of, type_from
from .targets import is_only_an_operand, reference, spell_call

#: The names that tracing gives to tensors that were no attributes.
LIFTED = re.compile(r"(_tensor_constant|_param_constant|lifted_tensor_?)\d+")


@dataclass(frozen=True)
class Subgraph:
    """A graph, the module that its attributes belong to (if it has one), and that module's path."""

    graph: Any
    module: Any
    path: Path = ()


@dataclass
class SharedState:
    """What all the graphs of one program share."""

    no_ops: NoOps
    weights: dict[Path, Weight] = field(default_factory=dict)
    constants: dict[int, Expr] = field(default_factory=dict)
    functions: dict[Path, model.Function] = field(default_factory=dict)
    literals: dict[Hashable, model.Constant] = field(default_factory=dict)
    #: For each weight that is tied to others, all of them.
    tied: dict[Weight, list[Weight]] = field(default_factory=dict)


class FxReader:
    """Converts one graph, whose placeholders stand for `inputs`."""

    def __init__(self, source: Subgraph, state: SharedState, scope: tuple[Scope, ...] = ()) -> None:
        self.source, self.state, self.scope = source, state, scope
        self.exprs: dict[Any, Expr] = {}
        self.nodes: list[model.Node] = []
        #: The nodes in which a cast or a check was left out, given the types of the inputs.
        self.rely_on_types: list[Any] = []

    def read(self, inputs: Sequence[Expr]) -> Expr:
        """Fills `nodes`, and returns the graph's result."""
        remaining = iter(inputs)
        for node in self.source.graph.nodes:
            if node.op == "placeholder":
                self.exprs[node] = next(remaining)
            elif node.op == "get_attr":
                self.exprs[node] = self.attribute(node.target, is_only_an_operand(node))
            elif node.op == "output":
                return self.expr(node.args[0])
            else:
                known = self.state.no_ops.type_facts
                self.exprs[node] = self.call(node)
                if self.state.no_ops.type_facts > known:
                    self.rely_on_types.append(node)
        return None

    def inline(self, source: Subgraph, inputs: Sequence[Expr], origin: Origin) -> model.Block:
        reader = FxReader(source, self.state, origin.scope)
        result = reader.read(inputs)
        results = result if isinstance(result, tuple | list) else [result]
        return model.Block(tuple(reader.nodes), tuple(results))

    def function(self, source: Subgraph) -> model.Function:
        if source.path not in self.state.functions:
            reader = FxReader(source, self.state)
            parameters = parameters_of(source.graph)
            result = reader.read([parameter.value for parameter in parameters])
            name = str(source.path[-1])
            uses_self = reader.uses_self()
            function = model.Function(name, parameters, tuple(reader.nodes), result, uses_self)
            self.state.functions[source.path] = function
        return self.state.functions[source.path]

    def uses_self(self) -> bool:
        """Whether this graph, or one that it holds, reads a weight."""
        path = self.source.path
        return any(other[: len(path)] == path for other in self.state.weights)

    def expr(self, data: Any) -> Expr:
        return to_expr(data, self.operand)

    def operand(self, data: Any) -> Expr:
        return self.exprs[data] if isinstance(data, torch.fx.Node) else self.constant(data)

    def constant(self, data: Any) -> Expr:
        if id(data) not in self.state.constants:
            self.state.constants[id(data)] = reference(data)
        return self.state.constants[id(data)]

    def attribute(self, target: str, read_only: bool = False) -> Expr:
        path = self.source.path + path_of(target)
        if self.source.module is None:
            return self.state.weights.setdefault(path, Weight(path, None))
        data = reduce(getattr, target.split("."), self.source.module)
        if isinstance(data, torch.fx.GraphModule):
            return Subgraph(data.graph, data, path)
        if LIFTED.fullmatch(target):
            return shared_constant(data, self.state.literals) if read_only else self.constant(data)
        return self.state.weights.setdefault(path, weight(path, data))

    def call(self, node: Any) -> Expr:
        args = [self.expr(arg) for arg in node.args]
        target = node.target
        if target is operator.getitem and type(args[0]) is tuple and type(args[1]) is int:
            return args[0][args[1]]
        keywords = {name: self.expr(value) for name, value in node.kwargs.items()}
        origin = origin_of(node, self.scope)
        if self.state.tied and origin.scope:
            args = [self.own_weight(arg, origin.scope[-1]) for arg in args]
        if node.op == "call_function" and origin.op in CONTROL_FLOW and is_torch_operator(target):
            return CONTROL_FLOW[origin.op](HigherOrderCall(self, node, origin), *args, **keywords)
        if node.op == "call_module":
            call = self.module_call(target, args, keywords)
            return self.emit(node, call, _leaf_origin(origin, call.function), effect=True)
        if is_idle_dropout(node):
            return self.skip(args[0], origin)
        args = [self.callable(arg) for arg in args]
        if node.op == "call_method":
            return self.emit(node, method(args[0], target, *args[1:], **keywords), origin, True)
        return self.apply(node, target, args, keywords, origin)

    def apply(
        self, node: Any, target: Any, args: list[Expr], keywords: dict[str, Expr], origin: Origin
    ) -> Expr:
        if not is_overload(target):
            expr, effect = spell_call(target, args, keywords)
            return self.emit(node, expr, origin, effect)
        if is_unused_constant(node):
            return self.skip(None, origin)
        schema = schema_of(target)
        given = aten.bind(schema, args, keywords)
        if self.state.no_ops.is_identity(node, schema, given):
            return self.skip(given[schema.arguments[0].name], origin)
        expr = aten.spell(schema, given)
        if schema.name == "unsqueeze" and "__getitem__" in str(node.meta.get("torch_fn")):
            expr = aten.along(given["self"], given["dim"], None) or expr
        if schema.name == "slice" and aten.slice_of(given) == slice(None) and _only_indexed(node):
            expr = given["self"]
        in_place = bool(args) and schema.arguments[0].written and isinstance(args[0], Value)
        hints = [args[0].hint] if in_place else schema.returns
        return self.emit(node, expr, origin, schema.has_effect(given), hints)

    def skip(self, operand: Expr, origin: Origin) -> Expr:
        """For an op that returns its operand, or does nothing. It is counted, and never printed."""
        self.nodes.append(Op((Value(),), None, origin))
        return operand

    def own_weight(self, operand: Expr, module: Scope) -> Expr:
        """Export reads tied weights under just one of their names. This is the module's own."""
        names = self.state.tied.get(operand, ()) if type(operand) is Weight else ()
        return next((each for each in names if each.path[:-1] == path_of(module.path)), operand)

    def module_call(self, target: str, args: list[Expr], keywords: dict[str, Expr]) -> Apply:
        callee = self.attribute(target)
        if isinstance(callee, Subgraph):
            callee = self.function(callee)
            args = [SELF, *args] if callee.method else args
        return Apply(callee, tuple(args), keywords)

    def callable(self, expr: Expr) -> Expr:
        """A subgraph that is passed to an operator we do not know becomes a function."""
        if type(expr) in (tuple, list) and any(type(e) is Subgraph for e in subexpressions([expr])):
            return type(expr)(map(self.callable, expr))
        if type(expr) is not Subgraph:
            return expr
        function = self.function(expr)
        partial = public("functools.partial")
        return Apply(partial, (function, SELF)) if function.method else function

    def emit(
        self, node: Any, expr: Expr, origin: Origin, effect: bool, hints: Sequence[str] = ()
    ) -> Expr:
        """Adds an op. Its result is unpacked if the graph only ever picks items from it."""
        names, example = cycle(hints or [hint_of(node)]), example_of(node)
        several = type(example).__name__ != "TensorMetadata" and isinstance(example, tuple | list)
        if several and example and node.users and all(map(_picks_item, node.users)):
            outputs = tuple(Value(next(names), type_from(item)) for item in example)
            self.nodes.append(Op(outputs, expr, origin, effect, unpack=True))
            return outputs
        if isinstance(expr, model.Store):
            self.nodes.append(Op((), expr, origin, effect))
            return None
        output = Value(next(names), type_from(example))
        self.nodes.append(Op((output,), expr, origin, effect))
        return output


def _leaf_origin(origin: Origin, callee: Expr) -> Origin:
    """The call of a leaf module is known by its class. An item of a container gets its own line."""
    if type(callee) is not Weight or callee.type is None:
        return origin
    kind = callee.type.name.partition("(")[0]
    own = [Scope(".".join(map(str, callee.path)), kind)] if isinstance(callee.path[-1], int) else []
    return replace(origin, op=kind, scope=(*origin.scope, *own))


def _picks_item(user: Any) -> bool:
    return user.target is operator.getitem and type(user.args[1]) is int


def _only_indexed(node: Any) -> bool:
    """`x[:, 1:]` is traced as a slice of `x[:]`."""
    indexing = (torch.ops.aten.slice.Tensor, torch.ops.aten.select.int)
    return bool(node.users) and all(user.target in indexing for user in node.users)


def hint_of(node: Any) -> str:
    """A node's name without its counter, so that one variable can serve many nodes."""
    if node.op == "call_module":
        last = path_of(node.target)[-1]
        return last if isinstance(last, str) else "x"
    if node.target is getattr and isinstance(node.args[1], str):
        return node.args[1]
    return re.sub(r"_\d+$", "", node.name)


def parameters_of(graph: Any) -> tuple[model.Parameter, ...]:
    parameters = []
    starred = False
    for node in graph.find_nodes(op="placeholder"):
        name = node.target.lstrip("*")
        kind: Any = node.target.removesuffix(name) or ("keyword" if starred else "positional")
        starred |= kind == "*"
        default = tuple(to_expr(value, constant) for value in node.args)
        parameters.append(
            model.Parameter(Value(name, type_from(example_of(node))), default, None, kind)
        )
    # Tracing makes keyword-only parameters positional, which can leave gaps among the defaults.
    for index, parameter in enumerate(parameters[1:], 1):
        before = parameters[index - 1]
        gap = before.default and not parameter.default
        if parameter.kind == "positional" and gap:
            parameters[index] = replace(parameter, default=(None,))
    return tuple(parameters)
