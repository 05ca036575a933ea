"""Traces custom derivative rules, which a jaxpr holds only as Python functions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

from ....compat.jax.graphs import jaxprs_in_params

_CUSTOM = ("custom_jvp_call", "custom_vjp_call", "custom_linear_solve")


def with_custom_rules(jaxpr: Any) -> Iterator[Any]:
    """The equations that have one. One in a `shard_map` can be traced only along with that."""
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        inner = (e for body in jaxprs_in_params(equation.params) for e in with_custom_rules(body))
        is_whole = name in _CUSTOM or (name == "shard_map" and any(inner))
        yield from [equation] if is_whole else inner


def backward_pass(jaxpr: Any, equation: Any) -> Any:
    """The jaxpr that takes one equation's inputs and cotangents to its inputs' gradients."""
    inputs = [*dict.fromkeys(each for each in equation.invars if not isinstance(each, Literal))]
    alone = jaxpr.replace(constvars=[], invars=inputs, outvars=equation.outvars, eqns=[equation])
    # What a rule has closed over cannot be differentiated.
    fixed = equation.invars[: equation.params.get("num_consts", 0)]

    def forward(*args: Any) -> list[Any]:
        args = tuple(
            lax.stop_gradient(x) if v in fixed else x for v, x in zip(inputs, args, strict=True)
        )
        return [each for each in jax.core.eval_jaxpr(alone, (), *args) if _is_inexact(each)]

    def backward(args: list[Any], cotangents: list[Any]) -> list[Any]:
        return [each for each in jax.vjp(forward, *args)[1](cotangents) if _is_inexact(each)]

    cotangents = [each.aval for each in equation.outvars if _is_inexact(each.aval)]
    return jax.make_jaxpr(backward)([each.aval for each in inputs], cotangents)


def _is_inexact(array: Any) -> bool:
    return bool(jax.dtypes.issubdtype(array.dtype, np.inexact))
