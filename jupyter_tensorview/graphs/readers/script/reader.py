"""Converts the blocks of one TorchScript graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any

from ... import model
from ...build import builtin, public, zipped
from ...model import Apply, Block, Expr, Op, Operator, Origin, Scope, Value
from ..torch_spelling import aten
from ..torch_spelling.data import shared_constant, to_expr
from ..torch_spelling.schemas import is_default
from .calls import note_ordering
from .iteration import Iteration, iteration_of
from .loops import ENDLESS, LoopParts, parts_of
from .modules import CompiledModule
from .operators import is_only_an_operand, is_written, scalar_operand, schema_of, spell_operator
from .primitives import PRIMITIVES, unknown
from .sizes import ARITHMETIC, UNWRAPS, integer_of, unwrapped_sizes
from .values import (
    MOST_LOCATED,
    is_traced,
    literal,
    location_from,
    name_of,
    nodes_in,
    traced_stack,
    type_from,
    users_of,
)

if TYPE_CHECKING:
    from .program import ScriptUnit

_COUNT = Apply(public("itertools.count"))


class ScriptReader:
    """Values are known by their `unique()` number, which holds within one graph."""

    def __init__(
        self, graph: Any, program: ScriptUnit, scope: tuple[Scope, ...] = (), inlined: bool = False
    ) -> None:
        self.graph, self.program, self.scope, self.inlined = graph, program, scope, inlined
        self.exprs: dict[int, Expr] = {}
        self.nodes: list[model.Node] = []
        self.traced = bool(is_traced(graph))
        # A trace's names are those of whichever Python frame first saw the tensor.
        self.keeps_names = not (inlined or self.traced)
        self.located = self.traced or not any(islice(nodes_in(graph), MOST_LOCATED, None))
        self.names: dict[int, Value] = {}
        self.sizes = unwrapped_sizes(graph)
        self.integers: dict[int, Expr] = {}

    def read(self, inputs: Sequence[Expr]) -> Expr:
        """Fills `nodes`, and returns the graph's result."""
        self.bind(self.graph.inputs(), inputs)
        block = self.block(self.graph)
        self.nodes = list(block.nodes)
        return block.results[0] if len(block.results) == 1 else block.results or None

    def bind(self, values: Iterable[Any], exprs: Iterable[Expr]) -> None:
        self.exprs.update(zip((value.unique() for value in values), exprs, strict=True))

    def raw(self, value: Any) -> Expr:
        """An expression, or the `CompiledModule` that the value is known to be."""
        if value.unique() not in self.exprs:
            data = literal(value)
            constant: Callable[[Any], Expr] = self.program.constant
            if self.traced and value.type().kind() == "TensorType" and is_only_an_operand(value):
                constant = partial(shared_constant, known=self.program.literals)
            # Freezing can turn an attribute that is still written to into a constant.
            shared = is_written(value)
            self.exprs[value.unique()] = constant(data) if shared else to_expr(data, constant)
        return self.exprs[value.unique()]

    def expr(self, value: Any) -> Expr:
        raw = self.raw(value)
        return raw.expr if isinstance(raw, CompiledModule) else raw

    def args(self, node: Any) -> list[Expr]:
        return [self.expr(value) for value in node.inputs()]

    def value(self, value: Any, hint: str = "") -> Value:
        name, named = name_of(value), self.keeps_names
        if value.node().kind() == "prim::GetAttr":  # Named after the attribute, not by the user.
            named = False
        if value.unique() in self.names:
            name, named = self.names[value.unique()].hint, self.names[value.unique()].named
        # Saving a module names its temporaries _0, _1 and so on.
        if re.fullmatch(r"_\d*", name) or (name == "input" and not named):
            name = ""
        return Value(name or hint, type_from(value.type()), named and bool(name))

    def define(self, values: Iterable[Any], *hints: str) -> tuple[Value, ...]:
        values = list(values)
        defined = tuple(map(self.value, values, cycle(hints or [""])))
        self.bind(values, defined)
        return defined

    def origin(self, node: Any) -> Origin:
        source = node.sourceRange() if self.located else ""
        stack = traced_stack(source) if self.traced else ()
        return Origin(node.kind(), self.scope, location_from(source), stack=stack)

    def emit(
        self, node: Any, expr: Expr, effect: bool = False, *, unpack: bool = False, hint: str = ""
    ) -> None:
        """`hint` names outputs that the source left unnamed, a word for each or one for all."""
        if isinstance(expr, model.Store):
            outputs: tuple[Value, ...] = ()
            self.bind(node.outputs(), self.args(node)[: node.outputsSize()])
        else:
            outputs = self.define(node.outputs(), *hint.split())
        self.nodes.append(Op(outputs, expr, self.origin(node), effect, unpack))

    def block(self, block: Any) -> Block:
        return Block(self.nodes_of(block), tuple(self.expr(value) for value in block.outputs()))

    def nodes_of(self, block: Any, skipped: Sequence[Any] = ()) -> tuple[model.Node, ...]:
        nodes = list(block.nodes())
        loops = (node for node in nodes if node.kind() == "prim::Loop")
        unwanted = {*skipped, *(node for loop in loops for node in _bookkeeping(loop))}
        return self.until_exit(node for node in nodes if node not in unwanted)

    def until_exit(self, nodes: Iterator[Any]) -> tuple[model.Node, ...]:
        """A `with` is a flat pair of Enter and Exit nodes."""
        outer, self.nodes = self.nodes, []
        for node in nodes:
            if node.kind() == "prim::Exit":
                break
            if node.kind() == "prim::Enter":
                (context,), (target,) = self.args(node), self.define(node.outputs())
                body = self.until_exit(nodes)
                self.nodes.append(model.With(context, body, target, self.origin(node)))
            else:
                self.node(node)
        converted, self.nodes = tuple(self.nodes), outer
        return converted

    def node(self, node: Any) -> None:
        kind = node.kind()
        if kind == "prim::Constant" or self.size(node):
            return
        if kind == "prim::If":
            blocks = tuple(self.block(block) for block in node.blocks())
            condition = tuple(self.args(node))
            self.nodes.append(
                model.If(self.define(node.outputs()), condition, blocks, self.origin(node))
            )
        elif kind == "prim::Loop":
            self.loop(node)
        elif kind in PRIMITIVES:
            PRIMITIVES[kind](self, node)
        else:
            self.operator(node)

    def operator(self, node: Any) -> None:
        schema = schema_of(node)
        if schema is None:
            unknown(self, node)
            return
        args, hint = self.args(node), " ".join(schema.returns)
        if schema.arguments and schema.arguments[0].written:
            self.program.written.add(node.inputsAt(0).type().annotation_str)
            hint = getattr(args[0], "hint", hint)
        if (number := scalar_operand(node, schema)) is not None:
            args[1] = number
        note_ordering(self, node)
        expr, effect = spell_operator(node, schema, args)
        given = aten.bind(schema, args, {})
        if schema.is_idle_dropout(given):
            expr, effect = args[0], False
        elif not self.traced and _is_skipped_axis(node, expr):
            expr = args[0]
        elif schema.name == "unsqueeze" and _is_indexed_with_none(self.origin(node)):
            expr = aten.along(args[0], args[1], None) or expr
        self.emit(node, expr, effect, hint=hint)
        if node.kind() == "aten::append":  # It returns the list, where Python returns None.
            self.bind(node.outputs(), args[:1])

    def size(self, node: Any) -> bool:
        """Whether this was arithmetic on a size, and is now done on integers."""
        kind = node.kind()
        if kind in UNWRAPS and node.input().unique() in self.integers:
            self.bind(node.outputs(), [self.integers[node.input().unique()]])
            return True
        if kind == "prim::NumToTensor" and node.input().type().kind() == "IntType":
            self.integers[node.output().unique()] = self.expr(node.input())
            return node.output().unique() in self.sizes
        if kind not in ARITHMETIC or node.output().unique() not in self.sizes:
            return False
        size = Value(self.value(node.output()).hint or "size", model.INT)
        operands = tuple(map(self.integer, list(node.inputs())[:2]))
        self.nodes.append(Op((size,), Operator(ARITHMETIC[kind], operands), self.origin(node)))
        self.integers[node.output().unique()] = size
        return True

    def integer(self, value: Any) -> Expr:
        known = self.integers.get(value.unique(), integer_of(value))
        return builtin("int", self.expr(value)) if known is None else known

    def loop(self, node: Any) -> None:
        loop = parts_of(node)
        iteration = iteration_of(loop)
        over, targets = self.iterable(iteration, loop.counter) if iteration else self.count(loop)
        initials = [True if value is None else self.expr(value) for value in loop.initials]
        going = self.value(node.inputsAt(1), "going")
        inners = going, *self.define(loop.inners)
        body = self.nodes_of(loop.block, _bookkeeping(node))
        outputs = replace(going), *self.define(loop.outputs)
        carries = tuple(map(model.Carry, initials, inners, map(self.expr, loop.nexts), outputs))
        test = Block((), (going,))
        self.nodes.append(model.Loop(body, carries, over, targets, test, (), self.origin(node)))

    def count(self, loop: LoopParts) -> tuple[Expr | None, tuple[Value, ...]]:
        trips, targets = self.expr(loop.trips), self.define([loop.counter])
        if not is_default(trips, ENDLESS):
            return builtin("range", trips), targets
        return (_COUNT, targets) if loop.other_users(loop.counter) else (None, ())

    def iterable(self, iteration: Iteration, counter: Any) -> tuple[Expr, tuple[Value, ...]]:
        targets = self.define(iteration.items)
        if iteration.bounds:
            bounds = [self.expr(bound) for bound in iteration.bounds]
            return builtin("range", *bounds[: 2 if is_default(bounds[2], 1) else 3]), targets
        lists = [self.expr(sequence) for sequence in iteration.sequences]
        if not iteration.counted:
            return zipped(lists), targets
        targets = (*self.define([counter]), *targets)
        if len(lists) == 1:
            return builtin("enumerate", lists[0]), targets
        return builtin("zip", _COUNT, *lists), targets


def _bookkeeping(node: Any) -> list[Any]:
    """The nodes, before and inside a loop, whose work Python's `for` does."""
    loop = parts_of(node)
    iteration = iteration_of(loop)
    return [*loop.counting, *(iteration.replaced if iteration else ())]


def _is_indexed_with_none(origin: Origin) -> bool:
    return any(re.search(r"\[[^]]*\bNone\b", frame.text) for frame in origin.stack[-1:])


def _is_skipped_axis(node: Any, expr: Expr) -> bool:
    """`x[:, 1:]` is compiled as a slice of `x[:]`."""
    if node.kind() != "aten::slice" or node.output().type().kind() != "TensorType":
        return False
    key = getattr(expr, "key", None)
    whole = all(part in (slice(None), ...) for part in (key if type(key) is tuple else [key]))
    users = users_of(node.output())
    return whole and bool(users) and all(u.kind() in ("aten::slice", "aten::select") for u in users)
