"""Files each weight under the module that reads it, where `self` is made by `load()` alone.

An ONNX exporter renames the weights that it folds (``val_12``) and merges those that are equal. No
two layers would then read their weights alike. The new paths are further names for the same data.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..model import Apply, Constant, Expr, Graph, Node, Op, Operator, Path, Weight, path_of
from ..names import is_name
from ..nodes import every_node, map_blocks
from ..paths import WeightPaths
from ..walk import replace_atoms, subexpressions
from .patterns import is_under

#: The operators whose second and third operands are a layer's weight and bias.
_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def with_weights_under_modules(graph: Graph) -> Graph:
    filer = _Filer(graph)
    entry = replace(graph.entry, body=filer.nodes(graph.entry.body))
    if not filer.added:
        return graph
    weights = (*graph.weights, *filer.added.values())
    return replace(graph, entry=replace(entry, method=True), weights=weights)


class _Filer:
    def __init__(self, graph: Graph) -> None:
        self.added: dict[tuple[Weight | Constant, Path], Weight] = {}
        self._paths = WeightPaths(weight.path for weight in graph.weights)
        self._readers: defaultdict[Weight, set[Path]] = defaultdict(set)
        for node in every_node(graph.entry.body):
            for part in subexpressions([node.expr]) if isinstance(node, Op) else ():
                if type(part) is Weight:
                    self._readers[part].add(_module_of(node))

    def nodes(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(self._op(n) if isinstance(n, Op) else map_blocks(n, self.nodes) for n in nodes)

    def _op(self, op: Op) -> Op:
        module = _module_of(op)
        if not module or not self._can_hold_weights(module):
            return op
        roles = _roles(op)

        def filed(atom: Expr) -> Expr:
            if type(atom) is Constant and atom in roles:
                return self._alias(atom, module, roles[atom])
            if type(atom) is not Weight or self._is_in_place(atom, module):
                return atom
            own = str(atom.path[-1])
            return self._alias(
                atom, module, roles.get(atom, own if len(atom.path) > 1 else "constant")
            )

        return replace(op, expr=replace_atoms(op.expr, filed))

    def _can_hold_weights(self, module: Path) -> bool:
        plain = all(isinstance(s, int) or (is_name(s) and not s.startswith("__")) for s in module)
        return plain and not self._paths.covers(module)

    def _is_in_place(self, weight: Weight, module: Path) -> bool:
        """Under the module, or under a sibling that was fused with it."""
        beside = len(weight.path) > 1 and is_under(weight.path, module[:-1])
        return is_under(weight.path, module) or (beside and len(self._readers[weight]) == 1)

    def _alias(self, data: Weight | Constant, module: Path, name: str) -> Weight | Constant:
        if data.read is None:  # Its error must name what the file calls it.
            return data
        if (data, module) not in self.added:
            path = self._paths.fresh((*module, name), (*module, name))
            self.added[data, module] = Weight(path, data.read, data.type, "attribute")
        return self.added[data, module]


def _module_of(node: Node) -> Path:
    return path_of(node.origin.scope[-1].path) if node.origin.scope else ()


def _roles(op: Op) -> dict[Weight | Constant, str]:
    if op.origin.op not in _LAYERS or not isinstance(op.expr, Apply | Operator):
        return {}
    operands = op.expr.args if isinstance(op.expr, Apply) else op.expr.operands
    pairs = zip(operands[1:], ("weight", "bias"), strict=False)
    return {operand: role for operand, role in pairs if isinstance(operand, Weight | Constant)}
