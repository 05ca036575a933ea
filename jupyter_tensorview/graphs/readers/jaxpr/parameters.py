"""Spells the static parameters of an equation: sizes, dtypes, enums and dimension numbers."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import export, lax

from ....tensors.readers.scalars import python_number
from ...build import builtin, public
from ...model import Apply, Attribute, Constant, Expr, Operator, Subscript, Unavailable
from .operands import JaxOperand, spell_dtype

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Pow: "**", ast.USub: "-"}
_DIVISIONS = {"floordiv": "//", "mod": "%"}

#: For each variable of a symbolic shape, an expression that gives its size at run time.
Sizes = Mapping[str, Expr]


@dataclass(frozen=True, slots=True)
class PrimitiveCall:
    """One application of a primitive: all that a spelling may depend on."""

    operands: tuple[JaxOperand, ...]
    params: Mapping[str, Any]
    #: The abstract values of the outputs.
    avals: tuple[Any, ...]
    sizes: Sizes

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return tuple(operand.expr for operand in self.operands)

    @property
    def first(self) -> JaxOperand:
        return self.operands[0]

    def spell(self, value: Any) -> Expr:
        return spell_parameter(value, self.sizes)

    def __getitem__(self, name: str) -> Expr:
        return self.spell(self.params[name])


def sizes_in(parameters: Iterable[JaxOperand]) -> Sizes:
    sizes: dict[str, Expr] = {}
    for parameter in parameters:
        for axis, size in enumerate(getattr(parameter.aval, "shape", ())):
            if not isinstance(size, int):
                sizes.setdefault(str(size), Subscript(Attribute(parameter.expr, "shape"), axis))
    return sizes


def spell_parameter(value: Any, sizes: Sizes) -> Expr:
    """An expression for a parameter. One that has no spelling goes in the table of constants."""
    cls = type(value)
    if cls in _PLAIN:
        return value
    if cls in (tuple, list):
        return tuple(spell_parameter(item, sizes) for item in value)
    if isinstance(value, np.dtype):
        return spell_dtype(value)
    if isinstance(value, np.integer | np.bool_):
        return python_number(value)
    if export.is_symbolic_dim(value):
        return sizes.get(str(value)) or _size(_parse(str(value)), sizes)
    if cls is jax.sharding.PartitionSpec and not (value.unreduced or value.reduced):
        return Apply(public("jax.P"), spell_parameter(tuple(value), sizes))
    if vars(lax).get(cls.__name__) is cls:
        if isinstance(value, enum.Enum):
            return public(f"lax.{cls.__name__}.{value.name}")
        if isinstance(value, tuple):
            return _record(value, sizes)
    return Constant(lambda: value)


def _record(record: Any, sizes: Sizes) -> Expr:
    defaults = record._field_defaults
    fields = {
        name: spell_parameter(item, sizes)
        for name, item in record._asdict().items()
        if name not in defaults or item != defaults[name]
    }
    return Apply(public(f"lax.{type(record).__name__}"), (), fields)


def _parse(size: str) -> ast.expr:
    return ast.parse(size.replace("^", "**"), mode="eval").body


def _size(node: ast.expr, sizes: Sizes) -> Expr:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if name in sizes:
            return sizes[name]
        case ast.UnaryOp(op, operand):
            return Operator(_SYMBOLS[type(op)], (_size(operand, sizes),))
        case ast.BinOp(left, op, right):
            return Operator(_SYMBOLS[type(op)], (_size(left, sizes), _size(right, sizes)))
        case ast.Call(ast.Name(name), arguments):
            operands = tuple(_size(argument, sizes) for argument in arguments)
            if name in _DIVISIONS:
                return Operator(_DIVISIONS[name], operands)
            return builtin(name, *operands)
    return Apply(Unavailable(f"size {ast.unparse(node)}", "no input has an axis of that size"))
