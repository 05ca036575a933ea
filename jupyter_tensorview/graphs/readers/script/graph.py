"""Reads a `torch.Graph`, a `ScriptFunction`, a `ScriptMethod` or a `ScriptModule`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from ....compat.torch.graphs import call_hooks
from ....compat.torch.script import method_names, module_handle, script_hooks
from ....compat.torch.tensors import inert
from ...build import builtin
from ...model import (
    Apply,
    Class,
    Expr,
    Function,
    Global,
    Graph,
    Helper,
    Op,
    Path,
    Unavailable,
    Value,
)
from ..torch_spelling.indexing import with_plain_indexing
from .modules import CompiledModule
from .program import ScriptUnit

_DIALECT = "TorchScript"
_COPIED = Helper(
    "copied",
    '''
    def copied(value):
        """TorchScript works on a copy of every list, dict and object that it is given."""
        if isinstance(value, dict):
            return {key: copied(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if hasattr(value, "_make"):
            return value._make(map(copied, value))
        if hasattr(value, "__dict__") and not isinstance(value, (torch.Tensor, enum.Enum)):
            value = copy.copy(value)
            vars(value).update(copied(vars(value)))
        return value
    ''',
    tuple(Global(module, f"import {module}") for module in ("copy", "enum", "torch")),
)


def read_graph(obj: Any) -> Graph:
    # Constants are handed out as tensors, which a running trace or mode must not see.
    with inert():
        if (handle := module_handle(obj)) is not None:
            graph = _read_module(CompiledModule(handle), method_names(handle))
            hooks = call_hooks(obj) if obj is not handle else script_hooks(handle)
            return replace(graph, settings={"a hook": hooks} if hooks else {})
        if isinstance(obj, torch.ScriptMethod):
            return _read_module(CompiledModule(obj.owner), [obj.name])
        program = ScriptUnit(None)
        if isinstance(obj, torch.jit.ScriptFunction):
            entry = program.read(obj.name, obj.graph, obj.schema)
        else:
            entry = program.read_bare(obj)
        return _graph(_with_copied_arguments(entry, program), "", program, {})


def _read_module(root: CompiledModule, names: list[str]) -> Graph:
    program = ScriptUnit(root)
    # torch's containers compile `__len__` and the like, which nobody wrote.
    names = [name for name in names if not name.startswith("__")] or names
    for name in names:
        program.method(root, name)
    if not names:
        stub = Apply(Unavailable(root.class_name, "it has no compiled method"))
        program.methods[()] = {"forward": Function("forward", (), (), stub, method=True)}
    methods = program.methods[()]
    name = "forward" if "forward" in methods else names[0]
    entry = methods[name] = _with_copied_arguments(methods[name], program)
    objects = {
        path: Class(program.class_names.get(path, ""), tuple(functions.values()))
        for path, functions in program.methods.items()
    }
    if len(objects) == len(methods) == 1:
        objects = {}
    return _graph(entry, root.class_name, program, objects)


def _graph(
    entry: Function, title: str, program: ScriptUnit, objects: Mapping[Path, Class]
) -> Graph:
    """A script has its classes and its names already, and only a trace needs them recovered."""
    traced = not objects and any(node.origin.stack for node in entry.body)
    if traced:
        entry = with_plain_indexing(entry, known_ranks=False)
    return Graph(entry, _DIALECT, title, program.state(), objects, unrolled=traced)


def _with_copied_arguments(entry: Function, program: ScriptUnit) -> Function:
    """The caller of a compiled function never sees it write to a list, a dict or an object."""
    containers = [type for type in program.written if type.startswith(("List[", "Dict["))]
    parameters, copies = [], []
    for parameter in entry.parameters:
        inner = parameter.value
        type = inner.type.name if inner.type else ""
        # The name of a class or a named tuple does not say which containers it holds.
        holds_objects = inner in program.objects and bool(containers or program.writes_objects)
        if holds_objects or any(container in type for container in containers):
            outer = Value(inner.hint, inner.type, named=True)
            copies.append(Op((inner,), _copy(outer, type)))
            parameter = replace(parameter, value=outer)
        parameters.append(parameter)
    return replace(entry, parameters=tuple(parameters), body=(*copies, *entry.body))


def _copy(value: Value, type: str) -> Expr:
    kind, _, inside = type.partition("[")
    flat = kind in ("List", "Dict") and "[" not in inside
    return builtin(kind.lower(), value) if flat else Apply(_COPIED, (value,))
