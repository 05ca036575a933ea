"""Every private part of jax that a probe relies on."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from jax._src import core

from .literals import unwrap_literal

# Both are public from jax 0.10.
set_current_trace = core.set_current_trace
take_current_trace = core.take_current_trace


class TransparentTrace(core.Trace):
    """A trace that `get_opaque_trace_state` reports as its parent.

    flax lets a model change its state only under the trace that made it. jit's cache reads the same
    attribute, and must see this trace, or it would run compiled code without asking it.
    """

    parent: Any

    @property
    def _weakref(self) -> Any:
        asker = sys._getframe(1).f_code
        if asker is core.get_opaque_trace_state.__code__:
            trace = self.parent
            while isinstance(trace, TransparentTrace):
                trace = trace.parent
            return trace._weakref
        return self._own_weakref

    @_weakref.setter
    def _weakref(self, reference: Any) -> None:
        self._own_weakref = reference


def user_frames(source_info: Any) -> Iterator[Any]:
    """The frames outside jax that led to a primitive, innermost first."""
    frames = getattr(sys.modules.get("jax._src.source_info_util"), "user_frames", None)
    return frames(source_info.traceback) if frames else iter(())


def stack_key(source_info: Any) -> Hashable:
    """Equal for primitives that the same instructions bound, as in each iteration of a loop."""
    codes, instructions = source_info.traceback.raw_frames()
    return hash((*map(id, codes), *instructions))


def whole_tracebacks() -> AbstractContextManager[object]:
    """jax cuts its own frames out of a traceback, and only they name the function that raised."""
    setting = getattr(sys.modules.get("jax._src.config"), "traceback_filtering", None)
    return nullcontext() if setting is None else setting("off")


def primal_of(value: Any) -> Any:
    """The array under the tracers of differentiation, or under the wrapper of a constant."""
    while "primal" in getattr(type(value), "__slots__", ()):
        value = value.primal
    return unwrap_literal(value)
