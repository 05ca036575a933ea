"""Picks the lines that the user wrote from the stack traces that graphs store."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from ...frames import Author, author_of
from ..model import Location

#: The line to show for an op, and the user's frames, outermost first.
Place = tuple[Location | None, tuple[Location, ...]]

_FRAME = re.compile(r'File "([^"\n]*)", line (\d+).*(?:\n(?!\s*File ") *(.*))?')
#: Stacks that share their frames compare quickly.
_shared_frame = lru_cache(maxsize=4096)(Location)


def place_in(frames: Sequence[Location]) -> Place:
    """If no frame is the user's, the innermost is shown."""
    stack = tuple(frame for frame in frames if author_of(frame.file) <= Author.LIBRARY)
    return next(reversed(stack or frames), None), stack


@lru_cache(maxsize=1024)
def place_in_traceback(text: str) -> Place:
    frames = _FRAME.findall(text)
    return place_in([_shared_frame(file, int(line), code.strip()) for file, line, code in frames])
