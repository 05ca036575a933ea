"""The few values that are shown as digits: all of a small tensor, the corners of a large one."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from .accelerator import Deferred, Transfers, ready
from .cells import frozen_cells
from .source import Array, Index, Source, whole
from .style import PrintStyle

#: The most values shown unless the user asks for more.
BUDGET = 1500
#: The most values shown whatever the user asks.
LIMIT = 100_000
_MOST_UNSHOWN = 20_000


@dataclass(frozen=True)
class Edges:
    """The positions kept along one axis: the first `head` and the last `tail`."""

    length: int
    head: int
    tail: int

    @staticmethod
    def of(length: int, items: int) -> Edges:
        return Edges(length, items, items) if length > 2 * items else Edges(length, length, 0)

    @property
    def count(self) -> int:
        return self.head + self.tail

    @property
    def cut(self) -> bool:
        return self.count < self.length

    @property
    def ends(self) -> list[slice]:
        head, tail = slice(0, self.head), slice(self.length - self.tail, self.length)
        return [head, tail] if self.head and self.tail else [tail if self.tail else head]

    @property
    def positions(self) -> list[int]:
        return [*range(self.head), *range(self.length - self.tail, self.length)]


@dataclass(frozen=True)
class Excerpt:
    #: A copy, with the gaps closed. Masked if the tensor is; objects and long strings are `Cell`s.
    values: Array
    edges: tuple[Edges, ...]
    #: Whether the tensor is over the threshold, even if every axis is too short to cut.
    summarised: bool = False
    #: Whether less is kept than the framework's own repr would show.
    over_budget: bool = False
    #: The length to which some cell was cut, if one was.
    cell_limit: int | None = None
    #: All the values, if edgeitems is 0: numpy then formats the one that it shows by all of them.
    unshown: Array | None = None

    @property
    def elided(self) -> bool:
        return self.values.size < math.prod(axis.length for axis in self.edges)


def take_excerpt(source: Source, style: PrintStyle) -> Excerpt:
    return start_excerpt(source, style, Transfers())()


def start_excerpt(source: Source, style: PrintStyle, transfers: Transfers) -> Deferred[Excerpt]:
    """Queues the corners, so that those of several tensors can share one transfer."""
    shape = source.shape
    summarised = math.prod(shape) > style.threshold
    if summarised and not style.edgeitems and source.metadata.spelling.dialect != "torch":
        return ready(_last_value(source))
    # An empty tensor keeps no position: its other axes may be of any length.
    items = style.edgeitems if summarised else math.prod(shape)
    edges = [Edges.of(length, items) for length in shape]
    budget = min(max(BUDGET, style.threshold, (2 * style.edgeitems) ** 2), LIMIT)
    over_budget = _count(edges) > budget
    if over_budget:
        # Well under the budget: nobody reads 1,500 values spread over dozens of slices.
        edges = _shrunk(shape, max(style.edgeitems, 1), budget // 4)
    corners = _start_corners(source, edges, transfers)

    def finish() -> Excerpt:
        values, cell_limit = frozen_cells(corners())
        return Excerpt(values, tuple(edges), summarised, over_budget, cell_limit)

    return finish


def _last_value(source: Source) -> Excerpt:
    edges = [Edges(length, 0, 1) for length in source.shape]
    values, cell_limit = frozen_cells(_start_corners(source, edges, Transfers())())
    few_numbers = source.metadata.kind != "other" and math.prod(source.shape) <= _MOST_UNSHOWN
    unshown = source.read(whole(source.shape)).copy() if few_numbers else None
    return Excerpt(values, tuple(edges), True, cell_limit=cell_limit, unshown=unshown)


def _count(edges: list[Edges]) -> int:
    return math.prod(axis.count for axis in edges)


def _shrunk(shape: Index, items: int, target: int) -> list[Edges]:
    """Edges that keep at most `target` values, given up from the leading axes first."""
    last_two = min(len(shape), 2)
    items = min(items, int(target ** (1 / last_two)) // 2)
    edges = [Edges.of(length, items) for length in shape]
    for tail in (1, 0):
        for axis, length in enumerate(shape[:-last_two]):
            if _count(edges) > target and length > 1 + tail:
                edges[axis] = Edges(length, 1, tail)
    return edges


def _start_corners(source: Source, edges: list[Edges], transfers: Transfers) -> Deferred[Array]:
    ends = [axis.ends for axis in edges]
    reads = [source.start_read(block, transfers) for block in itertools.product(*ends)]
    return lambda: _joined([read() for read in reads], ends)


def _joined(corners: list[Array], ends: list[list[slice]]) -> Array:
    """The corners, in row-major order, as one array with the gaps closed."""
    join = np.ma.concatenate if isinstance(corners[0], np.ma.MaskedArray) else np.concatenate
    for axis in reversed(range(len(ends))):
        if len(ends[axis]) == 2:
            corners = [join(corners[at : at + 2], axis) for at in range(0, len(corners), 2)]
    return corners[0]
