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


def wrapped(compiled: Any) -> Any:
    return private("torch.jit._recursive:wrap_cpp_module", _FEATURE)(compiled)
