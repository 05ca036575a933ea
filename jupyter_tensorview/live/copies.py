"""Copies of temporary operands, as in ``tv.compare(x.bfloat16(), x)``, within a budget."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from threading import Lock
from weakref import WeakValueDictionary

from ..tensors.source import Array, Block, Source, cut, whole
from ..tensors.style import PrintStyle
from .checksum import is_dense

MOST_BYTES_PER_CALL = 64 * 10**6
MOST_BYTES_IN_ALL = 256 * 10**6


class _CopiedSource(Source):
    def __init__(self, original: Source) -> None:
        super().__init__(original.metadata)
        self.values = original.read(whole(original.shape)).copy()
        self._style = original.print_style()

    def read(self, block: Block) -> Array:
        return cut(self.values, block)

    def print_style(self) -> PrintStyle:
        return self._style


class OperandCopies:
    """The copies of one call. Those of the oldest calls are dropped to make room."""

    def __init__(self) -> None:
        self._sources: dict[str, _CopiedSource] = {}
        self.nbytes = 0

    def add(self, key: str, source: Source) -> None:
        """Copies a tensor, if it is dense, holds numbers and fits the budget."""
        size = source.metadata.size
        if not (size and source.shape and is_dense(source)) or source.metadata.kind == "other":
            return
        # What is read may be wider than what is stored: bfloat16 arrives as float32.
        nbytes = size * source.read((slice(0, 1),) * len(source.shape)).itemsize
        if self.nbytes + nbytes <= MOST_BYTES_PER_CALL:
            self._sources[key] = _CopiedSource(source)
            self.nbytes += nbytes

    def get(self, key: str) -> Source | None:
        return self._sources.get(key)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._sources))

    def drop(self, key: str) -> None:
        if source := self._sources.pop(key, None):
            self.nbytes -= source.values.nbytes

    def make_room(self) -> None:
        """Counts these copies against the budget of all calls."""
        with _calls_lock:
            _calls[next(_serials)] = self
            room = MOST_BYTES_IN_ALL
            for call in reversed(list(_calls.values())):
                room -= call.nbytes
                if room < 0:
                    call._sources, call.nbytes = {}, 0


_serials = count()
_calls: WeakValueDictionary[int, OperandCopies] = WeakValueDictionary()
_calls_lock = Lock()
