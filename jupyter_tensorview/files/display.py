"""The display of a file: the table of its tensors, its metadata, and its graph if it has one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..collections.capture import snapshot_collection
from ..collections.display.layout import lay_out_collection
from ..collections.short_repr import brief
from ..collections.snapshot import CollectionSnapshot
from ..document.line import Span
from ..document.report import Embedded, Paragraph, PlainTable, Report, ReportBlock, Section
from ..document.words import format_count, shortened
from ..graphs.display.graph_layout import lay_out_graph
from ..graphs.readers.registry import snapshot_graph
from ..options import Options
from .stored import FileContents

if TYPE_CHECKING:
    from ..graphs.snapshot import GraphSnapshot

_MOST_FIELDS, _LONGEST_KEY = 200, 80


@dataclass(frozen=True)
class FileSnapshot:
    name: str
    #: ``None`` if the file holds no tensor.
    table: CollectionSnapshot | None
    #: The first keys and their values as short text, and how many there are in all.
    fields: tuple[tuple[str, str], ...]
    field_count: int
    graph: GraphSnapshot | None


def snapshot_file(
    path: Path, contents: FileContents, options: Options
) -> tuple[FileSnapshot, Mapping[str, object]]:
    """The snapshot, and the tensors of its table by row key."""
    name = path.resolve().name if path.is_dir() else path.name
    found = snapshot_collection(contents.entries, options, explicit=True)
    table, tensors = found or (None, {})
    # With no tensor there is no table, so the other entries are listed with the metadata.
    fields = [*contents.metadata.items(), *(() if found else contents.entries.items())]
    snapshot = FileSnapshot(
        name,
        table and replace(table, type_name=name),
        tuple(
            (shortened(str(key), _LONGEST_KEY), brief(value))
            for key, value in fields[:_MOST_FIELDS]
        ),
        len(fields),
        None if contents.graph is None else snapshot_graph(contents.graph, options),
    )
    return snapshot, tensors


def lay_out_file(snapshot: FileSnapshot, options: Options) -> Report:
    blocks: list[ReportBlock] = [
        Embedded(lay_out_collection(snapshot.table, options))
        if snapshot.table
        else Paragraph((Span(snapshot.name, "strong"), ": no tensors"))
    ]
    if snapshot.fields:
        blocks.append(_metadata(snapshot))
    if snapshot.graph:
        graph = Embedded(lay_out_graph(snapshot.graph, options))
        blocks.append(Section((Span("graph", "faint"),), (graph,), open=True))
    return Report(tuple(blocks))


def _metadata(snapshot: FileSnapshot) -> Section:
    rows = tuple(((Span(key, "faint"),), (text,)) for key, text in snapshot.fields)
    blocks: list[ReportBlock] = [PlainTable((), rows)]
    if more := snapshot.field_count - len(rows):
        blocks.append(Paragraph((Span(f"… and {format_count(more, 'more field')}", "faint"),)))
    return Section((Span("metadata", "faint"),), tuple(blocks), open=True)
