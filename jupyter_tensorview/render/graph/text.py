"""A graph as text: Python, with everything else in comments."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from ...graphs.printer import LINEWIDTH
from ...graphs.snapshot import Fold, GraphSnapshot
from ...graphs.wrap import INDENT
from ..tensor.layout import lay_out_tensor
from ..tensor.text import to_text as tensor_text
from .document import GraphDocument
from .phrases import closing_notes, code_of, fact_phrases, fold_note, parts_of

_GLUE = "\N{NO-BREAK SPACE}"


def to_text(document: GraphDocument) -> str:
    snapshot, options = document.snapshot, document.options
    width = options.linewidth or LINEWIDTH
    # Text cannot be clicked open, so a threshold, which asks for that many lines, unfolds it.
    writer = _Writer(snapshot, width, unfold=options.threshold is not None)
    parts = parts_of(snapshot, 0, len(snapshot.statements), snapshot.segments)
    blocks = [
        "\n".join(writer.fold(part) if isinstance(part, Fold) else map(code_of, part))
        for part in parts
    ]
    rows = ["\n\n".join(blocks)]
    if snapshot.facts:
        phrases = fact_phrases(snapshot.facts, options.trailer)
        # A line may break between phrases only.
        summary = ", ".join(phrase.replace(" ", _GLUE) for phrase in phrases)
        heading = _comment(f"{snapshot.facts.title}: {summary}", "", width)
        rows[:0] = [row.replace(_GLUE, " ") for row in heading]
    remarks = []
    for name, constant in snapshot.constants:
        first, *rest = tensor_text(lay_out_tensor(constant, options)).split("\n")
        remarks += [f"# {name} = {first}"]
        remarks += [f"# {' ' * len(name)}   {row}".rstrip() for row in rest]
    notes = closing_notes(snapshot)
    if writer.folded:
        notes.append("▸ marks a fold: to_python(…).source has every statement")
    remarks += [row for note in notes for row in _comment(note, "", width)]
    return "\n".join([*rows, "", *remarks] if remarks else rows)


def _comment(text: str, indent: str, width: int) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=f"{indent}# ",
        subsequent_indent=f"{indent}#   ",
        break_long_words=False,
        break_on_hyphens=False,
    )


class _Writer:
    def __init__(self, snapshot: GraphSnapshot, width: int, unfold: bool) -> None:
        self.snapshot, self.width, self.unfold = snapshot, width, unfold
        self.folded = False

    def fold(self, fold: Fold) -> Iterator[str]:
        indent = INDENT * self.snapshot.statements[fold.start].depth
        # With no modules to fold, the text shows every function.
        plain = not any(segment.children for segment in self.snapshot.segments)
        plain = plain and fold.kind != "header"
        if not (fold.open or self.unfold or plain):
            self.folded = True
            yield from self.label("▸ ", fold, indent)
            return
        if fold.repeats > 1:
            yield from self.label("", fold, indent)
        for part in parts_of(self.snapshot, fold.start, fold.stop, fold.children):
            yield from self.fold(part) if isinstance(part, Fold) else map(code_of, part)

    def label(self, mark: str, fold: Fold, indent: str) -> list[str]:
        """A module's path loses its first steps sooner than its label takes a second row."""
        steps, note = fold.name.split("."), fold_note(fold)
        names = [fold.name, *("…" + ".".join(steps[n:]) for n in range(1, len(steps) - 1))]
        labels = [_comment(f"{mark}{name}: {note}", indent, self.width) for name in names]
        return min(labels, key=len)
