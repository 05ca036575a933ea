"""Identifies each tensor by its storage and layout, so that a write is seen through every alias."""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ...adapters.torch.compat import recording as compat
from ...adapters.torch.dense import storage_problem
from ...adapters.torch.spelling.data import dtype_name, type_of
from ...adapters.torch.tensor import open_tensor
from ...graphs.model import Apply, Global, Type, Value
from ...runs.events import EventStream, ExternalTensor, OpCall, Operand, ValueState
from ...runs.measure import NotRead, measure
from ...tensors.scan.moments import Moments
from ...tensors.scan.passes import scan_array
from ...tensors.scan.result import ScanRequest
from ...tensors.scan.statistics import Statistics

_IN_NUMPY = (torch.float32, torch.float64, torch.float16, torch.int64, torch.int32, torch.bool)
_WITH_A_RANGE = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
#: A model's weights are far more than its activations, so larger ones get only a range.
_LARGE_WEIGHT = 2**14
_MOST_VIEWS = _MOST_WRITES = 4096
_NOT_READ, _UNINITIALISED = NotRead(), NotRead(reason="uninitialised")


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
    #: Whether `state.statistics` are of those contents.
    is_read: bool = True


@dataclass(slots=True)
class _Storage:
    views: dict[Hashable, _View] = field(default_factory=dict)
    externals: dict[Hashable, ExternalTensor] = field(default_factory=dict)
    #: Counts the writes in place.
    version: int = 0
    #: The latest writes, and the first few with NaN or inf, since one op last filled it.
    writes: deque[_Write] = field(default_factory=lambda: deque(maxlen=_MOST_WRITES))
    bad_writes: list[_Write] = field(default_factory=list)
    #: Set from its allocation by `empty` until one op writes all of it.
    uninitialised: ExternalTensor | None = None
    unwritten_elements: int = 0

    def writes_since(self, version: int) -> list[ValueState]:
        latest = []
        for write in reversed(self.writes):
            if write.version <= version:
                break
            latest.append(write.state)
        bad = [write.state for write in self.bad_writes if write.version > version]
        return [*dict.fromkeys([*bad, *reversed(latest)])]

    def remember(self, layout: Hashable, state: ValueState, is_read: bool = True) -> ValueState:
        self.views[layout] = _View(state, self.version, is_read)
        if len(self.views) > _MOST_VIEWS:
            # The first is the base of the others.
            views = [*self.views.items()]
            self.views = dict(views[:1] + views[_MOST_VIEWS // 2 :])
        return state


class AliasTracker:
    """The current state of each tensor. It keeps no storage alive but those of named tensors."""

    def __init__(self, events: EventStream) -> None:
        self._events = events
        self._storages: dict[int, tuple[object, _Storage]] = {}
        self._externals: list[ExternalTensor] = []

    def register(self, tensor: Any, external: ExternalTensor) -> None:
        """Names a tensor from outside the run, unless it has a name already."""
        storage, layout = self._locate(tensor)
        if storage.externals.setdefault(layout, external) is external:
            self._externals.append(external)

    def externals(self) -> Iterator[tuple[ExternalTensor, Any]]:
        held = ((external, external.tensor()) for external in self._externals)
        return ((external, tensor) for external, tensor in held if tensor is not None)

    def external_of(self, tensor: Any) -> ExternalTensor | None:
        storage, layout = self._locate(tensor)
        return storage.externals.get(layout)

    def share_storage(self, first: Any, second: Any) -> bool:
        return self._locate(first)[0] is self._locate(second)[0]

    def knows(self, tensor: Any) -> bool:
        storage, layout = self._locate(tensor)
        return layout in storage.views

    def state_of(self, tensor: Any, *, read: bool = True, reread: bool = False) -> ValueState:
        """Emits an "update" if the tensor has changed since its state was made.

        Unless `read`, a changed tensor is not scanned. With `reread`, even an unchanged one is.
        """
        storage, layout = self._locate(tensor)
        view = storage.views.get(layout)
        if view is None:
            view = self._first_sight(tensor, storage, layout)
        if view.version == storage.version and not reread and (view.is_read or not read):
            return view.state
        old, writes = view.state, storage.writes_since(view.version)
        statistics = read_statistics(tensor, old.external) if read else _NOT_READ
        state = ValueState(old.value, statistics, old.external)
        self._emit_update(old, writes, Operand(state, tensor))
        return storage.remember(layout, state, read)

    def _first_sight(self, tensor: Any, storage: _Storage, layout: Hashable) -> _View:
        if layout not in storage.externals:
            self.register(tensor, ExternalTensor("constant", tensor=weakref.ref(tensor)))
        external = storage.externals[layout]
        value = Value(external.name, _type(tensor))
        storage.remember(layout, external.first_state(value, read_statistics(tensor, external)))
        view = storage.views[layout]
        if storage.writes:
            view.version = -1
        return view

    def _emit_update(self, old: ValueState, writes: Sequence[ValueState], new: Operand) -> None:
        inputs = [Operand(state, None, n, "carried") for n, state in enumerate((old, *writes))]
        expr = Apply(Global("updated"), tuple(each.state.value for each in inputs))
        call = OpCall("update", self._events.site, lambda: expr, kind="update")
        self._events.record(call, inputs, [new])

    def new_view(self, tensor: Any, hint: str, base: ValueState) -> ValueState:
        storage, layout = self._locate(tensor)
        value = Value(hint, _type(tensor))
        if storage.uninitialised and storage.unwritten_elements > 0:
            state = ValueState(value, _UNINITIALISED, storage.uninitialised)
            return storage.remember(layout, state, is_read=False)
        statistics = base.statistics
        if not _has_same_elements(tensor, base):
            statistics = read_statistics(tensor, base.external)
        return storage.remember(layout, ValueState(value, statistics, base.external))

    def allocate(self, tensor: Any, hint: str, external: ExternalTensor) -> ValueState:
        storage, layout = self._locate(tensor)
        storage.uninitialised, storage.unwritten_elements = external, tensor.numel()
        state = ValueState(Value(hint, _type(tensor)), _UNINITIALISED, external)
        return storage.remember(layout, state, is_read=False)

    def commit(self, tensor: Any, state: ValueState, *, in_place: bool, fills: bool) -> None:
        """Notes an op's output. The op `fills` the tensor if it leaves no element as it was."""
        storage, layout = self._locate(tensor)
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

    def _locate(self, tensor: Any) -> tuple[_Storage, Hashable]:
        owner = tensor
        layout: tuple[object, ...] = ()
        if _is_strided(tensor):
            owner = tensor.untyped_storage()
            layout = tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
            layout += (tensor.is_conj(), tensor.is_neg())
        key, storages = id(owner), self._storages
        if key not in storages:
            storages[key] = weakref.ref(owner, lambda _: storages.pop(key, None)), _Storage()
        return storages[key][1], layout

    def close(self) -> None:
        self._storages.clear()
        self._externals.clear()


def new_state(tensor: Any, hint: str, external: ExternalTensor | None = None) -> ValueState:
    """The state of an op's output, for `AliasTracker.commit`."""
    return ValueState(Value(hint, _type(tensor)), read_statistics(tensor), external)


def _is_strided(tensor: Any) -> bool:
    is_plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    return is_plain and tensor.layout is torch.strided and _has_storage(tensor)


def _has_storage(tensor: Any) -> bool:
    shapeless = tensor.is_nested or torch.nn.parameter.is_lazy(tensor)
    return not shapeless and compat.has_storage(tensor)


def _spans_storage(tensor: Any) -> bool:
    return not _is_strided(tensor) or tensor.nbytes >= tensor.untyped_storage().nbytes()


def _has_same_elements(view: Any, base: ValueState) -> bool:
    if not _is_strided(view) or view.is_neg() or 0 in view.stride():
        return False
    return view.numel() == base.statistics.size and dtype_name(view.dtype) == base.dtype


def _type(tensor: Any) -> Type | None:
    if _is_strided(tensor):
        return Type(dtype_name(tensor.dtype), tuple(tensor.shape))
    return type_of(tensor)


def read_statistics(tensor: Any, external: ExternalTensor | None = None) -> Statistics:
    if not _is_strided(tensor) or not tensor.is_cpu or tensor.is_neg():
        return measure(open_tensor(tensor))
    size = tensor.numel()
    if not size:
        return Statistics()
    if storage_problem(tensor) or not tensor.data_ptr():
        return measure(open_tensor(tensor))
    if (
        external
        and external.role == "weight"
        and size > _LARGE_WEIGHT
        and tensor.dtype in _WITH_A_RANGE
    ):
        low, high = map(float, torch.aminmax(tensor.detach()))
        if math.isfinite(high - low):
            return Statistics(size, Moments(size, low, high, 0, math.nan, math.nan))
    if tensor.dtype in _IN_NUMPY and (tensor.is_contiguous() or 0 not in tensor.stride()):
        return scan_array(np.from_dlpack(tensor.detach()), ScanRequest()).statistics
    return measure(open_tensor(tensor))
