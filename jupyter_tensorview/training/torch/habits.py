"""Notes two things that may be deliberate: eval mode, and the same batch at every step."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from ..facts import Fact
from ..measurements import Inputs
from ..monitor import Monitor
from .calls import tensors_in
from .model import ModelIndex
from .reductions import plain

#: While the batches differ, they are compared once in this many steps.
_PERIOD = 16

_IN_EVAL = Fact(
    "{} is trained in eval mode: dropout is off and batch norms keep their statistics. Is "
    "model.train() missing?",
    weight="note",
)
_SAME_BATCH = Fact("every step has the same batch", weight="note", afterwards="nothing")


class Habits:
    def __init__(self, index: ModelIndex, monitor: Monitor) -> None:
        self._index, self._monitor = index, monitor
        self._last_batch: list[Any] = []
        self._is_repeating = True

    def observe(self, step: int, inputs: Inputs | None) -> None:
        index, monitor = self._index, self._monitor
        modal = index.modal or [("", index.model)]
        answers = {name: None if module.training else _IN_EVAL for name, module in modal}
        monitor.facts.observe("mode", step, answers, None)
        last, self._last_batch = self._last_batch, []
        if self._is_repeating or step % _PERIOD < 2:
            self._last_batch = [plain(tensor) for _, tensor in tensors_in({"": inputs})]
        if last and self._last_batch:
            if [*map(_form, last)] != [*map(_form, self._last_batch)]:
                self._receive(step, [1.0])
                return
            pairs = zip(last, self._last_batch, strict=True)
            differences = [(one != other).any().to(torch.float32) for one, other in pairs]
            monitor.ask(differences, partial(self._receive, step))

    def _receive(self, step: int, differences: list[float]) -> None:
        self._is_repeating = not any(differences)
        answers = {"": _SAME_BATCH if self._is_repeating else None}
        self._monitor.facts.observe("batch", step - 1, answers, None)


def _form(tensor: Any) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.device
