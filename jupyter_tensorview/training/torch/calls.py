"""One call of the model, kept with all that it takes to make it again."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from ...collections.leaves import leaves
from ...collections.torch_modules import is_module_class
from ..measurements import ModelCall, PendingValue, Series
from .reductions import plain

#: A batch or an output is searched for tensors this far. A cache of keys can be far longer.
_MOST_VISITS = 500
_DEEPEST_COPY = 6


def random_state(devices: Iterable[Any]) -> list[Callable[[], None]]:
    """The calls that put the generators of Python, numpy and torch back to where they are now."""
    accelerators = [(torch.get_device_module(d), d) for d in devices if d.type != "cpu"]
    return [
        partial(random.setstate, random.getstate()),
        partial(np.random.set_state, np.random.get_state()),
        partial(torch.set_rng_state, torch.get_rng_state()),
        *(partial(kind.set_rng_state, kind.get_rng_state(d), d) for kind, d in accelerators),
    ]


@dataclass(eq=False, kw_only=True)
class RecordedCall(ModelCall):
    """Of the model, or of a part of it that the loop calls by itself."""

    module: Any
    devices: set[Any]
    random_state: list[Callable[[], None]]
    #: The dtype of each type of device on which autocast was on.
    autocast: dict[str, Any]
    has_grad: bool
    #: Each module with whether it was in training mode.
    modes: list[tuple[Any, bool]]
    #: Copies. `args` is None if there was no room for them.
    args: tuple[Any, ...] | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)
    buffers: dict[tuple[int, str], Any] = field(default_factory=dict)  # by module's id and name
    size: int = 0
    #: Whether another part of the model computed an argument.
    is_fed: bool = False
    #: What the backward pass brought to each output, by its path; None if it was too large to keep.
    output_gradients: dict[str, Any] = field(default_factory=dict)
    loss_path: str | None = None
    #: Its values, which count only once it is admitted to a step.
    values: list[PendingValue] = field(default_factory=list)
    is_admitted: bool = False

    def add(self, series: Series, value: Any, size: int = 1) -> None:
        self.values.append(PendingValue(series, value, size, self))

    def sound_gradients(self) -> dict[str, Any]:
        """The output gradients that are not known to hold a NaN or inf."""
        kept = self.output_gradients.items()
        return {path: each for path, each in kept if each is None or plain(each).isfinite().all()}

    def spoiled_gradient(self) -> str:
        """A sentence on the first NaN or inf that the backward pass brought to an output, or ""."""
        for path, gradient in self.output_gradients.items():
            if gradient is not None and not (finite := plain(gradient).isfinite()).all():
                first = (~finite).nonzero()[0].tolist()
                return f"The gradient that came back to {path}{first or ''} is not finite."
        return ""


def tensors_in(named: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """With their paths. Those of a module are its weights, and are left out."""
    if all(isinstance(value, torch.Tensor) for value in named.values()):
        return [*named.items()]
    found = leaves(named.items(), _is_tensor_or_module, _MOST_VISITS)
    return [(path, leaf) for path, leaf in found if isinstance(leaf, torch.Tensor)]


def _is_tensor_or_module(cls: type) -> bool:
    return issubclass(cls, torch.Tensor) or is_module_class(cls)


def copied(value: Any, depth: int = _DEEPEST_COPY) -> Any:
    """With new tensors, since a data loader may write the next batch into the same memory."""
    if isinstance(value, torch.Tensor):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if type(value) in (list, tuple):
        return type(value)(copied(item, depth - 1) for item in value) if depth else value
    if not depth or (type(value) is not dict and not tensors_in({"": value})):
        return value
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(copied(item, depth - 1) for item in value)
    if type(value) is dict or (
        isinstance(value, Mapping) and not isinstance(value, MutableMapping)
    ):
        return {key: copied(item, depth - 1) for key, item in value.items()}
    twin = copy.copy(value)
    if twin is not value and hasattr(twin, "__dict__"):
        vars(twin).update(copied(dict(vars(value)), depth - 1))
    if twin is not value and isinstance(twin, dict):
        for key, item in value.items():
            twin[key] = copied(item, depth - 1)
    return twin
