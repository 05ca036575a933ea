"""Writes a graph as tokens that are equal for two graphs only if they are the same program.

Values are numbered as they are first mentioned, so their names do not count. Ops with no effect are
written when something first reads them, with the stretch between two effects in which they run, so
their order within that stretch does not count either. All else does.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

from ...graphs.model import (
    Apply,
    Class,
    Constant,
    Expr,
    Function,
    Graph,
    Node,
    Op,
    Origin,
    Type,
    Unavailable,
    Value,
    Weight,
)
from ...graphs.nodes import blocks_of, defined_by, operands_of, without_copies
from ...graphs.structure.patterns import form_of
from ...graphs.walk import LABELS, PARTS
from .data import Data

#: A variable in a symbolic size, such as ``2*s77`` or ``batch``, but no function.
_SIZE_NAME = re.compile(r"[^\W\d]\w*\b(?!\()")


class CanonicalForm:
    def __init__(self, graph: Graph) -> None:
        self.tokens: list[Hashable] = []
        #: For each token, the node that it is part of.
        self.origins: list[Origin] = []
        #: Each mention of a weight or a constant, with its node. The tokens say only where one is.
        self.reads: list[tuple[Data, Origin]] = []
        #: The ops whose meaning the graph does not hold.
        self.opaque: list[Unavailable] = []
        self.has_effects = False
        self._state = {weight.read or weight.path: weight for weight in graph.weights}
        self._numbers: dict[object, int] = {}
        self._definers: dict[Value, Op] = {}
        #: The pure ops that are not written yet, each with its stretch.
        self._unwritten: dict[Op, int] = {}
        self._pending: deque[Op | Function | Class] = deque()
        self._stretch, self._origin = 0, Origin()
        self._graph(graph)

    def _graph(self, graph: Graph) -> None:
        self._exprs([graph.entry, [weight for _, weight in graph.arguments]])
        for path in sorted(graph.objects, key=repr):
            self._write(path)
            self._exprs([graph.objects[path]])
        while self._pending or self._unwritten:
            # What nothing reads comes last.
            item = self._pending.popleft() if self._pending else next(reversed(self._unwritten))
            if isinstance(item, Function):
                self._function(without_copies(item))
            elif isinstance(item, Class):
                self._exprs([{m.name + m.decorator: m for m in sorted(item.methods, key=_name)}])
            elif item in self._unwritten:
                self._write(self._unwritten.pop(item))
                self._node(item)

    def _function(self, function: Function) -> None:
        self._origin = Origin()
        self._write(Function, function.method, len(function.parameters))
        for parameter in function.parameters:
            keyword = parameter.value.hint if parameter.kind == "keyword" else ""
            self._write(parameter.kind, keyword, self._type(parameter.value.type))
            self._exprs([parameter.value, parameter.default, parameter.annotation])
        self._block(function.body, [function.result])

    def _block(self, nodes: Sequence[Node], results: Sequence[Expr]) -> None:
        self._stretch += 1
        for node in nodes:
            if not isinstance(node, Op) or node.effect:
                self.has_effects |= isinstance(node, Op)
                self._node(node)
                self._stretch += 1
            else:
                self._unwritten[node] = self._stretch
                self._definers.update(dict.fromkeys(node.outputs, node))
        self._write("results")
        self._exprs(results)
        self._stretch += 1

    def _node(self, node: Node) -> None:
        self._origin = node.origin
        self._write(type(node), form_of(node))
        self._exprs([*operands_of(node), *defined_by(node)])
        if not node.origin.op:  # it may take a nested argument apart, whose parts are inputs
            self._write(*(self._type(value.type) for value in defined_by(node)))
        for block in blocks_of(node):
            self._block(block.nodes, block.results)

    def _exprs(self, exprs: Sequence[Expr]) -> None:
        pending = list(exprs)
        self._write(len(pending))
        for expr in pending:
            kind = type(expr)
            if kind is Apply:
                expr = Apply(expr.function, expr.args, dict(sorted(expr.keywords.items())))
            if kind in PARTS:
                self._write(kind, LABELS[kind](expr) if kind in LABELS else None)
                pending += PARTS[kind](expr)
            else:
                self._atom(expr)

    def _atom(self, atom: Any) -> None:
        kind = type(atom)
        if kind in (Value, Function, Class):
            if atom not in self._numbers and (kind is not Value or atom in self._definers):
                self._pending.append(self._definers.get(atom, atom))
            self._write(kind, self._number(atom))
        elif kind is Weight and (atom.read or atom.path) not in self._state:
            self._write("module", atom.path)
        elif kind in (Weight, Constant):
            self._write("data")
            # In a method, a weight's path starts at the method's own module.
            data = self._state[atom.read or atom.path] if kind is Weight else atom
            self.reads.append((data, self._origin))
        else:
            if kind is Unavailable and not atom.is_fully_described:
                self.opaque.append(atom)
            self._write(kind, repr(atom) if kind in (float, complex) else atom)

    def _type(self, type: Type | None) -> Hashable:
        if type is None or type.shape is None:
            return type and type.name
        sizes = (
            _SIZE_NAME.sub(lambda name: f"#{self._number(name[0])}", str(n)) if n else n
            for n in type.shape
        )
        return type.name, *sizes

    def _number(self, thing: object) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))

    def _write(self, *tokens: object) -> None:
        self.tokens.append(tokens)
        self.origins.append(self._origin)


def _name(method: Function) -> tuple[str, str]:
    return method.name, method.decorator
