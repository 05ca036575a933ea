"""Describes a run of nodes so that two runs compare equal only if they compute alike."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from ..model import (
    SELF,
    Expr,
    Loop,
    Node,
    Op,
    Path,
    Type,
    Value,
    Weight,
)
from ..nodes import blocks_of, defined_by, operands_of
from ..walk import LABELS, PARTS


@dataclass(frozen=True)
class Pattern:
    """The lists of two patterns with one `key` are parallel."""

    #: The ops, literals, dtypes and dataflow. Names and shapes are left out.
    key: tuple[Hashable, ...]
    #: What the nodes read from outside: values, and weights that are under none of the modules.
    inputs: Sequence[Value | Weight]
    defined: Sequence[Value]
    #: The weights under the modules.
    weights: Sequence[Weight]
    #: Whether the nodes mention `self` other than to reach a weight.
    uses_self: bool

    @property
    def typed(self) -> list[Value | Weight]:
        return [*self.inputs, *self.defined, *self.weights]

    def has_sizes_of(self, other: Pattern) -> bool:
        """Whether no size that both know as a number differs."""
        pairs = ((a.type, b.type) for a, b in zip(self.typed, other.typed, strict=True))
        shapes = ((a.shape, b.shape) for a, b in pairs if a and b and a is not b)
        return not any(
            len(a) != len(b)
            or any(type(m) is type(n) is int and m != n for m, n in zip(a, b, strict=True))
            for a, b in shapes
            if a is not None and b is not None
        )


def pattern_of(nodes: Sequence[Node], modules: Sequence[Path]) -> Pattern:
    """A weight under one of `modules` is described by its path from there."""
    writer = _KeyWriter(modules)
    writer.block(nodes, ())
    return Pattern(
        tuple(writer.key), [*writer.inputs], [*writer.defined], writer.weights, writer.uses_self
    )


def is_under(path: Path, module: Path) -> bool:
    return path[: len(module)] == module


class _KeyWriter:
    def __init__(self, modules: Sequence[Path]) -> None:
        self.modules = modules
        self.key: list[Any] = []
        self.inputs: dict[Value | Weight, int] = {}
        self.defined: dict[Any, int] = {}
        self.weights: list[Weight] = []
        self.uses_self = False

    def block(self, nodes: Sequence[Node], results: Sequence[Expr]) -> None:
        for node in nodes:
            self.key += (type(node), node.origin.op, form_of(node))
            self.exprs(operands_of(node))
            for value in defined_by(node):
                self.defined[value] = len(self.defined)
                self.key.append(_dtype(value.type))
            for block in () if type(node) is Op else blocks_of(node):
                self.block(block.nodes, block.results)
        self.exprs(results)

    def exprs(self, exprs: Sequence[Expr]) -> None:
        key, pending = self.key, list(exprs)
        key.append(len(pending))
        for expr in pending:
            kind = type(expr)
            if kind is Value or kind is Weight:
                key.append(self.operand(expr))
            elif kind in LABELS:
                key += (kind, LABELS[kind](expr))
            else:
                key += (kind, None if kind in PARTS else expr)
            if kind in PARTS:
                pending += PARTS[kind](expr)
            elif expr is SELF:
                self.uses_self = True

    def operand(self, operand: Value | Weight) -> Hashable:
        if operand in self.defined:
            return "defined", self.defined[operand]
        if isinstance(operand, Weight):
            for number, module in enumerate(self.modules):
                if is_under(operand.path, module):
                    self.weights.append(operand)
                    return "weight", number, operand.path[len(module) :], _dtype(operand.type)
        return "input", self.inputs.setdefault(operand, len(self.inputs)), _dtype(operand.type)


def form_of(node: Node) -> Hashable:
    """All that a node says besides its expressions and its blocks."""
    if isinstance(node, Op):
        return len(node.outputs), node.effect, node.unpack
    if isinstance(node, Loop):
        counts = len(node.carries), len(node.targets), len(node.stacks), bool(node.test)
        return *counts, *(len(scope.members) for scope in node.origin.scope[-1:])
    return len(defined_by(node)), len(blocks_of(node))


def _dtype(type: Type | None) -> str:
    """Of a leaf module, such as ``Linear(2, 4)``, only its class: the rest counts as a shape."""
    return type.name.partition("(")[0] if type else ""


def common_type(types: Sequence[Type | None]) -> Type | None:
    """A type that is true of them all: sizes that differ become unknown."""
    first, *others = dict.fromkeys(types)
    if not others:
        return first
    known = [type for type in (first, *others) if type is not None]
    if first is None or len(known) <= len(others):
        return None
    name = first.name if all(t.name == first.name for t in known) else first.name.partition("(")[0]
    detail = first.detail if all(type.detail == first.detail for type in known) else ""
    shapes = [type.shape for type in known if type.shape is not None]
    if len(shapes) < len(known) or len(set(map(len, shapes))) > 1:
        return Type(name, None, detail)
    axes = zip(*shapes, strict=True)
    return Type(name, tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in axes), detail)
