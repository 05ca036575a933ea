"""Recognises a graph and finds its reader.

Every displayed object is tested here, so a reader is imported only when it is called.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ...tensors.readers.registry import package_of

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


def _read_with(folder: str, obj: Any) -> Graph:
    return import_module(f".{folder}.graph", __package__).read_graph(obj)


_read_script, _read_fx, _read_onnx = (partial(_read_with, n) for n in ("script", "fx", "onnx"))


def _read_jaxpr(obj: Any) -> Graph:
    from ...compat.jax.release import require_program_support

    require_program_support("printing a jaxpr")  # first, since the reader's imports need it too
    return _read_with("jaxpr", obj)


def _read_traced_jax(obj: Any) -> Graph:
    """Its jaxpr is flat. The containers around the inputs and the outputs are its settings."""
    graph, outputs = _read_jaxpr(obj.jaxpr), sys.modules["jax"].tree.structure(obj.out_info)
    trees = {"structure of the inputs": obj.in_tree, "structure of the outputs": outputs}
    settings = {name: str(tree) for name, tree in trees.items() if not _FLAT.fullmatch(str(tree))}
    return replace(graph, title=obj.fun_name, settings={**graph.settings, **settings})


#: By a class's top-level package and its name, since the modules between them move.
_READERS: Mapping[tuple[str, str], GraphReader] = {
    ("torch", "ScriptFunction"): _read_script,
    ("torch", "ScriptMethod"): _read_script,
    ("torch", "ScriptModule"): _read_script,
    ("torch", "GraphModule"): _read_fx,
    ("torch", "ExportedProgram"): _read_fx,
    ("torch", "ONNXProgram"): lambda program: _read_onnx(program.model_proto),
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


def is_explanation(obj: object) -> bool:
    return (package_of(type(obj)), type(obj).__name__) == ("torch", "ExplainOutput")


def is_stablehlo(obj: object) -> bool:
    return package_of(type(obj)) == "jax" and type(obj).__name__ in ("Lowered", "Exported")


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


def snapshot_graph(obj: object, options: Options) -> GraphSnapshot:
    from ..snapshot import take_snapshot

    return take_snapshot(print_object(obj, options), options)
