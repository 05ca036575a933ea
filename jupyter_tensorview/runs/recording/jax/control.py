"""Runs the bodies of `jit`, `cond`, `while` and `scan` a primitive at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ....compat.jax.graphs import scan_operand_counts
from ....graphs.readers.jaxpr.library import CALLS, is_from_jax

Params = Mapping[str, Any]


class Interpreter(Protocol):
    """The recorded operations with which control flow is run."""

    def evaluate(self, body: Any, args: Sequence[Any]) -> list[Any]: ...
    def item(self, array: Any, position: int) -> Any: ...
    def stacked(self, items: Sequence[Any], aval: Any) -> Any: ...
    def host(self, array: Any) -> np.ndarray[Any, Any]: ...


Runner = Callable[[Interpreter, Sequence[Any], Params], list[Any]]


def bodies_of(name: str, params: Params) -> list[Any]:
    """The bodies to run in place of a primitive. A function of jax's own counts as one op."""
    if name in ("jit", "pjit", "remat2", "checkpoint"):
        return [] if is_from_jax(params[CALLS[name]]) else [params[CALLS[name]]]
    if name == "while":
        # Under vmap the test gives a truth for each element, which only the real loop follows.
        is_batched = params["cond_jaxpr"].out_avals[0].shape
        return [] if is_batched else [params["cond_jaxpr"], params["body_jaxpr"]]
    return [params["jaxpr"]] if name == "scan" else [*params["branches"]] if name == "cond" else []


def _call(interpreter: Interpreter, args: Sequence[Any], params: Params) -> list[Any]:
    return interpreter.evaluate(params["jaxpr"], args)


def _cond(interpreter: Interpreter, args: Sequence[Any], params: Params) -> list[Any]:
    branches = params["branches"]
    chosen = min(max(int(interpreter.host(args[0])), 0), len(branches) - 1)
    return interpreter.evaluate(branches[chosen], args[1:])


def _while(interpreter: Interpreter, args: Sequence[Any], params: Params) -> list[Any]:
    middle = params["cond_nconsts"]
    end = middle + params["body_nconsts"]
    carry = list(args[end:])
    while interpreter.host(interpreter.evaluate(params["cond_jaxpr"], [*args[:middle], *carry])[0]):
        carry = interpreter.evaluate(params["body_jaxpr"], [*args[middle:end], *carry])
    return carry


def _scan(interpreter: Interpreter, args: Sequence[Any], params: Params) -> list[Any]:
    body, (start, count) = params["jaxpr"], scan_operand_counts(params)
    captured, carry, scanned = args[:start], args[start : start + count], args[start + count :]
    direction = -1 if params["reverse"] else 1
    rows = []
    for position in range(params["length"])[::direction]:
        items = [interpreter.item(array, position) for array in scanned]
        results = interpreter.evaluate(body, [*captured, *carry, *items])
        carry = results[:count]
        rows += [results[count:]] if results[count:] else []
    stacks = [
        interpreter.stacked([row[column] for row in rows[::direction]], aval)
        for column, aval in enumerate(body.out_avals[count:])
    ]
    return [*carry, *stacks]


RUNNERS: dict[str, Runner] = {"cond": _cond, "while": _while, "scan": _scan} | dict.fromkeys(
    ("jit", "pjit", "remat2", "checkpoint"), _call
)
