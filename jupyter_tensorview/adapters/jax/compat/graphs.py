"""What reading a jaxpr needs of jax that is private, or that differs between releases."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import Any


def user_frame(source_info: Any) -> Any:
    """The innermost frame outside jax that made an equation, with its columns, or None."""
    frames = getattr(sys.modules.get("jax._src.source_info_util"), "user_frames", None)
    return next(frames(source_info.traceback), None) if frames else None


@lru_cache(maxsize=256)
def import_path_of(primitive: Any) -> tuple[str, str] | None:
    """The module and the name under which jax keeps a primitive, public ones first."""
    public = ("jax.lax", "jax.lax.linalg", "jax.extend.core.primitives")
    internal = sorted(name for name in list(sys.modules) if name.startswith("jax._src."))
    for module in (*public, *internal):
        for name, member in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if member is primitive:
                return module, name
    return None
