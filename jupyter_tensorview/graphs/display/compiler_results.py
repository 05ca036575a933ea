"""Lays out what a compiler did: dynamo's graphs and breaks, and StableHLO."""

from __future__ import annotations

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
_OPEN_GRAPHS = 6


def lay_out_explanation(explanation: Explanation, options: Options) -> Report:
    counts = [
        format_count(explanation.graph_count, "graph"),
        format_count(explanation.break_count, "graph break"),
    ]
    title = line_of(Span("torch.compile", "strong"), Span(" · ".join(counts), "faint"))
    blocks: list[ReportBlock] = [Paragraph(title)]
    for at, piece in enumerate(explanation.graphs):
        summary = (Span(f"graph {at + 1}", "strong"),)
        if piece.snapshot is None:
            blocks.append(
                Paragraph(
                    (
                        *summary,
                        Span(f" {format_count(piece.ops, 'op')} · see .graphs[{at}]", "faint"),
                    )
                )
            )
        else:
            graph = Embedded(lay_out_graph(piece.snapshot, options))
            blocks.append(Section(summary, (graph,), open=at < _OPEN_GRAPHS))
        if piece.ended_by:
            blocks += _graph_break(piece.ended_by)
    if explanation.graph_count > len(explanation.graphs):
        more = format_count(explanation.graph_count - len(explanation.graphs), "more graph")
        blocks.append(Paragraph((Span(f"… and {more}", "faint"),)))
    return Report(tuple(blocks))


def _graph_break(cause: GraphBreak) -> Iterator[ReportBlock]:
    place = cause.location
    yield Paragraph(
        line_of(
            Span("graph break:", "strong"),
            cause.reason,
            Span(str(place), "faint") if place else None,
        )
    )
    if place and place.text:
        yield source_code([(">", place.text)])
    if cause.details:
        lines = tuple(Paragraph((Span(line, "faint"),)) for line in cause.details)
        yield Section((Span("the compiler's explanation", "faint"),), lines)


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
