"""Reads a ModelProto, a GraphProto or a FunctionProto."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from ....tensors.readers.onnx import is_stored
from ...model import Function, Graph, Parameter
from . import tensors
from .library import Library, opsets_of
from .order import free_names
from .reader import OnnxReader
from .schemas import assumed_opsets

#: Producers that generate the names of values, which then say nothing.
_EXPORTERS = ("pytorch", "tf2onnx", "keras2onnx", "skl2onnx", "onnx.quantize")
#: With more inputs that have initializers, an exporter has listed all the weights as inputs.
_MOST_DEFAULTS = 8


def read_graph(obj: Any, external: Mapping[str, object] | None = None) -> Graph:
    """`external` has the tensors whose data the model keeps in other files, by name."""
    weights = tensors.Weights(external or {})
    if isinstance(obj, onnx.FunctionProto):
        opsets = opsets_of(obj)
        callee = Library(opsets, (), keeps_names=True).read_function(obj, entry=True)
        return Graph(callee.function, _dialect(opsets), obj.name, settings=_settings(opsets))
    if isinstance(obj, onnx.GraphProto):
        opsets = assumed_opsets(obj)
        library = Library(opsets, (), keeps_names=True)
        return _read(obj, library, opsets, weights, f"{_dialect(opsets)} (assumed)")
    opsets = opsets_of(obj) or assumed_opsets(obj.graph)
    library = Library(opsets, obj.functions, keeps_names=obj.producer_name not in _EXPORTERS)
    return _read(obj.graph, library, opsets, weights, _dialect(opsets))


def _dialect(opsets: Mapping[str, int]) -> str:
    return f"ONNX opset {opsets['']}" if "" in opsets else "ONNX"


def _settings(opsets: Mapping[str, int]) -> dict[str, object]:
    return {f"{domain} opset".lstrip(): version for domain, version in opsets.items()}


def _read(
    graph: Any, library: Library, opsets: Mapping[str, int], weights: tensors.Weights, dialect: str
) -> Graph:
    reader = OnnxReader(library, opsets, {}, weights)
    stored = {tensors.name_of(t): t for t in (*graph.initializer, *graph.sparse_initializer)}
    # The body of a loop or a branch, taken alone, also needs what it read from outside.
    outside = [onnx.ValueInfoProto(name=name) for name in free_names(graph)]
    required = [*(info for info in graph.input if info.name not in stored), *outside]

    parameters = []
    for info in (*required, *_optional_inputs(graph.input, stored)):
        variable = reader.known[info.name] = reader.variable(info)
        given = [stored[info.name]] if info.name in stored else []
        default = tuple(tensors.constant(info.name, tensor, None).expr for tensor in given)
        parameters.append(Parameter(variable.expr, default))
    results = reader.leaving(reader.inline(graph, ()))

    name = graph.name if graph.name.isidentifier() else "main"
    entry = Function(name, (*parameters,), (*reader.nodes,), results, method=bool(weights.found))
    # A session is fed by name, and asked for its results by name.
    names = {
        "naming of inputs": ", ".join(parameter.value.hint for parameter in parameters),
        "naming of outputs": ", ".join(value.name for value in graph.output),
    }
    return Graph(
        entry,
        dialect,
        graph.name,
        (*weights.found,),
        unrolled=True,
        synthetic_self=True,
        settings=_settings(opsets) | names,
    )


def _optional_inputs(inputs: Sequence[Any], stored: Mapping[str, Any]) -> list[Any]:
    """An input that also has an initializer may be given, or left to that default."""
    optional = [info for info in inputs if info.name in stored]
    small = all(tensors.is_small(stored[info.name]) for info in optional)
    readable = all(is_stored(stored[info.name]) for info in optional)
    return optional if small and readable and len(optional) <= _MOST_DEFAULTS else []
