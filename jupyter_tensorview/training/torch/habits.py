"""Notes two things that may be deliberate: eval mode, and the same batch at every step."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..facts import Fact
from ..measurements import Inputs
from ..monitor import Monitor
from .calls import tensors_in
from .model import ModelIndex
from .reductions import plain

_IN_EVAL = Fact(
    "{} is trained in eval mode: dropout is off and batch norms keep their statistics. Is "
    "model.train() missing?",
    weight="note",
)
_SAME_BATCH = Fact("every step has the same batch", weight="note", afterwards="nothing")


class Habits:
    def __init__(self, index: ModelIndex, monitor: Monitor) -> None:
        self._index, self._monitor = index, monitor
        #: None once a batch has differed from it.
        self._first_batch: list[Any] | None = []

    def observe(self, step: int, inputs: Inputs | None) -> None:
        index, monitor = self._index, self._monitor
        modal = index.modal or [("", index.model)]
        answers = {name: None if module.training else _IN_EVAL for name, module in modal}
        monitor.facts.observe("mode", step, answers)
        if self._first_batch is None:
            return
        first, batch = self._first_batch, [plain(each) for _, each in tensors_in({"": inputs})]
        if not first:
            self._first_batch = batch
        elif [*map(_form, first)] != [*map(_form, batch)]:
            self._receive(step, [1.0])
        else:
            pairs = zip(first, batch, strict=True)
            monitor.ask([(a != b).any().float() for a, b in pairs], partial(self._receive, step))

    def _receive(self, step: int, differences: list[float]) -> None:
        if any(differences):
            self._first_batch = None
        answer = _SAME_BATCH if self._first_batch else None
        self._monitor.facts.observe("batch", step - 1, {"": answer})


def _form(tensor: Any) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.device
