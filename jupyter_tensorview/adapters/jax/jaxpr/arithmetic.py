"""Operators, reductions and products, as a person writes them, wherever that is exact.

Each rule returns None where it would not be, and the primitive's own function is used instead.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from jax import lax

from ....graphs.model import Expr, Operator
from .functions import WRAPPERS
from .operands import call, kind, method, peers, public, spell_dtype
from .parameters import PrimitiveCall

Rule = Callable[[PrimitiveCall], Expr | None]

_OPERATORS = {
    "add": "+", "add_any": "+", "sub": "-", "mul": "*", "neg": "-",
    "and": "&", "or": "|", "xor": "^", "not": "~",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
#: jax.numpy sums anything narrower in a wider dtype.
_ACCUMULATORS = ("float32", "float64", "complex64", "complex128")


def _operator(symbol: str, site: PrimitiveCall) -> Expr | None:
    if any(value is not None for value in site.params.values()):
        return None
    return Operator(symbol, peers(*site.operands))


def _inexact_operator(symbol: str, site: PrimitiveCall) -> Expr | None:
    """Integers divide towards zero, and an integer exponent takes another path."""
    left, right = (operand.aval for operand in site.operands)
    inexact = kind(left) in ("float", "complex") and left.dtype == right.dtype
    return _operator(symbol, site) if inexact else None


def _integer_pow(site: PrimitiveCall) -> Expr:
    return Operator("**", (site.first.array, site["y"]))


def _extreme(name: str, site: PrimitiveCall) -> Expr:
    return call(name, *peers(*site.operands))


def _select(site: PrimitiveCall) -> Expr | None:
    which, *cases = site.operands
    if kind(which.aval) != "bool" or len(cases) != 2:
        return None
    return call("jnp.where", which.expr, *peers(*reversed(cases)))


def _convert(site: PrimitiveCall) -> Expr | None:
    source, target = site.first.aval, site.avals[0]
    # Dropping an imaginary part warns through `astype`.
    narrows = kind(source) == "complex" and kind(target) != "complex"
    if narrows or site.params.get("sharding") is not None:
        return None
    return method(site.first.array, "astype", spell_dtype(target.dtype))


def _reduction(
    name: str, exact: Callable[[PrimitiveCall], bool], site: PrimitiveCall
) -> Expr | None:
    axes = site["axes"]
    if not axes or not exact(site) or site.params.get("out_sharding") is not None:
        return None
    if len(axes) == len(site.first.aval.shape):
        return method(site.first.array, name)
    return method(site.first.array, name, axis=axes[0] if len(axes) == 1 else axes)


def _accumulates(site: PrimitiveCall) -> bool:
    return site.first.aval.dtype.name in _ACCUMULATORS


def _is_filled(site: PrimitiveCall) -> bool:
    return 0 not in site.first.aval.shape


def _is_boolean(site: PrimitiveCall) -> bool:
    return kind(site.first.aval) == "bool"


def _position(name: str, site: PrimitiveCall) -> Expr:
    return call(name, site.first.expr, site["axes"][0], site["index_dtype"])


def _round(site: PrimitiveCall) -> Expr | None:
    to_even = site.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return call("jnp.rint", site.first.expr) if to_even else None


def _top_k(site: PrimitiveCall) -> Expr | None:
    last = site.params.get("axis") == len(site.first.aval.shape) - 1
    return call("lax.top_k", site.first.expr, site["k"]) if last else None


def _dot(site: PrimitiveCall) -> Expr | None:
    left, right = (operand.aval for operand in site.operands)
    params = dict(site.params)
    if left.dtype == right.dtype == params["preferred_element_type"]:
        params["preferred_element_type"] = None
    (summed, batch) = site["dimension_numbers"]
    plain = all(value is None for name, value in params.items() if name != "dimension_numbers")
    if plain and left.dtype == right.dtype:
        if _is_matmul(len(left.shape), len(right.shape), summed, batch):
            return Operator("@", peers(*site.operands))
        if not batch[0]:
            axes = tuple(side[0] for side in summed) if len(summed[0]) == 1 else summed
            return call("jnp.tensordot", *site.exprs, axes if summed[0] else 0)
    return WRAPPERS["dot_general"].spell(replace(site, params=params))


def _is_matmul(left: int, right: int, summed: Expr, batch: Expr) -> bool:
    if right <= 2:
        return summed == ((left - 1,), (0,)) and not batch[0]
    leading = tuple(range(right - 2))
    return left == right and summed == ((left - 1,), (right - 2,)) and batch == (leading, leading)


def _convolution(site: PrimitiveCall) -> Expr | None:
    params = dict(site.params)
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
    return WRAPPERS["conv_general_dilated"].spell(replace(site, params=params))


def _window(combine: str, identity: float, site: PrimitiveCall) -> Expr | None:
    """`lax.reduce_window` binds these primitives when it is given their identity."""
    if kind(site.first.aval) != "float":
        return None
    dilations = {
        name: site[name]
        for name in ("base_dilation", "window_dilation")
        if any(step != 1 for step in site.params[name])
    }
    padding = site["padding"] if any(map(any, site.params["padding"])) else "VALID"
    start: Expr = identity
    if site.first.aval.dtype != np.float32:
        start = call("np.array", identity, spell_dtype(site.first.aval.dtype))
    function = public(combine)
    window = site["window_dimensions"], site["window_strides"], padding
    return call("lax.reduce_window", site.first.expr, start, function, *window, **dilations)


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
