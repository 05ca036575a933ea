"""The private torch calls that watching a training run relies on."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from traceback import walk_stack
from typing import Any

import torch
from torch.nn.modules import module as modules


def is_in_backward() -> bool:
    """Whether this thread runs a backward pass, in which a checkpoint repeats its forward."""
    return torch._C._current_graph_task_id() != -1


def fused_norms(tensors: Sequence[Any], dtype: Any = None) -> list[Any]:
    """The L2 norm of each tensor, as a scalar on its device, in few kernels."""
    return list(torch._foreach_norm(tensors, dtype=dtype)) if tensors else []


def copies(tensors: Sequence[Any]) -> list[Any]:
    return list(torch._foreach_mul(tensors, 1)) if tensors else []


def subtract_in_place(targets: Sequence[Any], tensors: Sequence[Any]) -> None:
    if targets:
        torch._foreach_sub_(targets, tensors)


def hook_all_modules(before: Callable[..., None], after: Callable[..., None]) -> Callable[[], None]:
    """Hooks every module's call, keywords included. Returns the function that undoes it."""
    first = modules.register_module_forward_pre_hook(before)
    second = modules.register_module_forward_hook(after, with_kwargs=True, always_call=True)

    def remove() -> None:
        first.remove()
        second.remove()
        # The handle leaves this entry behind, and torch.compile would go on warning of it.
        modules._global_forward_hooks_with_kwargs.pop(second.id, None)

    return remove


def is_transformed() -> bool:
    """Whether this runs under `vmap`, `grad` or the like, whose tensors must not escape."""
    return torch._C._functorch.peek_interpreter_stack() is not None


def is_capturing_graph() -> bool:
    """Whether a CUDA graph is being captured, during which a read of the device is an error."""
    try:
        return torch.cuda.is_current_stream_capturing()
    except RuntimeError:  # torch was built without CUDA, or finds no device
        return False


def is_dropout(module: Any) -> bool:
    return isinstance(module, torch.nn.modules.dropout._DropoutNd)


def depends_on_mode(module: Any) -> bool:
    """Whether it is a dropout or a batch norm, which `eval()` changes."""
    if is_dropout(module):
        return bool(module.p)
    return isinstance(module, torch.nn.modules.batchnorm._BatchNorm)


def set_buffer(module: Any, name: str, tensor: Any) -> None:
    """Unlike `setattr`, it runs none of the user's hooks."""
    module._buffers[name] = tensor


def optimizer_step_depth() -> int:
    """How many calls of an optimizer's `step` are under way. A wrapper's calls another's."""
    file = torch.optim.Optimizer.profile_hook_step.__code__.co_filename
    codes = (frame.f_code for frame, _ in walk_stack(sys._getframe()))
    return sum(code.co_name == "wrapper" and code.co_filename == file for code in codes)
