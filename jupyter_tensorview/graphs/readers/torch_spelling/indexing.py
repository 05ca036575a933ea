"""Rejoins the ops that one subscript was traced as: `x[0, 1:]`, `x[..., 8:]`, `x[0] = 3`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ....compat.torch.tensors import inert
from ....tensors.readers.scalars import python_number
from ...model import (
    Apply,
    Attribute,
    Constant,
    Expr,
    Function,
    Node,
    Op,
    Store,
    Subscript,
    Type,
    Value,
)
from ...nodes import blocks_of, every_node, map_blocks, operands_of
from ...walk import values_in

_EVERYTHING = slice(None)
_ATEN = re.compile(r"aten(?:::|\.)(\w+)")
_NUMBER_STORED = re.compile(r"\]\s*=\s*-?[\d.]+\s*(#|$)")
_BASIC = ("slice", "select", "unsqueeze")
_FRESH_COPIES = ("lift_fresh", "lift_fresh_copy", "detach_")


def with_plain_indexing(function: Function, *, known_ranks: bool) -> Function:
    """`known_ranks` says that the graph is only ever run with the ranks that its types give."""
    nodes = list(every_node(function.body))
    if not any(_aten_name(node) in (*_BASIC, "index_put_") for node in nodes):
        return function
    exprs = [[operands_of(node), *(block.results for block in blocks_of(node))] for node in nodes]
    rewriter = _Rewriter(Counter(values_in([function.result, *exprs])), known_ranks)
    return replace(function, body=rewriter.block(function.body))


class _Rewriter:
    """An op that is merged into its reader stays as a copy, so that it is still counted."""

    def __init__(self, reads: Counter[Value], known_ranks: bool) -> None:
        self._reads, self._known_ranks = reads, known_ranks

    def block(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        done: list[Node] = []
        #: The place in `done` of each op that has one reader, since the last effect.
        places: dict[Value, int] = {}
        for node in nodes:
            name = _aten_name(node)
            if not isinstance(node, Op):
                node = map_blocks(node, self.block)
            elif name in _BASIC:
                node = self._merged(node, done, places)
            elif name in ("copy_", "fill_", "index_put_"):
                node = self._stored(node, done, places)
            if not isinstance(node, Op) or (node.effect and name not in _FRESH_COPIES):
                places.clear()
            elif len(node.outputs) == 1 and self._reads[node.outputs[0]] == 1:
                places[node.outputs[0]] = len(done)
            done.append(node)
        return tuple(map(self._shortened, done) if self._known_ranks else done)

    def _merged(self, op: Op, done: list[Node], places: dict[Value, int]) -> Op:
        """`x[0][1:]` as `x[0, 1:]`."""
        inner = _producer(op.expr.owner, done, places) if type(op.expr) is Subscript else None
        line = op.origin.location
        if not (inner and _is_subscript(inner) and line and inner.origin.location == line):
            return op
        key = _combined(_items(inner.expr.key), _items(op.expr.key))
        if key is None or inner.origin.scope != op.origin.scope:
            return op
        done[places[op.expr.owner]] = _dropped(inner)
        return replace(op, expr=Subscript(inner.expr.owner, key if len(key) > 1 else key[0]))

    def _stored(self, op: Op, done: list[Node], places: dict[Value, int]) -> Op:
        """`x[0].fill_(3)` as `x[0] = 3`, and `x.index_put_([mask], y)` as `x[mask] = y`."""
        call = op.expr
        if type(call) is not Apply or type(call.function) is not Attribute or call.keywords:
            return op
        owner, view = call.function.owner, _producer(call.function.owner, done, places)
        if call.function.name == "index_put_" and len(call.args) == 2 and _are_arrays(call.args[0]):
            indices = call.args[0]
            target = Subscript(owner, tuple(indices) if len(indices) > 1 else indices[0])
            unread = not any(self._reads[output] for output in op.outputs)
            # The result is the tensor itself, which later ops may read under this name.
            done += [] if unread else [Op(op.outputs, owner, replace(op.origin, op=""))]
        elif view and _is_subscript(view) and len(call.args) == 1:
            if any(self._reads[output] for output in op.outputs):
                return op
            target, done[places[owner]] = view.expr, _dropped(view)
        else:
            return op
        return Op((), Store(target, self._number(op, owner, done, places)), op.origin, True)

    def _number(self, store: Op, owner: Expr, done: list[Node], places: dict[Value, int]) -> Expr:
        """What is stored: as a number, if tracing wrapped one in a constant of the same dtype."""
        value = source = store.expr.args[-1]
        copies = []
        while (op := _producer(source, done, places)) and _aten_name(op) in _FRESH_COPIES:
            copies.append(op)
            source = next(iter(values_in([op.expr])), None) or _receiver(op.expr)
        stored, target = _type_of(source), _type_of(owner)
        if type(source) is not Constant or stored.shape != () or stored.name != target.name:
            return value
        # A trace has no copy to tell a number from a tensor that the user may yet change.
        literal = copies or any(_NUMBER_STORED.search(f.text) for f in store.origin.stack[-1:])
        number = _scalar(source) if literal else None
        # A trace may be run in another dtype, where only a whole number surely stays the same.
        if number is None or not (self._known_ranks or isinstance(number, int)):
            return value
        for op in copies:
            done[places[op.outputs[0]]] = _dropped(op)
        return number

    def _shortened(self, node: Node) -> Node:
        """`x[:, :, :, 8:]` as `x[..., 8:]`."""
        if not isinstance(node, Op) or _aten_name(node) not in (*_BASIC, "copy_", "fill_"):
            return node
        if type(node.expr) is Store:
            return replace(node, expr=Store(_with_ellipsis(node.expr.target), node.expr.value))
        return replace(node, expr=_with_ellipsis(node.expr))


def _aten_name(node: Node) -> str:
    found = _ATEN.match(node.origin.op)
    return found[1] if found else ""


def _producer(value: Expr, done: Sequence[Node], places: dict[Value, int]) -> Op | None:
    op = done[places[value]] if type(value) is Value and value in places else None
    return op if isinstance(op, Op) else None


def _is_subscript(op: Op) -> bool:
    return _aten_name(op) in _BASIC and type(op.expr) is Subscript


def _dropped(op: Op) -> Op:
    return Op(op.outputs, None, op.origin)


def _receiver(call: Expr) -> Expr:
    return call.function.owner if type(call) is Apply and type(call.function) is Attribute else None


def _items(key: Expr) -> list[Expr]:
    return list(key) if type(key) is tuple else [key]


def _combined(first: list[Expr], second: list[Expr]) -> tuple[Expr, ...] | None:
    """One key for both, if the second is `[:, :, index]` on an axis that the first left whole."""
    *skipped, index = second
    if any(item is ... for item in (*first, *second)) or any(s != _EVERYTHING for s in skipped):
        return None
    key = [*first]
    # A slice and a None each give the result an axis, and an integer gives it none.
    axes = [at for at, item in enumerate(key) if item is None or type(item) is slice]
    if len(skipped) >= len(axes):
        return *key, *[_EVERYTHING] * (len(skipped) - len(axes)), index
    at = axes[len(skipped)]
    if index is not None and key[at] != _EVERYTHING:
        return None
    return *key[:at], index, *key[at + (index is not None) :]


def _with_ellipsis(expr: Expr) -> Expr:
    shape = _type_of(expr.owner).shape if type(expr) is Subscript else None
    if shape is None:
        return expr
    key = _items(expr.key)
    whole = next((at for at, item in enumerate(key) if item != _EVERYTHING), 0)
    reaches_last = sum(item is not None for item in key) == len(shape)
    if whole < 2 or not reaches_last or any(item is ... for item in key):
        return expr
    return Subscript(expr.owner, (..., *key[whole:]))


def _are_arrays(indices: Expr) -> bool:
    """Python's indexing treats an index of no dimensions as a number."""
    return type(indices) is list and bool(indices) and all(_type_of(i).shape for i in indices)


def _type_of(expr: Expr) -> Type:
    return getattr(expr, "type", None) or Type("")


def _scalar(constant: Constant) -> Expr | None:
    """The shortest number that is stored as this tensor's one value."""
    data: Any = constant.read() if constant.read else None
    if type(data) is not torch.Tensor or data.device.type != "cpu" or data.dtype.is_complex:
        return None
    with inert():
        # numpy has no bfloat16, whose every value is a float32.
        narrow = data.dtype.is_floating_point and data.itemsize < 4
        number = python_number((data.float() if narrow else data).detach().numpy()[()])
    if type(number) is float and number.is_integer() and abs(number) < 2**24:
        return number if repr(number) == "-0.0" else int(number)
    return number
