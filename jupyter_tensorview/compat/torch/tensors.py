"""Every private torch call that reading a tensor relies on.

A release of torch may drop any of them. So that plain tensors are still shown, a missing guard is
skipped and a missing predicate counts as False; a test fails for each. Any other missing call
raises `MissingPrivateCall`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from sys import modules
from typing import Any

import torch

from .lookup import MissingPrivateCall, private

_DUAL = "showing a tensor under forward-mode autograd"
_FUNCTIONALIZED = "showing a functionalized tensor"


def _optional(owner: Any, name: str, fallback: Any = None) -> Any:
    """The one place where a missing name is passed over. Tests replace it to notice that."""
    return getattr(owner, name, fallback)


def _call_if_present(owner: Any, name: str, *arguments: Any) -> Any:
    call = _optional(owner, name)
    return None if call is None else call(*arguments)


def _in_a_mode() -> bool:
    """Whether a dispatch mode is active. True if this torch has no way to tell."""
    below = _call_if_present(torch._C, "_len_torch_dispatch_stack")
    return below != 0 or _call_if_present(torch._ops, "_len_torch_dispatch_stack_pre_dispatch") != 0


@contextmanager
def inert() -> Iterator[None]:
    """Hides what runs inside from autograd, tracers, transforms, modes and subclasses."""
    native, dispatch = torch._C, torch.utils._python_dispatch
    set_grad_enabled = _optional(native, "_set_grad_enabled", torch.set_grad_enabled)
    grad_enabled, tracing = torch.is_grad_enabled(), _call_if_present(native, "_get_tracing_state")
    # An interrupt inside an ExitStack or torch.no_grad, which are Python, would skip an exit.
    with (
        _optional(native, "DisableTorchFunction", nullcontext)(),
        _optional(dispatch, "_disable_current_modes", nullcontext)()
        if _in_a_mode()
        else nullcontext(),
        _optional(native, "_DisableFuncTorch", nullcontext)(),
        _optional(native, "_DisableAutocast", nullcontext)(),
    ):
        try:
            set_grad_enabled(False)
            if tracing is not None:
                native._set_tracing_state(None)
            yield
        finally:
            set_grad_enabled(grad_enabled)
            if tracing is not None:
                native._set_tracing_state(tracing)


def is_torch_subclass(tensor: Any, module: str, name: str) -> bool:
    """Whether a tensor is of one of torch's own subclasses, without importing that class."""
    return module in modules and isinstance(tensor, _optional(modules[module], name, ()))


def is_fake(tensor: Any) -> bool:
    return is_torch_subclass(tensor, "torch._subclasses.fake_tensor", "FakeTensor")


def is_async_collective(tensor: Any) -> bool:
    module = "torch.distributed._functional_collectives"
    return is_torch_subclass(tensor, module, "AsyncCollectiveTensor")


def is_zero_tensor(tensor: Any) -> bool:
    """Whether this is one of autograd's zeros that have no storage."""
    return bool(_call_if_present(tensor, "_is_zerotensor"))


def version_of(tensor: Any) -> int | None:
    return None if tensor.is_inference() else _optional(tensor, "_version")


def is_view(tensor: Any) -> bool:
    return bool(_call_if_present(tensor, "_is_view"))


def negated_view(tensor: Any) -> Any:
    return private("torch._neg_view", "showing a tensor whose neg bit is set")(tensor)


def tangent_of(tensor: Any) -> Any:
    forward_ad = torch.autograd.forward_ad
    if _optional(forward_ad, "_current_level", -1) < 0:
        return None
    # Inside a dispatch mode's handler autograd's keys are off, and torch asserts that they are on.
    keys = private("torch._C:DispatchKey", _DUAL)
    excluding = private("torch._C:_SetExcludeDispatchKeyGuard", _DUAL)
    with excluding(keys.AutogradFunctionality, False), excluding(keys.ADInplaceOrView, False):
        return forward_ad.unpack_dual(tensor).tangent


def print_options() -> Any:
    """What `torch.set_printoptions` has set; torch has no public way to read it."""
    return _optional(_optional(torch, "_tensor_str"), "PRINT_OPTS")


@dataclass(frozen=True)
class Wrapper:
    """One layer that a transform has put around a tensor."""

    kind: str
    level: int | None = None
    #: The transform that owns the layer, or ``None`` once it has returned.
    transform: str | None = None
    batch_axis: int | None = None
    stale: bool = False


def unwrap(tensor: Any) -> tuple[Any, tuple[Wrapper, ...]]:
    """The tensor under every transform's wrapper, and those wrappers, outermost first.

    Call it outside `inert`: see `_synced`.
    """
    functorch = _optional(torch._C, "_functorch")
    wrappers = []
    with _call_if_present(torch._C, "DisableTorchFunction") or nullcontext():
        while True:
            if is_torch_subclass(tensor, "torch._subclasses.functional_tensor", "FunctionalTensor"):
                tensor = tensor.elem
            if _call_if_present(functorch, "is_functorch_wrapped_tensor", tensor):
                wrappers.append(_wrapper_of(tensor))
                tensor = _functorch("get_unwrapped")(tensor)
            elif _call_if_present(torch, "_is_functional_tensor", tensor):
                wrappers.append(Wrapper("FunctionalTensor", stale=not _synced(tensor)))
                tensor = private("torch._from_functional_tensor", _FUNCTIONALIZED)(tensor)
            else:
                return tensor, tuple(wrappers)


def _functorch(name: str) -> Any:
    return private(f"torch._C._functorch.{name}", "showing a tensor inside torch.func")


def _wrapper_of(tensor: Any) -> Wrapper:
    level = _functorch("maybe_get_level")(tensor)
    running = {
        interpreter.level(): interpreter.key().name.lower()
        for interpreter in _functorch("get_interpreter_stack")() or ()
    }
    transform = running.get(level)
    if _functorch("is_batchedtensor")(tensor):
        axis = _functorch("maybe_get_bdim")(tensor)
        return Wrapper("BatchedTensor", level, transform if transform == "vmap" else None, axis)
    if _functorch("is_gradtrackingtensor")(tensor):
        return Wrapper("GradTrackingTensor", level, transform)
    return Wrapper("FunctionalTensor", level, transform, stale=not _synced(tensor))


def _synced(tensor: Any) -> bool:
    """Applies pending writes to a functionalized tensor. Returns False if a trace prevents that.

    The program keeps using the synced value. Inside `inert` it would become a constant to autograd
    and the outer transforms, and under a tracer the sync would be recorded.
    """
    if _in_a_mode() or torch.jit.is_tracing():
        return False
    private("torch._sync", _FUNCTIONALIZED)(tensor)
    return True


def coo_arrays(tensor: Any) -> tuple[Any, Any]:
    """Indices and values; the public accessors refuse an uncoalesced tensor."""
    return _member(tensor, "_indices")(), _member(tensor, "_values")()


def nested_sizes(tensor: Any) -> Any:
    """A row of sizes for each component of a strided nested tensor."""
    return _member(tensor, "_nested_tensor_size")()


def jagged_arrays(tensor: Any) -> tuple[Any, Any, Any, int]:
    """Values, offsets, lengths (or ``None``) and the ragged axis; the public ones dispatch."""
    names = ("_values", "_offsets", "_lengths", "_ragged_idx")
    values, offsets, lengths, axis = (_member(tensor, name) for name in names)
    return values, offsets, lengths, axis


def masked_arrays(tensor: Any) -> tuple[Any, Any]:
    """The data, and a mask that is true where it counts; the public accessors warn."""
    return _member(tensor, "_masked_data"), _member(tensor, "_masked_mask")


def local_shard(tensor: Any) -> Any:
    return _member(tensor, "_local_tensor")


def _member(tensor: Any, name: str) -> Any:
    if not hasattr(tensor, name):
        raise MissingPrivateCall(
            f"showing this {type(tensor).__name__} needs its {name}, "
            f"which torch {torch.__version__} does not have"
        )
    return getattr(tensor, name)
