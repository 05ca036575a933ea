"""A graph as static HTML: highlighted Python in folds that need no script."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from ...document.code import highlighted
from ...document.markup import (
    NEUTRAL,
    RULE,
    faint,
    fill,
    fold,
    frame,
    joined,
    line,
    preformatted,
    tag,
)
from ...document.words import format_count
from ...tensors.display.tensor_html import to_html as tensor_html
from ..snapshot import Fold, Statement
from .document import GraphDocument
from .graph_layout import fold_note

#: Past this many characters of markup, code goes without colours.
_MOST_COLOURED = 170_000
#: Four characters, in em: the sanitizer of an untrusted notebook drops lengths in ch.
_INDENT = 2.4
_CHIP = f"{fill(NEUTRAL, 0.2)};padding:0 4px;border-radius:3px"


def to_html(document: GraphDocument) -> Markup:
    code = _Code(document, highlighted).segments()
    if len(code) > _MOST_COLOURED:
        code = _Code(document, escape).segments()
    heading = line(
        tag("b", document.graph.title),
        faint(f" · {' · '.join(document.graph.facts)}"),
        style=f"border-bottom:{RULE};padding-bottom:2px",
    )
    return frame(
        heading if document.graph.facts else None,
        tag("div", code, style="white-space:nowrap;max-height:60em;overflow:auto"),
        _constants(document),
        (line(faint(note)) for note in document.notes),
    )


@dataclass(frozen=True)
class _Code:
    document: GraphDocument
    paint: Callable[[str], Markup]

    def segments(self) -> Markup:
        return joined(map(self.segment, self.document.parts()))

    def segment(self, part: Fold | Sequence[Statement]) -> Markup:
        """An open segment needs a label only to say how many modules it stands for."""
        if isinstance(part, Fold) and not part.open:
            return tag("div", self.fold(part), style="margin:2px 0")
        bare = isinstance(part, Fold) and part.repeats == 1
        code = self.contents(part) if isinstance(part, Fold) and bare else self.part(part)
        return tag("div", code, style="margin:10px 0")

    def contents(self, outer: Fold) -> Markup:
        return joined(map(self.part, self.document.parts(outer)))

    def part(self, part: Fold | Sequence[Statement]) -> Markup:
        if isinstance(part, Fold):
            return self.fold(part)
        return preformatted(self.paint("\n".join(statement.text for statement in part)))

    def fold(self, inner: Fold) -> Markup:
        times = tag("b", f"×{inner.repeats}", style=_CHIP) if inner.repeats > 1 else None
        note = faint(fold_note(inner, times=False))
        label = joined([tag("b", inner.short_name), times, note], " ")
        depth = self.document.graph.statements[inner.start].depth
        # The code inside carries its own indentation, so only the label is indented.
        summary = tag("summary", label, style=f"cursor:pointer;margin-left:{_INDENT * depth:g}em")
        body = tag("div", self.contents(inner), style="margin-left:1.2em")
        return tag("details", summary, body, open=inner.open)


def _constants(document: GraphDocument) -> Markup | None:
    if not document.constants:
        return None
    rows = [
        tag("div", tag("div", name), tensor_html(constant), style="margin:4px 0 4px 1.2em")
        for name, constant in document.constants
    ]
    label = faint(format_count(document.graph.constant_count, "constant"))
    return fold(label, rows, open=document.constants_open)
