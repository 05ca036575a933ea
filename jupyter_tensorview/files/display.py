"""The display of a file: the table of its tensors, its metadata, and its graph if it has one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..collections.capture import snapshot_collection
from ..collections.display.layout import lay_out_collection
from ..collections.short_repr import brief
from ..collections.snapshot import CollectionSnapshot
from ..document.line import Span
from ..document.report import Embedded, Paragraph, Report, ReportBlock, Section
from ..document.table import plain_table
from ..document.words import format_count, shortened
from ..graphs.display.graph_layout import lay_out_graph
from ..graphs.readers.registry import snapshot_graph
from ..options import Options
from .contents import FileContents
from .stored import is_read_whole, stored_tensors

if TYPE_CHECKING:
    from ..graphs.snapshot import GraphSnapshot

_MOST_FIELDS, _LONGEST_KEY, _MOST_NAMES = 200, 80, 12


@dataclass(frozen=True)
class FileSnapshot:
    name: str
    #: ``None`` if the file holds no tensor.
    table: CollectionSnapshot | None
    #: The first keys and their values as short text, and how many there are in all.
    fields: tuple[tuple[str, str], ...]
    field_count: int
    #: By subfolder.
    graphs: tuple[tuple[str, GraphSnapshot], ...]
    #: The files beside the checkpoint that are not among its entries.
    left_out: tuple[str, ...]


def snapshot_file(
    path: Path, contents: FileContents, options: Options
) -> tuple[FileSnapshot, Mapping[str, object]]:
    """The snapshot, and the tensors of its table by row key."""
    name = path.resolve().name if path.is_dir() else path.name
    found = snapshot_collection(contents.entries, _reading(contents, options), explicit=True)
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
        tuple((folder, snapshot_graph(each, options)) for folder, each in contents.graphs.items()),
        tuple(contents.left_out),
    )
    return snapshot, tensors


def _reading(contents: FileContents, options: Options) -> Options:
    """A checkpoint that is small enough is read whole, as a tensor in memory is."""
    tensors = stored_tensors(contents.entries)
    if options.stats == "auto" and is_read_whole(tensors):
        options = replace(options, stats="exact")
    if options.stats == "exact":
        # Now, so that a damaged tensor says so in its row, and does not end the scan.
        for tensor in tensors:
            if tensor._checksum and not tensor._file.has_changed():
                tensor._checksum.failure  # noqa: B018
    return options


def lay_out_file(snapshot: FileSnapshot, options: Options) -> Report:
    blocks: list[ReportBlock] = (
        [*lay_out_collection(snapshot.table, options).blocks]
        if snapshot.table
        else [Paragraph((Span(snapshot.name, "strong"), ": no tensors"))]
    )
    if snapshot.left_out:
        blocks.append(Paragraph((Span("left out: ", "faint"), listed_names(snapshot.left_out))))
    if snapshot.fields:
        blocks.append(_metadata(snapshot))
    for folder, graph in snapshot.graphs:
        title = Span(f"graph of {folder}" if folder else "graph", "faint")
        shown = Embedded(lay_out_graph(graph, options))
        blocks.append(Section((title,), (shown,), open=not folder))
    return Report(tuple(blocks))


def _metadata(snapshot: FileSnapshot) -> Section:
    rows = tuple(((Span(key, "faint"),), (text,)) for key, text in snapshot.fields)
    blocks: list[ReportBlock] = [plain_table((), rows)]
    if more := snapshot.field_count - len(rows):
        blocks.append(Paragraph((Span(f"… and {format_count(more, 'more field')}", "faint"),)))
    return Section((Span("metadata", "faint"),), tuple(blocks), open=True)


def listed_names(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = [f"and {len(names) - _MOST_NAMES:,} more"] if len(names) > _MOST_NAMES else []
    return ", ".join([*(shortened(name, _LONGEST_KEY) for name in names[:_MOST_NAMES]), *more])
