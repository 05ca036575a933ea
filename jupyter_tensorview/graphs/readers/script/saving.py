"""Brings a live script or trace to the form in which it can be compared with a loaded one.

Saving rewrites a program: it drops types, renames values and compiles the code again.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from ....compat.torch.script import module_handle
from ....compat.torch.tensors import inert
from ...model import Graph
from .graph import read_graph
from .modules import CompiledModule
from .operators import SCALAR_ARITHMETIC, schema_of
from .values import literal, nodes_in


def read_pair(actual: Any, expected: Any) -> tuple[Graph, Graph]:
    if _was_loaded(actual) == _was_loaded(expected):
        return read_graph(actual), read_graph(expected)
    return _read_as_saved(actual), _read_as_saved(expected)


def _nodes(scripted: Any) -> Iterator[Any]:
    handle = module_handle(scripted)
    graphs = [scripted.graph] if handle is None else CompiledModule(handle).graphs()
    return (node for graph in graphs for node in nodes_in(graph))


def _was_loaded(scripted: Any) -> bool:
    """Its source is then the code in the archive."""
    sources = filter(None, (node.sourceRange() for node in _nodes(scripted)))
    return 'File "code/' in next(sources, "")


def _read_as_saved(scripted: Any) -> Graph:
    """As it is, if it cannot be saved or would then compute something else."""
    graph, file = read_graph(scripted), io.BytesIO()
    with inert(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch has deprecated TorchScript
        if _was_loaded(scripted) or any(map(_is_promoted_by_saving, _nodes(scripted))):
            return graph
        try:
            torch.jit.save(scripted, file)
        except RuntimeError:  # it calls Python
            return graph
        file.seek(0)
        return replace(read_graph(torch.jit.load(file)), title=graph.title, settings=graph.settings)


def _is_promoted_by_saving(node: Any) -> bool:
    """A number that a trace passes as a tensor is saved as one, of 64 bits."""
    schema = schema_of(node)
    if not (schema and schema.dispatched) or node.inputsSize() < 2:
        return False
    if schema.arguments[0].written or (
        schema.name in SCALAR_ARITHMETIC and schema.overload == "Tensor"
    ):
        return False
    left, right = node.inputsAt(0).type(), node.inputsAt(1)
    if right.type().kind() != "TensorType" or not isinstance(literal(right), int | float):
        return False
    if left.kind() != "TensorType" or left.dtype() is None:
        return True
    tensor = torch.empty(left.sizes() or (), dtype=left.dtype(), device="meta")
    saved = torch.empty((), dtype=right.type().dtype(), device="meta")
    return torch.result_type(tensor, saved) != torch.result_type(tensor, literal(right))
