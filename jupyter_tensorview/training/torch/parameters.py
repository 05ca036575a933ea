"""Measures the gradients of parameters, and how far an optimizer moves them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from ...compat.torch.training import copies, subtract_in_place
from ..measurements import LearningRate, ModelCall, PendingValue, Series
from .model import ModelIndex, WatchedWeight
from .reductions import SAMPLE_SIZE, is_measurable, norms, plain, sample


class Parameters:
    """Those of one optimizer, or of the model if the loop updates them by hand."""

    def __init__(self, index: ModelIndex, optimizer: Any, name: str) -> None:
        self._index, self.optimizer = index, optimizer
        #: Tells its series apart from those of another optimizer.
        self.name = name
        #: By group. A rate that is kept on an accelerator is missing: it would be another transfer.
        self.rates: dict[int, LearningRate] = {}
        #: As `refresh` has found them: those that are not frozen, and those with a gradient.
        self.trainable: list[WatchedWeight] = []
        self.with_gradient: list[WatchedWeight] = []
        self.held: set[int] = set()
        #: During an update: weights, with a view of a sample of each and a copy of that.
        self._copied: list[tuple[WatchedWeight, Any, Any]] = []

    @property
    def groups(self) -> list[dict[str, Any]]:
        return [] if self.optimizer is None else self.optimizer.param_groups

    def refresh(self) -> None:
        """Asked at each step, since a loop may unfreeze parameters or add a group."""
        listed = [*self._listed()]
        self.held = {id(each.tensor) for each in listed}
        self.trainable = [each for each in listed if each.tensor.requires_grad]
        self.with_gradient = [each for each in listed if is_measurable(each.tensor.grad)]
        for number, group in enumerate(self.groups):
            rate = group.get("lr")
            if rate is not None and (not isinstance(rate, torch.Tensor) or rate.is_cpu):
                rate = float(rate)
                last = self.rates.get(number, LearningRate(rate, rate, rate))
                self.rates[number] = LearningRate(rate, last.current, max(last.current, last.peak))

    def gradient_norms(self) -> list[Any]:
        sizes = norms([plain(each.tensor.grad) for each in self.with_gradient])
        # A fused optimizer under a GradScaler is handed gradients that are still scaled.
        scale = getattr(self.optimizer, "grad_scale", None)
        return sizes if scale is None else [s / scale.to(s.device).reshape(()) for s in sizes]

    def gradients(
        self, sizes: list[float], order: Mapping[str, int], call: ModelCall | None
    ) -> list[PendingValue]:
        """In the order of the backward pass, which is the reverse of the modules' `order`."""
        parts = [
            PendingValue(Series("gradient", weight.owner), size, weight.tensor.numel(), call)
            for weight, size in zip(self.with_gradient, sizes, strict=True)
        ]
        parts.sort(key=lambda part: _position(part.series.name, order))
        total = math.nan if any(map(math.isnan, sizes)) else math.hypot(*sizes)
        return (
            [*parts[::-1], PendingValue(Series("norm", self.name), total, 1, call)] if parts else []
        )

    def copy_weights(self) -> None:
        # Where a module's weight is only sampled, its bias would add little but time.
        sampled = {w.owner for w in self.with_gradient if w.tensor.numel() > SAMPLE_SIZE}
        weights = [
            w for w in self.with_gradient if not (w.owner in sampled and w.name.endswith(".bias"))
        ]
        views = [sample(plain(each.tensor)) for each in weights]
        self._copied = [*zip(weights, views, copies(views), strict=True)]

    def updates(self, call: ModelCall | None) -> Iterator[PendingValue]:
        """How far the weights have moved since `copy_weights`."""
        copied, self._copied = self._copied, []
        changes = [copy for _, _, copy in copied]
        subtract_in_place(changes, [_sample_now(w.tensor, view) for w, view, _ in copied])
        for (weight, _, change), size in zip(copied, norms(changes), strict=True):
            series, rate = Series("update", weight.owner), self.rates.get(weight.group)
            yield PendingValue(series, size, change.numel() or 1, call, rate)

    def _listed(self) -> Iterator[WatchedWeight]:
        weights = self._index.weights
        if self.optimizer is None:
            yield from weights.values()
        for number, group in enumerate(self.groups):
            for at, tensor in enumerate(group["params"]):
                if (weight := weights.get(id(tensor))) is None:
                    place = f"{self.name} param_groups[{number}]['params'][{at}]".lstrip()
                    weight = WatchedWeight(tensor, f"{place}.weight", place)
                yield weight._replace(group=number) if number else weight


def held_by(optimizer: Any) -> Iterable[int]:
    return (id(tensor) for group in optimizer.param_groups for tensor in group["params"])


def _sample_now(tensor: Any, view: Any) -> Any:
    """The view from before an update serves after it, if the weight has kept its memory."""
    is_kept = type(tensor) is torch.nn.Parameter and view.data_ptr() == tensor.data_ptr()
    return view if is_kept else sample(plain(tensor))


def _position(module: str, order: Mapping[str, int]) -> int:
    """A module that is never called, such as attention's `out_proj`, stands with its parent."""
    while module and module not in order:
        module = module.rpartition(".")[0]
    return order.get(module, 0)
