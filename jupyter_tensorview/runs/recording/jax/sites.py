"""Where a primitive came from, by jax's own record of source lines and named scopes."""

from __future__ import annotations

import os
from collections.abc import Sequence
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
#: Starts the scope of a module of nnx, and parts its path from its class.
_MODULE = "\N{PILCROW SIGN}"
#: The frames beyond this file are not part of the call.
_OUTERMOST_FILE = os.path.join("recording", "driver.py")


def tagged(op: str, modules: Sequence[Scope] = ()) -> AbstractContextManager[object]:
    stack = source_info_util.current_name_stack()
    for name in (*(_MODULE.join(("", each.path, each.kind)) for each in modules), _TAG + op):
        stack = stack.extend(name)
    return source_info_util.set_name_stack(stack)


def transforms() -> list[str]:
    stack = source_info_util.current_name_stack().stack
    return [entry.name for entry in stack if type(entry).__name__ != "Scope"]


def current_site(op: str, caller: Location | None, modules: Sequence[Scope] = ()) -> CallSite:
    """`caller` stands in if jax has no line of the user's code for this op."""
    info = source_info_util.current()
    names = [entry.name for entry in info.name_stack.stack if type(entry).__name__ == "Scope"]
    tags = [name.removeprefix(_TAG) for name in names if name.startswith(_TAG)]
    carried = dict.fromkeys(name[1:].partition(_MODULE) for name in names if name[:1] == _MODULE)
    modules = [Scope(path, kind) for path, _, kind in carried] or modules
    # einsum names a scope after its equation, which is no layer.
    own = [name for name in names if not name.startswith((_TAG, _MODULE)) and "->" not in name]
    within = f"{modules[-1].path}." if modules else ""
    paths = (within + path for path in accumulate(own, "{}.{}".format))
    location, users = _lines(info)
    backward = "transpose" in transforms()
    return CallSite(
        (*modules, *map(Scope, paths)),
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
