"""Higher-order operators as Python's own control flow."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ....compat.torch.graphs import is_overload, scan_settings
from ... import model
from ...build import builtin, directed, method, zipped
from ...model import Apply, Block, Carry, Expr, Op, Origin, Stack, Value
from ..torch_spelling import aten
from ..torch_spelling.data import torch_name
from ..torch_spelling.schemas import schema_of
from .origins import example_of, type_from

if TYPE_CHECKING:
    from .reader import FxReader, Subgraph


@dataclass(frozen=True)
class HigherOrderCall:
    """One call of a higher-order operator, and the reader that its nodes are added to."""

    reader: FxReader
    node: Any
    origin: Origin

    def add(self, *nodes: model.Node) -> None:
        self.reader.nodes += nodes

    def block(self, source: Subgraph, *inputs: Expr) -> Block:
        return self.reader.inline(source, inputs, self.origin)

    def outputs(self, count: int, hint: str = "") -> tuple[Value, ...]:
        example = example_of(self.node)
        examples = example if isinstance(example, tuple | list) else [None] * count
        return tuple(Value(hint, type_from(item)) for item in examples)

    @property
    def plumbing(self) -> Origin:
        return replace(self.origin, op="")


def _inputs(source: Subgraph, hints: Sequence[str]) -> list[Value]:
    """Values for a body's first placeholders."""
    placeholders = source.graph.find_nodes(op="placeholder")
    return [Value(h, type_from(example_of(p))) for p, h in zip(placeholders, hints, strict=False)]


def _hints(initials: Sequence[Expr]) -> list[str]:
    return [getattr(initial, "hint", "") or "carry" for initial in initials]


def _cond(
    call: HigherOrderCall, test: Expr, yes: Subgraph, no: Subgraph, operands: Sequence[Expr]
) -> Expr:
    blocks = call.block(yes, *operands), call.block(no, *operands)
    outputs = call.outputs(len(blocks[0].results), "result")
    call.add(model.If(outputs, (test,), blocks, call.origin))
    return outputs


def _while_loop(
    call: HigherOrderCall,
    test: Subgraph,
    step: Subgraph,
    initials: Sequence[Expr],
    extras: Sequence[Expr],
) -> Expr:
    inners = _inputs(step, _hints(initials))
    condition, body = call.block(test, *inners, *extras), call.block(step, *inners, *extras)
    outputs = call.outputs(len(initials))
    carries = tuple(map(Carry, initials, inners, body.results, outputs))
    call.add(model.Loop(body.nodes, carries, test=condition, origin=call.origin))
    return outputs


def _scan(
    call: HigherOrderCall,
    step: Subgraph,
    initials: Sequence[Expr],
    rows: Sequence[Expr],
    *rest: Any,
) -> Expr:
    axis, reverse, extras = scan_settings(rest)
    rows = [method(row, "movedim", axis, 0) if axis else row for row in rows]
    rows = [method(row, "flip", [0]) if reverse else row for row in rows]
    count = len(initials)
    inputs = _inputs(step, _hints(initials) + ["row"] * len(rows))
    body = call.block(step, *inputs, *extras)
    outputs = list(call.outputs(len(body.results), "stacked"))
    outputs[:count] = [replace(output, hint="") for output in outputs[:count]]
    carries = tuple(map(Carry, initials, inputs, body.results, outputs))
    items = dict(list(enumerate(body.results))[count:])
    stacks = {k: Stack(item, Value("items")) for k, item in items.items() if item is not None}
    over, targets = zipped(rows), tuple(inputs[count:])
    call.add(model.Loop(body.nodes, carries, over, targets, None, (*stacks.values(),), call.origin))
    for index, stack in stacks.items():
        ordered = directed(stack.output, reverse)
        call.add(Op((outputs[index],), Apply(torch_name("stack"), (ordered,)), call.plumbing))
    return tuple(None if k in items and k not in stacks else v for k, v in enumerate(outputs))


def _within(
    call: HigherOrderCall, context: Expr, source: Subgraph, operands: Sequence[Expr]
) -> Expr:
    body = call.block(source, *operands)
    call.add(model.With(context, body.nodes, origin=call.origin))
    returned = source.graph.output_node().args[0]
    return body.results if isinstance(returned, tuple | list) else body.results[0]


def _with_grad(call: HigherOrderCall, enabled: bool, source: Subgraph, *operands: Expr) -> Expr:
    context = Apply(torch_name("enable_grad" if enabled else "no_grad"))
    return _within(call, context, source, operands)


def _with_autocast(
    call: HigherOrderCall,
    device: str,
    dtype: Expr,
    enabled: bool,
    cache: Expr,
    body: Subgraph,
    *args: Expr,
) -> Expr:
    options = {"dtype": dtype, "enabled": enabled, "cache_enabled": cache}
    options = {name: value for name, value in options.items() if value not in (None, True)}
    return _within(call, Apply(torch_name("autocast"), (device,), options), body, args)


def _with_effects(
    call: HigherOrderCall, token: Expr, op: Expr, *args: Expr, **keywords: Expr
) -> Expr:
    """A token only orders effects, as Python's statements do by themselves."""
    target, outputs = call.node.args[1], call.outputs(2, "result")[1:]
    if is_overload(target):
        expr = aten.spell_overload(target, args, keywords)
        outputs = outputs[: len(schema_of(target).returns)]
    else:
        expr = Apply(op, args, keywords)
    call.add(Op(outputs, expr, replace(call.origin, op=str(target)), effect=True))
    return token, *(outputs or [None])


def _assert_scalar(call: HigherOrderCall, condition: Expr, assert_msg: str) -> Expr:
    failure = Block((model.Raise(builtin("RuntimeError", assert_msg), call.plumbing),))
    call.add(model.If((), (condition,), (Block(), failure), call.origin))
    return None


CONTROL_FLOW: Mapping[str, Callable[..., Expr]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": lambda call, step, rows, extras: _scan(call, step, (), rows, extras),
    "wrap_with_set_grad_enabled": _with_grad,
    "wrap_with_autocast": _with_autocast,
    "with_effects": _with_effects,
    "aten._assert_scalar.default": _assert_scalar,
}
