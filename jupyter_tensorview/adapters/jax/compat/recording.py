"""Every private part of jax that a probe relies on."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from jax._src.core import set_current_trace, take_current_trace  # public from jax 0.10

__all__ = [
    "primal_of",
    "set_current_trace",
    "take_current_trace",
    "user_frames",
    "whole_tracebacks",
]


def user_frames(source_info: Any) -> Iterator[Any]:
    """The frames outside jax that led to a primitive, innermost first."""
    frames = getattr(sys.modules.get("jax._src.source_info_util"), "user_frames", None)
    return frames(source_info.traceback) if frames else iter(())


def whole_tracebacks() -> AbstractContextManager[object]:
    """jax cuts its own frames out of a traceback, and only they name the function that raised."""
    setting = getattr(sys.modules.get("jax._src.config"), "traceback_filtering", None)
    return nullcontext() if setting is None else setting("off")


def primal_of(value: Any) -> Any:
    """The array under the tracers of differentiation."""
    while "primal" in getattr(type(value), "__slots__", ()):
        value = value.primal
    return value
