"""Operators, reductions and products, as a person writes them, wherever that is exact.

Each rule returns None where it would not be, and the primitive's own function is used instead.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from jax import lax

from ...build import call, method, public
from ...model import Expr, Operator
from .functions import WRAPPERS
from .operands import kind, operator_operands, spell_dtype
from .parameters import PrimitiveCall

Rule = Callable[[PrimitiveCall], Expr | None]

_OPERATORS = {
    "add": "+", "add_any": "+", "sub": "-", "mul": "*", "neg": "-",
    "and": "&", "or": "|", "xor": "^", "not": "~",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
#: jax.numpy sums anything narrower in a wider dtype.
_ACCUMULATORS = ("float32", "float64", "complex64", "complex128")


def _operator(symbol: str, prim: PrimitiveCall) -> Expr | None:
    if any(value is not None for value in prim.params.values()):
        return None
    return Operator(symbol, operator_operands(*prim.operands))


def _inexact_operator(symbol: str, prim: PrimitiveCall) -> Expr | None:
    """Integers divide towards zero, and an integer exponent takes another path."""
    left, right = (operand.aval for operand in prim.operands)
    inexact = kind(left) in ("float", "complex") and left.dtype == right.dtype
    return _operator(symbol, prim) if inexact else None


def _integer_pow(prim: PrimitiveCall) -> Expr:
    return Operator("**", (prim.first.array, prim["y"]))


def _extreme(name: str, prim: PrimitiveCall) -> Expr:
    return call(name, *operator_operands(*prim.operands))


def _select(prim: PrimitiveCall) -> Expr | None:
    which, *cases = prim.operands
    if kind(which.aval) != "bool" or len(cases) != 2:
        return None
    return call("jnp.where", which.expr, *operator_operands(*reversed(cases)))


def _convert(prim: PrimitiveCall) -> Expr | None:
    source, target = prim.first.aval, prim.avals[0]
    # Dropping an imaginary part warns through `astype`.
    narrows = kind(source) == "complex" and kind(target) != "complex"
    if narrows or prim.params.get("sharding") is not None:
        return None
    return method(prim.first.array, "astype", spell_dtype(target.dtype))


def _reduction(
    name: str, exact: Callable[[PrimitiveCall], bool], prim: PrimitiveCall
) -> Expr | None:
    axes = prim["axes"]
    if not axes or not exact(prim) or prim.params.get("out_sharding") is not None:
        return None
    if len(axes) == len(prim.first.aval.shape):
        return method(prim.first.array, name)
    return method(prim.first.array, name, axis=axes[0] if len(axes) == 1 else axes)


def _accumulates(prim: PrimitiveCall) -> bool:
    return prim.first.aval.dtype.name in _ACCUMULATORS


def _is_filled(prim: PrimitiveCall) -> bool:
    return 0 not in prim.first.aval.shape


def _is_boolean(prim: PrimitiveCall) -> bool:
    return kind(prim.first.aval) == "bool"


def _position(name: str, prim: PrimitiveCall) -> Expr:
    return call(name, prim.first.expr, prim["axes"][0], prim["index_dtype"])


def _round(prim: PrimitiveCall) -> Expr | None:
    to_even = prim.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return call("jnp.rint", prim.first.expr) if to_even else None


def _top_k(prim: PrimitiveCall) -> Expr | None:
    last = prim.params.get("axis") == len(prim.first.aval.shape) - 1
    return call("lax.top_k", prim.first.expr, prim["k"]) if last else None


def _dot(prim: PrimitiveCall) -> Expr | None:
    left, right = (operand.aval for operand in prim.operands)
    params = dict(prim.params)
    if left.dtype == right.dtype == params["preferred_element_type"]:
        params["preferred_element_type"] = None
    (summed, batch) = prim["dimension_numbers"]
    plain = all(value is None for name, value in params.items() if name != "dimension_numbers")
    if plain and left.dtype == right.dtype:
        if _is_matmul(len(left.shape), len(right.shape), summed, batch):
            return Operator("@", operator_operands(*prim.operands))
        if not batch[0]:
            axes = tuple(side[0] for side in summed) if len(summed[0]) == 1 else summed
            return call("jnp.tensordot", *prim.exprs, axes if summed[0] else 0)
    return WRAPPERS["dot_general"].spell(replace(prim, params=params))


def _is_matmul(left: int, right: int, summed: Expr, batch: Expr) -> bool:
    if right <= 2:
        return summed == ((left - 1,), (0,)) and not batch[0]
    leading = tuple(range(right - 2))
    return left == right and summed == ((left - 1,), (right - 2,)) and batch == (leading, leading)


def _convolution(prim: PrimitiveCall) -> Expr | None:
    params = dict(prim.params)
    for name in ("lhs_dilation", "rhs_dilation"):
        if all(step == 1 for step in params[name]):
            params[name] = None
    numbers = params["dimension_numbers"]
    rank = len(numbers.lhs_spec)
    if all(spec == tuple(range(rank)) for spec in numbers):
        params["dimension_numbers"] = None
    elif rank <= 5 and list(numbers.rhs_spec[2:]) == sorted(numbers.rhs_spec[2:]):
        # jax takes the order of the spatial axes from the kernel's layout.
        spatial = "DHW"[5 - rank :]
        letters = (f"NC{spatial}", f"OI{spatial}", f"NC{spatial}")
        params["dimension_numbers"] = tuple(
            "".join(names[position] for position in np.argsort(spec))
            for names, spec in zip(letters, numbers, strict=True)
        )
    return WRAPPERS["conv_general_dilated"].spell(replace(prim, params=params))


def _window(combine: str, identity: float, prim: PrimitiveCall) -> Expr | None:
    """`lax.reduce_window` binds these primitives when it is given their identity."""
    if kind(prim.first.aval) != "float":
        return None
    dilations = {
        name: prim[name]
        for name in ("base_dilation", "window_dilation")
        if any(step != 1 for step in prim.params[name])
    }
    padding = prim["padding"] if any(map(any, prim.params["padding"])) else "VALID"
    start: Expr = identity
    if prim.first.aval.dtype != np.float32:
        start = call("np.array", identity, spell_dtype(prim.first.aval.dtype))
    function = public(combine)
    window = prim["window_dimensions"], prim["window_strides"], padding
    return call("lax.reduce_window", prim.first.expr, start, function, *window, **dilations)


RULES: dict[str, Rule] = {
    **{name: partial(_operator, symbol) for name, symbol in _OPERATORS.items()},
    "div": partial(_inexact_operator, "/"),
    "pow": partial(_inexact_operator, "**"),
    "integer_pow": _integer_pow,
    "max": partial(_extreme, "jnp.maximum"),
    "min": partial(_extreme, "jnp.minimum"),
    "select_n": _select,
    "convert_element_type": _convert,
    "round": _round,
    "reduce_sum": partial(_reduction, "sum", _accumulates),
    "reduce_prod": partial(_reduction, "prod", _accumulates),
    "reduce_max": partial(_reduction, "max", _is_filled),
    "reduce_min": partial(_reduction, "min", _is_filled),
    "reduce_and": partial(_reduction, "all", _is_boolean),
    "reduce_or": partial(_reduction, "any", _is_boolean),
    "argmax": partial(_position, "lax.argmax"),
    "argmin": partial(_position, "lax.argmin"),
    "top_k": _top_k,
    "dot_general": _dot,
    "conv_general_dilated": _convolution,
    "reduce_window_sum": partial(_window, "lax.add", 0.0),
    "reduce_window_max": partial(_window, "lax.max", -np.inf),
    "reduce_window_min": partial(_window, "lax.min", np.inf),
}
