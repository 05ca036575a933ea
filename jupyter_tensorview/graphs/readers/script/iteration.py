"""Recovers what a loop iterates over: TorchScript keeps only a trip count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .loops import ENDLESS, LoopParts
from .operators import schema_of
from .values import literal, nodes_in

_OPAQUE = ("prim::CallMethod", "prim::CallFunction", "prim::PythonOp", "prim::fork")
#: A call that is given only these cannot reach a list.
_INERT = ("FunctionType", "TensorType", "IntType", "FloatType", "BoolType", "NoneType")


@dataclass(frozen=True)
class Iteration:
    """`for items in range(*bounds)` or `for items in zip(*sequences)`, in place of `replaced`."""

    items: Sequence[Any]
    replaced: Sequence[Any]
    bounds: Sequence[Any] = ()
    sequences: Sequence[Any] = ()
    #: Whether the body reads the counter as well.
    counted: bool = False


def iteration_of(loop: LoopParts) -> Iteration | None:
    carried = loop.trips in loop.initials
    if carried or loop.other_users(loop.trips):
        return None
    if loop.trips.node().kind() != "aten::__range_length":
        return _over_lists(loop)
    users = loop.other_users(loop.counter)
    bounds = list(loop.trips.node().inputs())
    derived = [loop.counter, bounds[0], bounds[2]]
    if len(users) > 1 or any(
        user.kind() != "aten::__derive_index" or list(user.inputs()) != derived for user in users
    ):
        return None
    return Iteration([user.output() for user in users], [loop.trips.node(), *users], bounds)


def _over_lists(loop: LoopParts) -> Iteration | None:
    measuring, lengths = [loop.trips.node()], [loop.trips]
    if measuring[0].kind() == "prim::min" and measuring[0].inputsSize() == 1:  # zip or enumerate
        listed = measuring[0].input()
        lengths = [value for value in listed.node().inputs() if literal(value) is NotImplemented]
        measuring += [listed.node(), *(length.node() for length in lengths)]
        bounded = any(literal(v) not in (NotImplemented, ENDLESS) for v in listed.node().inputs())
        shared = any(len(value.uses()) != 1 for value in (listed, *lengths))
        if listed.node().kind() != "prim::ListConstruct" or bounded or shared:
            return None
    if not lengths or any(length.node().kind() != "aten::len" for length in lengths):
        return None
    sequences = [length.node().input() for length in lengths]
    getters = list(islice(loop.block.nodes(), len(sequences)))
    fetched = [(getter.kind(), *getter.inputs()) for getter in getters]
    if fetched != [("aten::__getitem__", sequence, loop.counter) for sequence in sequences]:
        return None
    if any(sequence.type().kind() != "ListType" for sequence in sequences):
        return None
    if not _just_before(loop, measuring) or _may_write(loop.block, sequences):
        return None
    items = [getter.output() for getter in getters]
    counted = len(loop.other_users(loop.counter)) > len(getters)
    users = [use.user for use in items[0].uses()]
    unpacks = [user.kind() for user in users] == ["prim::TupleUnpack"] and len(items) == 1
    if unpacks and not counted and users[0] in loop.block.nodes() and users[0].outputsSize() > 1:
        items, getters = list(users[0].outputs()), [*getters, *users]
    return Iteration(items, [*measuring, *getters], sequences=sequences, counted=counted)


def _just_before(loop: LoopParts, nodes: Sequence[Any]) -> bool:
    node, remaining = loop.node, len(nodes)
    while remaining:
        node = node.prev()
        if node in nodes:
            remaining -= 1
        elif node.kind() != "prim::Constant" and node not in loop.counting:
            return False
    return True


def _may_write(block: Any, sequences: Sequence[Any]) -> bool:
    """TorchScript measures a list once, where Python would see it grow."""
    types = {sequence.type().annotation_str for sequence in sequences}
    for node in nodes_in(block):
        schema = schema_of(node)
        if node.kind() in _OPAQUE and any(v.type().kind() not in _INERT for v in node.inputs()):
            return True
        writes = schema and schema.arguments and schema.arguments[0].written
        target = node.inputsAt(0) if writes else None
        if target and target.type().annotation_str in types and not _is_newer(target, sequences):
            return True
    return False


def _is_newer(target: Any, sequences: Sequence[Any]) -> bool:
    """A list made after the others, as a comprehension's is, cannot be one of them."""
    made = target.node()
    return made.kind() == "prim::ListConstruct" and all(
        sequence != target and sequence.node().isBefore(made) for sequence in sequences
    )
