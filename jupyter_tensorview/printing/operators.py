"""Operators by which a graph calls back into Python. A graph can hold only a callback's number."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import torch

_callbacks: list[Callable[..., Any]] = []
_lock = Lock()


def number_of(callback: Callable[..., Any]) -> int:
    with _lock:
        if callback not in _callbacks:
            _callbacks.append(callback)
        return _callbacks.index(callback)


def callback_of(number: int) -> Callable[..., Any]:
    return _callbacks[number]


@cache
def library() -> Any:
    """Our operator library. Cached, since its operators are removed when it is collected."""
    return torch.library.Library("tensorview", "FRAGMENT")
