"""Primitives that hand a jaxpr to jax as a function: custom reductions and `shard_map`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....graphs.model import Apply, Expr, Function
from .library import opened
from .operands import call
from .parameters import PrimitiveCall
from .settings import nested_jaxprs

Printer = Callable[[Any], Function]


def spell_with_callback(name: str, site: PrimitiveCall, function_of: Printer) -> Expr | None:
    """None for a body that branches on its values: jax will trace it, and Python's `if` cannot."""
    if name not in _RULES:
        return None
    bodies = nested_jaxprs(opened(site.params["jaxpr"]))
    if any(e.primitive.name in ("cond", "while") for body in bodies for e in body.eqns):
        return None
    return _RULES[name](site, function_of)


def _reduce(site: PrimitiveCall, function_of: Printer) -> Expr | None:
    if len(site.operands) != 2:
        return None
    return call("lax.reduce", *site.exprs, function_of(site.params["jaxpr"]), site["dimensions"])


def _reduce_window(site: PrimitiveCall, function_of: Printer) -> Expr | None:
    if len(site.operands) != 2 or site.params["consts"]:
        return None
    names = ("window_dimensions", "window_strides", "padding", "base_dilation", "window_dilation")
    function = function_of(site.params["jaxpr"])
    return call("lax.reduce_window", *site.exprs, function, *(site[name] for name in names))


def _shard_map(site: PrimitiveCall, function_of: Printer) -> Expr | None:
    params = site.params
    if not site.avals or params["newly_manual_axes"] != frozenset(params["mesh"].axis_names):
        return None
    specs = site["out_specs"]
    mapped = call(
        "jax.shard_map",
        function_of(params["jaxpr"]),
        mesh=site["mesh"],
        in_specs=site["in_specs"],
        out_specs=specs[0] if len(specs) == 1 else specs,
        **({} if params["check_vma"] else {"check_vma": False}),
    )
    return Apply(mapped, site.exprs)


_RULES: dict[str, Callable[[PrimitiveCall, Printer], Expr | None]] = {
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "shard_map": _shard_map,
}
