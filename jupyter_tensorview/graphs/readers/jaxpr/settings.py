"""Finds the global settings of jax that a jaxpr was traced under and needs in order to run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

import jax

from ....compat.jax.graphs import jaxprs_in_params, setting_path

_WIDE = frozenset({"float64", "int64", "uint64", "complex128"})


def settings_of(jaxpr: Any) -> dict[str, bool]:
    """Arguments for jax's context managers of these names, where the default will not do."""
    dtypes: set[Any] = set()
    settings = {}
    for inner in nested_jaxprs(jaxpr):
        dtypes.update(getattr(v.aval, "dtype", None) for v in (*inner.invars, *inner.outvars))
        for equation in inner.eqns:
            dtypes.update(getattr(v.aval, "dtype", None) for v in equation.outvars)
            if equation.primitive.name.startswith("random_") and not _is_partitionable(equation):
                settings["threefry_partitionable"] = False
    if _WIDE.intersection(map(str, dtypes)):
        settings["enable_x64"] = True
    return settings


@contextmanager
def applying(settings: Mapping[str, bool]) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in settings.items():
            stack.enter_context(resolve_name(setting_path(name))(value))
        yield


def _is_partitionable(equation: Any) -> bool:
    with equation.ctx.manager:
        return bool(jax.config.jax_threefry_partitionable)


def nested_jaxprs(jaxpr: Any) -> Iterator[Any]:
    """A jaxpr and all those inside it, once each."""
    found, seen = [jaxpr], {id(jaxpr)}
    for outer in found:
        yield outer
        for equation in outer.eqns:
            for inner in jaxprs_in_params(equation.params):
                if id(inner) not in seen:
                    seen.add(id(inner))
                    found.append(inner)
