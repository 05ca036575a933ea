"""Weak handles on the tensors behind an output, for a front end that wants to see more."""

from __future__ import annotations

import math
import os
import weakref
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import count
from threading import Event, Lock
from typing import Any

import numpy as np

from ..adapters.registry import source_of
from ..options import Options
from ..tensors.source import Source

#: Set while a front end can ask. Until then no reference is taken, not even a weak one.
listening = Event()

_MOST_OUTPUTS = 4096
_SAMPLED_VALUES = 512

_RESTARTED = "The kernel has restarted since this output was made. Run the cell again."
_FORGOTTEN = f"Only the last {_MOST_OUTPUTS:,} outputs can be explored. Run the cell again."
_GONE = "The tensor is gone. Keep it in a variable to explore it."
_CHANGED = "The tensor has changed since this output was made. Run the cell again."
_NOT_HELD = "This value cannot be held weakly, so it cannot be explored."


class OutOfReach(Exception):
    """The tensor behind an output can no longer be read. The message is for the user."""


@dataclass(frozen=True)
class _Handle:
    reference: weakref.ref[Any]
    fingerprint: Hashable


class TensorHandles:
    """The tensors behind one View, held weakly. The key is "" or the key of a table's row."""

    def __init__(self, tensors: Mapping[str, object]) -> None:
        held = (
            {key: _weak_handle(tensor) for key, tensor in tensors.items()}
            if listening.is_set()
            else {}
        )
        self._held = {key: each for key, each in held.items() if each}

    def register(self, options: Options) -> dict[str, Any] | None:
        """Makes the tensors available to requests, and returns the output metadata for that."""
        if not self._held:
            return None
        with _outputs_lock:
            token = f"{_process}-{next(_serials)}"
            _outputs[token] = self, options
            if len(_outputs) > _MOST_OUTPUTS:
                del _outputs[next(iter(_outputs))]
        return {"token": token}

    def open(self, key: str) -> Source:
        """The tensor, provided that it is still the one that was shown."""
        if key not in self._held:
            raise OutOfReach(_NOT_HELD)
        held = self._held[key]
        source = source_of(held.reference())
        if source is None:
            raise OutOfReach(_GONE)
        if _fingerprint(source) != held.fingerprint:
            raise OutOfReach(_CHANGED)
        return source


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


def _weak_handle(tensor: object) -> _Handle | None:
    source = source_of(tensor) if type(tensor).__weakrefoffset__ else None
    return None if source is None else _Handle(weakref.ref(tensor), _fingerprint(source))


def _fingerprint(source: Source) -> Hashable:
    """A value that changes with the tensor. It samples values, since numpy counts no writes."""
    metadata = source.metadata
    return metadata.shape, metadata.dtype, source.unavailable, source.version(), _sample(source)


def _sample(source: Source) -> int | None:
    if source.unavailable or source.residence != "memory" or source.packed() is not None:
        return None
    long_axes = sum(length > 1 for length in source.shape)
    each = max(int(_SAMPLED_VALUES ** (1 / max(long_axes, 1))), 1)
    block = tuple(slice(0, length, max(math.ceil(length / each), 1)) for length in source.shape)
    values = np.ma.getdata(source.read(block))
    # Addresses and the padding of a long double differ between copies of equal values.
    unstable = values.dtype.hasobject or values.dtype.char in "gGV"
    return None if unstable else hash(values.tobytes())
