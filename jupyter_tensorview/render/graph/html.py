"""A graph as static HTML: highlighted Python in folds that need no script."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from ...graphs.snapshot import Fold, GraphSnapshot, Statement
from ...options import Options
from ..markup import NEUTRAL, RULE, faint, fill, fold, frame, joined, line, tag
from ..tensor.html import to_html as tensor_html
from ..tensor.layout import lay_out_tensor
from ..words import format_count
from .document import GraphDocument
from .highlight import highlighted
from .phrases import closing_notes, code_of, fact_phrases, fold_note, parts_of

#: Past this size the code goes without colours, which can multiply its size by ten.
_MOST_COLOURED = 170_000
#: Four characters, in em: the sanitizer of an untrusted notebook drops lengths in ch.
_INDENT = 2.4
_CHIP = f"{fill(NEUTRAL, 0.2)};padding:0 4px;border-radius:3px"


def to_html(document: GraphDocument) -> Markup:
    snapshot, options = document.snapshot, document.options
    code = _Code(snapshot, highlighted).segments()
    if len(code) > _MOST_COLOURED:
        code = _Code(snapshot, escape).segments()
    heading = None
    if snapshot.facts:
        phrases = " · ".join(fact_phrases(snapshot.facts, options.trailer))
        heading = line(
            tag("b", snapshot.facts.title),
            faint(f" · {phrases}"),
            style=f"border-bottom:{RULE};padding-bottom:2px",
        )
    return frame(
        heading,
        tag("div", code, style="white-space:pre;max-height:60em;overflow:auto"),
        _constants(snapshot, options),
        (line(faint(note)) for note in closing_notes(snapshot)),
    )


@dataclass(frozen=True)
class _Code:
    snapshot: GraphSnapshot
    paint: Callable[[str], Markup]

    def segments(self) -> Markup:
        parts = parts_of(self.snapshot, 0, len(self.snapshot.statements), self.snapshot.segments)
        return joined(tag("div", self.segment(part), style="margin:6px 0 12px") for part in parts)

    def segment(self, part: Fold | Sequence[Statement]) -> Markup:
        if not isinstance(part, Fold):
            return self.run(part)
        return self.contents(part, "") if part.open else self.fold(part, "")

    def contents(self, outer: Fold, parent: str) -> Markup:
        return joined(
            self.fold(part, parent) if isinstance(part, Fold) else self.run(part)
            for part in parts_of(self.snapshot, outer.start, outer.stop, outer.children)
        )

    def run(self, statements: Sequence[Statement]) -> Markup:
        return tag("div", self.paint("\n".join(map(code_of, statements))))

    def fold(self, inner: Fold, parent: str) -> Markup:
        """A module is named relative to the fold around it."""
        name = inner.name.removeprefix(f"{parent}.") if parent else inner.name
        times = tag("b", f"×{inner.repeats}", style=_CHIP) if inner.repeats > 1 else None
        label = joined([tag("b", name), times, faint(fold_note(inner, times=False))], " ")
        depth = self.snapshot.statements[inner.start].depth
        # The code inside carries its own indentation, so only the label is indented.
        summary = tag("summary", label, style=f"cursor:pointer;margin-left:{_INDENT * depth:g}em")
        body = self.contents(inner, inner.name if inner.repeats == 1 else parent)
        body = tag("div", body, style="margin-left:1.2em")
        return tag("details", summary, body, open=inner.open)


def _constants(snapshot: GraphSnapshot, options: Options) -> Markup | None:
    if not snapshot.constants:
        return None
    rows = [
        tag(
            "div",
            tag("div", name),
            tensor_html(lay_out_tensor(constant, options)),
            style="margin:4px 0 4px 1.2em",
        )
        for name, constant in snapshot.constants
    ]
    small = len(rows) <= 2 and not any(constant.elided for _, constant in snapshot.constants)
    return fold(faint(format_count(snapshot.constant_count, "constant")), rows, open=small)
