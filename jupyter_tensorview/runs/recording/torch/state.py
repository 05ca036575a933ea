"""Puts torch's tensors and random generators back as they were before a call."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from ....compat.torch import recording as compat
from ....compat.torch.graphs import without_torch_function
from ....compat.torch.tensors import inert
from ...weak_ids import WeakIdDict
from .aliases import storage_of
from .operations import tensors_in
from .reader import is_strided
from .semantics import semantics_of


class TorchState:
    """A tensor is copied only when an op is about to write to it, so weights mostly are not."""

    def __init__(self, held: Sequence[Any], most_bytes: float = math.inf) -> None:
        #: The bytes that may still be copied.
        self.room = most_bytes
        #: False once a write has been missed.
        self.is_complete = True
        self._copies: dict[Hashable, tuple[Any, Any]] = {}
        self._generators = [(get, put, get()) for get, put in _default_generators()]
        with inert():
            tensors = {id(x): x for x in held if torch.is_tensor(x) and is_strided(x)}.values()
            self._data = [(x, x.detach()) for x in tensors]
            self._grads = {id(x): (x, x.grad) for x in tensors if x.is_leaf and x.requires_grad}

    def before_write(self, tensor: Any) -> None:
        """For a tensor that existed before the call."""
        key: Hashable = id(tensor)
        if is_strided(tensor):
            key = tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
        if key not in self._copies and self.is_complete:
            self.room -= tensor.numel() * tensor.element_size()
            self.is_complete = self.room >= 0
            if self.is_complete:
                self._copies[key] = tensor.detach(), tensor.detach().clone()
            else:
                self._copies.clear()

    def before_accumulating(self, leaf: Any) -> None:
        self._grads.setdefault(id(leaf), (leaf, leaf.grad))

    def drew_random_numbers(self) -> bool:
        with inert():
            return any(not torch.equal(get(), state) for get, _, state in self._generators)

    def restore(self) -> None:
        with inert():
            for _, put, state in self._generators:
                put(state)
            # Tensors may overlap, and the earliest copy is the true one.
            for tensor, copy in reversed(self._copies.values()):
                with torch.inference_mode(tensor.is_inference()), torch.no_grad():
                    tensor.copy_(copy)
            for tensor, data in self._data:
                if not _is_same_view(tensor, data):
                    tensor.data = data
            for leaf, grad in self._grads.values():
                leaf.grad = grad

    @contextmanager
    def watching_writes(self) -> Iterator[None]:
        """For a call that no recorder watches. Under it, `torch.compile` does nothing."""
        compat.route_higher_order_operators_to(_WriteWatcher)
        with compat.compiler_off(), _WriteWatcher(self):
            yield


def _default_generators() -> Iterator[tuple[Callable[[], Any], Callable[[Any], None]]]:
    yield torch.get_rng_state, torch.set_rng_state
    if torch.cuda.is_initialized():
        for n in range(torch.cuda.device_count()):
            yield partial(torch.cuda.get_rng_state, n), partial(torch.cuda.set_rng_state, device=n)


def _is_same_view(first: Any, second: Any) -> bool:
    is_same_memory = first.untyped_storage() is second.untyped_storage()
    return is_same_memory and (first.shape, first.stride()) == (second.shape, second.stride())


class _WriteWatcher(compat.DispatchMode):
    def __init__(self, state: TorchState) -> None:
        super().__init__()
        self._state = state
        #: The storages that the call has made.
        self._made: WeakIdDict[bool] = WeakIdDict()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        semantics, kwargs = semantics_of(func), kwargs or {}
        given = {**dict(zip(semantics.parameters, args, strict=False)), **kwargs}
        with without_torch_function():
            if hasattr(node := compat.running_node(), "variable"):
                self._state.before_accumulating(node.variable)
            for name, data in given.items():
                if name in semantics.written or semantics.may_write_undeclared(name, given):
                    for tensor in tensors_in(data):
                        if not self._made.get(storage_of(tensor)):
                            self._state.before_write(tensor)
        result = func(*args, **kwargs)
        if not (semantics.written or semantics.is_view):
            with without_torch_function():
                read = {id(storage_of(each)) for each in tensors_in((*args, *kwargs.values()))}
                for storage in map(storage_of, tensors_in(result)):
                    if id(storage) not in read:
                        self._made.put(storage, True)
        return result


compat.hide_from_compiler(_WriteWatcher.__torch_dispatch__.__code__)
