"""A slice that the user typed, parsed and never evaluated, and a source that reads through it."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import replace
from types import EllipsisType

from .metadata import Metadata
from .source import Array, Block, Index, Source
from .style import PrintStyle

Selection = tuple[int | slice | EllipsisType, ...]

_LONGEST_TEXT = 500
_NUMBER = re.compile(r"[+-]?\d+(_\d+)*")
#: The slice alone, or pasted with its brackets and the tensor's name.
_PASTED = re.compile(r"[\w.]*\[(.*)\]|\((.*)\)", re.DOTALL)
#: The facts of a full trailer that a slice does not share with its tensor.
_OF_THE_WHOLE = re.compile("strides|contiguous|offset|view|owns|shard shape")


def parse_slice(text: str) -> Selection:
    """Reads ``0, :, 10:20``. A ValueError names the part that is wrong."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"slice: longer than {_LONGEST_TEXT} characters")
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    if pasted := _PASTED.fullmatch(text):
        text = (pasted[1] or pasted[2] or "").strip()
    selection = tuple(map(_parse_item, text.removesuffix(",").split(","))) if text else ()
    if selection.count(...) > 1:
        raise ValueError("slice: '...' may appear only once")
    return selection


def _parse_item(item: str) -> int | slice | EllipsisType:
    bounds = [bound.strip() for bound in item.split(":")]
    if bounds == ["..."]:
        return ...
    if bounds == [""] or len(bounds) > 3 or not all(map(_NUMBER.fullmatch, filter(None, bounds))):
        raise ValueError(f"slice: {item.strip()!r} is not an index, start:stop:step or '...'")
    numbers = [int(bound) if bound else None for bound in bounds]
    if numbers[2:] == [0]:
        raise ValueError(f"slice: the step of {item.strip()!r} is zero")
    return int(bounds[0]) if len(bounds) == 1 else slice(*numbers)


def sliced(source: Source, selection: Selection) -> Source:
    """The source as ``tensor[selection]``, with nothing read or copied."""
    if not selection:
        return source
    if source.unavailable or source.packed():
        raise ValueError("slice: only a dense tensor with values can be sliced here")
    return _Sliced(source, resolved(selection, source.shape))


def resolved(selection: Selection, shape: tuple[int, ...]) -> list[int | range]:
    given = [item for item in selection if not isinstance(item, EllipsisType)]
    if len(given) > len(shape):
        raise ValueError(f"slice: {len(given)} indices are too many for shape {shape}")
    gap = selection.index(...) if ... in selection else len(given)
    given[gap:gap] = [slice(None)] * (len(shape) - len(given))
    for axis, (item, length) in enumerate(zip(given, shape, strict=True)):
        # Python would move such a start to the nearest end, and so show other values in silence.
        start = item if isinstance(item, int) else item.start or None
        if start is not None and not -length <= start < length:
            raise ValueError(f"slice: index {start} is outside axis {axis}, of length {length}")
    return [range(length)[item] for item, length in zip(given, shape, strict=True)]


def _written(item: int | range, length: int) -> str:
    if isinstance(item, int):
        return str(item)
    if item == range(length):
        return ":"
    stop = "" if item.stop < 0 else item.stop
    return f"{item.start}:{stop}" if item.step == 1 else f"{item.start}:{stop}:{item.step}"


def _sliced_metadata(source: Source, items: list[int | range], strides: Index | None) -> Metadata:
    metadata = source.metadata
    kept = [(axis, item) for axis, item in enumerate(items) if isinstance(item, range)]
    written = ", ".join(map(_written, items, source.shape))
    note = f"slice [{written}] of shape {source.shape}; indices count within the slice"
    ticks = [(metadata.ticks(axis), item) for axis, item in kept]
    shape = tuple(len(item) for _, item in kept)
    nbytes = metadata.nbytes and metadata.nbytes * math.prod(shape) // math.prod(source.shape)
    memory = () if strides is None else (f"strides: {strides}",)
    details = (
        *(memory if any(fact.startswith("strides") for fact in metadata.details) else ()),
        *(fact for fact in metadata.details if not _OF_THE_WHOLE.search(fact)),
    )
    return replace(
        metadata,
        shape=shape,
        nbytes=nbytes,
        details=details,
        taken=tuple(zip(items, source.shape, strict=True)),
        notes=(*metadata.notes, note),
        axis_names=tuple(metadata.axis_name(axis) for axis, _ in kept),
        tick_labels=tuple(labels and tuple(labels[at] for at in item) for labels, item in ticks),
    )


class _Sliced(Source):
    def __init__(self, source: Source, items: list[int | range]) -> None:
        if source.strides is not None:
            pairs = zip(source.strides, items, strict=True)
            self.strides = tuple(by * item.step for by, item in pairs if isinstance(item, range))
        super().__init__(_sliced_metadata(source, items, self.strides))
        self._source, self._items = source, items
        # A slice is read through the host, block by block.
        self.residence = "memory" if source.residence == "device" else source.residence
        self.automatic_limit = source.automatic_limit

    def read(self, block: Block) -> Array:
        cuts = iter(block)
        wanted = [item if isinstance(item, int) else item[next(cuts)] for item in self._items]
        values = self._source.read(tuple(map(_forward, wanted)))
        turn = (
            0 if isinstance(at, int) else slice(None, None, at.step // abs(at.step))
            for at in wanted
        )
        return values[(*turn, ...)]

    def print_style(self) -> PrintStyle:
        return self._source.print_style()


def _forward(item: int | range) -> slice:
    """The same positions in rising order, which is all that a source must be able to read."""
    if isinstance(item, int):
        return slice(item, item + 1)
    if not item:
        return slice(0, 0)
    return slice(min(item[0], item[-1]), max(item[0], item[-1]) + 1, abs(item.step))
