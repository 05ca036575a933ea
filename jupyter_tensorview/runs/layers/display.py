"""Lays out the figures of each layer as one table that sorts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...document.line import Span
from ...document.report import Headline, Paragraph, Report
from ...document.table import Table, TableColumn, TableEntry, TableGap, TableRow
from ...document.words import format_bytes, format_count
from ...graphs.lines import type_text
from ...graphs.model import Type
from ...options import Options
from .model import Layer, LayerNode, layers_by_path
from .places import short_label

#: The rest are saved in the payload, where sorting and filtering find them.
_LISTED_ROWS = 40
_MOST_NAMED_OPS = 8
_COLUMNS = (
    TableColumn("layer"),
    TableColumn("class", priority=1),
    TableColumn("output", priority=2),
    TableColumn("parameters", numeric=True),
    TableColumn("FLOPs", numeric=True),
    TableColumn("bytes", numeric=True, priority=0),
    TableColumn("time", numeric=True),
    TableColumn("own time", numeric=True),
)


def faint_line(text: str) -> Paragraph:
    return Paragraph((Span(text, "faint"),))


def format_figure(count: int, units: str = "kMGTPE") -> str:
    """
    >>> format_figure(768), format_figure(38_597_376), format_figure(70_553_706_496, "kMBT")
    ('768', '38.6M', '70.6B')
    """
    size, unit = float(count), ""
    for larger in units:
        if size >= 999.5:
            size, unit = size / 1000, larger
    return f"{size:.3g}{unit}"


def format_parameters(count: int) -> str:
    return format_figure(count, "kMBT") if count else ""


def format_flops(count: int, is_partial: bool) -> str:
    if is_partial:
        return f"≥ {format_figure(count)}" if count else "?"
    return format_figure(count) if count else ""


def format_costs(whole: Layer) -> list[str]:
    """``124M parameters`` and ``32.2G FLOPs``, where there are any."""
    phrases = [f"{format_parameters(whole.parameters)} parameters"] if whole.parameters else []
    if whole.flops:
        phrases.append(f"{format_flops(whole.flops, bool(whole.uncounted))} FLOPs")
    return phrases


def uncounted_note(whole: Layer) -> str:
    names = [short_label(op) for op in whole.uncounted[:_MOST_NAMED_OPS]]
    if len(whole.uncounted) > len(names):
        names.append(format_count(len(whole.uncounted) - len(names), "other op"))
    return f"Heavy ops whose FLOPs are not counted: {', '.join(names)}." if names else ""


def lay_out_layers(root: LayerNode, options: Options) -> Report:
    layers = layers_by_path(root)
    in_children: dict[str, float] = defaultdict(float)
    for node in root.walk():
        in_children[node.layer.path] += sum(child.layer.seconds for child in node.children)
    own = {path: max(each.seconds - in_children[path], 0.0) for path, each in layers.items()}
    rows = [_row(layer, own[path]) for path, layer in layers.items()]
    whole, slowest = root.layer, max(own, key=own.__getitem__)
    facts = [format_count(max(len(rows) - 1, 1), "layer"), *format_costs(whole)]
    if whole.seconds:
        facts.append(_format_seconds(whole.seconds))
    said = f": {', '.join(facts)}" + (
        f". The slowest is {short_label(slowest)}." if slowest else ""
    )
    notes = ["Own time leaves out a layer's children; the other costs include them."]
    return Report(
        (
            Headline((Span(short_label(whole.class_name), "strong"), said)),
            Table(_COLUMNS, _bounded(rows, max(options.threshold or 0, _LISTED_ROWS))),
            *(faint_line(note) for note in (*notes, uncounted_note(whole)) if note),
        )
    )


def _bounded(rows: Sequence[TableRow], most: int) -> tuple[TableEntry, ...]:
    if len(rows) <= most:
        return tuple(rows)
    summary = (Span(f"… {format_count(len(rows) - most, 'more layer')}", "faint"),)
    return *rows[:most], TableGap(summary, lambda: rows[most:])


def _row(layer: Layer, own_seconds: float) -> TableRow:
    output = type_text(Type(layer.dtype, layer.shape)) if layer.dtype else ""
    cells = (
        short_label(layer.path) or "(whole)",
        Span(short_label(layer.class_name), "faint"),
        short_label(output),
        format_parameters(layer.parameters),
        format_flops(layer.flops, bool(layer.uncounted)),
        format_bytes(layer.bytes) if layer.bytes else "",
        _format_seconds(layer.seconds),
        _format_seconds(own_seconds),
    )
    figures = layer.parameters, layer.flops, layer.bytes, layer.seconds, own_seconds
    remark = f"{layer.calls:,} calls" if layer.calls > 1 else ""
    return TableRow(cells, (None, None, None, *figures), remark)


def _format_seconds(seconds: float) -> str:
    """Always in milliseconds, so that a column compares at a glance."""
    return f"{seconds * 1000:,.2f} ms" if seconds else ""
