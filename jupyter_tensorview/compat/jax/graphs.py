"""What reading a jaxpr needs of jax that is private, or that differs between releases."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import jax
from jax._src import core

from ...frames import Author, author_of

FREEZE = "jax.freeze" if "freeze" in vars(jax) else "jax.ref.freeze"
#: In older releases `psum` and its kin have several operands and results.
COLLECTIVES_TAKE_LISTS: bool = jax.lax.psum_p.multiple_results


def jaxprs_in_params(params: Mapping[str, Any]) -> Iterator[Any]:
    """The bodies among an equation's parameters. The function is public from jax 0.10."""
    return core.jaxprs_in_params(params)


def setting_path(name: str) -> str:
    """Where the context manager for a setting is. `enable_x64` was experimental until jax 0.8."""
    return f"jax.{name}" if name in vars(jax) else f"jax.experimental.{name}"


def manual_axes_of(params: Mapping[str, Any]) -> frozenset[str]:
    """The mesh axes that a `shard_map` maps over."""
    return params["newly_manual_axes" if "newly_manual_axes" in params else "manual_axes"]


def is_plain_ref(params: Mapping[str, Any]) -> bool:
    """Whether `jax.new_ref` with no options makes this ref. Later releases spell out the kind."""
    usual_kind = getattr(core, "RefKind", lambda: None)()
    return not any(value for value in params.values() if value != usual_kind)


def scan_operand_counts(params: Mapping[str, Any]) -> tuple[int, int]:
    """How many operands of a `scan` are constants, and how many are carried."""
    if "num_consts" in params:  # up to jax 0.10
        return params["num_consts"], params["num_carry"]
    constants, carried, _ = params["ft_in"].unpack()
    return len(constants), len(carried)


def user_frame(source_info: Any) -> Any:
    """The innermost frame of the user's, or a library's, behind an equation. It has columns."""
    frames = getattr(sys.modules.get("jax._src.source_info_util"), "user_frames", None)
    stack = frames(source_info.traceback) if frames else ()
    return next((frame for frame in stack if author_of(frame.file_name) <= Author.LIBRARY), None)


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
