"""Where a primitive came from, by jax's own record of source lines and named scopes."""

from __future__ import annotations

import linecache
from contextlib import AbstractContextManager
from itertools import accumulate

from jax.extend import source_info_util

from ....compat.jax import recording as compat
from ....frames import is_plumbing
from ....graphs.model import Location, Scope
from ...events import CallSite

#: Starts a scope that names an op. jax carries scopes over to the backward pass.
_TAG = "\N{SECTION SIGN}"


def tagged(op: str) -> AbstractContextManager[object]:
    return source_info_util.extend_name_stack(_TAG + op)


def transforms() -> list[str]:
    stack = source_info_util.current_name_stack().stack
    return [entry.name for entry in stack if type(entry).__name__ != "Scope"]


def current_site(op: str, caller: Location | None) -> CallSite:
    """`caller` stands in if jax has no line of the user's code for this op."""
    info = source_info_util.current()
    names = [entry.name for entry in info.name_stack.stack if type(entry).__name__ == "Scope"]
    tags = [name.removeprefix(_TAG) for name in names if name.startswith(_TAG)]
    paths = accumulate((name for name in names if not name.startswith(_TAG)), "{}.{}".format)
    frame = next((f for f in compat.user_frames(info) if not is_plumbing(f.file_name)), None)
    backward = "transpose" in transforms()
    return CallSite(
        tuple(map(Scope, paths)),
        location_at(frame.file_name, frame.start_line) if frame else caller,
        (tags[0] if tags else op) if backward else "",
        code_position=None if backward or not info.traceback else (op, compat.stack_key(info)),
    )


def location_at(file: str, line: int) -> Location:
    return Location(file, line, linecache.getline(file, line).strip())
