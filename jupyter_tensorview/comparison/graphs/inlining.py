"""Puts the methods of a scripted module's children in the places of their calls.

Each statement then has the full path of its module, as in an export, and no child's name counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...graphs.model import (
    SELF,
    Apply,
    Attribute,
    Class,
    Expr,
    Function,
    Graph,
    Node,
    Op,
    Origin,
    Path,
    Scope,
    Value,
    Weight,
)
from ...graphs.nodes import blocks_of, every_node, map_blocks, operands_of, rewritten
from ...graphs.walk import replace_atoms, subexpressions


def with_children_inlined(graph: Graph) -> Graph:
    """The graph as it is if it uses a module as a value, or rebinds an attribute of a child."""
    if len(graph.objects) <= 1:
        return graph
    inliner, root = _Inliner(graph), graph.objects[()]
    methods = {each: replace(each, body=inliner.block(each.body)) for each in root.methods}
    if any(map(inliner.mentions_a_module, methods.values())):
        return graph
    objects: dict[Path, Class] = {(): Class(root.name, [*methods.values()])}
    return replace(graph, entry=methods[graph.entry], objects=objects if len(methods) > 1 else {})


class _Inliner:
    def __init__(self, graph: Graph) -> None:
        self._classes = graph.objects
        self._weights = {weight.path: weight for weight in graph.weights}

    def block(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(inlined for node in nodes for inlined in self._node(node))

    def mentions_a_module(self, method: Function) -> bool:
        """Other than in `self.name`, which stays true where the root's methods are."""
        nodes = list(every_node(method.body))
        results = [block.results for node in nodes for block in blocks_of(node)]
        parts = subexpressions([method.result, *results, *map(operands_of, nodes)])
        owners = sum(type(part) is Attribute and part.owner is SELF for part in parts)
        return sum(part is SELF for part in parts) > owners or any(
            type(part) is Weight and part.path not in self._weights for part in parts
        )

    def _node(self, node: Node) -> Sequence[Node]:
        match node:
            case Op(expr=Apply(Attribute(Weight(path), name), args)) if path in self._classes:
                for method in self._classes[path].methods:
                    if method.name == name and not method.decorator:
                        return self._inlined(node, method, path, args)
        return [map_blocks(node, self.block)]

    def _inlined(self, call: Op, method: Function, path: Path, args: Sequence[Expr]) -> list[Node]:
        # The values are made anew, since a method may be called twice.
        values: dict[Value, Value] = {}
        prefix = ".".join(map(str, path))
        own = Scope(prefix, self._classes[path].name)
        outer = (*(each for each in call.origin.scope if each.path != prefix), own)

        def atom(old: Expr) -> Expr:
            if type(old) is Value:
                return values.setdefault(old, replace(old))
            if old is SELF or type(old) is Weight:
                whole = path + getattr(old, "path", ())
                return self._weights.get(whole) or Weight(whole, None, None, "attribute")
            return old

        def origin(old: Origin) -> Origin:
            inner = (replace(each, path=f"{prefix}.{each.path}") for each in old.scope)
            return replace(old, scope=(*outer, *inner))

        plumbing = Origin("", outer)
        given = zip(method.parameters, args, strict=True)
        return [
            *(Op((atom(parameter.value),), arg, plumbing) for parameter, arg in given),
            *self.block(rewritten(method.body, atom, origin)),
            Op(call.outputs, replace_atoms(method.result, atom), plumbing),
        ]
