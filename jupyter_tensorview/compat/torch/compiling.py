"""Notices that `torch.compile` is tracing the caller, without importing torch.

The compiler traces this code too, and guards on whatever it reads: keep it short.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def at_compile_time(callback: Callable[[Any], None]) -> bool:
    """If the caller is being compiled, has the compiler run `callback`, and returns True.

    The callback must be a plain function. `dynamo.caller` reads its argument.
    """
    torch = sys.modules.get("torch")
    if torch is None or not torch.compiler.is_dynamo_compiling():
        return False
    from .dynamo import comptime

    comptime(callback)
    return True


def uncompiled(function: Callable[..., None]) -> Callable[..., None]:
    """Hides a function from the compiler, which otherwise tries it after a graph break."""
    if "torch._dynamo.eval_frame" not in sys.modules:
        return function
    return sys.modules["torch"].compiler.disable(function)
