"""Knows each tensor by its storage and layout, so that aliases share what is known of them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ...adapters.torch.compat import recording as compat
from ...adapters.torch.dense import storage_problem
from ...adapters.torch.spelling.data import dtype_name, type_of
from ...adapters.torch.tensor import open_tensor
from ...graphs.model import Type, Value
from ...runs.reading import UNINITIALISED, Reading, read_array, take_reading
from ...runs.records import ExternalTensor, Fault, Flaw, ValueState, foremost, outside

_IN_NUMPY = (torch.float32, torch.float64, torch.float16, torch.int64, torch.int32, torch.bool)
_WITH_A_RANGE = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
#: A model's weights are far more than its activations, so larger ones get only a quick look.
_LARGE_WEIGHT = 2**14
_MOST_VIEWS = 4096
#: The version of a datum that is to be read again before it is used.
_STALE = -1


@dataclass(slots=True)
class _Storage:
    #: The datum of each layout, and the version that it was read at.
    views: dict[Hashable, tuple[ValueState, int]] = field(default_factory=dict)
    homes: dict[Hashable, ExternalTensor] = field(default_factory=dict)
    version: int = 0
    origins: dict[Flaw, Fault] = field(default_factory=dict)
    #: Set from its allocation by `empty` until one op writes all of it.
    garbage: ExternalTensor | None = None
    unwritten: int = 0


class Memory:
    """It keeps no storage alive but those that have a name outside the run."""

    def __init__(self) -> None:
        self._storages: dict[int, tuple[object, _Storage]] = {}
        self._homes: list[ExternalTensor] = []

    def name(self, tensor: Any, home: ExternalTensor) -> None:
        """The first name of a tensor holds."""
        storage, layout = self._locate(tensor)
        if storage.homes.setdefault(layout, home) is home:
            self._homes.append(home)

    def from_outside(self) -> Iterator[tuple[ExternalTensor, Any]]:
        held = ((home, home.tensor()) for home in self._homes)
        return ((home, tensor) for home, tensor in held if tensor is not None)

    def home_of(self, tensor: Any) -> ExternalTensor | None:
        storage, layout = self._locate(tensor)
        return storage.homes.get(layout)

    def shares(self, first: Any, second: Any) -> bool:
        return self._locate(first)[0] is self._locate(second)[0]

    def knows(self, tensor: Any) -> bool:
        storage, layout = self._locate(tensor)
        return layout in storage.views

    def find(self, tensor: Any, *, current: bool = True, again: bool = False) -> ValueState:
        """Unless `current`, its reading may be from before a write. With `again`, it is new."""
        storage, layout = self._locate(tensor)
        datum, version = storage.views.get(layout, (None, _STALE))
        if datum is not None and not again and (version == storage.version or not current):
            return datum
        if datum is not None:
            datum = ValueState(
                datum.value, read(tensor, datum.home), datum.home, dict(datum.origins)
            )
        else:
            if layout not in storage.homes:
                self.name(tensor, ExternalTensor("constant", tensor=weakref.ref(tensor)))
            home = storage.homes[layout]
            datum = outside(Value(home.name, _type(tensor)), read(tensor, home), home)
        _inherit(datum, storage)
        return _remember(datum, storage, layout, storage.version)

    def view(self, tensor: Any, hint: str, base: ValueState) -> ValueState:
        storage, layout = self._locate(tensor)
        value = Value(hint, _type(tensor))
        if storage.garbage and storage.unwritten > 0:
            return _remember(
                ValueState(value, UNINITIALISED, storage.garbage), storage, layout, _STALE
            )
        reading = base.reading
        if storage.version or not _has_same_elements(tensor, base):
            reading = read(tensor, base.home)
        datum = ValueState(value, reading, base.home, dict(base.origins))
        _inherit(datum, storage)
        return _remember(datum, storage, layout, storage.version)

    def allocate(self, tensor: Any, hint: str, garbage: ExternalTensor) -> ValueState:
        storage, layout = self._locate(tensor)
        storage.garbage, storage.unwritten = garbage, tensor.numel()
        datum = ValueState(Value(hint, _type(tensor)), UNINITIALISED, garbage)
        return _remember(datum, storage, layout, _STALE)

    def commit(self, tensor: Any, datum: ValueState, *, in_place: bool, fills: bool) -> None:
        """Notes an op's output. It `fills` a tensor if it leaves no element as it was."""
        storage, layout = self._locate(tensor)
        if in_place:
            storage.version += 1
            storage.unwritten -= tensor.numel()
            if fills and _spans_storage(tensor):
                storage.origins, storage.garbage = {}, None
        for flaw, fault in datum.origins.items():
            storage.origins[flaw] = foremost([storage.origins.get(flaw), fault]) or fault
        _remember(datum, storage, layout, storage.version)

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
        self._homes.clear()


def fresh(tensor: Any, hint: str, home: ExternalTensor | None = None) -> ValueState:
    """The datum of an op's output, which `Memory.commit` takes once its origins are known."""
    return ValueState(Value(hint, _type(tensor)), read(tensor), home)


def _remember(datum: ValueState, storage: _Storage, layout: Hashable, version: int) -> ValueState:
    views = storage.views
    views[layout] = datum, version
    if len(views) > _MOST_VIEWS:
        # The first is the tensor that the others are windows on.
        storage.views = dict([*views.items()][:1] + [*views.items()][_MOST_VIEWS // 2 :])
    return datum


def _inherit(datum: ValueState, storage: _Storage) -> None:
    origins = {**datum.origins, **storage.origins}
    datum.origins = {flaw: fault for flaw, fault in origins.items() if datum.has(flaw)}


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
    return view.numel() == base.reading.size and dtype_name(view.dtype) == base.dtype


def _type(tensor: Any) -> Type | None:
    if _is_strided(tensor):
        return Type(dtype_name(tensor.dtype), tuple(tensor.shape))
    return type_of(tensor)


def read(tensor: Any, home: ExternalTensor | None = None) -> Reading:
    if not _is_strided(tensor) or not tensor.is_cpu or tensor.is_neg():
        return take_reading(open_tensor(tensor))
    size = tensor.numel()
    if not size:
        return Reading()
    if storage_problem(tensor) or not tensor.data_ptr():
        return take_reading(open_tensor(tensor))
    if home and home.role == "weight" and size > _LARGE_WEIGHT and tensor.dtype in _WITH_A_RANGE:
        low, high = map(float, torch.aminmax(tensor.detach()))
        if math.isfinite(high - low):
            return Reading(size, low, high)
    if tensor.dtype in _IN_NUMPY and (tensor.is_contiguous() or 0 not in tensor.stride()):
        return read_array(np.from_dlpack(tensor.detach()))
    return take_reading(open_tensor(tensor))
