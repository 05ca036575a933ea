"""Reads the data of constants and attributes, even if this process lacks its Python class.

That is usual for a module loaded from a file. torch then refuses to hand the data to Python, but
a small graph can still take an enum apart.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ....compat.torch.script import empty_graph, function_from_graph, module_type

#: Stands for an object that cannot be rebuilt.
UNREADABLE = object()

_Fetch = Callable[[Any], Any]
"""Adds nodes to an empty graph, and returns the value that they reach."""


def constant_data(value: Any) -> Any:
    def fetch(stub: Any) -> Any:
        return stub.insertNode(stub.createClone(value.node(), lambda same: same)).output()

    return _read(value.toIValue, value.type(), fetch)


def attribute_data(module: Any, name: str, type: Any) -> Any:
    def fetch(stub: Any) -> Any:
        owner = stub.addInput().setType(module_type(module))
        node = stub.insertNode(stub.create("prim::GetAttr", [owner]).s_("name", name))
        return node.output().setType(type)

    return _read(lambda: module.getattr(name), type, fetch, module)


def _read(directly: Callable[[], Any], type: Any, fetch: _Fetch, *args: Any) -> Any:
    try:
        return directly()
    except RuntimeError as error:
        if "Unknown reference to ScriptClass" not in str(error):
            raise
    return _rebuilt(type, fetch, args)


def _rebuilt(type: Any, fetch: _Fetch, args: tuple[Any, ...]) -> Any:
    if type.kind() == "EnumType":
        name, value = (_run(_then(fetch, f"prim::Enum{part}"), args) for part in ("Name", "Value"))
        return SimpleNamespace(name=name, value=value)
    if type.kind() == "ListType" and type.getElementType().kind() == "EnumType":
        indices = range(_run(_then(fetch, "aten::len"), args))
        items = (_then(fetch, "aten::__getitem__", index) for index in indices)
        return [_rebuilt(type.getElementType(), item, args) for item in items]
    return UNREADABLE


def _then(fetch: _Fetch, op: str, *constants: Any) -> _Fetch:
    return lambda stub: stub.insert(op, [fetch(stub), *map(stub.insertConstant, constants)])


def _run(fetch: _Fetch, args: tuple[Any, ...]) -> Any:
    stub = empty_graph()
    stub.registerOutput(fetch(stub))
    return function_from_graph("fetch", stub)(*args)
