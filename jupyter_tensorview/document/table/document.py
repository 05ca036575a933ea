"""The document of a table: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...tensors.display.document import TensorDocument
from ...tensors.histogram import Histogram
from ..line import Line, Span

#: How many rows that are not listed the payload of one table saves.
MOST_SAVED_ROWS = 5000


@dataclass(frozen=True)
class TableColumn:
    title: str
    #: Whether it is aligned to the right and sorts by value.
    numeric: bool = False


@dataclass(frozen=True)
class RowDetail:
    """Preformatted text that folds under a row."""

    text: str
    #: The summary of the fold. If it is empty, the row's last cell is the summary.
    label: str = ""
    open: bool = False
    in_text: bool = False


@dataclass(frozen=True)
class TableRow:
    #: The last cell of a short row spans the remaining columns. A cell that is a `Span` with an
    #: index links to that element of the row's tensor.
    cells: tuple[str | Span, ...]
    #: What the first cells sort by, where their text would mislead (``1.2 MB``).
    order: tuple[float | None, ...] = ()
    #: Free text after the last column.
    remark: str = ""
    #: The colour that marks the row. "nan" is red, which mismatches have too.
    tint: Literal["", "nan", "inf"] = ""
    #: A word in that colour beside the first cell. Text leaves it out: repeat it in the remark.
    badge: str = ""
    #: Drawn before the remark.
    histogram: Histogram | None = None
    #: The key by which a front end asks the kernel for the row's tensor.
    key: str | None = None
    #: Values to show under the row.
    digits: TensorDocument | None = None
    detail: RowDetail | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(cell if isinstance(cell, str) else cell.text for cell in self.cells)


@dataclass(frozen=True)
class TableGap:
    """A line that stands for rows that are not listed."""

    summary: Line
    #: Lays those rows out. Only the payload needs them, so that sorting and filtering see them.
    rows: Callable[[], Iterable[TableRow]] | None = None
    #: How many more entries the line stands for, which `rows` lacks.
    unsaved: int = 0
    #: What the line says in place of `summary` where it can unfold to those rows.
    fold_summary: Line = ()
    #: As for a `TableFold`.
    prefix: str = ""


@dataclass(frozen=True)
class TableFold:
    """Entries that fold under a summary."""

    summary: Line
    entries: tuple[TableEntry, ...]
    open: bool = False
    #: Text cannot fold, so it has one or the other.
    in_text: Literal["entries", "summary"] = "entries"
    #: What the first cells of its rows start with. The summary says it, so they need not.
    prefix: str = ""


TableEntry = TableRow | TableGap | TableFold


@dataclass(frozen=True)
class TableDocument:
    columns: tuple[TableColumn, ...]
    entries: tuple[TableEntry, ...]


def listed_rows(entries: Iterable[TableEntry]) -> Iterator[TableRow]:
    """The rows in order, inside folds or not."""
    for entry in entries:
        if isinstance(entry, TableFold):
            yield from listed_rows(entry.entries)
        elif isinstance(entry, TableRow):
            yield entry
