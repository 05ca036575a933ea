"""The document of a graph: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup

from ...document.base import Document
from ...document.payload import Json
from ...tensors.display.document import TensorDocument
from ..snapshot import Fold, GraphSnapshot, Statement


@dataclass(frozen=True)
class GraphDocument(Document):
    graph: GraphSnapshot
    #: The snapshot's constants, laid out.
    constants: tuple[tuple[str, TensorDocument], ...]
    constants_open: bool
    #: What was left out.
    notes: tuple[str, ...]
    #: Where comments wrap in the text.
    linewidth: int
    #: Text cannot be clicked open, so it may show the folds that start closed elsewhere.
    unfolds_text: bool

    def parts(self, outer: Fold | None = None) -> Iterator[Fold | Sequence[Statement]]:
        """The folds directly inside `outer` (or the segments), and the statements between them."""
        statements = self.graph.statements
        start, stop = (outer.start, outer.stop) if outer else (0, len(statements))
        for fold in outer.children if outer else self.graph.segments:
            if start < fold.start:
                yield statements[start : fold.start]
            yield fold
            start = fold.stop
        if start < stop:
            yield statements[start:stop]

    def is_open_in_text(self, fold: Fold) -> bool:
        """With no modules to fold, the text shows every function."""
        return fold.open or self.unfolds_text or (self._is_flat and fold.kind != "header")

    @cached_property
    def _is_flat(self) -> bool:
        return not any(segment.children for segment in self.graph.segments)

    kind = "graph"

    def to_text(self) -> str:
        return self._static[0]

    def to_html(self) -> Markup:
        return self._static[1]

    @cached_property
    def _static(self) -> tuple[str, Markup]:
        """Kept, since the JSON needs their size."""
        from .graph_html import to_html
        from .graph_text import to_text

        return to_text(self), to_html(self)

    def to_json(self) -> Json | None:
        from .graph_payload import to_payload

        return to_payload(self)
