"""A recorded run as a graph whose nodes are values, whatever shapes they are viewed in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...tensors.dtypes import eps_of
from ..events import COMPILED
from ..op_families import CONTRACTIONS, ErrorKind, kind_of, op_family
from ..results import KeptTensor, items_in
from ..values.model import KeptOp, KeptRun, KeptValue, decoded
from .distance import cast_error_of, root_mean_square, rounding_of, spread_positions

#: A weight's magnitude is estimated from this many of its elements.
_WEIGHT_SAMPLE = 4096


@dataclass(eq=False)
class Node:
    """A value together with its reshapes, transposes and copies."""

    run: KeptRun
    #: Its position among the nodes, which are in the order of the run.
    index: int
    #: Indices of `run.values`. The first is the one that `op` gave.
    forms: list[int]
    #: None for a tensor from outside the run.
    op_index: int | None = None
    inputs: list[Node] = field(default_factory=list)
    #: A weight or a buffer, or a cast, slice or broadcast of one.
    is_weight: bool = False
    #: Whether any output depends on it.
    is_live: bool = False
    #: The most matrix multiplications on any path to it, which implementations tend to share.
    depth: int = 0
    #: The coarsest dtype that it, or any float that it is computed from, was rounded to.
    coarsest: str = ""
    #: Whether it is computed in the backward pass, or from its results.
    is_gradient: bool = False
    feeds_batch_norm: bool = False

    @property
    def value(self) -> KeptValue:
        return self.run.values[self.forms[0]]

    @property
    def op(self) -> KeptOp | None:
        return None if self.op_index is None else self.run.ops[self.op_index]

    @property
    def producer(self) -> Node:
        """The node whose op computed these elements: for a slice, the node that it is cut from."""
        node = self
        while node.op and node.inputs and (node.kind == "slice" or node.op.kind == "update"):
            source = node.inputs[0 if node.kind == "slice" else -1]
            if source.op is None:
                break
            node = source
        return node

    @property
    def origin(self) -> Node:
        """The node of which it is a cast, a slice or a broadcast, or else itself."""
        node = self
        while node.op and node.inputs and node.kind in ("move", "slice"):
            node = node.inputs[0]
        return node

    @cached_property
    def size(self) -> int:
        return self.value.size

    @property
    def module(self) -> str:
        return self.op.site.module if self.op else self.value.module

    @property
    def family(self) -> str:
        return op_family(self.op.name) if self.op else ""

    @cached_property
    def computed_in(self) -> str:
        """Its dtype, or the narrower one in which its device may multiply float32."""
        if self.value.dtype != "float32" or self.kind not in CONTRACTIONS:
            return self.value.dtype
        precision = self.run.precision
        return precision.convolution if self.kind == "conv" else precision.matmul

    @cached_property
    def rounding(self) -> float:
        return rounding_of(self.computed_in)

    @property
    def cast_error(self) -> float:
        return cast_error_of(self.computed_in)

    @property
    def is_parameter(self) -> bool:
        """Whether it is a model's weight. jax passes those as a tree of arguments."""
        value = self.value
        is_nested = value.role == "argument" and any(mark in value.name for mark in "[.")
        is_passed = self.run.framework == "jax" and is_nested
        return bool(self.rounding) and (value.role == "weight" or is_passed)

    @cached_property
    def kind(self) -> ErrorKind:
        op = self.op
        if self.is_statistic:
            return "mean"
        return "other" if op is None else "slice" if _is_view(op) else kind_of(op.name)

    @property
    def is_statistic(self) -> bool:
        """Whether a batch norm has updated it on the side. Its first input is then the batch."""
        return bool(self.op and self.op.kind == "update" and len(self.op.inputs) < len(self.inputs))

    @cached_property
    def kept_forms(self) -> list[int]:
        """The forms that can be compared. Broadcasts cannot: they may be of any size."""
        values, blocks = self.run.values, self.run.blocks
        if _is_scratch(self) and self.kind in ("norm", "attention"):
            return []
        return [
            form
            for form in self.forms
            if not isinstance(place := values[form].contents, str)
            and 0 < self.size <= blocks[place.block].size
        ]

    @cached_property
    def magnitude(self) -> float:
        """The root mean square of its elements."""
        if not self.kept_forms:
            return self.inputs[0].magnitude if self.inputs and self.kind == "slice" else 1.0
        stored = self.run.stored(self.kept_forms[0]).ravel("K")
        if self.is_weight:
            stored = stored[spread_positions(stored.size, _WEIGHT_SAMPLE)]
        return root_mean_square(decoded(stored, self.value.dtype))


class Dataflow:
    def __init__(self, run: KeptRun) -> None:
        self.run = run
        self.nodes: list[Node] = []
        #: By index of `run.values`.
        self.node_of: dict[int, Node] = {}
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        #: For a result of compiled code, the value that the ops gave one by one.
        self.uncompiled: dict[int, int] = {}
        read = {value for op in run.ops for value in op.inputs}
        for index, op in enumerate(run.ops):
            # What a later op has read is a step of the run, as the result of a `jax.jit` may be.
            if op.name == COMPILED and op.inputs and op.outputs[0] not in read:
                self.uncompiled[op.outputs[0]] = op.inputs[0]
            else:
                self._add_op(index, op)
        #: What no op read: the results, and what left through `item`, numpy or an exception.
        self.unread = [n for n in self.nodes if n.op and not self.readers[n] and not _is_scratch(n)]
        self._originals: dict[int, Node] = {}
        named = (*run.outputs, *run.gradients, *run.changes)
        self.results = {self.result_node(value) for _, value in named}
        is_traced = all(node.op for node in self.results) and all(
            isinstance(item, KeptTensor) for _, item in items_in(run.result, "")
        )
        for node in self.results.union(() if is_traced else self.unread):
            node.is_live = True
        for node in reversed(self.nodes):
            for each in node.inputs if node.is_live else ():
                each.is_live = True
        for _, value in run.arguments:
            self._node(value)
        #: The tensors from outside the run, both as ``fc.weight`` and as ``weight fc.weight``.
        self.outside = {
            name: node
            for node in reversed(self.nodes)
            if node.op is None and node.value.name and node.value.role != "result"
            for name in (node.value.name, f"{node.value.role} {node.value.name}")
        }

    def result_node(self, value: int) -> Node:
        """For a result that left through `item` or numpy, the node of which it is a copy."""
        if value not in self._originals:
            node = self._node(self.uncompiled.get(value, value))
            copies = (each for each in reversed(self.unread) if _is_copy(node, each))
            self._originals[value] = next(copies, node) if node.value.role == "result" else node
        return self._originals[value]

    def coarsest_dtype(self, node: Node | None) -> str:
        """That of a node. What was computed out of sight may come from any value that left."""
        if node is not None and node.value.role != "result":
            return node.coarsest
        sources = [*self.unread, *(self.node_of[value] for _, value in self.run.arguments)]
        dtypes = [each.coarsest for each in (node, *sources) if each]
        return max(["float64", *dtypes], key=eps_of)

    def _node(self, value: int) -> Node:
        if value not in self.node_of:
            self._new(value, None, [], self.run.values[value].role in ("weight", "buffer"))
        return self.node_of[value]

    def _new(self, value: int, op: int | None, inputs: list[Node], is_weight: bool) -> None:
        node = self.node_of[value] = Node(self.run, len(self.nodes), [value], op, inputs, is_weight)
        node.depth = max((each.depth for each in inputs), default=0)
        node.depth += CONTRACTIONS.get(node.kind, 0)
        is_backward = node.op is not None and bool(node.op.site.forward)
        node.is_gradient = is_backward or any(each.is_gradient for each in inputs)
        if node.rounding:
            node.coarsest = max([node.computed_in, *(each.coarsest for each in inputs)], key=eps_of)
        self.nodes.append(node)
        for each in inputs:
            self.readers[each].append(node)
        if inputs and node.family == "batch_norm" and not _is_scratch(node):
            inputs[0].feeds_batch_norm = True

    def _add_op(self, index: int, op: KeptOp) -> None:
        for position, output in enumerate(op.outputs):
            inputs = [self._node(value) for value in _inputs_of(op, position)]
            if op.kind == "update" and len(inputs) == 1:
                norms = (n for n in reversed(self.readers[inputs[0]]) if n.family == "batch_norm")
                inputs = next(([norm.inputs[0], *inputs] for norm in norms), inputs)
            moves = bool(inputs) and (_is_view(op) or kind_of(op.name) == "move")
            value = self.run.values[output]
            is_same = moves and (value.size, value.dtype) == (inputs[0].size, inputs[0].value.dtype)
            if is_same and op.kind != "update" and op.name != COMPILED:
                inputs[0].forms.append(output)
                self.node_of[output] = inputs[0]
            elif position and op.has_scratch:
                self._new(output, index, [self.node_of[op.outputs[0]]], False)
            else:
                moved = inputs if op.kind == "update" else inputs[:1]
                self._new(output, index, inputs, moves and all(each.is_weight for each in moved))


def _is_view(op: KeptOp) -> bool:
    """torch conjugates and negates by a view too, but those change the values."""
    return op.kind == "view" and op.name not in ("_conj", "_neg_view")


def _inputs_of(op: KeptOp, output: int) -> list[int]:
    """Those that one output depends on. A `_foreach` op is one op for each item of its lists."""
    by_argument: dict[int, list[int]] = defaultdict(list)
    used = [(v, at) for v, (at, use) in zip(op.inputs, op.uses, strict=True) if use != "ignored"]
    if not op.name.startswith("_foreach"):
        return [value for value, _ in used]
    for value, argument in used:
        by_argument[argument].append(value)
    return [values[min(output, len(values) - 1)] for values in by_argument.values()]


def _is_copy(copy: Node, node: Node) -> bool:
    if copy.size != node.size or not copy.kept_forms:
        return False
    values = copy.run.array(copy.forms[0]).squeeze()
    arrays = (node.run.array(form).squeeze() for form in node.kept_forms)
    return any(np.array_equal(each, values, equal_nan=True) for each in arrays)


def _is_scratch(node: Node) -> bool:
    """Whether its op gave it only for the backward pass."""
    return node.op is not None and node.op.has_scratch and node.forms[0] != node.op.outputs[0]


def ancestors(nodes: Iterable[Node], stop: Callable[[Node], bool] = lambda _: False) -> set[Node]:
    """What `nodes` are computed from, up to and including the nodes at which to `stop`."""
    found: set[Node] = set()
    pending = list(nodes)
    while pending:
        for node in pending.pop().inputs:
            if node not in found:
                found.add(node)
                pending += [] if stop(node) else [node]
    return found


def nearest_ancestors(node: Node, among: Container[Node]) -> list[Node]:
    """Its ancestors in `among` with no other such node in between, in the order of operands."""
    found, seen, pending = [], set(), node.inputs[::-1]
    while pending:
        each = pending.pop()
        if each not in seen:
            seen.add(each)
            if each in among:
                found.append(each)
            else:
                pending += each.inputs[::-1]
    return found
