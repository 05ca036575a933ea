"""Every private part of torch that a probe relies on."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import CodeType, FrameType
from typing import Any

import torch

from .lookup import private

_RECORDING = "jupyter_tensorview.runs.recording"
_FEATURE = "tv.probe"

#: The names of the functions that run a module with its hooks, and that start a backward pass.
MODULE_CALL, ENGINE_ENTRY = "_call_impl", "_engine_run_backward"
#: The names, in different releases, of the wrapper that `torch.compile` returns.
COMPILED_CALL = ("compile_wrapper", "_fn")
#: `torch.cond` and `flex_attention` use the compiler even when they run eagerly.
_COMPILING_OPS = "_higher_order_ops", os.path.join("nn", "attention")

#: Newer releases keep a copy of one of the mode flags in C++.
_MIRRORED_FLAG = "set_is_in_mode_without_ignore_compile_internals"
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


def is_compiled_call(frame: FrameType) -> bool:
    """For a frame with a name of `COMPILED_CALL`. That of `torch.compiler.disable` has one too."""
    code, caller = frame.f_code, frame.f_back.f_code.co_filename if frame.f_back else ""
    is_wrapper = code.co_filename.endswith("eval_frame.py") and "callback" in code.co_freevars
    return is_wrapper and not any(folder in caller for folder in _COMPILING_OPS)


def is_compiler_on() -> bool:
    dynamo = sys.modules.get("torch._dynamo.eval_frame")
    return dynamo is not None and dynamo._stance.stance != "force_eager"


def without_compiled_wrappers(path: str) -> str:
    return ".".join(part for part in path.split(".") if part != "_orig_mod")


def tables_of(module: Any) -> tuple[Any, Any, Any]:
    """A module's own parameters, buffers and children, each by name. An entry may be None."""
    return module._parameters, module._buffers, module._modules


def number_of(node: Any) -> int:
    return node._sequence_nr()


def node_at(module: Any, code: CodeType, line: int) -> int | None:
    """The position in a GraphModule's graph of the node that a line of its code runs."""
    lines = getattr(module, "_lineno_map", None)
    return lines.get(line - code.co_firstlineno) if lines else None


def route_higher_order_operators_to(mode: type) -> None:
    """Up to torch 2.7, such an operator refuses a mode that has registered no rule for it."""
    if hasattr(_TorchDispatchMode, "supports_higher_order_operators"):
        return
    for operator in torch._ops._higher_order_ops.values():
        if mode not in operator.python_key_table:
            operator.py_impl(mode)(partial(_dispatch_through, operator))


def _dispatch_through(operator: Any, mode: Any, /, *args: Any, **kwargs: Any) -> Any:
    return mode.__torch_dispatch__(operator, (), args, kwargs)


def accumulator_of(leaf: Any) -> Any:
    """The autograd node that adds to a leaf's `.grad`."""
    return torch.autograd.graph.get_gradient_edge(leaf).node


def post_accumulate_hooks(leaf: Any) -> dict[int, Any] | None:
    return leaf._post_accumulate_grad_hooks


def hooks_of_node(node: Any) -> dict[int, Any]:
    """The table of a node's Python hooks, which only a handle leads to."""
    with node.register_hook(lambda *_: None) as handle:
        return handle.hooks_dict_ref()


def save_settings() -> Callable[[], None]:
    """Returns a function that restores every setting that a probe changes while it works."""
    native, flags = torch._C, vars(torch.utils._python_dispatch)
    dispatch_modes = native._len_torch_dispatch_stack()
    function_modes = native._len_torch_function_stack()
    mode_flags = {name: value for name, value in flags.items() if name.startswith("_is_in_")}
    grad_enabled, optimize = torch.is_grad_enabled(), native._get_graph_executor_optimize()
    keys = native._dispatch_tls_local_include_set(), native._dispatch_tls_local_exclude_set()
    dynamo = sys.modules.get("torch._dynamo.eval_frame")
    stance = dynamo and dynamo._stance
    # Leaving this guard again turns `__torch_function__` back on, if it was on.
    function_guard = native.DisableTorchFunction()
    with function_guard:
        pass
    layers = torch.nn.modules.module
    tables = layers._global_forward_pre_hooks, layers._global_forward_hooks
    hooks = [(table, set(table)) for table in tables]

    def restore() -> None:
        for table, before in hooks:
            for key in table.keys() - before:
                if getattr(table[key], "__module__", "").startswith(_RECORDING):
                    del table[key]
        while (depth := native._len_torch_dispatch_stack()) > dispatch_modes:
            # torch 2.6 crashes on popping a mode that nothing else holds.
            _held = native._get_dispatch_stack_at(depth - 1)
            native._pop_torch_dispatch_stack(None)
        while native._len_torch_function_stack() > function_modes:
            native._pop_torch_function_stack()
        flags.update(mode_flags)
        if mirrored := getattr(native._dynamo.guards, _MIRRORED_FLAG, None):
            mirrored(mode_flags["_is_in_any_mode_without_ignore_compile_internals"])
        # A guard restores what it found. The inner one finds the saved keys, so it is left last.
        outer, inner = native._ForceDispatchKeyGuard(*keys), native._ForceDispatchKeyGuard(*keys)
        with outer:
            inner.__enter__()
        inner.__exit__(None, None, None)
        function_guard.__exit__(None, None, None)
        torch.set_grad_enabled(grad_enabled)
        native._set_graph_executor_optimize(optimize)
        if dynamo:
            dynamo._set_stance(stance)

    return restore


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
