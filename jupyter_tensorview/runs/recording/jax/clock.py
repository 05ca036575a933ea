"""A clock that stands still while jax compiles, as it does for each primitive that is new."""

from __future__ import annotations

from time import perf_counter

import jax

_compiling = 0.0


def clock() -> float:
    return perf_counter() - _compiling


def _on_duration(event: str, duration_secs: float, **details: object) -> None:
    global _compiling
    if event.startswith("/jax/core/compile/"):
        _compiling += duration_secs


jax.monitoring.register_event_duration_secs_listener(_on_duration)
