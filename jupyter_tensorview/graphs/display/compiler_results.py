"""Lays out what a compiler did: dynamo's graphs and breaks, and StableHLO."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ...document.code import source_code
from ...document.line import Span, line_of
from ...document.report import Embedded, Paragraph, Report, ReportBlock, Section
from ...document.words import format_count
from ...options import Options
from ..compiled import Explanation, GraphBreak, MlirFunction, MlirModule
from .graph_layout import lay_out_graph

#: Code is folded in parts of this many lines, and a function starts open if it is one part.
_PART = 60


def lay_out_explanation(explanation: Explanation, options: Options) -> Report:
    counts = [
        format_count(explanation.graph_count, "graph"),
        format_count(explanation.break_count, "graph break"),
    ]
    title = line_of(Span("torch.compile", "strong"), Span(" · ".join(counts), "faint"))
    blocks: list[ReportBlock] = [Paragraph(title)]
    if not explanation.graph_count:
        blocks.append(Paragraph(("Nothing was compiled: the call ran as plain Python.",)))
    blocks += _graph_breaks(explanation)
    for at, piece in enumerate(explanation.graphs):
        name, ops = Span(f"graph {at + 1}", "strong"), format_count(piece.ops, "op")
        if piece.snapshot is None:
            blocks.append(Paragraph((name, Span(f" {ops} · see .graphs[{at}]", "faint"))))
        else:
            graph = Embedded(lay_out_graph(piece.snapshot, options))
            is_alone = explanation.graph_count == 1 and not explanation.break_count
            blocks.append(Section((name, Span(f" {ops}", "faint")), (graph,), open=is_alone))
    if explanation.graph_count > len(explanation.graphs):
        more = format_count(explanation.graph_count - len(explanation.graphs), "more graph")
        blocks.append(Paragraph((Span(f"… and {more}", "faint"),)))
    return Report(tuple(blocks))


def _graph_breaks(explanation: Explanation) -> Iterator[ReportBlock]:
    """A break that recurs, as in a loop over layers, is listed once."""
    after: defaultdict[GraphBreak, list[int]] = defaultdict(list)
    for number, piece in enumerate(explanation.graphs, 1):
        if piece.ended_by:
            after[piece.ended_by].append(number)
    for cause, numbers in after.items():
        place = cause.location
        times = f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
        where = f"{place} · " if place else ""
        note = Span(f"{where}after graph {numbers[0]}{times}", "faint")
        yield Paragraph(line_of(Span("graph break:", "strong"), cause.reason, note))
        if place and place.text:
            yield source_code([(">", place.text)])
        if cause.details:
            lines = tuple(Paragraph((Span(line, "faint"),)) for line in cause.details)
            yield Section((Span("the compiler's explanation", "faint"),), lines)
    if (unlisted := explanation.break_count - sum(map(len, after.values()))) > 0:
        more = format_count(unlisted, "graph break")
        yield Paragraph((Span(f"{more} with no reason listed here", "faint"),))


def lay_out_mlir(module: MlirModule, options: Options) -> Report:
    facts = [*module.facts, format_count(module.line_count, "line")]
    title = line_of(Span(module.title, "strong"), Span(" · ".join(facts), "faint"))
    blocks: list[ReportBlock] = [Paragraph(title)]
    for at, function in enumerate(module.functions):
        blocks += _function(function, is_first=at == 0)
    shown = sum(len(function.lines) for function in module.functions)
    if shown < module.line_count:
        more = format_count(module.line_count - shown, "more line")
        blocks.append(Paragraph((Span(f"… and {more}: {module.whole} gives all", "faint"),)))
    return Report(tuple(blocks))


def _function(function: MlirFunction, is_first: bool) -> Iterator[ReportBlock]:
    lines = function.lines
    if not function.name:
        yield source_code(lines, "mlir")
        return
    parts: list[ReportBlock] = [source_code(lines[:_PART], "mlir")]
    for start in range(_PART, len(lines), _PART):
        part = lines[start : start + _PART]
        span = (Span(f"lines {start + 1:,} to {start + len(part):,}", "faint"),)
        parts.append(Section(span, (source_code(part, "mlir"),)))
    summary = (Span(function.name, "strong"), Span(f" {format_count(len(lines), 'line')}", "faint"))
    yield Section(summary, tuple(parts), open=is_first)
