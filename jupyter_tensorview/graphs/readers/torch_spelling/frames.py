"""Picks the lines of a stack trace that the user wrote."""

from __future__ import annotations

import os
from collections.abc import Sequence

import torch

from ....graphs.model import Location

_NOT_THE_USERS = (os.path.dirname(torch.__file__) + os.sep, "<eval_with_key>")


def users_frame(innermost_first: Sequence[Location]) -> Location | None:
    own = (frame for frame in innermost_first if not frame.file.startswith(_NOT_THE_USERS))
    return next(own, innermost_first[0] if innermost_first else None)


def users_stack(outermost_first: Sequence[Location]) -> tuple[Location, ...]:
    return tuple(frame for frame in outermost_first if not frame.file.startswith(_NOT_THE_USERS))
