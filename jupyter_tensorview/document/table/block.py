"""The table as a block of a report."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ..payload import Json, present
from ..report import ReportBlock
from .document import Cell, TableColumn, TableDocument, TableEntry, TableRow
from .narrowing import narrowed_table
from .table_html import table_html
from .table_payload import table_payload
from .table_text import table_lines


@dataclass(frozen=True)
class Table(TableDocument, ReportBlock):
    #: The key of the part that answers the filter box, if the kernel has rows that this lacks.
    search: str | None = None
    #: False for rows whose order is their meaning. Without `search` they have no filter either.
    sortable: bool = True

    def text_lines(self) -> Iterator[str]:
        return iter(table_lines(self))

    def to_html(self) -> Markup:
        return table_html(self)

    def to_json(self) -> Json:
        controls = present(search=self.search, unsorted=not self.sortable)
        return {"type": "rows", "table": table_payload(self) | controls}

    def narrowed(self, width: int) -> Table:
        return narrowed_table(self, width)


def part_payload(entries: Iterable[TableEntry] = (), blocks: Iterable[ReportBlock] = ()) -> Json:
    """The kernel's answer for the `fetch` of a row, or for the `search` of a table."""
    rows = table_payload(TableDocument((), tuple(entries)))
    return {"rows": rows, "blocks": [block.to_json() for block in blocks]}


def plain_table(
    headings: Sequence[str], rows: Iterable[Sequence[Cell]], numeric: Container[int] = ()
) -> Table:
    """A table of cells alone. `headings` may be empty; `numeric` has positions of columns."""
    entries = tuple(TableRow(tuple(cells)) for cells in rows)
    titles = headings or [""] * max((len(row.cells) for row in entries), default=1)
    columns = (TableColumn(title, at in numeric) for at, title in enumerate(titles))
    return Table(tuple(columns), entries)
