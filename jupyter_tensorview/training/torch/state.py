"""Looks for NaN and inf in the weights and buffers of a model, and sees which weights change."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch

from ..measurements import ModelCall, PendingValue, Quantity, Series
from ..monitor import Monitor
from .model import ModelIndex
from .reductions import is_measurable, norms, plain

#: A tensor's size and identity.
_Form = tuple[int, int]


class StateCheck:
    """Only a tensor that is or has been spoiled becomes a series."""

    def __init__(self, index: ModelIndex, monitor: Monitor) -> None:
        self._index, self._monitor = index, monitor
        #: The weights whose norm was not the same in the last two checks, and whether any ever was.
        self.changed: set[str] = set()
        self.has_changed = False
        #: For each weight that did not start at 0, the share of its first norm that it has now.
        self.kept: dict[str, float] = {}
        #: The form of each tensor, and its first and its last norm in that form.
        self._norms: dict[Series, tuple[_Form, float, float]] = {}
        self._spoiled: set[Series] = set()

    def check_weights(self, call: ModelCall | None, *, late: bool = False) -> None:
        self._check("weight", self._index.weights.values(), call, late)

    def check_buffers(self, call: ModelCall | None, *, late: bool = False) -> None:
        self._check("buffer", self._index.buffers, call, late)

    def _check(
        self, quantity: Quantity, named: Iterable[Any], call: ModelCall | None, late: bool
    ) -> None:
        tensors = {Series(quantity, each.name): each.tensor for each in named}
        local = {series: plain(each) for series, each in tensors.items() if is_measurable(each)}
        # A quantized subclass may have no norm.
        dense = {series: each for series, each in local.items() if type(each) is torch.Tensor}
        # A new or resized weight has not been updated. A buffer may be replaced at every call.
        forms = {
            series: (each.numel(), id(tensors[series]) if quantity == "weight" else 0)
            for series, each in dense.items()
        }
        self._monitor.ask(norms([*dense.values()]), partial(self._receive, forms, call, late))

    def _receive(
        self, forms: dict[Series, _Form], call: ModelCall | None, late: bool, found: list[float]
    ) -> None:
        for (series, form), norm in zip(forms.items(), found, strict=True):
            known = self._norms.get(series)
            _, first, last = known if known and known[0] == form else (form, norm, norm)
            self._norms[series] = form, first, norm
            if first:
                self.kept[series.name] = norm / first
            if series.quantity == "weight" and norm != last and not math.isnan(first):
                self.changed.add(series.name)
                self.has_changed = True
            else:
                self.changed.discard(series.name)
            # An inf that was there from the start is a mask, or the first value of a minimum.
            if norm != norm or (norm == math.inf and last < math.inf):
                self._spoiled.add(series)
            if series in self._spoiled:
                self._monitor.add([PendingValue(series, norm, form[0], call)], late=late)
