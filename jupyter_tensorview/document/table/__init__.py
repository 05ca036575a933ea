"""The one table: plain rows, groups that fold, and trees. It sorts and filters in a browser."""

from .block import Table, part_payload, plain_table
from .document import (
    Cell,
    RowDetail,
    TableColumn,
    TableEntry,
    TableFold,
    TableGap,
    TableRow,
)

__all__ = [
    "Cell",
    "RowDetail",
    "Table",
    "TableColumn",
    "TableEntry",
    "TableFold",
    "TableGap",
    "TableRow",
    "part_payload",
    "plain_table",
]
