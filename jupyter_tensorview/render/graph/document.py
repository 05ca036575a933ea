"""The document of a graph: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass

from ...graphs.snapshot import GraphSnapshot
from ...options import Options


@dataclass(frozen=True)
class GraphDocument:
    snapshot: GraphSnapshot
    options: Options
