"""Measures the gradients of parameters, and how far an optimizer moves them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch

from ...compat.torch.training import norms, subtract_in_place
from ..measurements import LearningRate, ModelCall, PendingValue, Series
from .reductions import is_measurable, norm, plain

#: An update is measured against a copy. In a larger model the copy is of evenly spaced weights.
MOST_COPIED_WEIGHTS = 2**24


class _Trained(NamedTuple):
    parameter: Any
    #: The path of its module, or its place in the optimizer.
    owner: str
    group: int


class Parameters:
    def __init__(self, model: Any, optimizer: Any) -> None:
        self._model, self._optimizer = model, optimizer
        named = model.named_parameters() if model is not None else ()
        self._owners = {id(each): name.rpartition(".")[0] for name, each in named}
        self._rates: dict[int, LearningRate] = {}
        self._trained: list[_Trained] = []
        self._copies: list[Any] = []
        self._stride = 1

    def gradients(self, order: Mapping[str, int], call: ModelCall | None) -> Iterator[PendingValue]:
        """In the order of the backward pass, which is the reverse of the modules' `order`."""
        self._trained = [each for each in self._listed() if is_measurable(each.parameter.grad)]
        backward = sorted(self._trained, key=lambda each: _position(each.owner, order))[::-1]
        gradients = [plain(each.parameter.grad) for each in backward]
        sizes = norms(gradients)
        # A fused optimizer under a GradScaler is handed gradients that are still scaled.
        scale = getattr(self._optimizer, "grad_scale", None)
        for each, gradient, size in zip(backward, gradients, sizes, strict=True):
            unscaled = size if scale is None else size / scale.to(size.device).reshape(())
            yield PendingValue(
                Series("gradient", each.owner), unscaled, gradient.numel() or 1, call
            )

    def hook_gradients(self, report: Callable[[Series, float], None]) -> list[Callable[[], None]]:
        """Reports each NaN or inf gradient as it is computed. Returns the hooks' removers."""

        def check(series: Series, gradient: Any) -> None:
            if is_measurable(gradient) and not math.isfinite(size := float(norm(plain(gradient)))):
                report(series, size)

        return [
            each.parameter.register_hook(partial(check, Series("gradient", each.owner))).remove
            for each in self._listed()
            if each.parameter.requires_grad
        ]

    def copy_weights(self) -> None:
        """Of the parameters that `gradients` has just found."""
        total = sum(each.parameter.numel() for each in self._trained)
        # An odd stride reaches every column of a matrix whose width is a power of two.
        self._stride = math.ceil(total / MOST_COPIED_WEIGHTS) | 1
        self._copies = [self._spaced(each).clone() for each in self._trained]

    def updates(self, call: ModelCall | None) -> Iterator[PendingValue]:
        """How far the weights have moved since `copy_weights`."""
        changes, self._copies = self._copies, []
        subtract_in_place(changes, [self._spaced(each) for each in self._trained])
        self._note_learning_rates()
        for each, change, size in zip(self._trained, changes, norms(changes), strict=True):
            series, rate = Series("update", each.owner), self._rates.get(each.group)
            yield PendingValue(series, size, change.numel() or 1, call, rate)

    def _listed(self) -> Iterator[_Trained]:
        """Asked at each step, since a loop may unfreeze parameters or add a group."""
        if self._optimizer is None:
            groups = [list(self._model.parameters())]
        else:
            groups = [group["params"] for group in self._optimizer.param_groups]
        for number, group in enumerate(groups):
            for at, parameter in enumerate(group):
                owner = self._owners.get(id(parameter))
                place = f"param_groups[{number}]['params'][{at}]" if owner is None else owner
                yield _Trained(parameter, place, number)

    def _spaced(self, trained: _Trained) -> Any:
        weights = plain(trained.parameter)
        is_small = weights.numel() < 1024 * self._stride
        return weights if self._stride == 1 or is_small else weights.flatten()[:: self._stride]

    def _note_learning_rates(self) -> None:
        for number, group in enumerate(self._optimizer.param_groups):
            rate = group.get("lr")
            # Reading a rate that is kept on an accelerator would be another transfer.
            if rate is not None and (not isinstance(rate, torch.Tensor) or rate.is_cpu):
                rate = float(rate)
                last = self._rates.get(number, LearningRate(rate, rate, rate))
                self._rates[number] = LearningRate(rate, last.current, max(rate, last.peak))


def _position(module: str, order: Mapping[str, int]) -> int:
    """A module that is never called, such as attention's `out_proj`, stands with its parent."""
    while module and module not in order:
        module = module.rpartition(".")[0]
    return order.get(module, 0)
