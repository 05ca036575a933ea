"""The words that the text and the HTML of a graph share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...graphs.snapshot import Facts, Fold, GraphSnapshot, Statement
from ...graphs.wrap import INDENT
from ..words import format_count

_MOST_TYPES = 2


def fact_phrases(facts: Facts, trailer: str) -> list[str]:
    """``["torch.export", "1 input float32{2}", "1 output", "3 ops", "10 parameters"]``"""
    ports = [
        _ports(facts.inputs, facts.input_count, "input", trailer),
        _ports(facts.outputs, facts.output_count, "output", trailer),
    ]
    counts = [format_count(facts.op_count, "op"), format_count(facts.parameter_count, "parameter")]
    return [facts.dialect, *ports, *counts[: 1 + bool(facts.parameter_count)]]


def _ports(types: Sequence[str], count: int, noun: str, trailer: str) -> str:
    shaped = trailer != "off" and count <= _MOST_TYPES and all("{" in type for type in types)
    return " ".join([format_count(count, noun), *(types if shaped else ())])


def fold_note(fold: Fold, *, times: bool = True) -> str:
    """What follows a fold's name: ``GPT2Block ×12, 480 statements → float32{1,16,768}``."""
    kind = "" if fold.kind == fold.name else fold.kind
    if times and fold.repeats > 1:
        kind = f"{kind} ×{fold.repeats}".lstrip()
    size = format_count(fold.size, "statement")
    return ", ".join(filter(None, [kind, size])) + (f" → {fold.result}" if fold.result else "")


def code_of(statement: Statement) -> str:
    if not statement.omitted:
        return statement.text
    return f"{INDENT * statement.depth}# … {format_count(statement.omitted, 'statement')} left out"


def parts_of(
    snapshot: GraphSnapshot, start: int, stop: int, folds: Sequence[Fold]
) -> Iterator[Fold | Sequence[Statement]]:
    """The folds of a span, and the runs of statements between them."""
    for fold in folds:
        if start < fold.start:
            yield snapshot.statements[start : fold.start]
        yield fold
        start = fold.stop
    if start < stop:
        yield snapshot.statements[start:stop]


def closing_notes(snapshot: GraphSnapshot) -> list[str]:
    notes = []
    unshown = snapshot.constant_count - len(snapshot.constants)
    if unshown:
        notes.append(f"{format_count(unshown, 'constant')} not shown: see to_python(…).constants")
    if snapshot.omitted:
        count = format_count(snapshot.omitted, "statement")
        notes.append(f"{count} left out: to_python(…).source has them all")
    return notes
