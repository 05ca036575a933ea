"""Takes a `prim::Loop` apart. A `for` loop with an early exit was compiled into a `while` loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .values import literal

ENDLESS = 2**63 - 1


@dataclass(frozen=True)
class LoopParts:
    """The four lists are parallel, and start with the condition, which has no inner or output."""

    node: Any
    block: Any
    trips: Any
    counter: Any
    initials: Sequence[Any]
    inners: Sequence[Any]
    nexts: Sequence[Any]
    outputs: Sequence[Any]
    #: The nodes that only count iterations.
    counting: Sequence[Any] = ()

    def other_users(self, value: Any) -> list[Any]:
        users = (use.user for use in value.uses())
        return [user for user in users if user != self.node and user not in self.counting]


def parts_of(node: Any) -> LoopParts:
    (block,) = node.blocks()
    trips, *initials = node.inputs()
    counter, *inners = block.inputs()
    loop = LoopParts(
        node, block, trips, counter, initials, inners, [*block.outputs()], [*node.outputs()]
    )
    return _as_counted(loop) or loop


def _only_from(value: Any, kind: str) -> list[Any] | None:
    """The inputs of the node of this kind that makes the value, if it is used just once."""
    made = value.node().kind() == kind and len(value.uses()) == 1
    return list(value.node().inputs()) if made else None


def _as_counted(loop: LoopParts) -> LoopParts | None:
    """Matches `i = 0; while trips > 0: …; i += 1; again = (i < trips) & going`."""
    if literal(loop.trips) != ENDLESS or loop.counter.uses() or not loop.inners:
        return None
    both = _only_from(loop.nexts[0], "aten::__and__")
    below = both and _only_from(both[0], "aten::lt")
    if not both or not below or below[0] != loop.nexts[-1] or loop.outputs[-1].uses():
        return None
    step, trips = below
    if step.node().kind() != "aten::add" or len(step.uses()) != 2:
        return None
    counter, one = step.node().inputs()
    if counter != loop.inners[-1] or not (_is(one, 1) and _is(loop.initials[-1], 0)):
        return None
    counting = [step.node(), both[0].node(), loop.nexts[0].node()]
    start = _only_from(loop.initials[0], "aten::gt")
    if start and start[0] == trips and _is(start[1], 0):
        counting.append(loop.initials[0].node())
    elif type(literal(trips)) is not int or literal(loop.initials[0]) is not (literal(trips) > 0):
        return None
    return replace(
        loop,
        trips=trips,
        counter=counter,
        initials=[None, *loop.initials[1:-1]],
        inners=loop.inners[:-1],
        nexts=[both[1], *loop.nexts[1:-1]],
        outputs=loop.outputs[:-1],
        counting=counting,
    )


def _is(value: Any, number: int) -> bool:
    return type(literal(value)) is int and literal(value) == number
