"""The document of a table: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from ..base import Document
from ..line import Line, Span
from ..report import ReportBlock

#: How many rows that are not listed the payload of one table saves.
MOST_SAVED_ROWS = 5000

Cell = str | Span | Line


def cell_line(cell: Cell) -> Line:
    return cell if isinstance(cell, tuple) else (cell,)


def cell_text(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return "".join(map(cell_text, cell))
    return cell if isinstance(cell, str) else cell.text


class BinCounts(Protocol):
    """A histogram: its bins, and how many values lie below and above them."""

    @property
    def counts(self) -> tuple[int, ...]: ...
    @property
    def below(self) -> int: ...
    @property
    def above(self) -> int: ...


@dataclass(frozen=True)
class TableColumn:
    #: A table whose titles are all empty has no heading.
    title: str
    #: Whether it is aligned to the right and sorts by value.
    numeric: bool = False
    #: Where there is no room, columns are dropped from the lowest priority up. None is never.
    priority: int | None = None
    #: Whether its long cells wrap, to leave room for the other columns.
    wraps: bool = False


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
    cells: tuple[Cell, ...]
    #: What the first cells sort by, where their text is rounded or has a unit (``1.2 MB``).
    order: tuple[float | None, ...] = ()
    #: Free text after the last column.
    remark: str = ""
    #: The colour that marks the row. "nan" is red, which mismatches have too.
    tint: Literal["", "nan", "inf"] = ""
    #: A word in that colour beside the first cell. Text leaves it out: repeat it in the remark.
    badge: str = ""
    #: Drawn before the remark.
    histogram: BinCounts | None = None
    #: The key by which a front end asks the kernel for the row's tensor.
    key: str | None = None
    #: Code that gives that tensor, such as ``run["h.0"]``. It stands above it, to be copied.
    key_label: str = ""
    #: Values to show under the row.
    digits: Document | None = None
    detail: RowDetail | None = None
    #: The rows under it in a tree. They have the same columns.
    children: tuple[TableEntry, ...] = ()
    #: Blocks that it opens to, above its children. They may be a table with other columns.
    blocks: tuple[ReportBlock, ...] = ()
    #: Whether its children and blocks start on show. Text has them only if they do.
    open: bool = False
    #: What stands in the place of the first cell in a tree. Sorted and filtered rows have the cell.
    label: str = ""
    #: Whether it only sums up other rows of the table, so that sorting and filtering leave it out.
    is_summary: bool = False
    #: The key of the part that the kernel gives, as more children and blocks, when the row opens.
    fetch: str | None = None

    @property
    def unfolds(self) -> bool:
        """Whether the static output has anything under it."""
        return bool(self.blocks) or any(map(is_static, self.children))

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(map(cell_text, self.cells))


@dataclass(frozen=True)
class TableGap:
    """A line that stands for rows that are not listed."""

    #: If it is empty, only the interactive view has the line.
    summary: Line
    #: Lays those rows out. Only the payload needs them, so that sorting and filtering see them.
    rows: Callable[[], Iterable[TableRow]] | None = None
    #: How many more entries the line stands for, which `rows` lacks.
    unsaved: int = 0
    #: What the line says in place of `summary` where it can unfold to those rows.
    fold_summary: Line = ()
    #: As for a `TableFold`.
    prefix: str = ""
    #: Whether a browser puts the rows in the place of the line, with no fold around them.
    unfolds: bool = False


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
    """What the writers of a table read."""

    columns: tuple[TableColumn, ...]
    entries: tuple[TableEntry, ...]

    @property
    def has_heading(self) -> bool:
        return any(column.title for column in self.columns)

    @property
    def expendable(self) -> list[int]:
        """The positions of the columns that may be dropped, the least needed first."""
        ranks = {at: c.priority for at, c in enumerate(self.columns) if c.priority is not None}
        return sorted(ranks, key=ranks.__getitem__)


def is_static(entry: TableEntry) -> bool:
    return not isinstance(entry, TableGap) or bool(entry.summary)


def listed_rows(entries: Iterable[TableEntry]) -> Iterator[TableRow]:
    """The rows in order, inside folds and other rows or not."""
    for entry in entries:
        if isinstance(entry, TableFold):
            yield from listed_rows(entry.entries)
        elif isinstance(entry, TableRow):
            yield entry
            yield from listed_rows(entry.children)
