"""Recognises a graph and finds its reader.

Every displayed object is tested here, so a reader is imported only when it is called.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...options import Options
    from ..model import Graph
    from ..printer import Listing
    from ..snapshot import GraphSnapshot

GraphReader = Callable[[Any], "Graph"]
#: One array, a tuple of them, or such arguments with no keywords, as jax spells their structure.
_FLAT = re.compile(r"PyTreeDef\((\*|\([*, ]*\)|\(\([*, ]*\), \{\}\))\)")


class HoldsGraph:
    """A result of this package that is shown as the graph that it was made from."""

    _graph: Graph


def _read_script(obj: Any) -> Graph:
    from .script.graph import read_graph

    return read_graph(obj)


def _read_fx(obj: Any) -> Graph:
    from .fx.graph import read_graph

    return read_graph(obj)


def _read_jaxpr(obj: Any) -> Graph:
    from ...compat.jax.release import require_program_support

    require_program_support("printing a jaxpr")  # first, since the reader's imports need it too
    from .jaxpr.graph import read_graph

    return read_graph(obj)


def _read_traced_jax(obj: Any) -> Graph:
    """Its jaxpr is flat. The containers around the inputs and the outputs are its settings."""
    graph, outputs = _read_jaxpr(obj.jaxpr), sys.modules["jax"].tree.structure(obj.out_info)
    trees = {"structure of the inputs": obj.in_tree, "structure of the outputs": outputs}
    settings = {name: str(tree) for name, tree in trees.items() if not _FLAT.fullmatch(str(tree))}
    return replace(graph, title=obj.fun_name, settings={**graph.settings, **settings})


def _read_onnx(obj: Any) -> Graph:
    from .onnx.graph import read_graph

    return read_graph(obj)


def _read_onnx_program(obj: Any) -> Graph:
    return _read_onnx(obj.model_proto)


#: By a class's top-level package and its name, since the modules between them move.
_READERS: Mapping[tuple[str, str], GraphReader] = {
    ("torch", "ScriptFunction"): _read_script,
    ("torch", "ScriptMethod"): _read_script,
    ("torch", "ScriptModule"): _read_script,
    ("torch", "GraphModule"): _read_fx,
    ("torch", "ExportedProgram"): _read_fx,
    ("torch", "ONNXProgram"): _read_onnx_program,
    ("jax", "Jaxpr"): _read_jaxpr,
    ("jax", "ClosedJaxpr"): _read_jaxpr,
    ("jax", "Traced"): _read_traced_jax,
    ("onnx", "ModelProto"): _read_onnx,
    ("onnx", "GraphProto"): _read_onnx,
    ("onnx", "FunctionProto"): _read_onnx,
}


def _reader_of(obj: object) -> GraphReader | None:
    for cls in type(obj).__mro__:
        module, name = str(cls.__module__), cls.__name__
        package = module.partition(".")[0].partition("_")[0]  # protobuf may say "onnx_ml_pb2"
        if (package, name) in _READERS:
            return _READERS[package, name]
        # Many of torch's classes have this name. TorchScript's is the one that torch exports.
        if (package, name) == ("torch", "Graph"):
            if cls is getattr(sys.modules.get("torch"), "Graph", None):
                return _read_script
            if module == "torch.fx.graph":
                return _read_fx
    return None


def is_graph(obj: object) -> bool:
    return issubclass(type(obj), HoldsGraph) or _reader_of(obj) is not None


def read_graph(obj: object) -> Graph:
    from ..model import Graph

    if isinstance(obj, Graph):
        return obj
    if isinstance(obj, HoldsGraph):
        return obj._graph
    reader = _reader_of(obj)
    if reader is None:
        raise TypeError(
            f"cannot print a {type(obj).__name__} as Python: expected a graph from TorchScript, "
            "torch.fx, torch.export, jax.make_jaxpr or ONNX"
        )
    return reader(obj)


def read_pair(actual: object, expected: object) -> tuple[Graph, Graph]:
    """Two graphs that are to be compared."""
    jit = getattr(sys.modules.get("torch"), "jit", None)
    savable = (jit.ScriptModule, jit.ScriptFunction) if jit else ()
    if isinstance(actual, savable) and isinstance(expected, savable):
        from .script import saving

        return saving.read_pair(actual, expected)
    return read_graph(actual), read_graph(expected)


def print_object(obj: object, options: Options) -> Listing:
    from ..printer import print_structured

    try:
        return print_structured(
            read_graph(obj), linewidth=options.linewidth, trailer=options.trailer
        )
    except RecursionError:
        raise ValueError(
            "this graph nests branches, loops or calls too deeply to be written as Python"
        ) from None


def snapshot_listing(listing: Listing, options: Options) -> GraphSnapshot:
    from ...tensors.readers.registry import source_of
    from ..snapshot import take_snapshot

    return take_snapshot(listing, options, source_of)


def snapshot_graph(obj: object, options: Options) -> GraphSnapshot:
    return snapshot_listing(print_object(obj, options), options)
