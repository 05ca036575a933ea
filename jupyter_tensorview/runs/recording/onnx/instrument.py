"""Puts a call around each op of a graph, so that its program reports each op as it runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ....graphs.model import (
    Apply,
    Attribute,
    Block,
    Constant,
    Expr,
    Function,
    Global,
    Graph,
    If,
    Loop,
    Node,
    Op,
    Value,
    Weight,
    With,
)
from ....graphs.walk import PARTS, REBUILD, subexpressions

GraphOperand = Value | Weight | Constant


def operands_of(expr: Expr) -> list[GraphOperand]:
    return [
        *dict.fromkeys(part for part in subexpressions([expr]) if isinstance(part, GraphOperand))
    ]


def rewritten(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """With `change` applied to each of its atoms."""
    kind = type(expr)
    if kind not in PARTS:
        return change(expr)
    return REBUILD[kind](expr, [rewritten(part, change) for part in PARTS[kind](expr)])


class Instrumenter:
    """`listener.before(n, *operands)` and `listener.after(n, *outputs)` surround `ops[n]`."""

    def __init__(self, listener: object) -> None:
        self.ops: list[Op] = []
        self._listener = Constant(lambda: listener)
        self._functions: dict[Function, Function] = {}

    def graph(self, graph: Graph) -> Graph:
        return replace(graph, entry=self._atom(graph.entry))

    def _atom(self, atom: Expr) -> Expr:
        if not isinstance(atom, Function):
            return atom
        if atom not in self._functions:
            self._functions[atom] = replace(atom, body=self._nodes(atom.body))
        return self._functions[atom]

    def _nodes(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(new for node in nodes for new in self._node(node))

    def _block(self, block: Block) -> Block:
        return replace(block, nodes=self._nodes(block.nodes))

    def _node(self, node: Node) -> list[Node]:
        match node:
            case Op():
                before, after = self._reports(node)
                return [before, replace(node, expr=rewritten(node.expr, self._atom)), after]
            case If():
                return [replace(node, blocks=tuple(map(self._block, node.blocks)))]
            case With():
                return [replace(node, body=self._nodes(node.body))]
            case Loop():
                item = Apply(Global("next"), (node.over,))
                taken = Op(node.targets, item, replace(node.origin, op=""))
                body = (*(self._reports(taken) if node.targets else ()), *self._nodes(node.body))
                return [replace(node, body=body, test=node.test and self._block(node.test))]
        return [node]

    def _reports(self, op: Op) -> tuple[Op, Op]:
        number = len(self.ops)
        self.ops.append(op)
        before, after = (
            Op((), Apply(Attribute(self._listener, name), (number, *values)), effect=True)
            for name, values in (("before", operands_of(op.expr)), ("after", op.outputs))
        )
        return before, after
