"""Generic traversal of the model's nodes. `walk` does the same for expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .model import (
    Block,
    Carry,
    Constant,
    Expr,
    Function,
    If,
    Loop,
    Node,
    Op,
    Origin,
    Raise,
    Stack,
    Value,
    Weight,
    With,
)
from .walk import replace_atoms


def operands_of(node: Node) -> Sequence[Expr]:
    """The expressions that a node evaluates before any of its blocks."""
    match node:
        case Op():
            return (node.expr,)
        case If():
            return node.conditions
        case Loop():
            return (*(carry.initial for carry in node.carries), node.over)
        case With():
            return (node.context,)
        case Raise():
            return (node.exception,)


def defined_by(node: Node) -> Sequence[Value]:
    """The values that a node itself defines, for its blocks or for what follows it."""
    match node:
        case Op() | If():
            return node.outputs
        case Loop():
            carried = (value for carry in node.carries for value in (carry.inner, carry.output))
            return (*node.targets, *carried, *(stack.output for stack in node.stacks))
        case With() if node.target:
            return (node.target,)
    return ()


def blocks_of(node: Node) -> Sequence[Block]:
    """A loop's body yields the next value of each carry, and then the item of each stack."""
    match node:
        case If():
            return node.blocks
        case Loop():
            results = (*(c.next for c in node.carries), *(stack.item for stack in node.stacks))
            return (*([node.test] if node.test else []), Block(node.body, results))
        case With():
            return (Block(node.body),)
    return ()


def every_node(nodes: Iterable[Node]) -> Iterator[Node]:
    """Each node, followed by those in its blocks."""
    for node in nodes:
        yield node
        if type(node) is not Op:
            for block in blocks_of(node):
                yield from every_node(block.nodes)


def map_blocks(node: Node, change: Callable[[Sequence[Node]], Iterable[Node]]) -> Node:
    """The node, with `change` applied to the nodes of each of its blocks."""

    def block(old: Block) -> Block:
        return Block(tuple(change(old.nodes)), old.results)

    match node:
        case If():
            return replace(node, blocks=tuple(map(block, node.blocks)))
        case Loop():
            return replace(node, test=node.test and block(node.test), body=(*change(node.body),))
        case With():
            return replace(node, body=tuple(change(node.body)))
    return node


def rewritten(
    nodes: Iterable[Node],
    atom: Callable[[Expr], Expr],
    origin: Callable[[Origin], Origin] = lambda same: same,
) -> tuple[Node, ...]:
    """Copies of the nodes, with `atom` applied to every atom that they read or define."""

    def expr(old: Expr) -> Expr:
        return replace_atoms(old, atom)

    def block(old: Block) -> Block:
        return Block(rewritten(old.nodes, atom, origin), expr(old.results))

    def copy(node: Node) -> Node:
        place = origin(node.origin)
        match node:
            case Op():
                return Op(expr(node.outputs), expr(node.expr), place, node.effect, node.unpack)
            case If():
                blocks = tuple(map(block, node.blocks))
                return If(expr(node.outputs), expr(node.conditions), blocks, place)
            case Loop():
                return Loop(
                    rewritten(node.body, atom, origin),
                    tuple(
                        Carry(*expr([c.initial, c.inner, c.next, c.output])) for c in node.carries
                    ),
                    expr(node.over),
                    expr(node.targets),
                    node.test and block(node.test),
                    tuple(Stack(*expr([stack.item, stack.output])) for stack in node.stacks),
                    place,
                )
            case With():
                body = rewritten(node.body, atom, origin)
                return With(expr(node.context), body, expr(node.target), place)
            case Raise():
                return Raise(expr(node.exception), place)

    return tuple(map(copy, nodes))


def with_atoms(function: Function, atoms: Mapping[Any, Expr]) -> Function:
    """The function, with these atoms replaced in its body and its result."""

    def atom(old: Expr) -> Expr:
        return atoms.get(old, old)

    result = replace_atoms(function.result, atom)
    return replace(function, body=rewritten(function.body, atom), result=result)


def without_copies(function: Function) -> Function:
    """The function, reading the source of each op that only copies it."""
    sources: dict[Value, Expr] = {}

    def kept(nodes: Sequence[Node]) -> list[Node]:
        result = []
        for node in nodes:
            if isinstance(node, Op) and _is_copy(node):
                sources[node.outputs[0]] = sources.get(node.expr, node.expr)
            else:
                result.append(map_blocks(node, kept))
        return result

    body = tuple(kept(function.body))
    return with_atoms(replace(function, body=body), sources) if sources else function


def _is_copy(op: Op) -> bool:
    plain = len(op.outputs) == 1 and not (op.effect or op.unpack)
    return plain and (op.expr is None or isinstance(op.expr, Value | Weight | Constant))
