"""The document of a graph: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ...document.base import Document
from ...document.payload import Json
from ...tensors.display.document import TensorDocument
from ..model import Scope
from ..snapshot import Statement, Symbol


@dataclass(frozen=True)
class CodeFold:
    """`statements[start:stop]` under a label: a segment, a module, or like modules in a row."""

    name: str
    #: The name without the path of the module around it.
    short_name: str
    #: A module's class. For a segment: "header", "function", "class" or "method".
    kind: str
    start: int
    stop: int
    #: Its statements, omitted ones too.
    size: int
    #: The name and type of its last result.
    result: str
    repeats: int
    open: bool
    #: Text cannot be clicked open, so it may show a fold that starts closed elsewhere.
    open_in_text: bool
    children: tuple[CodeFold, ...]
    #: The modules that a function or a loop over layers stands for.
    module: Scope | None = None


@dataclass(frozen=True)
class GraphDocument(Document):
    #: Empty, like `facts`, when a segment is shown alone.
    title: str
    #: The phrases of the summary line.
    facts: tuple[str, ...]
    #: The text of a gap says what it omits.
    statements: tuple[Statement, ...]
    #: In order, with the entry last.
    segments: tuple[CodeFold, ...]
    symbols: tuple[Symbol, ...]
    #: The first few tensors of the constant table, by their printed names.
    constants: tuple[tuple[str, TensorDocument], ...]
    constant_count: int
    constants_open: bool
    #: What was left out.
    notes: tuple[str, ...]
    #: Where comments wrap in the text.
    linewidth: int
    #: The bytes that are left for the JSON beside the text and the HTML.
    payload_room: int
    #: What a copy of the code needs in order to run, as a comment to go above it.
    copy_note: str = ""

    def parts(self, outer: CodeFold | None = None) -> Iterator[CodeFold | Sequence[Statement]]:
        """The folds directly inside `outer` (or the segments), and the statements between them."""
        start, stop = (outer.start, outer.stop) if outer else (0, len(self.statements))
        for fold in outer.children if outer else self.segments:
            if start < fold.start:
                yield self.statements[start : fold.start]
            yield fold
            start = fold.stop
        if start < stop:
            yield self.statements[start:stop]

    kind = "graph"

    def to_text(self) -> str:
        from .graph_text import to_text

        return to_text(self)

    def to_html(self) -> Markup:
        from .graph_html import to_html

        return to_html(self)

    def to_json(self) -> Json | None:
        from .graph_payload import to_payload

        return to_payload(self)
