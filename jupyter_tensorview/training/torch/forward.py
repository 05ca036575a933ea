"""Measures the inputs of a model and the output of each of its modules."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Mapping
from threading import get_ident
from typing import Any

import torch

from ...compat.torch.tensors import version_of
from ...compat.torch.training import hook_all_modules, is_in_backward, is_transformed
from ..logged import named_leaves
from ..measurements import ModelCall, PendingValue, Series
from .reductions import dead_units, is_measurable, norm, plain

#: The most that the copies of one step's inputs may take.
MOST_INPUT_BYTES = 64 * 2**20


class ForwardHooks:
    """The hooks are global, so that a copy or a pickle of the model carries none."""

    def __init__(self, model: Any, add: Callable[[PendingValue], None], called: Callable[[], None]):
        self._add, self._called = add, called
        self._modules = {
            id(module): (module, name, _is_activation(module))
            for name, module in model.named_modules()
        }
        #: The position at which each module first returned.
        self.order: dict[str, int] = {}
        self.last_call: ModelCall | None = None
        self.paused = False
        self._depth, self._input_bytes = 0, 0
        self._call: ModelCall | None = None
        self._last_output: tuple[Callable[[], Any], int | None, Any] = lambda: None, None, None
        self._thread = get_ident()
        self.remove = hook_all_modules(self._before, self._after)

    def start_step(self) -> None:
        self._depth, self._input_bytes, self.last_call = 0, 0, None

    def _concerns_us(self, module: Any) -> bool:
        # A compiler must see nothing, or it would break its graph here.
        return (
            not torch.compiler.is_compiling()
            and id(module) in self._modules
            and not (self.paused or is_in_backward())
            and get_ident() == self._thread
            and not is_transformed()
        )

    def _before(self, module: Any, args: Any) -> None:
        if not self._concerns_us(module):
            return
        if not self._depth:
            # A call without gradients, as in validation, is no part of a step.
            self._call = self._begin_call(module, args) if torch.is_grad_enabled() else None
        self._depth += 1

    def _begin_call(self, module: Any, args: tuple[Any, ...]) -> ModelCall:
        """Arguments are read now, since the call may write to them."""
        is_computed = any(isinstance(arg, torch.Tensor) and arg.grad_fn for arg in args)
        if self.last_call and is_computed and self._modules[id(module)][1]:
            return self.last_call  # The loop calls the model's parts, and one has fed this one.
        call = ModelCall()
        named = dict(zip(_parameter_names(module, len(args)), args, strict=True))
        call.inputs = _copied(args) if self._measure_inputs(named, call) else None
        return call

    def _after(self, module: Any, args: tuple[Any, ...], *rest: Any) -> None:
        if not self._concerns_us(module) or not self._depth:
            return
        self._depth -= 1
        if self._call is None or len(rest) < 2:  # torch passes no keywords if the call raised
            return
        kwargs, output = rest
        _, name, is_activation = self._modules[id(module)]
        self.order.setdefault(name, len(self.order))
        self._measure_output(name, output, is_activation)
        if not self._depth:
            if kwargs and self._call is not self.last_call:
                self._add_keywords(module, kwargs, self._call)
            self.last_call = self._call
            self._called()

    def _measure_output(self, name: str, output: Any, is_activation: bool) -> None:
        if not isinstance(output, torch.Tensor):
            tensors = [leaf for _, leaf in named_leaves("", output, 2) if is_measurable(leaf)]
            output = max(tensors, key=torch.numel, default=None)
        if not is_measurable(output):
            return
        values = plain(output)
        # A container, or a dropout that is off, returns the very tensor that was just measured.
        last, version, size = self._last_output
        if last() is not output or version is None or version != version_of(output):
            size = norm(values)
            self._last_output = weakref.ref(output), version_of(output), size
        self._add(PendingValue(Series("activation", name), size, values.numel(), self._call))
        dead = dead_units(values) if is_activation else None
        if dead:
            self._add(PendingValue(Series("dead", name), *dead, self._call))

    def _add_keywords(self, module: Any, kwargs: Mapping[str, Any], call: ModelCall) -> None:
        """torch shows these to a global hook only after the call."""
        args, call.inputs = call.inputs, None
        if self._measure_inputs(kwargs, call) and args is not None:
            named = zip(_parameter_names(module, len(args)), args, strict=True)
            call.inputs = {**dict(named), **_copied(kwargs)}

    def _measure_inputs(self, named: Mapping[str, Any], call: ModelCall) -> bool:
        """Returns whether the step has room for a copy of them."""
        tensors = [pair for pair in named_leaves("", named) if isinstance(pair[1], torch.Tensor)]
        for name, tensor in tensors:
            if is_measurable(tensor):
                self._add(PendingValue(Series("input", name), plain(tensor).abs().amax(), 1, call))
        size = sum(tensor.numel() * tensor.element_size() for _, tensor in tensors)
        has_room = self._input_bytes + size <= MOST_INPUT_BYTES
        self._input_bytes += size * has_room
        return has_room


def _is_activation(module: Any) -> bool:
    """Only a layer with neither weights nor submodules, such as a ReLU, can leave units dead."""
    return not any(True for _ in module.children()) and not any(True for _ in module.parameters())


def _parameter_names(module: Any, count: int) -> list[str]:
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    names = list(code.co_varnames[1 : code.co_argcount]) if code else []
    return [*names, *(f"args[{at}]" for at in range(len(names), count))][:count]


def _copied(value: Any) -> Any:
    """A data loader may write the next batch into the same memory."""
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple) else value
