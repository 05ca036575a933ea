"""Recognises a graph, and finds its front end. Every displayed object is asked: keep it light."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..graphs.model import Graph
    from ..graphs.printer import Listing
    from ..graphs.snapshot import GraphSnapshot
    from ..options import Options

_SCRIPT, _FX, _JAX, _ONNX = ".torch.script.graph", ".torch.fx.graph", ".jax.graph", ".onnx.graph"

#: Each graph class by its top-level package and its name (the modules between them move), and the
#: module whose `read_graph` converts it.
_FRONT_ENDS = {
    ("torch", "ScriptFunction"): _SCRIPT,
    ("torch", "ScriptMethod"): _SCRIPT,
    ("torch", "ScriptModule"): _SCRIPT,
    ("torch", "GraphModule"): _FX,
    ("torch", "ExportedProgram"): _FX,
    ("jax", "Jaxpr"): _JAX,
    ("jax", "ClosedJaxpr"): _JAX,
    ("onnx", "ModelProto"): _ONNX,
    ("onnx", "GraphProto"): _ONNX,
    ("onnx", "FunctionProto"): _ONNX,
}
#: "Graph" is too common a name for its package to settle it.
_PLAIN_GRAPHS = {"torch": _SCRIPT, "torch._C": _SCRIPT, "torch.fx.graph": _FX}


def _front_end(obj: object) -> str | None:
    for cls in type(obj).__mro__:
        module, name = str(cls.__module__), cls.__name__
        package = module.partition(".")[0].partition("_")[0]  # protobuf may say "onnx_ml_pb2"
        found = _PLAIN_GRAPHS.get(module) if name == "Graph" else _FRONT_ENDS.get((package, name))
        if found:
            return found
    return None


def is_graph(obj: object) -> bool:
    return _front_end(obj) is not None or _is_program(obj)


def _is_program(obj: object) -> bool:
    return "_tensorview_graph" in vars(type(obj))


def read_graph(obj: Any) -> Graph:
    from ..graphs.model import Graph

    if isinstance(obj, Graph):
        return obj
    if _is_program(obj):
        return obj._tensorview_graph()
    front_end = _front_end(obj)
    if front_end is None:
        raise TypeError(
            f"cannot print a {type(obj).__name__} as Python: expected a graph from TorchScript, "
            "torch.fx, torch.export, jax.make_jaxpr or ONNX"
        )
    graph: Graph = import_module(front_end, __package__).read_graph(obj)
    return graph


def print_object(obj: object, options: Options) -> Listing:
    from ..graphs.printer import print_graph

    try:
        return print_graph(read_graph(obj), linewidth=options.linewidth, trailer=options.trailer)
    except RecursionError:
        raise ValueError(
            "this graph nests branches, loops or calls too deeply to be written as Python"
        ) from None


def snapshot_listing(listing: Listing, options: Options) -> GraphSnapshot:
    from ..graphs.snapshot import take_snapshot
    from .registry import source_of

    return take_snapshot(listing, options, source_of)


def snapshot_graph(obj: object, options: Options) -> GraphSnapshot:
    return snapshot_listing(print_object(obj, options), options)
