"""`cond`, `while` and `scan`, as Python's own `if`, `while` and `for`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ....compat.jax.graphs import scan_operand_counts
from ...build import call, directed, method, zipped
from ...model import (
    Block,
    Carry,
    Expr,
    If,
    Loop,
    Op,
    Operator,
    Origin,
    Stack,
    Value,
)
from .operands import JaxOperand, kind, parameters_of, spell_dtype
from .parameters import PrimitiveCall
from .provenance import argument_names
from .shapes import subscript

if TYPE_CHECKING:
    from .reader import JaxprReader


def _cond(
    reader: JaxprReader, prim: PrimitiveCall, outputs: Sequence[Value], origin: Origin
) -> None:
    index, *operands = prim.operands
    branches = list(prim.params["branches"])
    conditions: list[Expr] = [Operator("==", (index.expr, n)) for n in range(len(branches) - 1)]
    if kind(index.aval) == "bool":
        conditions = [index.expr]
        branches.reverse()  # the false branch comes first
    blocks = []
    for branch in branches:
        inner = reader.nested(origin)
        results = inner.inline(branch, operands)
        blocks.append(Block(tuple(inner.nodes), tuple(result.array for result in results)))
    reader.nodes.append(If(tuple(outputs), tuple(conditions), tuple(blocks), origin))


def _while(
    reader: JaxprReader, prim: PrimitiveCall, outputs: Sequence[Value], origin: Origin
) -> None:
    condition, body = prim.params["cond_jaxpr"], prim.params["body_jaxpr"]
    for_test, for_body, initial = _split(
        prim, prim.params["cond_nconsts"], prim.params["body_nconsts"]
    )
    carried = _variables(body, len(for_body), len(initial), named=False)

    test, step = reader.nested(origin), reader.nested(origin)
    (proceeds,) = test.inline(condition, [*for_test, *carried])
    following = [result.array for result in step.inline(body, [*for_body, *carried])]
    truth = proceeds.expr
    if proceeds.aval.shape:
        # Under vmap, the loop goes on for any element, and those that are done stay as they are.
        truth = method(proceeds.array, "any")
        (mask,) = step.inline(condition, [*for_test, *carried])
        following = [_masked(mask, new, old) for new, old in zip(following, carried, strict=True)]
    carries = _carries(initial, carried, following, outputs)
    block = Block(tuple(test.nodes), (truth,))
    reader.nodes.append(Loop(tuple(step.nodes), carries, test=block, origin=origin))


def _masked(mask: JaxOperand, new: Expr, old: JaxOperand) -> Expr:
    missing = len(old.aval.shape) - len(mask.aval.shape)
    where = subscript(mask.array, [..., *[None] * missing]) if missing else mask.expr
    return call("jnp.where", where, new, old.expr)


def _scan(
    reader: JaxprReader, prim: PrimitiveCall, outputs: Sequence[Value], origin: Origin
) -> None:
    body, reverse = prim.params["jaxpr"], prim.params["reverse"]
    captured, initial, scanned = _split(prim, *scan_operand_counts(prim.params))
    count = len(initial)
    carried = _variables(body, len(captured), count, named=False)
    items = _variables(body, len(captured) + count, len(scanned), named=True)

    step = reader.nested(origin)
    results = [result.array for result in step.inline(body, [*captured, *carried, *items])]
    carries = _carries(initial, carried, results[:count], outputs[:count])
    stacks = tuple(
        Stack(result, Value(output.hint if output.named else "ys"))
        for result, output in zip(results[count:], outputs[count:], strict=True)
    )
    over = zipped([directed(x.array, reverse) for x in scanned], prim["length"])
    targets = tuple(item.expr for item in items)
    reader.nodes.append(Loop(tuple(step.nodes), carries, over, targets, None, stacks, origin))

    for stack, output, aval in zip(stacks, outputs[count:], prim.avals[count:], strict=True):
        stacked = call("jnp.stack", directed(stack.output, reverse))
        if prim.params["length"] == 0:
            stacked = call("jnp.zeros", prim.spell(aval.shape), spell_dtype(aval.dtype))
        reader.nodes.append(Op((output,), stacked, replace(origin, op="")))


def _split(prim: PrimitiveCall, first: int, second: int) -> tuple[Sequence[JaxOperand], ...]:
    """The operands in three groups; the sizes of the first two are given."""
    end = first + second
    return prim.operands[:first], prim.operands[first:end], prim.operands[end:]


def _variables(body: Any, start: int, count: int, *, named: bool) -> list[JaxOperand]:
    return parameters_of(body.jaxpr, argument_names(body.jaxpr), named=named)[start : start + count]


def _carries(
    initial: Sequence[JaxOperand],
    carried: Sequence[JaxOperand],
    following: Sequence[Expr],
    outputs: Sequence[Value],
) -> tuple[Carry, ...]:
    parts = zip(initial, carried, following, outputs, strict=True)
    return tuple(Carry(first.array, inner.expr, new, last) for first, inner, new, last in parts)


#: Each reads one equation into the reader's nodes, and defines its outputs.
STRUCTURES: dict[str, Callable[[JaxprReader, PrimitiveCall, Sequence[Value], Origin], None]] = {
    "cond": _cond,
    "while": _while,
    "scan": _scan,
}
