"""What a compiler knows of a function's variables at one line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Slot:
    """A local variable, or an entry of the value stack under the name of its function."""

    name: str
    #: The whole value on one line: ``FakeTensor(..., size=(s0, 2))``, ``[1, 2]``.
    text: str
    type_name: str
    #: For a tensor: its sizes, numbers or symbols, and its dtype, device and autograd state.
    shape: tuple[int | str, ...] | None = None
    facts: tuple[str, ...] = ()
    #: Whether the compiler has yet to look at it. Its sizes may then still become symbolic.
    unread: bool = False


@dataclass(frozen=True)
class FrameSnapshot:
    part: Literal["locals", "stack"]
    function: str
    line: int
    slots: tuple[Slot, ...]
    left_out: int = 0
