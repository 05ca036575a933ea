"""torch's own FLOP formulas, with those that libraries have registered for their ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.utils import flop_counter


def registered_formula(func: Any) -> Callable[..., Any] | None:
    """It takes the op's arguments, and its result as `out_val`."""
    return flop_counter.flop_registry.get(getattr(func, "overloadpacket", func))
