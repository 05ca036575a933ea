"""Finds the smallest run of ops that is wrong when it is compiled and all else runs op by op.

Exposing every intermediate value would be quicker, but it undoes the fusions that cause faults.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...runs.events import CallSite
from .results import SeenResults


class CannotPlace(Exception):
    """Its message says why a fault cannot be placed."""


@dataclass(frozen=True)
class GraphOp:
    name: str
    site: CallSite
    is_random: bool = False


class SplitProgram(ABC):
    """A compiled function of which any run of ops can be compiled alone."""

    ops: Sequence[GraphOp]

    @abstractmethod
    def run(self, window: range) -> SeenResults:
        """The results of the call, with only these ops compiled."""

    @abstractmethod
    def reproduction(self, window: range) -> str:
        """A script that compiles these ops alone, and fails."""

    def compiles_anything(self) -> bool:
        return True

    def first_traced_wrongly(self) -> int | None:
        """The op to blame if the results are wrong with nothing compiled."""
        return None

    def described(self, window: range) -> list[GraphOp]:
        return [self.ops[at] for at in window]


def smallest_window(count: int, is_wrong: Callable[[range], bool]) -> range | None:
    """Of `count` ops that are right when none is compiled. ``None`` if all together are right too.

    >>> smallest_window(100, lambda window: 41 in window and 43 in window)
    range(41, 44)
    """
    right, stop = 0, count
    while stop - right > 1:
        middle = (right + stop) // 2
        right, stop = (right, middle) if is_wrong(range(middle)) else (middle, stop)
    # Most faults need one op or a few, so the window grows from its end.
    too_short, length = 0, 1
    while not is_wrong(range(max(stop - length, 0), stop)):
        if length >= stop:
            return None
        too_short, length = length, min(length * 2, stop)
    while length - too_short > 1:
        middle = (too_short + length) // 2
        too_short, length = (
            (too_short, middle) if is_wrong(range(stop - middle, stop)) else (middle, length)
        )
    return range(stop - length, stop)
