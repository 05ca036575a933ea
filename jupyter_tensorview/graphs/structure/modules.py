"""Replaces the nodes of each module by a call, of one template for all modules that do the same.

Only nodes that ran one after another become a call, so the order of execution never changes.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from ..model import SELF, Apply, Node, Op, Origin, Raise, Scope, Type, Value, Weight, path_of
from ..names import Namer, snake_case
from ..nodes import every_node, map_blocks, operands_of
from ..outline import inherited_scopes
from ..walk import subexpressions
from .loops import LoopRoller, item_name
from .patterns import Pattern, common_type, pattern_of
from .positions import Positions

#: These have no code of their own, so they are worth a function only where one repeats.
_CONTAINERS = ("Sequential", "ModuleList", "ModuleDict")
_DEEPEST = 24
#: A call with more of either is harder to read than the module's own statements in its place.
_MOST_INPUTS, _MOST_OUTPUTS = 20, 8


@dataclass(frozen=True)
class Instance:
    """One call of a module. Its own submodules are calls already."""

    #: Ends with the module itself.
    scope: tuple[Scope, ...]
    nodes: Sequence[Node]
    span: range
    pattern: Pattern
    outputs: tuple[Value, ...]

    @cached_property
    def key(self) -> Hashable:
        numbers = {value: number for number, value in enumerate(self.pattern.defined)}
        return self.scope[-1].kind, self.pattern.key, *map(numbers.__getitem__, self.outputs)


@dataclass(eq=False)
class Template:
    """Stands for the function of some like modules until all of them are known."""

    name: str = ""
    instances: list[Instance] = field(default_factory=list)

    def common_types(self) -> dict[Value | Weight, Type | None]:
        """For each operand of the first instance, a type that holds in every instance."""
        columns = zip(*(instance.pattern.typed for instance in self.instances), strict=True)
        return {alike[0]: common_type([each.type for each in alike]) for alike in columns}


def template_of(node: Node) -> Template | None:
    """What a node calls, if it is the call of a module."""
    callee = node.expr.function if isinstance(node, Op) and type(node.expr) is Apply else None
    return callee if isinstance(callee, Template) else None


class Outliner:
    def __init__(self, positions: Positions, weights: Sequence[Weight]) -> None:
        self._positions = positions
        self._templates: dict[Hashable, Template] = {}
        self._loops = LoopRoller(positions, weights)

    def outline(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes of the entry. Of templates with one name, the commonest keeps it."""
        outlined, namer = self._outlined(nodes, ()), Namer(())
        for template in sorted(self._templates.values(), key=lambda each: -len(each.instances)):
            template.name = namer.fresh(_function_name(template.instances))
        return outlined

    def _outlined(self, nodes: Sequence[Node], outer: tuple[Scope, ...]) -> list[Node]:
        """`outer` is the scope that all the nodes are in."""
        level = len(outer)
        own = [node.origin.scope if node.origin.op else None for node in nodes]
        scoped = zip(nodes, inherited_scopes(own), strict=True)
        groups: list[tuple[Sequence[Node], Instance | None]] = []
        for scope, pairs in groupby(scoped, lambda pair: pair[1][: level + 1]):
            members = [node for node, _ in pairs]
            if len(scope) > level and scope[:level] == outer and level < _DEEPEST:
                inner = self._outlined(members, scope)
                groups.append((inner, self._instance(scope, inner)))
            else:
                groups.append(([self._with_outlined_blocks(n, outer) for n in members], None))
        repeats = Counter(instance.key for _, instance in groups if instance)
        result: list[Node] = []
        for inner_nodes, instance in groups:
            if instance and (
                instance.scope[-1].kind not in _CONTAINERS or repeats[instance.key] > 1
            ):
                result.append(self._call(instance))
            else:
                result += inner_nodes
        return self._loops.rolled(result, outer)

    def _with_outlined_blocks(self, node: Node, scope: tuple[Scope, ...]) -> Node:
        new = map_blocks(node, lambda nodes: self._outlined(nodes, scope))
        self._positions.spans[new] = self._positions.spans[node]
        return new

    def _instance(self, scope: tuple[Scope, ...], nodes: Sequence[Node]) -> Instance | None:
        """None for a module that reads better inline, or that needs its caller's `self`."""
        if len(nodes) == 1 and type(nodes[0]) is Op:
            return None
        parts = subexpressions([operands_of(node) for node in every_node(nodes)])
        if isinstance(nodes[-1], Raise) or any(part is SELF for part in parts):
            return None
        span, pattern = self._positions.span(nodes), pattern_of(nodes, [path_of(scope[-1].path)])
        outputs = [v for v in pattern.defined if self._positions.is_read_from(v, span.stop)]
        if len(pattern.inputs) > _MOST_INPUTS or len(outputs) > _MOST_OUTPUTS:
            return None
        return Instance(scope, nodes, span, pattern, tuple(outputs))

    def _call(self, instance: Instance) -> Op:
        template = self._templates.setdefault(instance.key, Template())
        template.instances.append(instance)
        module, pattern = instance.scope[-1], instance.pattern
        receiver = [Weight(path_of(module.path), None, None, "attribute")] * bool(pattern.weights)
        origin = Origin(module.kind or "module", instance.scope)
        call = Op(instance.outputs, Apply(template, (*receiver, *pattern.inputs)), origin, True)
        self._positions.spans[call] = instance.span
        self._loops.note_weights(call, instance.nodes, pattern)
        return call


def _function_name(instances: Sequence[Instance]) -> str:
    """After the class or, where that says nothing, after the attribute, or else after the ops."""
    first = instances[0]
    if first.scope[-1].kind and first.scope[-1].kind not in _CONTAINERS:
        return snake_case(first.scope[-1].kind)
    paths = [path_of(instance.scope[-1].path) for instance in instances]
    names = {
        item_name(path) if len(paths) > 1 or isinstance(path[-1], int) else str(path[-1])
        for path in paths
    }
    if len(names) == 1:
        return f"{snake_case(names.pop())}_forward"
    ops = dict.fromkeys(re.sub(r"^aten\W+|\..*", "", node.origin.op) for node in first.nodes)
    return "_".join([*filter(None, ops)][:3]).lower()
