"""A graph as text: Python, with everything else in comments."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from ...tensors.display.tensor_text import to_text as tensor_text
from ..snapshot import Fold, Statement
from ..wrap import INDENT
from .document import GraphDocument
from .graph_layout import fold_note

_GLUE = "\N{NO-BREAK SPACE}"
_FOLD_NOTE = "▸ marks a fold: to_python(…).source has every statement"


def to_text(document: GraphDocument) -> str:
    width = document.linewidth
    # Closed segments in a row read as a list, and any other segment stands apart.
    blocks = []
    for closed, parts in groupby(document.parts(), partial(_is_closed, document)):
        texts = ["\n".join(_rows(document, part)) for part in parts]
        blocks += ["\n".join(texts)] if closed else texts
    rows = ["\n\n".join(blocks)]
    if document.graph.facts:
        # A line may break between phrases only.
        summary = ", ".join(phrase.replace(" ", _GLUE) for phrase in document.graph.facts)
        heading = _comment(f"{document.graph.title}: {summary}", "", width)
        rows[:0] = [row.replace(_GLUE, " ") for row in heading]
    remarks = []
    for name, constant in document.constants:
        first, *rest = tensor_text(constant).split("\n")
        remarks += [f"# {name} = {first}"]
        remarks += [f"# {' ' * len(name)}   {row}".rstrip() for row in rest]
    notes = [*document.notes, *([_FOLD_NOTE] if _any_closed(document, None) else [])]
    remarks += [row for note in notes for row in _comment(note, "", width)]
    return "\n".join([*rows, "", *remarks] if remarks else rows)


def _is_closed(document: GraphDocument, part: Fold | Sequence[Statement]) -> bool:
    return isinstance(part, Fold) and not document.is_open_in_text(part)


def _rows(document: GraphDocument, part: Fold | Sequence[Statement]) -> Iterator[str]:
    if not isinstance(part, Fold):
        yield from (statement.text for statement in part)
        return
    if not document.is_open_in_text(part) or part.repeats > 1:
        yield from _label(document, part)
    for inner in document.parts(part) if document.is_open_in_text(part) else ():
        yield from _rows(document, inner)


def _label(document: GraphDocument, fold: Fold) -> list[str]:
    """Drops the first steps of a module's path if the label would otherwise take more rows."""
    indent = INDENT * document.graph.statements[fold.start].depth
    mark, note = "" if document.is_open_in_text(fold) else "▸ ", fold_note(fold)
    steps = fold.name.split(".")
    names = [fold.name, *("…" + ".".join(steps[n:]) for n in range(1, len(steps) - 1))]
    return min(
        (_comment(f"{mark}{name}: {note}", indent, document.linewidth) for name in names), key=len
    )


def _any_closed(document: GraphDocument, outer: Fold | None) -> bool:
    folds = outer.children if outer else document.graph.segments
    return any(_is_closed(document, fold) or _any_closed(document, fold) for fold in folds)


def _comment(text: str, indent: str, width: int) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=f"{indent}# ",
        subsequent_indent=f"{indent}#   ",
        break_long_words=False,
        break_on_hyphens=False,
    )
