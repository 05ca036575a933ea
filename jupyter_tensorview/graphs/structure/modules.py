"""Replaces the nodes of each module by a call, of one template for all modules that do the same.

Only nodes that ran one after another become a call, so the order of execution never changes.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby

from ..model import Apply, Node, Op, Origin, Raise, Scope, Weight, path_of
from ..names import Namer, snake_case
from ..nodes import map_blocks
from ..outline import inherited_scopes
from .loops import LoopRoller, item_name
from .patterns import pattern_of
from .positions import Positions
from .templates import Instance, Template

#: These have no code of their own, so they are worth a function only where one repeats.
_CONTAINERS = ("Sequential", "ModuleList", "ModuleDict")
_DEEPEST = 24
#: A call with more of either is harder to read than the module's own statements in its place.
_MOST_INPUTS, _MOST_OUTPUTS = 20, 8


class Outliner:
    def __init__(self, positions: Positions, weights: Sequence[Weight]) -> None:
        self._positions = positions
        self._templates: defaultdict[Hashable, Template] = defaultdict(Template)
        self._loops = LoopRoller(positions, weights)

    def outline(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes of the entry. Of templates with one name, the commonest keeps it."""
        outlined, namer = self._outlined(nodes, ()), Namer(())
        for template in sorted(self._templates.values(), key=lambda each: -len(each.instances)):
            template.instances.sort(key=lambda instance: instance.span.start)
            template.name = namer.fresh(_function_name(template.instances))
        return outlined

    def _outlined(self, nodes: Sequence[Node], outer: tuple[Scope, ...]) -> list[Node]:
        """`outer` is the scope that all the nodes are in."""
        level = len(outer)
        # Most modules are one op, at the bottom of the tree.
        if len(nodes) == 1 and type(nodes[0]) is Op:
            return list(nodes)
        own = [node.origin.scope if node.origin.op else None for node in nodes]
        scoped = zip(nodes, inherited_scopes(own), strict=True)
        groups: list[tuple[tuple[Scope, ...], Sequence[Node]]] = []
        for scope, pairs in groupby(scoped, lambda pair: pair[1][: level + 1]):
            members = [node for node, _ in pairs]
            if len(scope) > level and scope[:level] == outer and level < _DEEPEST:
                groups.append((scope, self._outlined(members, scope)))
            else:
                groups.append(((), [self._with_outlined_blocks(node, outer) for node in members]))
        result: list[Node] = []
        for (_, inner), instance in zip(groups, self._instances(groups), strict=True):
            result += [self._call(instance)] if instance else inner
        return self._loops.rolled(result, outer)

    def _instances(
        self, groups: Sequence[tuple[tuple[Scope, ...], Sequence[Node]]]
    ) -> list[Instance | None]:
        """For each of some sibling modules, its instance if it is to become a call."""
        containers = [bool(scope) and scope[-1].kind in _CONTAINERS for scope, _ in groups]
        may_repeat = sum(containers) > 1
        instances = [
            self._instance(scope, nodes) if scope and (may_repeat or not is_container) else None
            for (scope, nodes), is_container in zip(groups, containers, strict=True)
        ]
        if not may_repeat:
            return instances
        repeats = Counter(instance.key for instance in instances if instance)
        return [
            None if is_container and instance and repeats[instance.key] < 2 else instance
            for instance, is_container in zip(instances, containers, strict=True)
        ]

    def _with_outlined_blocks(self, node: Node, scope: tuple[Scope, ...]) -> Node:
        new = map_blocks(node, lambda nodes: self._outlined(nodes, scope))
        self._positions.spans[new] = self._positions.spans[node]
        return new

    def _instance(self, scope: tuple[Scope, ...], nodes: Sequence[Node]) -> Instance | None:
        """None for a module that reads better inline, or that needs its caller's `self`."""
        if (len(nodes) == 1 and type(nodes[0]) is Op) or isinstance(nodes[-1], Raise):
            return None
        span, pattern = self._positions.span(nodes), pattern_of(nodes, [path_of(scope[-1].path)])
        outputs = [v for v in pattern.defined if self._positions.is_read_from(v, span.stop)]
        if pattern.uses_self or len(pattern.inputs) > _MOST_INPUTS or len(outputs) > _MOST_OUTPUTS:
            return None
        return Instance(scope, nodes, span, pattern, tuple(outputs))

    def _call(self, instance: Instance) -> Op:
        template = self._templates[instance.key]
        template.instances.append(instance)
        module, pattern = instance.scope[-1], instance.pattern
        receiver = (
            [Weight(path_of(module.path), None, None, "attribute")] if pattern.weights else []
        )
        inside = (self._positions.nodes[at] for at in instance.span)
        stack = next((node.origin.stack for node in inside if node and node.origin.stack), ())
        origin = Origin(module.kind or "module", instance.scope, stack=stack)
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
