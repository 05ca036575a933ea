"""All that the table of a collection needs: plain, bounded and frozen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..tensors.analysis import Analysis
from ..tensors.metadata import Metadata
from ..tensors.snapshot import TensorSnapshot
from .tree import NOWHERE, Places


@dataclass(frozen=True)
class Row:
    """One tensor."""

    #: Unique in the table, and the key by which a front end asks for the tensor.
    path: str
    metadata: Metadata
    analysis: Analysis | None = None
    #: The statistics of its ``.grad``.
    gradient_analysis: Analysis | None = None
    #: As in `Leaf`.
    role: str | None = None
    #: The path of an earlier tensor with the same memory and layout.
    same_as: str | None = None
    #: Why there are no values.
    unavailable: str | None = None
    #: The values, where there is room for them.
    digits: TensorSnapshot | None = None
    #: For labelled data such as a DataFrame, what is shown in place of digits.
    own_repr: str | None = None
    #: Whether this stores the values of an earlier row, and so is counted with that.
    is_storage: bool = False


@dataclass(frozen=True)
class PlainRow:
    """Something that is not a tensor, as short text."""

    path: str
    text: str
    nan: Places = NOWHERE
    inf: Places = NOWHERE
    #: Whether it may hold numbers that were not read.
    opaque: bool = False
    #: Its value, if it is a real number.
    number: float | None = None
    #: Its repr, where `text` is cut and there is room.
    full_text: str | None = None


class Totals(NamedTuple):
    """Counts over a part of a collection. A shared tensor's size counts at its first path."""

    tensors: int = 0
    elements: int = 0
    nbytes: int = 0
    shared: int = 0
    #: How many of the elements are a module's parameters, and how many of those are not frozen.
    parameters: int = 0
    trainable: int = 0
    #: Entries that are not tensors.
    others: int = 0
    #: How many rows have a NaN, and how many an infinity, in their values or their gradient.
    with_nan: int = 0
    with_inf: int = 0
    #: How many tensors were only sampled, and how many have values that were not read at all.
    sampled: int = 0
    unread: int = 0
    #: Arrays of records, objects or strings, which have no statistics.
    not_numeric: int = 0
    #: Other entries that may hold numbers which were not read.
    opaque: int = 0
    #: Items that were never looked at, and so are in none of the other counts.
    unvisited: int = 0


@dataclass(frozen=True)
class Gap:
    """Consecutive entries that are cut from the table."""

    totals: Totals
    #: Their path, if they are the whole of one container.
    path: str | None = None
    #: Their rows, for a front end to sort and filter, and how many entries have none.
    rows: tuple[Row | PlainRow, ...] = ()
    unsaved: int = 0


@dataclass(frozen=True)
class RowGroup:
    """Entries that fold together."""

    path: str
    #: May be empty.
    type_name: str
    totals: Totals
    entries: tuple[Entry, ...]
    #: As in `Branch`.
    settings: str = ""
    is_layer: bool = False
    #: For a list of records: the names of their fields. Its entries are the records, all of them.
    fields: tuple[str, ...] = ()


Entry = Row | PlainRow | Gap | RowGroup


@dataclass(frozen=True)
class ContainerLiteral:
    """A small container as Python writes it."""

    opening: str
    #: Each with the text that goes before it, such as ``'loss': ``.
    items: tuple[tuple[str, LiteralItem], ...]
    closing: str
    #: Whether IPython gives each item its own line when they do not fit on one.
    stacks: bool


LiteralItem = ContainerLiteral | TensorSnapshot | str


@dataclass(frozen=True)
class MoreDigits:
    """The values of listed tensors that have none under their rows."""

    by_path: tuple[tuple[str, TensorSnapshot], ...] = ()
    #: How many more such tensors there was no room for.
    left_out: int = 0


@dataclass(frozen=True)
class CollectionSnapshot:
    type_name: str
    totals: Totals
    entries: tuple[Entry, ...]
    #: The first few rows with NaN or inf, worst kind first. Each is among the entries too.
    problems: tuple[Row | PlainRow, ...] = ()
    #: How many such rows there are in all.
    problem_count: int = 0
    #: A row whose largest magnitude dwarfs those of the others. It is among the entries.
    outlier: Row | None = None
    #: What goes in brackets after the type's name.
    settings: str = ""
    #: Whether a model is in it. Its entries are then the whole tree, with nothing cut.
    has_layers: bool = False
    #: Whether this is a few tensors in plain lists, tuples and dicts, which read well as Python.
    is_small_builtin: bool = False
    #: Whether statistics were taken.
    scanned: bool = False
    #: Where the tensors are, listed or not.
    devices: tuple[str, ...] = ()
    #: The own repr of a module or other object, which the table takes the place of.
    structure: str | None = None
    more_digits: MoreDigits = MoreDigits()
    #: The whole of a small collection, which needs no table.
    literal: ContainerLiteral | None = None

    @property
    def records(self) -> RowGroup | None:
        """The only entry, if the whole collection is a list of records."""
        first = self.entries[0] if self.entries else None
        return first if isinstance(first, RowGroup) and first.fields and not first.path else None

    @cached_property
    def lines(self) -> tuple[Row | PlainRow | Gap, ...]:
        """The entries in order, with every group unfolded."""
        return tuple(unfolded(self.entries))


def unfolded(entries: tuple[Entry, ...]) -> Iterator[Row | PlainRow | Gap]:
    for entry in entries:
        if isinstance(entry, RowGroup):
            yield from unfolded(entry.entries)
        else:
            yield entry
