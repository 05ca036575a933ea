"""Reads the results that a loop over layers collected straight from their list."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..model import Apply, Expr, Function, Global, Loop, Node, Op, Subscript, Value
from ..nodes import every_node, map_blocks, with_atoms
from ..walk import PARTS, REBUILD


def with_whole_lists(function: Function) -> Function:
    """`outputs[0]` in place of a variable for it, and `outputs` for a list of all its items."""
    loops = [node for node in every_node(function.body) if isinstance(node, Loop) and node.stacks]
    lengths = {s.output: count for loop in loops if (count := _count(loop)) for s in loop.stacks}
    if not lengths:
        return function
    picks = {
        n.outputs[0]: n.expr
        for n in every_node(function.body)
        if isinstance(n, Op) and _picks(n, lengths)
    }
    finals = {
        carry.output: Subscript(stack.output, lengths[stack.output] - 1)
        for loop in loops
        for stack in loop.stacks
        for carry in loop.carries
        if carry.next is stack.item and stack.output in lengths
    }
    items = picks | finals

    def whole(expr: Expr) -> Expr:
        kind = type(expr)
        if kind in (tuple, list) and expr and all(type(e) is Value and e in items for e in expr):
            owner = items[expr[0]].owner
            if [items[e] for e in expr] == [Subscript(owner, n) for n in range(lengths[owner])]:
                return Apply(Global(kind.__name__), (owner,)) if kind is tuple else owner
        return REBUILD[kind](expr, [*map(whole, PARTS[kind](expr))]) if kind in PARTS else expr

    def block(nodes: Sequence[Node]) -> list[Node]:
        kept = (node for node in nodes if not (isinstance(node, Op) and _picks(node, lengths)))
        return [
            replace(n, expr=whole(n.expr)) if isinstance(n, Op) else map_blocks(n, block)
            for n in kept
        ]

    body, result = tuple(block(function.body)), whole(function.result)
    return with_atoms(replace(function, body=body, result=result), picks)


def _count(loop: Loop) -> int:
    """How many layers a loop runs, or 0 if it is not a loop over layers."""
    return sum(len(scope.members) for scope in loop.origin.scope[-1:])


def _picks(op: Op, lists: Mapping[Value, int]) -> bool:
    return type(op.expr) is Subscript and type(op.expr.owner) is Value and op.expr.owner in lists
