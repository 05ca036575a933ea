"""The outputs that a front end can ask about, each by a token, and the tensors behind them."""

from __future__ import annotations

import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from threading import Event, Lock
from typing import TYPE_CHECKING, Any, cast

from ...options import Options, without_axes
from ..readers.registry import source_of
from ..shown import ShownTensor
from ..source import Source, SourceProvider

if TYPE_CHECKING:
    from .held import HeldTensors

#: Set while a front end can ask. Until then no reference is taken, not even a weak one.
listening = Event()

_MOST_OUTPUTS = 4096

_RESTARTED = "The kernel has restarted since this output was made. Run the cell again."
_FORGOTTEN = f"Only the last {_MOST_OUTPUTS:,} outputs can be explored. Run the cell again."
_GONE = "The tensor is gone. Keep it in a variable to explore it."
_RESULT_GONE = "This result is gone. Keep it in a variable to explore it."
_NOT_HELD = "This value cannot be held weakly, so it cannot be explored."


class OutOfReach(Exception):
    """The tensor behind an output can no longer be read. The message is for the user."""


@dataclass(frozen=True)
class OnDemand:
    """Stands for a value that never changes, and that is fetched only when a request names it."""

    #: Returns a tensor or a `Source`, or None once it is gone. It is held for as long as the
    #: output can be explored, so it must refer to anything large only weakly.
    get: Callable[[], object]

    def open(self) -> Source | None:
        value = self.get()
        return value if isinstance(value, Source) else source_of(value)


class PartProvider(ABC):
    """Has the rows, sections and tensors that a bounded output leaves out. It is held weakly."""

    @abstractmethod
    def part(self, key: str, text: str) -> dict[str, Any] | None:
        """The JSON of a part, or None for an unknown key. `text` is what the user searches for."""

    def tensor(self, key: str) -> Source | None:
        return None


def _on_demand(value: object) -> OnDemand | None:
    """A tensor in a file counts as one: it is only a path and an offset."""
    if isinstance(value, ShownTensor) and not value.selection:
        value = value.tensor
    if isinstance(value, SourceProvider):
        return OnDemand(value._open_source)
    return value if isinstance(value, OnDemand) else None


class TensorHandles:
    """The tensors behind one View, by the keys that its payload gives them.

    A value of `tensors` is a tensor, a `ShownTensor` or an `OnDemand`. The key "" is for an
    output that is one tensor. The operands of an `explicit` call may be temporaries, so they are
    also copied, in order and within a budget. One value, under any key, may be a `PartProvider`,
    which answers for all the keys that the others do not have.
    """

    def __init__(
        self, tensors: Mapping[str, object], options: Options, *, explicit: bool = False
    ) -> None:
        self._on_demand: dict[str, OnDemand] = {}
        self._held: HeldTensors | None = None
        self._provider: weakref.ref[PartProvider] | None = None
        if tensors and listening.is_set():
            from .held import HeldTensors

            rest = {}
            for key, value in tensors.items():
                if issubclass(type(value), PartProvider):
                    self._provider = weakref.ref(cast(PartProvider, value))
                elif fetched := _on_demand(value):
                    self._on_demand[key] = fetched
                else:
                    rest[key] = value
            self._held = HeldTensors(rest, options, copy=explicit)

    def register(self, options: Options) -> dict[str, Any] | None:
        """Makes the tensors available to requests, and returns the output metadata for that."""
        if self._held is None or not (self._held or self._on_demand or self._provider):
            return None
        self._held.drop_needless_copies()
        with _outputs_lock:
            token = f"{_process}-{next(_serials)}"
            _outputs[token] = self, without_axes(options) if self._held.is_sliced else options
            if len(_outputs) > _MOST_OUTPUTS:
                del _outputs[next(iter(_outputs))]
        return {"token": token}

    def open(self, key: str) -> Source:
        """The tensor, provided that it is still the one that was shown."""
        if key in self._on_demand:
            source = self._on_demand[key].open()
        elif self._held is not None and key in self._held:
            source = self._held.open(key)
        elif self._provider is None or (source := self._live_provider().tensor(key)) is None:
            raise OutOfReach(_NOT_HELD)
        if source is None:
            raise OutOfReach(_GONE)
        return source

    def part(self, key: str, text: str) -> dict[str, Any] | None:
        return self._live_provider().part(key, text) if self._provider else None

    def _live_provider(self) -> PartProvider:
        provider = self._provider() if self._provider else None
        if provider is None:
            raise OutOfReach(_RESULT_GONE)
        return provider


# Not from `random`, whose state is the user's. A token saved by another kernel never matches.
_process = os.urandom(8).hex()
_serials = count()
_outputs: dict[str, tuple[TensorHandles, Options]] = {}
_outputs_lock = Lock()


def look_up(token: str) -> tuple[TensorHandles, Options]:
    """The handles of the output with this token, and the options that it was shown with."""
    output = _outputs.get(token)
    if output is None:
        raise OutOfReach(_FORGOTTEN if token.startswith(_process) else _RESTARTED)
    return output


def clear_handles() -> None:
    with _outputs_lock:
        _outputs.clear()
