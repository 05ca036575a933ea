"""Decides what the display of a probe says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ....document.code import source_code
from ....document.line import Line, Span, line_of
from ....document.report import (
    ByMedium,
    Callout,
    Embedded,
    Headline,
    Paragraph,
    Report,
    ReportBlock,
    Section,
    SideBySide,
)
from ....document.words import format_count
from ....frames import Author, author_of
from ....options import Options
from ....tensors.display.statistics import alarms_of
from ....tensors.display.tensor_layout import lay_out_tensor
from ...events import CallSite
from ...layers.display import faint_line, format_costs, uncounted_note
from ...layers.places import short_label
from ..operands import OperandSnapshot
from ..snapshot import ProbeFinding, RunSnapshot
from . import phrases
from .listing import KeptValues, OpMark, OpRows
from .strip import lay_out_strip
from .tree import RunTree

#: Operands of up to this many values leave the tree on the first screen.
_SMALL_OPERAND = 64
_FEW_DIGITS = 16
_ROLES_IN_TEXT = {"input": "in  ", "output": "out ", "": ""}


class ProbeTree(RunTree):
    """The tree of a probe, which opens at the ops that it blames."""

    def __init__(self, snapshot: RunSnapshot, kept: KeptValues | None) -> None:
        marks = {
            finding.origin.op_index: OpMark(phrases.label(finding), _tone(finding))
            for finding in reversed(snapshot.findings)
            if not finding.harmless
        }
        super().__init__(OpRows(snapshot.program, marks, kept))
        self.snapshot = snapshot


def lay_out_probe(tree: ProbeTree, options: Options) -> Report:
    """A run with a fault leads with it, and a healthy one with its layers."""
    snapshot, is_calm = tree.snapshot, tree.snapshot.is_calm
    top: list[ReportBlock] = [Headline((phrases.calm_headline(snapshot),))] if is_calm else []
    top += (block for each in snapshot.findings for block in _finding(each, snapshot, options))
    if compiled := phrases.compiled_sentence(snapshot.compiled):
        top.append(Callout("", (Paragraph((Span(compiled, "strong"),)),)))
    strip = lay_out_strip("greatest magnitude", snapshot.strip, snapshot.program, snapshot.ceiling)
    gap = ByMedium(text=(Paragraph(()),), rich=())
    body = [Paragraph(summary_line(tree)), tree.table(options.threshold)]
    notes = [faint_line(note) for note in _notes(tree) if note]
    parts: list[Sequence[ReportBlock]] = [top, strip]
    parts.insert(1 if is_calm else 2, [*body, *notes])
    return Report(tuple(block for part in parts if part for block in (gap, *part))[1:])


def summary_line(tree: RunTree) -> Line:
    """``GPT2Model: 124M parameters, 22.4G FLOPs · torch, 520 ops``"""
    program, whole = tree.program, tree.program.layers.layer
    costs, facts = format_costs(whole), [program.dialect, format_count(program.op_count, "op")]
    if any(op.call.site.forward for op in reversed(program.ops.values())):
        facts.append("forward and backward")
    title = Span(short_label(whole.class_name), "strong")
    return title, f": {', '.join(costs)}" if costs else "", Span(f" · {', '.join(facts)}", "faint")


def _notes(tree: ProbeTree) -> Iterator[str]:
    snapshot = tree.snapshot
    yield uncounted_note(snapshot.program.layers.layer)
    if snapshot.is_calm:
        yield tree.keys_note()
        yield tree.attention_note()
    if snapshot.unread:
        yield f"{format_count(snapshot.unread, 'value')} could not be read or checked."
    if snapshot.returns_garbage:
        yield "The output holds memory that was never written."


def _tone(finding: ProbeFinding) -> Literal["nan", "inf"]:
    """An error is as red as a NaN."""
    return "inf" if finding.origin.kind == "inf" else "nan"


def _finding(finding: ProbeFinding, snapshot: RunSnapshot, options: Options) -> list[ReportBlock]:
    label, culprit = f"{phrases.label(finding)}:", phrases.culprit(finding)
    explanation, consequence = phrases.explanation(finding), phrases.consequence(finding, snapshot)
    why = f"; {explanation}" if explanation else ""
    source = _source(finding.origin.site)
    effects = [Paragraph((line,)) for line in consequence.strip().splitlines()]
    role = "" if finding.origin.how == "brought" else "output"
    operands = [
        *(("input", each) for each in finding.inputs),
        *((role, x) for x in finding.outputs),
    ]
    # The explanation of an error has listed its inputs.
    briefs = [block for pair in operands if not finding.error for block in _brief(*pair, options)]
    if finding.harmless:
        line = faint_line(f"{label} {culprit}{why}")
        whole = Callout("", (line, *source, *briefs, *effects)) if effects else line
        return [ByMedium(text=(whole,), rich=(line,))]
    tone = _tone(finding)
    headline = Span(label, tone), " ", Span(culprit, "strong"), why
    is_first = finding is snapshot.findings[0]
    is_small = all(each.statistics.size <= _SMALL_OPERAND for _, each in operands)
    columns = SideBySide(tuple(_exhibit(*pair, options) for pair in operands))
    values = Section(
        (Span("values", "faint"),), (columns,), is_first and is_small and not finding.error
    )
    first = Headline(headline) if is_first else Paragraph(headline)
    callout = Callout(tone, (first, *source, ByMedium(text=tuple(briefs), rich=()), *effects))
    return [callout, ByMedium(text=(), rich=(values,))] if operands else [callout]


def _source(site: CallSite) -> list[ReportBlock]:
    """The line that the headline names, and then the op's own if that is in a model's library."""
    named, own = site.caller or site.location, site.location
    lines = [named.shortened().text] if named and named.text else []
    if site.caller and own and own.text and author_of(own.file) is Author.LIBRARY:
        lines.append(f"{own.shortened().text}  # {own.shortened()}")
    return [source_code(lines)] if lines else []


def _exhibit(role: str, operand: OperandSnapshot, options: Options) -> tuple[ReportBlock, ...]:
    heading = Paragraph(line_of(Span(role, "faint"), Span(operand.name, "strong")))
    if operand.snapshot is None:
        facts = f"{operand.type} {phrases.statistics_text(operand.statistics)}"
        return heading, Paragraph((facts,))
    shown = replace(options, trailer="short", threshold=None, edgeitems=None, stats="auto")
    return heading, Embedded(lay_out_tensor(operand.snapshot, shown))


def _brief(role: str, operand: OperandSnapshot, options: Options) -> list[Paragraph]:
    """An operand in text: its digits if it has only a few, and else its statistics."""
    statistics, snapshot = operand.statistics, operand.snapshot
    facts, digits = [phrases.statistics_text(statistics)], []
    if snapshot and not snapshot.elided and statistics.size <= _FEW_DIGITS:
        plain = Options(precision=options.precision, trailer="off")
        digits = lay_out_tensor(snapshot, plain).to_text().split("\n")
        facts, digits = (digits, []) if len(digits) == 1 else ([], digits)
    elif snapshot:
        facts = [phrases.range_text(statistics), phrases.spread_text(statistics)]
        facts += map(str, alarms_of(statistics, "float"))
    lead = (
        f"{_ROLES_IN_TEXT[role]}{operand.name}: {', '.join(filter(None, [operand.type, *facts]))}"
    )
    return [Paragraph((line,)) for line in (lead, *(f"    {row}" if row else "" for row in digits))]
