"""One call of the model, kept with all that it takes to make it again."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ...collections.leaves import leaves
from ...collections.torch_modules import is_module_class
from ..measurements import ModelCall, PendingValue
from .model import Buffer
from .reductions import plain

#: A batch or an output is searched for tensors this far. A cache of keys can be far longer.
_MOST_VISITS = 500
_DEEPEST_COPY = 6


@dataclass(frozen=True)
class RandomState:
    python: Any
    numpy: Any
    #: By device, the CPU included.
    torch: dict[Any, Any]

    @classmethod
    def now(cls, devices: set[Any]) -> RandomState:
        states = {torch.device("cpu"): torch.get_rng_state()}
        for device in devices:
            if device.type not in ("cpu", "meta"):
                states[device] = torch.get_device_module(device).get_rng_state(device)
        return cls(random.getstate(), np.random.get_state(), states)

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        for device, state in self.torch.items():
            if device.type == "cpu":
                torch.set_rng_state(state)
            else:
                torch.get_device_module(device).set_rng_state(state, device)


@dataclass(eq=False, kw_only=True)
class RecordedCall(ModelCall):
    """Of the model, or of a part of it that the loop calls by itself."""

    module: Any
    random_state: RandomState
    #: The dtype of each type of device on which autocast was on.
    autocast: dict[str, Any]
    has_grad: bool
    #: Each module with whether it was in training mode.
    modes: list[tuple[Any, bool]]
    #: Copies. `args` is None if there was no room for them.
    args: tuple[Any, ...] | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)
    buffers: list[tuple[Buffer, Any]] = field(default_factory=list)
    size: int = 0
    #: Whether another part of the model computed an argument.
    is_fed: bool = False
    #: What the backward pass brought to each output, by its path; None if it was too large to keep.
    output_gradients: dict[str, Any] = field(default_factory=dict)
    loss_path: str | None = None
    #: Values that count only if a backward pass follows. None once they count.
    held: list[PendingValue] | None = None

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

    @contextmanager
    def autocasting(self) -> Iterator[None]:
        with ExitStack() as stack:
            for device_type, dtype in self.autocast.items():
                stack.enter_context(torch.autocast(device_type, dtype))
            yield


def autocast_state(devices: set[Any]) -> dict[str, Any]:
    types = (each for each in {"cpu", *(device.type for device in devices)} if each != "meta")
    return {
        each: torch.get_autocast_dtype(each) for each in types if torch.is_autocast_enabled(each)
    }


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
