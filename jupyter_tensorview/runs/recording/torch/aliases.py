"""Identifies each tensor by its storage and layout, so that a write is seen through every alias."""

from __future__ import annotations

import weakref
import zlib
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....graphs.model import Apply, Expr, Global, Value
from ....tensors.readers.torch.dense import is_on_host
from ....tensors.scan.statistics import Statistics
from ...events import EventStream, ExternalTensor, OpCall, Operand, ValueState
from ...measure import DEFERRED, NotRead
from ...weak_ids import WeakIdDict
from ..values import to_host
from .reader import LARGE, TensorReader, is_inexact, is_shared_with_numpy, is_strided, tensor_type

_MOST_VIEWS = _MOST_WRITES = 4096
_MOST_SPELLED_WRITES = 3
#: The bytes of which a checksum takes about a tenth of a second.
_MOST_SUMMED = 2**26
_UNINITIALISED = NotRead(reason="uninitialised")


@dataclass(frozen=True, slots=True)
class _Write:
    #: The version of the storage that it gave.
    version: int
    state: ValueState


@dataclass(slots=True)
class _View:
    state: ValueState
    #: The version of the storage whose contents `state` stands for.
    version: int


@dataclass(slots=True)
class _Storage:
    views: dict[Hashable, _View] = field(default_factory=dict)
    externals: dict[Hashable, ExternalTensor] = field(default_factory=dict)
    #: Counts the writes in place.
    version: int = 0
    #: The latest writes, and the first with NaN or inf, since one op last filled it.
    writes: deque[_Write] = field(default_factory=lambda: deque(maxlen=_MOST_WRITES))
    bad_writes: list[_Write] = field(default_factory=list)
    #: Set from its allocation by `empty` until one op writes all of it.
    uninitialised: ExternalTensor | None = None
    unwritten_elements: int = 0
    #: Whether an op of the run has made it.
    is_new: bool = False
    #: By layout, of the caller's tensors as a record first saw them. numpy may write to them.
    checksums: dict[Hashable, int | None] = field(default_factory=dict)
    #: For a weight that was not read, whether a finite product has shown all of it to be finite.
    was_finite: bool = False

    def writes_since(self, version: int) -> list[ValueState]:
        latest: list[ValueState] = []
        for write in reversed(self.writes):
            if write.version <= version:
                return latest[::-1]
            latest.append(write.state)
        bad = [write.state for write in self.bad_writes if write.version > version]
        return [*dict.fromkeys([*bad, *reversed(latest)])]

    def remember(self, layout: Hashable, state: ValueState) -> ValueState:
        self.views[layout] = _View(state, self.version)
        if len(self.views) > _MOST_VIEWS:
            # The first is the base of the others.
            views = [*self.views.items()]
            self.views = dict(views[:1] + views[_MOST_VIEWS // 2 :])
        return state


@dataclass(frozen=True, slots=True)
class _Update:
    old: ValueState
    writes: Sequence[ValueState]
    new: Operand


class AliasTracker:
    """The current state of each tensor. It keeps no storage alive but those of named tensors.

    The statistics of the states that it gives may be missing until `flush`.
    """

    def __init__(self, events: EventStream, reader: TensorReader) -> None:
        self._events, self._reader = events, reader
        self._storages: WeakIdDict[_Storage] = WeakIdDict()
        self._externals: list[ExternalTensor] = []
        self._found_by_path: set[ExternalTensor] = set()
        self._updates: list[_Update] = []

    def register(self, tensor: Any, external: ExternalTensor) -> None:
        """Names a tensor from outside the run. Only a module's name replaces an earlier one."""
        storage, layout = self._locate(tensor)
        known = storage.externals.setdefault(layout, external)
        if known is external:
            self._externals.append(external)
        elif known in self._found_by_path and known.value is None:
            self._found_by_path.remove(known)
            known.role, known.name, known.module = external.role, external.name, external.module

    def register_by_path(self, tensor: Any, external: ExternalTensor) -> None:
        """For a tensor that the caller holds somewhere, which may yet turn out to be a module's."""
        if self.external_of(tensor) is None:
            self.register(tensor, external)
            self._found_by_path.add(external)

    def externals(self) -> list[tuple[ExternalTensor, Any]]:
        """The tensors from outside the run that are still alive, named or not."""
        found = ((external, external.tensor()) for external in self._externals)
        return [pair for pair in found if pair[1] is not None]

    def is_from_outside(self, tensor: Any) -> bool:
        """Whether its storage is older than the run."""
        return not self._locate(tensor)[0].is_new

    def was_written(self, tensor: Any) -> bool:
        """Whether the run has made its storage, or written to it."""
        storage = self._locate(tensor)[0]
        return storage.is_new or bool(storage.version)

    def external_of(self, tensor: Any) -> ExternalTensor | None:
        storage, layout = self._locate(tensor)
        return storage.externals.get(layout)

    def share_storage(self, first: Any, second: Any) -> bool:
        return storage_of(first) is storage_of(second)

    def last_state(self, tensor: Any) -> ValueState | None:
        """The state that a tensor was last seen in, if it has been seen."""
        storage, layout = self._locate(tensor)
        view = storage.views.get(layout)
        return view.state if view else None

    def state_of(self, tensor: Any, *, read: bool = True, copy: Any = None) -> ValueState:
        """A new state, with an "update" event, if the tensor has changed since its last one.

        Unless `read`, a large tensor that has changed is not scanned. `copy` is scanned in place
        of a tensor that an op is about to overwrite.
        """
        storage, layout = self._locate(tensor)
        values = tensor if copy is None else copy
        view = storage.views.get(layout) or self._first_sight(tensor, values, read)
        old = view.state
        if view.version == storage.version and not (read and old.statistics is _UNINITIALISED):
            if read and old.statistics is DEFERRED:
                self._reader.read(old, values, range_only=_is_weight(old.external))
            return old
        state = ValueState(old.value, DEFERRED, old.external)
        if not read and storage.uninitialised and storage.unwritten_elements > 0:
            state.statistics = _UNINITIALISED
        elif read or tensor.numel() <= LARGE:
            self._reader.read(state, values)
        writes = storage.writes_since(view.version)
        self._updates.append(_Update(old, writes, Operand(state, values)))
        return storage.remember(layout, state)

    def flush(self) -> None:
        """Completes the states that were given out, and emits their updates."""
        self._reader.flush()
        updates, self._updates = self._updates, []
        for update in updates:
            self._emit(update)

    def notice_unrecorded_writes(self, tensors: Sequence[Any]) -> None:
        """Rescans tensors that numpy or a foreign kernel may have written to. Those whose
        range, NaN or inf have changed get a new state when they are next asked for."""
        checks = []
        for tensor in filter(is_inexact, tensors):
            storage, layout = self._locate(tensor)
            view = storage.views.get(layout)
            is_known = view and (view.state.statistics.exact or storage.was_finite)
            if view and view.version == storage.version and is_known:
                checks.append((storage, view, self._reader.new_state(tensor, "", range_only=True)))
        self.flush()
        for storage, view, now in checks:
            if now.statistics.exact and _has_changed(view.state, now):
                if view.state.statistics is DEFERRED:
                    view.state.statistics = Statistics(now.statistics.size)
                storage.version += 1

    def notice_numpy_writes(self, tensors: Sequence[Any]) -> None:
        """Finds any write, however small, through numpy to a tensor of the caller's."""
        for tensor in filter(is_shared_with_numpy, tensors):
            storage, layout = self._locate(tensor)
            old = storage.checksums.get(layout)
            if not storage.version and old is not None and old != _checksum(tensor):
                storage.version += 1

    def is_weight(self, tensor: Any) -> bool:
        state = self.last_state(tensor)
        return state is not None and _is_weight(state.external)

    def accept_as_finite(self, tensor: Any) -> bool:
        """Whether a matrix that gave a finite product is a weight, and so need not be read."""
        storage, layout = self._locate(tensor)
        view = storage.views.get(layout)
        external = view.state.external if view else storage.externals.get(layout)
        is_accepted = not storage.version and _is_weight(external)
        storage.was_finite |= is_accepted and _spans_storage(tensor)
        return is_accepted

    def may_change_unseen(self, tensor: Any) -> bool:
        """False for a large weight on the host that numpy cannot see, to save reading it again."""
        if tensor.numel() <= LARGE or not is_on_host(tensor) or not self.is_weight(tensor):
            return True
        return is_shared_with_numpy(tensor)

    def new_view(self, tensor: Any, hint: str, base: ValueState) -> ValueState:
        storage, layout = self._locate(tensor)
        state = ValueState(Value(hint, tensor_type(tensor)), DEFERRED, base.external)
        same = storage.views.get(layout)
        # `deepcopy` makes a storage with no op, and then sets a tensor to it.
        storage.is_new |= not (storage.views or storage.externals)
        if storage.uninitialised and storage.unwritten_elements > 0:
            state.statistics, state.external = _UNINITIALISED, storage.uninitialised
        elif same and same.version == storage.version and same.state.statistics.exact:
            state.statistics = same.state.statistics
        elif base.statistics.exact and base.is_finite and _has_same_elements(tensor, state, base):
            state.statistics = base.statistics
        elif not (storage.version or _may_wait(tensor, base.external)) or tensor.numel() <= LARGE:
            self._reader.read(state, tensor, range_only=_is_weight(base.external))
        return storage.remember(layout, state)

    def allocate(self, tensor: Any, hint: str, external: ExternalTensor) -> ValueState:
        storage, layout = self._locate(tensor)
        storage.uninitialised, storage.unwritten_elements = external, tensor.numel()
        storage.is_new |= not storage.views
        state = ValueState(Value(hint, tensor_type(tensor)), _UNINITIALISED, external)
        return storage.remember(layout, state)

    def commit(self, tensor: Any, state: ValueState, *, in_place: bool, fills: bool) -> None:
        """Notes an op's output. The op `fills` the tensor if it leaves no element as it was."""
        storage, layout = self._locate(tensor)
        storage.is_new |= not storage.views
        if in_place:
            storage.version += 1
            storage.unwritten_elements -= tensor.numel()
            if fills and _spans_storage(tensor):
                storage.writes.clear()
                storage.bad_writes, storage.uninitialised = [], None
        write = _Write(storage.version, state)
        storage.writes.append(write)
        if not state.is_finite and len(storage.bad_writes) < _MOST_WRITES:
            storage.bad_writes.append(write)
        storage.remember(layout, state)

    def touch(self, tensor: Any) -> None:
        """Notes a write that needs no line in the program."""
        self._locate(tensor)[0].version += 1

    def close(self) -> None:
        self._storages.clear()
        self._externals.clear()
        self._found_by_path.clear()
        self._updates.clear()

    def _first_sight(self, tensor: Any, values: Any, read: bool) -> _View:
        storage, layout = self._locate(tensor)
        if layout not in storage.externals:
            self.register(tensor, ExternalTensor("constant", tensor=weakref.ref(tensor)))
        external = storage.externals[layout]
        state = ValueState(Value(external.name, tensor_type(tensor)), DEFERRED, external)
        if read or not _may_wait(tensor, external):
            self._reader.read(state, values, range_only=_is_weight(external))
        if self._events.keeps_values and not _is_weight(external) and not storage.is_new:
            storage.checksums[layout] = _checksum(values)
        external.value = state.value
        # If the run has written to its storage, its contents come from those writes.
        storage.remember(layout, state)
        storage.views[layout].version = -1 if storage.writes else storage.version
        return storage.views[layout]

    def _emit(self, update: _Update) -> None:
        """An update gets a variable and a line in the program only if it explains something."""
        old, writes, state = update.old, update.writes, update.new.state
        is_unrecorded = old.statistics.exact and not state.non_finite <= old.non_finite
        if writes or is_unrecorded:
            state.value = Value(old.value.hint.rpartition(".")[2], old.value.type)
        spelled: list[Expr] = [each.value for each in writes]
        if len(spelled) > _MOST_SPELLED_WRITES:
            bad = [each.value for each in writes[1:-1] if not each.is_finite]
            spelled = [spelled[0], *bad[:1], ..., spelled[-1]]
        name = "after_writes" if writes else "after_unrecorded_write"
        expr = Apply(Global(name), (old.value, *spelled))
        inputs = [Operand(each, None, n, "carried") for n, each in enumerate((old, *writes))]
        call = OpCall("update", self._events.site, lambda: expr, kind="update")
        self._events.record(call, inputs, [update.new])

    def _locate(self, tensor: Any) -> tuple[_Storage, Hashable]:
        owner = storage_of(tensor)
        layout: tuple[object, ...] = ()
        if owner is not tensor:
            layout = tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
            layout += (tensor.is_conj(), tensor.is_neg())
        return self._storages.get(owner) or self._storages.put(owner, _Storage()), layout


def _has_changed(old: ValueState, now: ValueState) -> bool:
    ranges = {(state.statistics.min, state.statistics.max) for state in (old, now)}
    return old.non_finite != now.non_finite or (old.statistics.exact and len(ranges) > 1)


def _checksum(tensor: Any) -> int | None:
    is_cheap = is_strided(tensor) and tensor.is_cpu and tensor.nbytes <= _MOST_SUMMED
    host = to_host(tensor) if is_cheap else ""
    return None if isinstance(host, str) else zlib.crc32(host.array.tobytes())


def _may_wait(tensor: Any, external: ExternalTensor | None) -> bool:
    """Reading every large weight would take a third as long as a model's forward pass."""
    return _is_weight(external) and tensor.numel() > LARGE and is_on_host(tensor)


def storage_of(tensor: Any) -> Any:
    """What a tensor shares with its aliases: its storage, if it has one."""
    return tensor.untyped_storage() if is_strided(tensor) else tensor


def _is_weight(external: ExternalTensor | None) -> bool:
    """A model's weights are far more than its activations, so large ones get only a range."""
    return external is not None and external.role == "weight"


def _spans_storage(tensor: Any) -> bool:
    return not is_strided(tensor) or tensor.nbytes >= tensor.untyped_storage().nbytes()


def _has_same_elements(tensor: Any, view: ValueState, base: ValueState) -> bool:
    if not is_strided(tensor) or tensor.is_neg() or 0 in tensor.stride():
        return False
    return tensor.numel() == base.statistics.size and view.dtype == base.dtype
