"""Primitives that hand a jaxpr to jax as a function: custom reductions and `shard_map`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....compat.jax.graphs import manual_axes_of
from ...build import call
from ...model import Apply, Expr, Function
from .library import opened
from .parameters import PrimitiveCall
from .settings import nested_jaxprs

Printer = Callable[[Any], Function]


def spell_with_callback(name: str, prim: PrimitiveCall, function_of: Printer) -> Expr | None:
    """The public call. None if the body branches: jax could not trace its printed `if`."""
    rule = {"reduce": _reduce, "shard_map": _shard_map}.get(name)
    if rule is None:
        return None
    bodies = nested_jaxprs(opened(prim.params["jaxpr"]))
    if any(e.primitive.name in ("cond", "while") for body in bodies for e in body.eqns):
        return None
    return rule(prim, function_of)


def _reduce(prim: PrimitiveCall, function_of: Printer) -> Expr | None:
    if len(prim.operands) != 2:
        return None
    return call("lax.reduce", *prim.exprs, function_of(prim.params["jaxpr"]), prim["dimensions"])


def _shard_map(prim: PrimitiveCall, function_of: Printer) -> Expr | None:
    params = prim.params
    if not prim.avals or manual_axes_of(params) != frozenset(params["mesh"].axis_names):
        return None
    specs = prim["out_specs"]
    mapped = call(
        "jax.shard_map",
        function_of(params["jaxpr"]),
        mesh=prim["mesh"],
        in_specs=prim["in_specs"],
        out_specs=specs[0] if len(specs) == 1 else specs,
        **({} if params["check_vma"] else {"check_vma": False}),
    )
    return Apply(mapped, prim.exprs)
