"""The private torch calls that edit a TorchScript graph, or keep a print in a compiled one."""

from __future__ import annotations

from typing import Any

import torch

from .lookup import private

_COMPILED_PRINT = "tv.print under torch.compile"


def compiled_module(script_module: Any) -> Any:
    """The C++ module behind a `torch.jit.ScriptModule`."""
    return script_module._c


def methods_of(compiled: Any, feature: str) -> dict[str, Any]:
    """The methods of a C++ module, by name."""
    names = private("torch._C:ScriptModule._method_names", feature)(compiled)
    get_method = private("torch._C:ScriptModule._get_method", feature)
    return {name: get_method(compiled, name) for name in names}


def function_from_graph(name: str, graph: Any, feature: str) -> Any:
    return private("torch._C:_create_function_from_graph", feature)(name, graph)


def inline_calls(graph: Any, feature: str) -> None:
    private("torch._C:_jit_pass_inline", feature)(graph)


def register_ordered_effect(namespace: str, name: str, library: Any) -> None:
    """Stops the compiler from dropping or reordering calls of an operator."""
    effects = "torch._higher_order_ops.effects"
    if hasattr(torch.library, "_register_effectful_op"):
        ordered = private("torch._library.effects:EffectType.ORDERED", _COMPILED_PRINT)
        torch.library._register_effectful_op(f"{namespace}::{name}", ordered, lib=library)
    else:  # up to torch 2.9
        operator = getattr(getattr(torch.ops, namespace), name).default
        ordered = private(f"{effects}:_EffectType.ORDERED", _COMPILED_PRINT)
        private(f"{effects}:_register_effectful_op", _COMPILED_PRINT)(operator, ordered)
