"""Holds the tensors of one output without keeping them alive, and notices when they change."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from ...options import Options
from ..accelerator import Deferred, Transfers
from ..metadata import labelled
from ..readers.registry import source_of
from ..readers.weak import Reopen, weak_reference
from ..shown import ShownTensor
from ..slicing import Selection, sliced
from ..source import Source
from .checksum import Sample, start_checksum
from .copies import OperandCopies
from .handles import OutOfReach

#: How many values of one output are checked in full. Tensors beyond that are sampled.
_MOST_CHECKED = 2**22
_MOST_QUEUED_BYTES = 2**25
_CHANGED = "The tensor has changed since this output was made. Run the cell again."


@dataclass(frozen=True)
class _WeakHandle:
    reopen: Reopen
    #: Takes the part that is shown from the whole tensor.
    select: Callable[[Source], Source]
    state: Hashable
    sample: Sample | None
    checksum: int

    def open(self) -> Source | None:
        source = self.reopen()
        if source is None:
            return None
        if _state_of(source) == self.state:
            source = self.select(source)
            if start_checksum(source, self.sample, Transfers())() == self.checksum:
                return source
        raise OutOfReach(_CHANGED)


class HeldTensors:
    """Weak handles by key. With `copy`, copies as well, in case a tensor is a temporary."""

    def __init__(self, tensors: dict[str, object], options: Options, *, copy: bool) -> None:
        self._handles: dict[str, _WeakHandle] = {}
        self._copies = OperandCopies()
        self._unchecked = _MOST_CHECKED
        self.is_sliced = False
        transfers, started = Transfers(), list[Deferred[None]]()
        for number, (key, value) in enumerate(tensors.items(), 1):
            shown = value if isinstance(value, ShownTensor) else ShownTensor(value)
            started += self._start_holding(key, shown, options, copy, transfers)
            # Tensors on a device are read in batches, each of which is one transfer.
            if number == len(tensors) or not 0 < transfers.queued_bytes < _MOST_QUEUED_BYTES:
                for finish in started:
                    finish()
                started.clear()
        if self._copies.nbytes:
            self._copies.make_room()

    def __bool__(self) -> bool:
        return bool(self._handles or self._copies.nbytes)

    def __contains__(self, key: str) -> bool:
        return key in self._handles or self._copies.get(key) is not None

    def open(self, key: str) -> Source | None:
        """None once the tensor is gone. Raises `OutOfReach` if it has changed."""
        return self._copies.get(key) or self._handles[key].open()

    def drop_needless_copies(self) -> None:
        """Call it after the user's call has returned: what is alive then was no temporary."""
        for key in self._copies:
            if key in self._handles and self._handles[key].reopen() is not None:
                self._copies.drop(key)

    def _start_holding(
        self, key: str, shown: ShownTensor, options: Options, copy: bool, transfers: Transfers
    ) -> Iterator[Deferred[None]]:
        source = source_of(shown.tensor)
        if source is None:
            return
        self.is_sliced |= bool(shown.selection)
        reopen, state = weak_reference(shown.tensor, source), _state_of(source)
        select = _selector(shown.selection, options)
        part = select(source)
        if reopen is not None:
            sample = self._sample_of(part, shown, options)
            checksum = start_checksum(part, sample, transfers)

            def keep_handle() -> None:
                self._handles[key] = _WeakHandle(reopen, select, state, sample, checksum())

            yield keep_handle
        if copy:
            yield self._copies.start_adding(key, part, transfers)

    def _sample_of(self, source: Source, shown: ShownTensor, options: Options) -> Sample | None:
        """None where all the values are checked."""
        size = source.metadata.size or 0
        is_cheap = source.residence == "memory" and source.metadata.kind != "other"
        if is_cheap and size <= self._unchecked:
            self._unchecked -= size
            return None
        return Sample(source.print_style().under(options), shown.marks)


def _state_of(source: Source) -> Hashable:
    return source.metadata.shape, source.metadata.dtype, source.unavailable, source.version()


def _selector(selection: Selection, options: Options) -> Callable[[Source], Source]:
    def select(source: Source) -> Source:
        # The options name the axes of the whole tensor.
        source.metadata = labelled(source.metadata, options)
        return sliced(source, selection)

    return select if selection else lambda source: source
