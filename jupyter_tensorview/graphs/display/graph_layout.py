"""Decides what the display of a graph says."""

from __future__ import annotations

import html
import json
from collections.abc import Sequence
from dataclasses import replace

from ...document.words import format_count
from ...options import Options
from ...tensors.display.tensor_layout import lay_out_tensor
from ..printer import LINEWIDTH
from ..snapshot import Fold, GraphFacts, GraphSnapshot, Statement
from ..wrap import INDENT
from .document import CodeFold, GraphDocument

#: Past this many characters of markup, code goes without colours.
MOST_COLOURED = 170_000
_MOST_TYPES = 2
_BUNDLE_BYTES, _LEAST_PAYLOAD_BYTES = 500_000, 150_000
#: What the static output may spend on a fold, on a constant's digits and on its picture.
_FOLD_BYTES, _DIGITS_BYTES, _PICTURE_BYTES = 400, 6_000, 20_000


def lay_out_graph(snapshot: GraphSnapshot, options: Options) -> GraphDocument:
    facts, constants = snapshot.facts, snapshot.constants
    statements = tuple(map(_shown, snapshot.statements))
    return GraphDocument(
        title=facts.title if facts else "",
        facts=_fact_phrases(facts, options.trailer) if facts else (),
        statements=statements,
        segments=_segments(snapshot.segments, unfold_text=options.threshold is not None),
        symbols=snapshot.symbols,
        constants=tuple((name, lay_out_tensor(tensor, options)) for name, tensor in constants),
        constant_count=snapshot.constant_count,
        constants_open=len(constants) <= 2 and not any(tensor.elided for _, tensor in constants),
        notes=_notes(snapshot),
        linewidth=options.linewidth or LINEWIDTH,
        payload_room=max(_BUNDLE_BYTES - _static_bytes(snapshot), _LEAST_PAYLOAD_BYTES),
        copy_note=_copy_note(facts),
    )


def _copy_note(facts: GraphFacts | None) -> str:
    if facts is None:
        return "# One part of a program: it needs the rest of tv.to_python(graph).source."
    if facts.needs_module:
        return "# Needs the original model: `self` is that, or the module that a function names."
    return ""


def fold_note(fold: CodeFold, *, times: bool = True) -> str:
    """What follows a fold's name: ``GPT2Block ×12, 480 statements → float32{1,16,768}``."""
    kind = fold.module.kind if fold.module and fold.module.kind else fold.kind
    kind = "" if kind == fold.name else kind
    if times and fold.repeats > 1:
        kind = f"{kind} ×{fold.repeats}".lstrip()
    size = format_count(fold.size, "statement")
    return ", ".join(filter(None, [kind, size])) + (f" → {fold.result}" if fold.result else "")


def _shown(statement: Statement) -> Statement:
    if not statement.omitted:
        return statement
    count = format_count(statement.omitted, "statement")
    # Not a comment: a copy of the code must fail here, and not return a wrong number.
    return replace(statement, text=f'{INDENT * statement.depth}assert False, "{count} left out"')


def _fact_phrases(facts: GraphFacts, trailer: str) -> tuple[str, ...]:
    """``("torch.export", "1 input float32{2}", "1 output", "3 ops", "10 parameters")``"""
    ports = [
        _ports(facts.inputs, facts.input_count, "input", trailer),
        _ports(facts.outputs, facts.output_count, "output", trailer),
    ]
    counts = [format_count(facts.op_count, "op"), format_count(facts.parameter_count, "parameter")]
    return facts.dialect, *ports, *(counts if facts.parameter_count else counts[:1])


def _ports(types: Sequence[str], count: int, noun: str, trailer: str) -> str:
    shaped = trailer != "off" and count <= _MOST_TYPES and all("{" in type for type in types)
    return " ".join([format_count(count, noun), *(types if shaped else ())])


def _segments(segments: Sequence[Fold], unfold_text: bool) -> tuple[CodeFold, ...]:
    # With no modules to fold, the text shows every function.
    flat = not any(segment.children for segment in segments)
    return tuple(
        _fold(segment, None, unfold_text or (flat and segment.kind != "header"))
        for segment in segments
    )


def _fold(fold: Fold, parent: str | None, unfold_text: bool) -> CodeFold:
    """`parent` is the path of the module around it: "" within a segment, None for a segment."""
    inner = "" if parent is None else fold.name if fold.repeats == 1 else parent
    return CodeFold(
        name=fold.name,
        short_name=fold.name.removeprefix(f"{parent}.") if parent else fold.name,
        kind=fold.kind,
        start=fold.start,
        stop=fold.stop,
        size=fold.size,
        result=fold.result,
        repeats=fold.repeats,
        open=fold.open,
        open_in_text=fold.open or unfold_text,
        children=tuple(_fold(child, inner, unfold_text) for child in fold.children),
        module=fold.module,
    )


def _notes(snapshot: GraphSnapshot) -> tuple[str, ...]:
    notes = []
    unshown = snapshot.constant_count - len(snapshot.constants)
    if unshown:
        notes.append(f"{format_count(unshown, 'constant')} not shown: see to_python(…).constants")
    if snapshot.omitted:
        count = format_count(snapshot.omitted, "statement")
        notes.append(f"{count} left out: to_python(…).source has them all")
    return tuple(notes)


def _static_bytes(snapshot: GraphSnapshot) -> int:
    """An upper estimate of the size of the text and the HTML together, as JSON strings."""
    code = "\n".join(statement.text for statement in snapshot.statements)
    plain = len(json.dumps(html.escape(code, quote=False)))
    folds = list(snapshot.segments)
    for fold in folds:
        folds += fold.children
    labels = sum(_FOLD_BYTES + len(json.dumps([f.name, f.kind, f.result])) for f in folds)
    # Colours multiply the code's size by up to ten, and JSON escapes the quotes that they add.
    markup = max(plain + labels, min(10 * plain + labels, MOST_COLOURED * 11 // 10))
    tensors = sum(_PICTURE_BYTES if c.elided else _DIGITS_BYTES for _, c in snapshot.constants)
    return plain + markup + tensors
