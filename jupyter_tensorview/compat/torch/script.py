"""Every private part of torch that reading TorchScript relies on.

A `handle` is a `torch._C.ScriptModule`: the compiled object inside a `torch.jit.ScriptModule`.
"""

from __future__ import annotations

from typing import Any

import torch


def module_handle(obj: Any) -> Any:
    """The handle of a compiled module, or None for any other object."""
    if isinstance(obj, torch.jit.ScriptModule):
        return obj._c
    return obj if isinstance(obj, torch._C.ScriptModule) else None


def module_type(handle: Any) -> Any:
    return handle._type()


def method_names(handle: Any) -> list[str]:
    return handle._method_names()


def compiled_method(handle: Any, name: str) -> Any:
    return handle._get_method(name)


def child_names(handle: Any) -> list[str]:
    return [name for name, _ in torch._C.ModuleDict(handle).items()]


def is_child(handle: Any, name: str) -> bool:
    return torch._C.ModuleDict(handle).contains(name)


def is_parameter(handle: Any, name: str) -> bool:
    return torch._C.ParameterDict(handle).contains(name)


def tensor_names(handle: Any) -> list[str]:
    """Those of a module's own parameters and buffers that are not None."""
    tables = torch._C.ParameterDict(handle), torch._C.BufferDict(handle)
    return [name for table in tables for name, value in table.items() if value is not None]


def script_hooks(handle: Any) -> list[Any]:
    """The compiled hooks that run when Python calls the module."""
    return [*handle._get_forward_pre_hooks(), *handle._get_forward_hooks()]


def empty_graph() -> Any:
    return torch._C.Graph()


def inline_calls(graph: Any) -> None:
    """Replaces each call in the graph by the callee's body, in place."""
    torch._C._jit_pass_inline(graph)


def function_from_graph(name: str, graph: Any) -> Any:
    return torch._C._create_function_from_graph(name, graph)


def scripted_function(qualified_name: str) -> Any:
    """The function of this name that this process has scripted, or None."""
    return torch.jit._state._python_cu.find_function(qualified_name)
