"""Copies of temporary operands, as in ``tv.compare(x.bfloat16(), x)``, within a budget."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from threading import Lock
from weakref import WeakValueDictionary

from ..accelerator import Deferred, Transfers, ready
from ..source import Array, ArraySource, Source, whole
from ..style import PrintStyle
from .checksum import is_dense

MOST_BYTES_PER_CALL = 64 * 10**6
MOST_BYTES_IN_ALL = 256 * 10**6


class _CopiedSource(ArraySource):
    def __init__(self, original: Source, values: Array) -> None:
        super().__init__(original.metadata, values.copy())
        self._style = original.print_style()

    def print_style(self) -> PrintStyle:
        return self._style


class OperandCopies:
    """The copies of one call. Those of the oldest calls are dropped to make room."""

    def __init__(self) -> None:
        self._sources: dict[str, _CopiedSource] = {}
        self.nbytes = 0

    def start_adding(self, key: str, source: Source, transfers: Transfers) -> Deferred[None]:
        """Copies a tensor, if it is dense, holds numbers and fits the budget."""
        size = source.metadata.size
        if not (size and source.shape and is_dense(source)) or source.metadata.kind == "other":
            return ready(None)
        reserved = _bytes_once_read(source, size)
        if self.nbytes + reserved > MOST_BYTES_PER_CALL:
            return ready(None)
        self.nbytes += reserved
        read = source.start_read(whole(source.shape), transfers)

        def finish() -> None:
            copy = self._sources[key] = _CopiedSource(source, read())
            self.nbytes += copy.values.nbytes - reserved

        return finish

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


def _bytes_once_read(source: Source, size: int) -> int:
    """What is read may be wider than what is stored: bfloat16 arrives as float32."""
    if source.residence == "device":  # an upper bound, since a trial read would be a transfer
        narrowest = {"float": 4, "complex": 8}.get(source.metadata.kind, 1)
        return max(source.metadata.nbytes or 0, size * narrowest)
    return size * source.read((slice(0, 1),) * len(source.shape)).itemsize


_serials = count()
_calls: WeakValueDictionary[int, OperandCopies] = WeakValueDictionary()
_calls_lock = Lock()
