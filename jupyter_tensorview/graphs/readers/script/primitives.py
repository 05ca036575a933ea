"""The `prim::` nodes, which have no schema that could spell them."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ... import model
from ...build import builtin, method
from ...model import Apply, Attribute, Expr, Global, Helper, Store, Subscript
from ...names import identifier
from ..torch_spelling.data import torch_name
from . import calls
from .isinstance import spell_isinstance
from .modules import CompiledModule
from .operators import is_tensor_op
from .values import plain_name, users_of

if TYPE_CHECKING:
    from .reader import ScriptReader


def unknown(reader: ScriptReader, node: Any) -> None:
    call = Apply(model.Unavailable(node.kind()), tuple(reader.args(node)))
    reader.emit(node, call, effect=True)


def _spelled(spell: Callable[..., Expr], **how: Any) -> Callable[[ScriptReader, Any], None]:
    return lambda reader, node: reader.emit(node, spell(*reader.args(node)), **how)


def _same(reader: ScriptReader, node: Any) -> None:
    reader.bind(node.outputs(), [reader.raw(node.inputsAt(0))])


def _list(reader: ScriptReader, node: Any) -> None:
    users = users_of(node.output())
    if users and all(map(is_tensor_op, users)):
        # Written out at the call, where it can be told from a default or spread into arguments.
        reader.bind(node.outputs(), [reader.args(node)])
    else:
        reader.emit(node, reader.args(node), hint="items")


def _tuple(reader: ScriptReader, node: Any) -> None:
    type, items = node.output().type(), tuple(reader.args(node))
    fields = _fields(type.str()) if type.annotation_str.startswith("__torch__.") else []
    if not fields and reader.inlined and _is_only_returned(node.output()):
        # A trace hands several results from one module to the next in a tuple of its own making.
        reader.bind(node.outputs(), [items])
        return
    if not fields:
        reader.emit(node, items, hint="items")
        return
    name = identifier(plain_name(type.annotation_str).rpartition(".")[2])
    namedtuple = Global("collections.namedtuple", "import collections")
    source = f'{name} = {namedtuple.name}("{name}", "{" ".join(fields)}")'
    reader.emit(node, Apply(Helper(name, source, (namedtuple,)), items), hint=name.lower())


def _fields(spelled: str) -> list[str]:
    """The field names in ``NamedTuple(a : int, b : (int, int))``."""
    depth, fields = 0, []
    for token in re.findall(r"[()]|\w+(?= : )", spelled):
        depth += (token == "(") - (token == ")")
        if depth == 1 and token not in "()":
            fields.append(token)
    return fields


def _is_only_returned(value: Any) -> bool:
    return [user.kind() for user in users_of(value)] == ["prim::Return"]


def _dict(reader: ScriptReader, node: Any) -> None:
    args = reader.args(node)
    reader.emit(node, dict(zip(args[::2], args[1::2], strict=True)), hint="table")


def _unpack(reader: ScriptReader, node: Any) -> None:
    source = reader.expr(node.input())
    if type(source) is tuple:
        reader.bind(node.outputs(), source)
    else:
        reader.emit(node, source, unpack=True, hint="item")
        # `a, b = self.layer.forward(x)` is one line, of that layer.
        for call in reader.nodes[-2:-1]:
            if (
                isinstance(call, model.Op)
                and call.origin.op == "prim::CallMethod"
                and call.outputs == (source,)
            ):
                origin = replace(reader.origin(node), scope=call.origin.scope)
                reader.nodes[-1] = replace(reader.nodes[-1], origin=origin)


def _get_attribute(reader: ScriptReader, node: Any) -> None:
    owner, name = reader.raw(node.input()), node.s("name")
    if isinstance(owner, CompiledModule):
        known = reader.program.attribute(owner, name, node.output().type())
        if known is not None:
            reader.bind(node.outputs(), [known])
            return
    reader.emit(node, Attribute(reader.expr(node.input()), name), hint=name)


def _set_attribute(reader: ScriptReader, node: Any) -> None:
    owner, value = reader.args(node)
    reader.program.written.add(node.inputsAt(1).type().annotation_str)
    reader.program.writes_objects |= not isinstance(reader.raw(node.inputsAt(0)), CompiledModule)
    reader.emit(node, Store(Attribute(owner, node.s("name")), value), effect=True)


def _raise(reader: ScriptReader, node: Any) -> None:
    message, *rest = reader.args(node)
    name = rest[0].removeprefix("builtins.") if rest and rest[0] else "AssertionError"
    if not isinstance(vars(builtins).get(name), type):
        name = "RuntimeError"
    if type(message) is str:
        message = message.removeprefix("AssertionError: ")
    error = builtin(name) if message == "" else builtin(name, message)
    reader.nodes.append(model.Raise(error, reader.origin(node)))


def _to_tensor(reader: ScriptReader, node: Any) -> None:
    dtype = {"dtype": torch_name("float64")} if node.input().type().kind() == "FloatType" else {}
    reader.emit(node, Apply(torch_name("tensor"), tuple(reader.args(node)), dtype), hint="size")


def _isinstance(reader: ScriptReader, node: Any) -> None:
    (value,) = reader.args(node)
    reader.emit(node, spell_isinstance(value, node.input().type(), node.tys("types")))


def _chunk(reader: ScriptReader, node: Any) -> None:
    chunks = method(reader.expr(node.input()), "chunk", node.i("chunks"), dim=node.i("dim"))
    reader.emit(node, chunks, unpack=True, hint="chunk")


PRIMITIVES: Mapping[str, Callable[[ScriptReader, Any], None]] = {
    "prim::ListConstruct": _list,
    "prim::TupleConstruct": _tuple,
    "prim::DictConstruct": _dict,
    "prim::ListUnpack": _unpack,
    "prim::TupleUnpack": _unpack,
    "prim::TupleIndex": _spelled(Subscript, hint="item"),
    "prim::ModuleContainerIndex": _spelled(Subscript, hint="module"),
    "prim::ConstantChunk": _chunk,
    "prim::GetAttr": _get_attribute,
    "prim::SetAttr": _set_attribute,
    "prim::RaiseException": _raise,
    "prim::Uninitialized": lambda reader, node: reader.bind(node.outputs(), [None]),
    "prim::unchecked_cast": _same,
    "prim::unchecked_unwrap_optional": _same,
    "prim::profile": _same,
    "prim::NumToTensor": _to_tensor,
    "prim::isinstance": _isinstance,
    "prim::tolist": _spelled(lambda tensor, *_: method(tensor, "tolist"), hint="items"),
    "prim::Print": _spelled(lambda *args: builtin("print", *args), effect=True),
    "prim::EnumName": _spelled(lambda member: Attribute(member, "name")),
    "prim::EnumValue": _spelled(lambda member: Attribute(member, "value")),
    "prim::CreateObject": calls.create_object,
    "prim::CallMethod": calls.call_method,
    "prim::CallFunction": calls.call_function,
    "prim::PythonOp": calls.call_python,
    "prim::fork": calls.fork,
}
