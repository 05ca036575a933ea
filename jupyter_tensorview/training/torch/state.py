"""Looks for NaN and inf in the weights and buffers of a model, and sees which weights change."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch

from ..measurements import ModelCall, PendingValue, Series
from ..monitor import Monitor
from .model import ModelIndex
from .reductions import is_measurable, norms, plain


class StateCheck:
    """Only a tensor that is or has been spoiled becomes a series."""

    def __init__(self, index: ModelIndex, monitor: Monitor) -> None:
        self._index, self._monitor = index, monitor
        #: The weights whose norm was not the same in the last two checks, and whether any ever was.
        self.changed: set[str] = set()
        self.has_changed = False
        self._last: dict[Series, tuple[float, int]] = {}
        self._spoiled: set[Series] = set()
        self._identities: dict[str, int] = {}

    def check_weights(self, call: ModelCall | None, *, late: bool = False) -> None:
        weights = self._index.weights.values()
        for key, (_, name, _) in self._index.weights.items():
            if self._identities.setdefault(name, key) != key:  # a new layer is no update
                self._identities[name] = key
                self._last.pop(Series("weight", name), None)
        self._check(((Series("weight", each.name), each.tensor) for each in weights), call, late)

    def check_buffers(self, call: ModelCall | None, *, late: bool = False) -> None:
        buffers = self._index.buffers
        self._check(((Series("buffer", each.name), each.tensor) for each in buffers), call, late)

    def _check(
        self, named: Iterable[tuple[Series, Any]], call: ModelCall | None, late: bool
    ) -> None:
        local = ((series, plain(tensor)) for series, tensor in named if is_measurable(tensor))
        # A quantized subclass may have no norm.
        dense = {series: tensor for series, tensor in local if type(tensor) is torch.Tensor}
        if dense:
            sizes = [(series, tensor.numel()) for series, tensor in dense.items()]
            self._monitor.ask(norms([*dense.values()]), partial(self._receive, sizes, call, late))

    def _receive(
        self,
        sizes: list[tuple[Series, int]],
        call: ModelCall | None,
        late: bool,
        found: list[float],
    ) -> None:
        for (series, size), norm in zip(sizes, found, strict=True):
            last, last_size = self._last.get(series, (norm, 0))
            self._last[series] = norm, size
            if series.quantity == "weight" and norm != last and size == last_size:
                self.changed.add(series.name)
                self.has_changed = True
            else:
                self.changed.discard(series.name)
            # An inf that was there from the start is a mask, or the first value of a minimum.
            if norm != norm or (norm == math.inf and last < math.inf and size == last_size):
                self._spoiled.add(series)
            if series in self._spoiled:
                self._monitor.add(PendingValue(series, norm, size, call), late=late)
