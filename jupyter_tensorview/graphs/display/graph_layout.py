"""Decides what the display of a graph says."""

from __future__ import annotations

from collections.abc import Iterator

from ...document.words import format_count
from ...options import Options
from ...tensors.display.tensor_layout import lay_out_tensor
from ..printer import LINEWIDTH
from ..snapshot import Fold, GraphSnapshot
from .document import GraphDocument


def lay_out_graph(snapshot: GraphSnapshot, options: Options) -> GraphDocument:
    constants = snapshot.constants
    return GraphDocument(
        graph=snapshot,
        constants=tuple((name, lay_out_tensor(tensor, options)) for name, tensor in constants),
        constants_open=len(constants) <= 2 and not any(tensor.elided for _, tensor in constants),
        notes=tuple(_notes(snapshot)),
        linewidth=options.linewidth or LINEWIDTH,
        unfolds_text=options.threshold is not None,
    )


def fold_note(fold: Fold, *, times: bool = True) -> str:
    """What follows a fold's name: ``GPT2Block ×12, 480 statements → float32{1,16,768}``."""
    kind = fold.module.kind if fold.module and fold.module.kind else fold.kind
    kind = "" if kind == fold.name else kind
    if times and fold.repeats > 1:
        kind = f"{kind} ×{fold.repeats}".lstrip()
    size = format_count(fold.size, "statement")
    return ", ".join(filter(None, [kind, size])) + (f" → {fold.result}" if fold.result else "")


def _notes(snapshot: GraphSnapshot) -> Iterator[str]:
    if unshown := snapshot.constant_count - len(snapshot.constants):
        yield f"{format_count(unshown, 'constant')} not shown: see to_python(…).constants"
    if omitted := sum(statement.omitted for statement in snapshot.statements):
        yield f"{format_count(omitted, 'statement')} left out: to_python(…).source has them all"
