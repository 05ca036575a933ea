"""Takes the statistics of a run's tensors: at once on the host, and together on a device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from ....compat.torch import recording as compat
from ....graphs.model import Type, Value
from ....graphs.readers.torch_spelling.data import dtype_name, type_of
from ....tensors.readers.torch.accelerator import capture_problem, wait_for_copies_to
from ....tensors.readers.torch.dense import is_on_host, storage_problem
from ....tensors.readers.torch.tensor import open_tensor
from ....tensors.scan.moments import Moments
from ....tensors.scan.passes import scan_array
from ....tensors.scan.statistics import Statistics
from ...events import ExternalTensor, ValueState
from ...measure import REQUEST, NotRead, measure, measure_many

#: A tensor of more elements is read only as far as it must be.
LARGE = 2**14
#: A weight of more elements gets only its range.
_SHORT = 2**8
_PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter)
_IN_NUMPY = (torch.float32, torch.float64, torch.float16, torch.int64, torch.int32, torch.bool)
_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
#: Up to this many elements may be copied, to lay them out flat in float32.
_MOST_CONVERTED = 2**25
#: Within these magnitudes, and up to this length, a float32 sum of squares keeps its digits.
_SAFE_TO_SQUARE, _LONGEST_DOT = (1e-12, 1e15), 2**19
_AFTER_FAILURE = NotRead(reason="the device has failed")


class TensorReader:
    """`read` the tensors of one op, and then `flush`, which makes one transfer for each device."""

    def __init__(self) -> None:
        self._waiting: list[tuple[ValueState, Any]] = []
        #: Set once a device has reported an error, after which every read would raise it again.
        self.has_failed = False

    def new_state(
        self,
        tensor: Any,
        hint: str,
        external: ExternalTensor | None = None,
        *,
        range_only: bool = False,
    ) -> ValueState:
        state = ValueState(Value(hint, tensor_type(tensor)), _AFTER_FAILURE, external)
        self.read(state, tensor, range_only=range_only)
        return state

    def read(self, state: ValueState, tensor: Any, *, range_only: bool = False) -> None:
        """Sets `state.statistics`, by the next `flush` at the latest.

        A large finite tensor on the host gets no count of zeros, and with `range_only` no mean
        or std.
        """
        if self.has_failed:
            state.statistics = _AFTER_FAILURE
        elif is_on_host(tensor):
            state.statistics = _read_on_host(tensor, range_only)
        else:
            self._waiting.append((state, tensor))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting and not self.has_failed:
            found = measure_many([open_tensor(tensor) for _, tensor in waiting])
            for (state, _), statistics in zip(waiting, found, strict=True):
                state.statistics = statistics

    def may_copy(self, tensor: Any) -> bool:
        """A copy that is made during a graph capture would become part of the graph."""
        return not self.has_failed and is_strided(tensor) and not capture_problem(tensor)


def _read_on_host(tensor: Any, range_only: bool) -> Statistics:
    """Avoids `open_tensor` for a plain tensor, since describing one costs more than most ops."""
    if not is_strided(tensor) or tensor.is_neg():
        return measure(open_tensor(tensor))
    size = tensor.numel()
    if not size:
        return Statistics()
    if storage_problem(tensor) or capture_problem(tensor) or not tensor.data_ptr():
        return measure(open_tensor(tensor))
    wait_for_copies_to(tensor)
    if size > (_SHORT if range_only else LARGE) and tensor.dtype in _FLOATS:
        plain = tensor.detach() if tensor.requires_grad else tensor
        quick = _range_of(plain) if range_only else _moments_of(plain)
        if quick:
            return Statistics(size, quick)
    if tensor.dtype in _IN_NUMPY and (tensor.is_contiguous() or 0 not in tensor.stride()):
        return scan_array(np.from_dlpack(tensor.detach()), REQUEST).statistics
    return measure(open_tensor(tensor))


def _range_of(tensor: Any) -> Moments | None:
    """None if a value is not finite."""
    low, high = map(float, torch.aminmax(tensor))
    finite = math.isfinite(high - low)
    return Moments(tensor.numel(), low, high, 0, math.nan, math.nan) if finite else None


def _moments_of(tensor: Any) -> Moments | None:
    """With torch's kernels, which use every core. None if they would lose digits."""
    if tensor.dtype is torch.float64 or tensor.numel() > _MOST_CONVERTED:
        return None
    if not tensor.is_contiguous():
        tensor = tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
    flat = tensor.reshape(-1) if tensor.dtype is torch.float32 else tensor.reshape(-1).float()
    low, high = map(float, torch.aminmax(flat))
    if not _SAFE_TO_SQUARE[0] < max(-low, high) < _SAFE_TO_SQUARE[1]:
        return None
    count = flat.numel()
    parts = flat.split(_LONGEST_DOT) if count > _LONGEST_DOT else (flat,)
    squares = sum(float(part.dot(part)) for part in parts)
    mean, mean_square = float(flat.sum()) / count, squares / count
    variance = mean_square - mean * mean
    is_accurate = mean_square < 10 * variance
    return Moments(count, low, high, 0, mean, math.sqrt(variance)) if is_accurate else None


def is_shared_with_numpy(tensor: Any) -> bool:
    """torch forbids resizing a storage that numpy can see, and one that maps a file."""
    return is_strided(tensor) and not tensor.untyped_storage().resizable()


def is_strided(tensor: Any) -> bool:
    """Whether it is a plain array in a storage of its own."""
    if (cls := type(tensor)) not in _PLAIN_CLASSES:
        is_plain = cls.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        if not is_plain or torch.nn.parameter.is_lazy(tensor):
            return False
    return tensor.layout is torch.strided and not tensor.is_nested and compat.has_storage(tensor)


def is_inexact(tensor: Any) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def tensor_type(tensor: Any) -> Type | None:
    if is_strided(tensor):
        return Type(dtype_name(tensor.dtype), tuple(tensor.shape))
    return type_of(tensor)
