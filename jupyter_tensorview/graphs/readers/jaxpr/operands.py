"""The operands of an equation, and the forms in which printed code may write each of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ....compat.jax.literals import unwrap_literal
from ....tensors.metadata import kind_of
from ....tensors.readers.scalars import python_number
from ...build import call, public
from ...model import Apply, Constant, Expr, Type, Value

#: Without x64, jax refuses a Python int outside this range wherever it meets an array.
_BARE_INTEGERS = range(-(2**31), 2**31)


def spell_dtype(dtype: Any) -> Expr:
    if isinstance(dtype, np.dtype) and dtype.name in vars(jnp):
        return public(f"jnp.{dtype.name}")
    return public("jax.dtypes.float0") if dtype == jax.dtypes.float0 else Constant(lambda: dtype)


def kind(aval: Any) -> str:
    """``"float"``, ``"int"``, ``"bool"``, ``"complex"``, or ``"other"`` for keys, refs, tokens."""
    plain = isinstance(aval, jax.core.ShapedArray) and isinstance(aval.dtype, np.dtype)
    return kind_of(aval.dtype) if plain else "other"


def is_numeric(aval: Any) -> bool:
    return kind(aval) != "other"


@lru_cache(maxsize=1024)
def type_of(aval: Any) -> Type:
    if hasattr(aval, "inner_aval"):
        inner = type_of(aval.inner_aval)
        return Type(f"Ref {inner.name}", inner.shape)
    if not isinstance(aval, jax.core.ShapedArray):
        return Type(aval.str_short())
    name = "float0" if aval.dtype == jax.dtypes.float0 else str(aval.dtype)
    shape = tuple(size if isinstance(size, int) else str(size) for size in aval.shape)
    return Type(name, shape, "weak" if aval.weak_type else "")


@dataclass(frozen=True, slots=True)
class JaxOperand:
    """An input of an equation. `expr` has the right dtype, and any jax function accepts it."""

    expr: Expr
    aval: Any
    #: The value of a scalar literal.
    number: bool | int | float | complex | None = None
    #: Whether `expr` is a numpy array, whose operators and methods are not jax's.
    on_host: bool = False

    @property
    def array(self) -> Expr:
        """A jax array."""
        return call("jnp.asarray", self.expr) if self.on_host else self.expr

    @property
    def bare(self) -> Expr:
        """The shortest form, for use beside an array of the same dtype, which a number takes on."""
        if self.number is None or (type(self.number) is int and self.number not in _BARE_INTEGERS):
            return self.expr
        return self.number


def parameters_of(jaxpr: Any, names: Sequence[str], *, named: bool = True) -> list[JaxOperand]:
    """One that is not `named` takes the name of what it is given."""
    avals = [variable.aval for variable in (*jaxpr.constvars, *jaxpr.invars)]
    pairs = zip(names, avals[len(avals) - len(names) :], strict=True)
    return [JaxOperand(Value(name, type_of(aval), named), aval) for name, aval in pairs]


def literal(value: Any, aval: Any) -> JaxOperand:
    if not is_numeric(aval) or aval.shape:
        return constant(value, aval)
    number = python_number(np.asarray(value, aval.dtype)[()])
    return JaxOperand(Apply(spell_dtype(aval.dtype), (number,)), aval, number)


def constant(value: Any, aval: Any) -> JaxOperand:
    value = unwrap_literal(value)
    on_host = is_numeric(aval) and not isinstance(value, jax.Array)
    return JaxOperand(Constant(lambda: value, type_of(aval)), aval, on_host=on_host)


def operator_operands(*operands: JaxOperand) -> tuple[Expr, ...]:
    """Operands of one dtype, for an operator: one is a jax array, and the rest may be bare."""
    anchor = min(operands, key=lambda operand: (operand.number is not None, operand.on_host))
    position = next(i for i, operand in enumerate(operands) if operand is anchor)
    return tuple(o.array if i == position else o.bare for i, o in enumerate(operands))
