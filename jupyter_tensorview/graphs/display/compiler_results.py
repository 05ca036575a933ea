"""Reports what a compiler did: dynamo's graphs and breaks, and StableHLO."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import dedent
from typing import Any

from ...document.code import source_code
from ...document.line import Span, line_of
from ...document.report import Embedded, Paragraph, Report, ReportBlock, Section
from ...document.words import format_count
from ...options import Options
from ..model import Location
from ..readers.registry import snapshot_graph
from .graph_layout import lay_out_graph

#: Graphs are printed until they hold this many ops, and listed up to this number.
_MOST_PRINTED_OPS, _MOST_PRINTED, _MOST_LISTED = 1500, 20, 100
_MOST_DETAILS, _MOST_LINES, _LONGEST_LINE = 12, 800, 400
#: Code is folded in parts of this many lines.
_PART = 60
_FUNCTION = re.compile(r'\s*func\.func (?:\w+ )?(@"[^"]*"|@[^(]+)')
#: A location is an alias or a quoted name. Exported text has one on every op and argument.
_LOCATION = re.compile(r' loc\((?:#loc\d*|unknown|"(?:[^"\\]|\\.)*"(?:\(#loc\d*\))?)\)')


def explanation_report(result: Any, options: Options) -> Report:
    """For the result of ``torch._dynamo.explain``."""
    count, breaks = len(result.graphs), max(result.graph_break_count, len(result.break_reasons), 0)
    facts = format_count(count, "graph"), format_count(breaks, "graph break")
    blocks: list[ReportBlock] = [_title("torch.compile", *facts)]
    if not count:
        blocks.append(Paragraph(("Nothing was compiled: the call ran as plain Python.",)))
    blocks += _graph_breaks(result.graphs[:_MOST_LISTED], breaks)
    printed = 0
    for at, module in enumerate(result.graphs[:_MOST_LISTED]):
        ops = sum(node.op.startswith("call") for node in module.graph.nodes)
        name, size = Span(f"graph {at + 1}", "strong"), f" {format_count(ops, 'op')}"
        if at == 0 or (at < _MOST_PRINTED and printed + ops <= _MOST_PRINTED_OPS):
            printed += ops
            graph = Embedded(lay_out_graph(snapshot_graph(module, options), options))
            blocks.append(Section((name, Span(size, "faint")), (graph,), count == 1 and not breaks))
        else:
            blocks.append(Paragraph((name, Span(f"{size} · see .graphs[{at}]", "faint"))))
    if count > _MOST_LISTED:
        blocks.append(_remark(f"… and {format_count(count - _MOST_LISTED, 'more graph')}"))
    return Report(tuple(blocks))


def _graph_breaks(graphs: Sequence[Any], count: int) -> Iterator[ReportBlock]:
    """A break that recurs, as in a loop over layers, is listed once."""
    after: defaultdict[tuple[str, Location | None], list[int]] = defaultdict(list)
    for number, cause in enumerate((graph.compile_subgraph_reason for graph in graphs), 1):
        if cause.graph_break:
            frame = cause.user_stack[-1] if cause.user_stack else None
            place = frame and Location(frame.filename, frame.lineno or 0, frame.line or "")
            after[cause.reason, place and place.shortened()].append(number)
    for (text, place), numbers in after.items():
        lines = [line.strip()[:_LONGEST_LINE] for line in text.splitlines() if line.strip()]
        reason, *details = lines[: 1 + _MOST_DETAILS] or [""]
        times = f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
        where = f"{place} · " if place else ""
        note = Span(f"{where}after graph {numbers[0]}{times}", "faint")
        yield Paragraph(line_of(Span("graph break:", "strong"), reason, note))
        if place and place.text:
            yield source_code([(">", place.text)])
        if details:
            yield Section((Span("the compiler's explanation", "faint"),), (*map(_remark, details),))
    if (unlisted := count - sum(map(len, after.values()))) > 0:
        yield _remark(f"{format_count(unlisted, 'graph break')} with no reason listed here")


def stablehlo_report(obj: Any) -> Report:
    """The start of a lowered or exported function's text, without its debug locations."""
    if type(obj).__name__ == "Lowered":
        text, getter, heading = obj.as_text(), ".as_text()", ["Lowered", "StableHLO"]
    else:
        text, getter = obj.mlir_module(), ".mlir_module()"
        heading = [f"Exported {obj.fun_name}", "StableHLO", f"for {', '.join(obj.platforms)}"]
    lines = [line for line in text.split("\n") if line.startswith("  ")]
    functions: list[tuple[str, list[str]]] = []
    for line in lines[:_MOST_LINES]:
        if (found := _FUNCTION.match(line)) or not functions:
            functions.append((found[1] if found else "", []))
        functions[-1][1].append(_LOCATION.sub("", line[: 10 * _LONGEST_LINE]))
    blocks: list[ReportBlock] = [_title(*heading, format_count(len(lines), "line"))]
    for at, (name, body) in enumerate(functions):
        blocks.append(_function(name, dedent("\n".join(body)).split("\n"), is_open=at == 0))
    if len(lines) > _MOST_LINES:
        more = format_count(len(lines) - _MOST_LINES, "more line")
        blocks.append(_remark(f"… and {more}: {getter} gives all"))
    return Report(tuple(blocks))


def _function(name: str, lines: Sequence[str], is_open: bool) -> ReportBlock:
    """What stands outside the functions, such as a device mesh, has no name."""
    if not name:
        return source_code(lines, "mlir")
    parts: list[ReportBlock] = [source_code(lines[:_PART], "mlir")]
    for start in range(_PART, len(lines), _PART):
        part = lines[start : start + _PART]
        span = (Span(f"lines {start + 1:,} to {start + len(part):,}", "faint"),)
        parts.append(Section(span, (source_code(part, "mlir"),)))
    summary = (Span(name, "strong"), Span(f" {format_count(len(lines), 'line')}", "faint"))
    return Section(summary, tuple(parts), is_open)


def _title(title: str, *facts: str) -> Paragraph:
    return Paragraph(line_of(Span(title, "strong"), Span(" · ".join(facts), "faint")))


def _remark(text: str) -> Paragraph:
    return Paragraph((Span(text, "faint"),))
