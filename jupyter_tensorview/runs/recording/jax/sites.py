"""Where a primitive came from, by jax's own record of source lines and named scopes."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from itertools import accumulate

from jax.extend import source_info_util

from ....compat.jax import recording as compat
from ....frames import Author, author_of
from ....graphs.model import Location, Scope
from ...events import CallSite
from ..calls import location_at

#: Starts a scope that names an op. jax carries scopes over to the backward pass.
_TAG = "\N{SECTION SIGN}"
#: The frames beyond this file are not part of the call.
_OUTERMOST_FILE = os.path.join("recording", "driver.py")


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
    location, users = _lines(info)
    backward = "transpose" in transforms()
    return CallSite(
        tuple(map(Scope, paths)),
        location or caller,
        (tags[0] if tags else op) if backward else "",
        code_position=None if backward or not info.traceback else (op, compat.stack_key(info)),
        caller=users,
    )


def _lines(info: object) -> tuple[Location | None, Location | None]:
    """The innermost line outside jax, and if that is a library's, the user's line around it."""
    innermost = None
    for frame in compat.user_frames(info):
        author = author_of(frame.file_name)
        if author is Author.USER:
            line = location_at(frame.file_name, frame.start_line)
            return (innermost, line) if innermost else (line, None)
        if author is not Author.PLUMBING:
            innermost = innermost or location_at(frame.file_name, frame.start_line)
        elif innermost and frame.file_name.endswith(_OUTERMOST_FILE):
            break
    return innermost, None
