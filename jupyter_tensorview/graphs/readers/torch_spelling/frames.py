"""Picks the lines of a stack trace that the user wrote."""

from __future__ import annotations

from collections.abc import Sequence

from ....frames import Author, author_of
from ...model import Location


def users_frame(innermost_first: Sequence[Location]) -> Location | None:
    own = (frame for frame in innermost_first if author_of(frame.file) <= Author.LIBRARY)
    return next(own, innermost_first[0] if innermost_first else None)


def users_stack(outermost_first: Sequence[Location]) -> tuple[Location, ...]:
    return tuple(frame for frame in outermost_first if author_of(frame.file) <= Author.LIBRARY)
