"""Every private part of torch that a probe relies on."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import CodeType
from typing import Any

import torch

from .lookup import private

_FEATURE = "tv.probe"

#: The names of the functions that run a module with its hooks, and that start a backward pass.
MODULE_CALL, ENGINE_ENTRY = "_call_impl", "_engine_run_backward"

_TorchDispatchMode: Any = private("torch.utils._python_dispatch:TorchDispatchMode", _FEATURE)
no_function_modes: Callable[[], AbstractContextManager[object]] = private(
    "torch._C:DisableTorchFunction", _FEATURE
)
#: The node of the autograd graph whose gradient formula is running, if any.
running_node: Callable[[], Any] = private("torch._C:_current_autograd_node", _FEATURE)
#: The number that this thread's next autograd node will get.
next_node_number: Callable[[], int] = private("torch._C:_autograd._get_sequence_nr", _FEATURE)


has_storage: Callable[[Any], bool] = private("torch._C:_has_storage", _FEATURE)


class DispatchMode(_TorchDispatchMode):
    """A dispatch mode that also sees `cond`, and whose first op does not import dynamo."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def is_compiled_wrapper(module: Any) -> bool:
    """Whether this is the module that `torch.compile` puts around another."""
    loaded = sys.modules.get("torch._dynamo.eval_frame")
    return loaded is not None and isinstance(module, loaded.OptimizedModule)


def without_compiled_wrappers(path: str) -> str:
    return ".".join(part for part in path.split(".") if part != "_orig_mod")


def number_of(node: Any) -> int:
    return node._sequence_nr()


def is_operator(func: Any) -> bool:
    """Whether it has a schema, which a higher-order operator such as `cond` has not."""
    return isinstance(func, torch._ops.OpOverload)


def node_at(module: Any, line: int) -> int | None:
    """The position in a GraphModule's graph of the node that a line of its code runs."""
    lines, start = getattr(module, "_lineno_map", None), getattr(module, "_prologue_start", 0)
    return lines.get(line - start) if lines else None


def compiler_off() -> AbstractContextManager[object]:
    """Left on, dynamo would give up on each compiled function for good, on seeing a mode."""
    loaded = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if loaded else nullcontext()


def hide_from_compiler(code: CodeType) -> None:
    """As `torch.compiler.disable`, which would take seconds to import dynamo."""
    frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    if frames is not None and hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


def function_of(graph: Any) -> Any:
    return private("torch._C:_create_function_from_graph", _FEATURE)("graph", graph.copy())


def inline_calls(graph: Any) -> None:
    private("torch._C:_jit_pass_inline", _FEATURE)(graph)


def submodule(compiled: Any, name: str) -> Any:
    """A child of a compiled TorchScript module, or None for any other attribute."""
    children = private("torch._C:ModuleDict", _FEATURE)(compiled)
    return compiled.getattr(name) if children.contains(name) else None


def method_of(compiled: Any, name: str) -> Any:
    return compiled._get_method(name)


def class_name(compiled: Any) -> str:
    return compiled._type().name()


def wrapped(compiled: Any) -> Any:
    return private("torch.jit._recursive:wrap_cpp_module", _FEATURE)(compiled)
