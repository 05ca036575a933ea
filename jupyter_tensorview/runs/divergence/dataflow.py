"""A recorded run as a graph whose nodes are values, whatever shapes they are viewed in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..op_families import CONTRACTIONS, ErrorKind, kind_of
from ..values.model import KeptOp, KeptRun, KeptValue, decoded
from .distance import root_mean_square, rounding_of, spread_positions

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

    @cached_property
    def rounding(self) -> float:
        return rounding_of(self.value.dtype)

    @cached_property
    def kind(self) -> ErrorKind:
        op = self.op
        return "other" if op is None else "slice" if op.kind == "view" else kind_of(op.name)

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
        for index, op in enumerate(run.ops):
            self._add_op(index, op)
        self.outputs = [(name, self._node(value), value) for name, value in self._outputs()]
        self.gradients = [(name, self._node(value), value) for name, value in run.gradients]
        changes = [(name, self._node(value), value) for name, value in run.changes]
        #: Without what a kernel changed on the side, such as a batch norm's running mean.
        self.changes = [each for each in changes if each[1].op and not each[1].is_weight]
        self.results = {node for _, node, _ in self.outputs + self.gradients + self.changes}
        # What went into unrecorded code, or came before an exception, has no recorded way out.
        is_traced = self.outputs and all(node.op for _, node, _ in self.outputs)
        self.roots = self.results | set(() if is_traced else self._unread())
        for node in self.roots | ancestors(self.roots):
            node.is_live = True

    def _node(self, value: int) -> Node:
        if value not in self.node_of:
            self._new(value, None, [], self.run.values[value].role in ("weight", "buffer"))
        return self.node_of[value]

    def _new(self, value: int, op: int | None, inputs: list[Node], is_weight: bool) -> None:
        node = self.node_of[value] = Node(self.run, len(self.nodes), [value], op, inputs, is_weight)
        node.depth = max((each.depth for each in inputs), default=0) + CONTRACTIONS.get(
            node.kind, 0
        )
        self.nodes.append(node)
        for each in inputs:
            self.readers[each].append(node)

    def _add_op(self, index: int, op: KeptOp) -> None:
        used = zip(op.inputs, op.uses, strict=True)
        inputs = [self._node(value) for value, (_, use) in used if use != "ignored"]
        moves = bool(inputs) and (op.kind == "view" or kind_of(op.name) == "move")
        is_update = op.kind == "update"
        for position, output in enumerate(op.outputs):
            value = self.run.values[output]
            is_same = moves and (value.size, value.dtype) == (inputs[0].size, inputs[0].value.dtype)
            if is_same and not is_update:
                inputs[0].forms.append(output)
                self.node_of[output] = inputs[0]
            elif position and op.has_scratch:
                self._new(output, index, [self.node_of[op.outputs[0]]], False)
            else:
                self._new(
                    output,
                    index,
                    inputs,
                    moves and all(n.is_weight for n in inputs[: None if is_update else 1]),
                )

    def _outputs(self) -> list[tuple[str, int]]:
        """A call that returns no tensor is judged by the values that it left unread."""
        if self.run.outputs or self.run.error:
            return [(name, self._computed_original(value)) for name, value in self.run.outputs]
        return [("", node.forms[0]) for node in self._unread()]

    def _computed_original(self, value: int) -> int:
        """For an output that left through `item` or numpy, the result of which it is a copy."""
        run = self.run
        if run.values[value].role != "result" or not self._node(value).kept_forms:
            return value
        copy = run.array(value)
        for node in reversed(self._unread()):
            for form in node.kept_forms:
                if np.array_equal(run.array(form).squeeze(), copy.squeeze(), equal_nan=True):
                    return form
        return value

    def _unread(self) -> list[Node]:
        return [n for n in self.nodes if n.op and not self.readers[n] and not _is_scratch(n)]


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
