"""Decides what the display of a graph says."""

from __future__ import annotations

from ...graphs.snapshot import GraphSnapshot
from ...options import Options
from .document import GraphDocument


def lay_out_graph(snapshot: GraphSnapshot, options: Options) -> GraphDocument:
    return GraphDocument(snapshot, options)
