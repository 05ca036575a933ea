"""Calls of functions, methods and Python code."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from ....compat.torch.script import compiled_method
from ... import model
from ...build import method
from ...model import SELF, Apply, Attribute, Expr, Op, Scope, Store, Unavailable
from ...walk import is_atom, substitute
from ..torch_spelling.data import functional, to_expr, torch_name
from ..torch_spelling.schemas import is_default
from .modules import CompiledModule
from .operators import decoded
from .values import plain_name, property_of, users_of

if TYPE_CHECKING:
    from .reader import ScriptReader

#: Classes that TorchScript compiled from torch's own, which Python has already.
_TORCH_CLASSES = {
    "torch.autograd.grad_mode.no_grad": "no_grad",
    "torch.autograd.grad_mode.enable_grad": "enable_grad",
    "torch.amp.autocast_mode.autocast": "autocast",
}


def call_function(reader: ScriptReader, node: Any) -> None:
    callee, *inputs = node.inputs()
    name = plain_name(callee.type().annotation_str)
    args = [reader.expr(value) for value in inputs]
    call = _functional_call(name, inputs, args)
    hint = name.rpartition(".")[2].strip("_") if call else "result"
    call = call or Apply(reader.program.function(node), tuple(args))
    reader.emit(node, call, effect=True, hint=hint)


def _functional_call(qualified: str, inputs: Sequence[Any], args: Sequence[Expr]) -> Apply | None:
    """`F.relu(x)`, in place of the copy of `F.relu` that TorchScript compiled."""
    module, _, name = qualified.rpartition(".")
    function = vars(torch.nn.functional).get(name)
    if module != "torch.nn.functional" or not inspect.isfunction(function):
        return None
    parameters = list(inspect.signature(function).parameters.values())
    # A private half of a dispatched pair, such as `_max_pool2d`, has the public one's parameters.
    name = name.removeprefix("_") if name.removeprefix("_") in vars(torch.nn.functional) else name
    if name.startswith("_") or len(parameters) != len(args):
        return None
    positional, keywords = [], {}
    for parameter, value, arg in zip(parameters, inputs, args, strict=True):
        arg = decoded(value, arg, "ScalarType") if parameter.name == "dtype" else arg
        if parameter.default is parameter.empty:
            positional.append(arg)
        elif not is_default(arg, to_expr(parameter.default)):
            keywords[parameter.name] = arg
    return Apply(functional(name), tuple(positional), keywords)


def call_method(reader: ScriptReader, node: Any) -> None:
    receiver, name = node.inputsAt(0), node.s("name")
    owner, program = reader.raw(receiver), reader.program
    if isinstance(owner, CompiledModule) and owner.handle is not None:
        graph = compiled_method(owner.handle, name).graph
        if owner.reads_better_inlined(graph):
            _inline(reader, node, owner, graph)
            return
        program.method(owner, name)
    elif name == "__init__" and receiver.node().kind() == "prim::CreateObject":
        _construct(reader, node)
        return
    else:
        program.any_method(receiver.type(), name, [value.type() for value in node.inputs()])
    args = reader.args(node)
    attribute, role = property_of(name) or ("", "")
    if role == "getter":
        reader.emit(node, Attribute(args[0], attribute), effect=True, hint=attribute)
    elif role == "setter":
        reader.emit(node, Store(Attribute(args[0], attribute), args[1]), effect=True)
        reader.bind(node.outputs(), [None])
    else:
        reader.emit(node, method(args[0], name, *args[1:]), effect=True, hint="result")
        if isinstance(owner, CompiledModule) and owner.handle is not None:
            origin = replace(reader.origin(node), scope=_scope_of_call(reader, node, owner))
            reader.nodes[-1] = replace(reader.nodes[-1], origin=origin)


def note_ordering(reader: ScriptReader, node: Any) -> None:
    """Sorting a list of objects calls their `__lt__`, which no node mentions."""
    if node.kind() in ("aten::sort", "aten::sorted"):
        for type in node.inputsAt(0).type().containedTypes():
            if type.kind() == "ClassType":
                reader.program.any_method(type, "__lt__", [type, type])


def _scope_of_call(reader: ScriptReader, node: Any, owner: CompiledModule) -> tuple[Scope, ...]:
    """A trace names a module's later calls `forward1`, `forward2` and so on."""
    if not owner.scope.path or any(owner.scope.path == s.path for s in reader.scope[-1:]):
        return reader.scope
    call = node.s("name").removeprefix("forward")
    return *reader.scope, replace(owner.scope, call=int(call) if call.isdecimal() else 0)


def _inline(reader: ScriptReader, node: Any, owner: CompiledModule, graph: Any) -> None:
    scope = _scope_of_call(reader, node, owner)
    inner = type(reader)(graph, reader.program, scope, inlined=True)
    result = reader.value(node.output())
    if result.hint:
        inner.names[next(graph.outputs()).unique()] = result
    reader.bind(node.outputs(), [inner.read([reader.raw(value) for value in node.inputs()])])
    reader.nodes += inner.nodes


def create_object(reader: ScriptReader, node: Any) -> None:
    users = users_of(node.output())
    if not any(
        user.kind() == "prim::CallMethod" and user.s("name") == "__init__" for user in users
    ):
        cls = _class_of(reader, node.output())
        reader.emit(node, method(model.Global("object"), "__new__", cls), effect=True, hint="item")


def _construct(reader: ScriptReader, node: Any) -> None:
    created, *inputs = node.inputs()
    cls = _class_of(reader, created)
    args = [reader.expr(value) for value in inputs]
    if cls == torch_name("autocast"):
        args[1] = decoded(inputs[1], args[1], "ScalarType")
    reader.program.any_method(created.type(), "__init__", [value.type() for value in node.inputs()])
    if any(user.kind() == "prim::Enter" for user in users_of(created)):
        reader.program.any_method(created.type(), "__enter__", [created.type()])
        anything = [torch.AnyType.get()] * 3
        reader.program.any_method(created.type(), "__exit__", [created.type(), *anything])
    reader.bind(node.outputs(), [None])
    reader.nodes.append(
        Op(reader.define([created], "item"), Apply(cls, tuple(args)), reader.origin(node), True)
    )


def _class_of(reader: ScriptReader, value: Any) -> Expr:
    name = _TORCH_CLASSES.get(plain_name(value.type().annotation_str))
    return torch_name(name) if name else reader.program.script_class(value.type())


def call_python(reader: ScriptReader, node: Any) -> None:
    """An ignored function, or an `autograd.Function` in a trace. The graph holds the callable."""
    function: Expr = reader.program.constant(node.pyobj())
    if any(isinstance(reader.raw(value), CompiledModule) for value in node.inputs()):
        function = Unavailable(node.pyname(), "it is Python code that needs the original module")
    tensors, scalars = iter(reader.args(node)), iter(node.scalar_args())
    args = [next(tensors) if kind == "d" else to_expr(next(scalars)) for kind in node.cconv()]
    reader.emit(node, Apply(function, tuple(args)), effect=True, hint=node.pyname().lower())


def fork(reader: ScriptReader, node: Any) -> None:
    inputs = [reader.raw(value) for value in node.inputs()]
    function = reader.program.subgraph(node.g("Subgraph"), inputs)
    args = [expr for expr in inputs if not isinstance(expr, CompiledModule)]
    call = _only_call(function, args) or Apply(
        function, (SELF, *args) if function.method else (*args,)
    )
    forked = replace(call, function=torch_name("jit.fork"), args=(call.function, *call.args))
    reader.emit(node, forked, effect=True, hint="future")


def _only_call(function: model.Function, args: Sequence[Expr]) -> Apply | None:
    """The one call that a forked body consists of, on the fork's own arguments."""
    op = function.body[0] if len(function.body) == 1 else None
    if not isinstance(op, Op) or op.outputs != (function.result,) or type(op.expr) is not Apply:
        return None
    if not all(map(is_atom, [*op.expr.args, *op.expr.keywords.values()])):
        return None
    values = (parameter.value for parameter in function.parameters)
    return substitute(op.expr, dict(zip(values, args, strict=True)))
