"""What reading a jaxpr needs of jax that is private, or that differs between releases."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jax._src.core import jaxprs_in_params  # public from jax 0.10

__all__ = ["import_path_of", "jaxprs_in_params", "scan_operand_counts", "user_frame"]


def scan_operand_counts(params: Mapping[str, Any]) -> tuple[int, int]:
    """How many operands of a `scan` are constants, and how many are carried."""
    if "num_consts" in params:  # up to jax 0.10
        return params["num_consts"], params["num_carry"]
    constants, carried, _ = params["ft_in"].unpack()
    return len(constants), len(carried)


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
