"""Recognises and reads what dynamo and jax return about a compilation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...options import Options
from ...tensors.readers.registry import package_of
from .registry import snapshot_graph

if TYPE_CHECKING:
    from ..compiled import Explanation, GraphBreak, MlirModule

#: Graphs are printed until they hold this many ops, and listed up to this number.
_MOST_PRINTED_OPS, _MOST_PRINTED, _MOST_LISTED = 1500, 20, 100
_MOST_DETAILS = 12


def is_explanation(obj: object) -> bool:
    return (package_of(type(obj)), type(obj).__name__) == ("torch", "ExplainOutput")


def is_stablehlo(obj: object) -> bool:
    return package_of(type(obj)) == "jax" and type(obj).__name__ in ("Lowered", "Exported")


def snapshot_explanation(result: Any, options: Options) -> Explanation:
    from ..compiled import CompiledGraph, Explanation

    graphs, printed = [], 0
    for at, module in enumerate(result.graphs[:_MOST_LISTED]):
        ops = sum(node.op.startswith("call") for node in module.graph.nodes)
        has_room = at == 0 or (at < _MOST_PRINTED and printed + ops <= _MOST_PRINTED_OPS)
        printed += ops if has_room else 0
        snapshot = snapshot_graph(module, options) if has_room else None
        graphs.append(CompiledGraph(ops, snapshot, _graph_break(module.compile_subgraph_reason)))
    breaks = max(result.graph_break_count, len(result.break_reasons), 0)
    return Explanation(len(result.graphs), breaks, tuple(graphs))


def _graph_break(cause: Any) -> GraphBreak | None:
    from ..compiled import GraphBreak
    from ..model import Location

    if not cause.graph_break:
        return None
    reason, *details = [
        line.strip()[:400] for line in cause.reason.splitlines() if line.strip()
    ] or [""]
    frame = cause.user_stack[-1] if cause.user_stack else None
    place = frame and Location(frame.filename, frame.lineno or 0, frame.line or "").shortened()
    return GraphBreak(reason, tuple(details[:_MOST_DETAILS]), place)


def snapshot_stablehlo(obj: Any) -> MlirModule:
    from ..compiled import read_mlir

    if type(obj).__name__ == "Lowered":
        return read_mlir(obj.as_text(), "Lowered", ("StableHLO",), ".as_text()")
    facts = ("StableHLO", f"for {', '.join(obj.platforms)}")
    return read_mlir(obj.mlir_module(), f"Exported {obj.fun_name}", facts, ".mlir_module()")
