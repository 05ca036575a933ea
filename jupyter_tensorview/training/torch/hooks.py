"""Connects a model and an optimizer to a monitor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from ..measurements import PendingValue, Series
from ..monitor import Monitor
from .forward import ForwardHooks
from .parameters import Parameters

#: A GradScaler may skip every step of a run that has broken. So much waiting is too much.
_MOST_PENDING_CALLS = 128
#: After this many skips in a row, its scale is too small to be what spoils the gradients.
_MOST_SKIPS = 32


def check_arguments(model: object, optimizer: object) -> None:
    if model is not None and not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not a {type(model).__name__}")
    if optimizer is not None and not isinstance(optimizer, torch.optim.Optimizer):
        raise TypeError(f"optimizer must be a torch optimizer, not a {type(optimizer).__name__}")


class TrainingHooks:
    """Everything is reduced as it comes, and read just before each update."""

    def __init__(self, model: Any, optimizer: Any, monitor: Monitor) -> None:
        self._monitor, self._optimizer = monitor, optimizer
        self._parameters = Parameters(model, optimizer)
        self._forward = None if model is None else ForwardHooks(model, monitor.add, self._called)
        self._removers = [self._forward.remove] if self._forward else []
        self._calls = self._depth = 0
        self._is_updating = False
        #: How many calls the last few steps took. The first may accumulate over any number.
        self._calls_per_step = deque([_MOST_PENDING_CALLS], maxlen=3)
        self._gradient_removers: list[Callable[[], None]] = []
        if optimizer is not None:
            eager = torch.compiler.disable
            self._removers.append(optimizer.register_step_pre_hook(eager(self._before)).remove)
            self._removers.append(optimizer.register_step_post_hook(eager(self._after)).remove)

    def remove(self) -> None:
        self._unhook_gradients()
        for remove in self._removers:
            remove()

    @property
    def has_forward(self) -> bool | None:
        """Whether the model has been called since the last step; None if that cannot be seen."""
        return bool(self._calls) if self._forward and self._forward.order else None

    def measure_gradients(self) -> None:
        forward = self._forward
        order, call = (forward.order, forward.last_call) if forward else ({}, None)
        for part in self._parameters.gradients(order, call):
            self._monitor.add(part)

    def start_step(self) -> None:
        self._unhook_gradients()
        self._calls_per_step.append(self._calls)
        self._calls = 0
        if self._forward:
            self._forward.start_step()
            self._forward.paused = False

    def _called(self) -> None:
        self._calls, self._depth = self._calls + 1, 0
        if self._calls % _MOST_PENDING_CALLS == 0:
            self._monitor.read()
        # The optimizer sees nothing of a skipped step, so only the backward pass can tell why.
        if self._calls == _MOST_SKIPS * max(self._calls_per_step):
            self._gradient_removers = self._parameters.hook_gradients(self._add_spoiled)

    def _add_spoiled(self, series: Series, size: float) -> None:
        call = self._forward.last_call if self._forward else None
        self._monitor.add(PendingValue(series, size, 1, call))
        self._monitor.read()

    def _unhook_gradients(self) -> None:
        while self._gradient_removers:
            self._gradient_removers.pop()()

    def _before(self, optimizer: Any, args: Any, kwargs: Any) -> tuple[Any, Any] | None:
        self._depth += 1
        if self._depth > 1:  # a subclass has called the step of its base class
            return None
        # With a closure, the forward and backward passes run inside the step.
        if callable(kwargs.get("closure")):
            return args, {**kwargs, "closure": self._then_measuring(kwargs["closure"])}
        if len(args) > 1 and callable(args[1]):
            return (args[0], self._then_measuring(args[1]), *args[2:]), kwargs
        self._before_update()
        return None

    def _then_measuring(self, closure: Callable[[], Any]) -> Callable[[], Any]:
        def measured() -> Any:
            loss = closure()
            if not self._is_updating:
                self._before_update()
            return loss

        return measured

    def _before_update(self) -> None:
        self._depth = 0  # in case the monitor raises
        self.measure_gradients()
        # A GradScaler tells a fused optimizer to skip its step, where it would not call another.
        self._is_updating = self._monitor.read(skipped=getattr(self._optimizer, "found_inf", None))
        self._depth = 1
        if self._is_updating:
            self._parameters.copy_weights()
            if self._forward:
                self._forward.paused = True  # the trials of a line search are not the step

    def _after(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        self._depth -= 1
        if self._depth > 0 or not self._is_updating:
            return
        for part in self._parameters.updates(self._forward.last_call if self._forward else None):
            self._monitor.add(part)
        self._is_updating = False
        self.start_step()
        self._monitor.end_step()
