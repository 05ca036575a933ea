"""Reads a strided torch tensor straight from its storage.

The storage is aliased as plain integers or floats, which bypasses autograd, subclasses, quantizers
and the conj and neg bits. A block is cut from the alias first, and decoded afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
import torch

from ...tensors.metadata import Metadata
from ...tensors.source import Array, Block, Source, cut
from ...tensors.style import DEFAULT_STYLE, PrintStyle
from .compat import tensors as compat
from .describe import bare_name, has_quantizer, is_per_tensor

_UNSIGNED = {1: torch.uint8, 2: torch.uint16}
_STORAGE_DTYPES = {
    "bfloat16": torch.uint16,
    "complex32": torch.int32,
    "qint8": torch.int8,
    "quint8": torch.uint8,
    "qint32": torch.int32,
}
_MOST_AXES = 64 if np.lib.NumpyVersion(np.__version__).major >= 2 else 32

Parts = Sequence[tuple[str, Source]]


class TorchSource(Source):
    """The base class of torch sources. Used directly for a tensor with no values to read."""

    def __init__(self, metadata: Metadata, unavailable: str | None = None, parts: Parts = ()):
        super().__init__(metadata, unavailable)
        self._parts = parts

    def parts(self) -> Parts:
        return self._parts

    def inert(self) -> AbstractContextManager[object]:
        return compat.inert()

    def print_style(self) -> PrintStyle:
        own = compat.print_options()
        if own is None:
            return DEFAULT_STYLE
        threshold, linewidth = (int(min(limit, 2**62)) for limit in (own.threshold, own.linewidth))
        return PrintStyle(own.precision, threshold, own.edgeitems, linewidth, own.sci_mode)


class DenseSource(TorchSource):
    """Construct it inside `compat.inert`, for a tensor that `storage_problem` has passed."""

    def __init__(
        self,
        tensor: Any,
        metadata: Metadata,
        parts: Parts = (),
        gradient: Callable[[], Source | None] = lambda: None,
    ) -> None:
        super().__init__(metadata, parts=parts)
        self._gradient = gradient
        self._dtype, self._conj, self._neg = tensor.dtype, tensor.is_conj(), tensor.is_neg()
        self._raw = _alias(tensor, _storage_dtype(tensor.dtype, metadata))
        self._dequantize = _dequantizer(tensor) if has_quantizer(tensor) else None
        self.strides = tuple(self._raw.stride())
        self._identity = (self._raw.data_ptr(), self.shape, self.strides, self._dtype)
        self._version = compat.version_of(tensor)
        on_host = tensor.device.type == "cpu"
        self.residence = "memory" if on_host else "device"
        # Through DLPack, since Tensor.numpy() would forbid resizing the storage ever after.
        self._host = np.from_dlpack(self._raw) if on_host else None

    def read(self, block: Block) -> Array:
        if self._host is not None:
            raw = cut(self._host, block)
        else:
            with compat.inert():
                raw = np.from_dlpack(self._raw[block].cpu())
        values = self._dequantize(raw, block) if self._dequantize else _decode(raw, self._dtype)
        if self._conj:
            values = np.asarray(np.conj(values))
        return np.asarray(-values) if self._neg else values

    def resident(self, block: Block) -> tuple[Any, Any]:
        if self.metadata.dtype.startswith("q"):
            return super().resident(block)
        values = self._raw[block].view(self._dtype)
        if self._raw.dtype != self._dtype:
            values = values.to(torch.complex64 if self._dtype.is_complex else torch.float32)
        values = values.conj().resolve_conj() if self._conj else values
        return torch, -values if self._neg else values

    def gradient(self) -> Source | None:
        return self._gradient()

    def version(self) -> Hashable:
        return self._identity, self._version

    def identity(self) -> Hashable:
        plain = self._identity[0] and self._dequantize is None
        return (self.metadata.device, *self._identity, self._conj, self._neg) if plain else None


def storage_problem(tensor: Any) -> str | None:
    """Why the storage must not be read. Reading past its end would crash the process."""
    if tensor.dim() > _MOST_AXES:
        return f"it has more than the {_MOST_AXES} axes that numpy can read"
    if compat.is_zero_tensor(tensor) or not tensor.numel():
        return None
    try:
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
    except (RuntimeError, NotImplementedError):
        return "it has no storage of its own"
    spans = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((length - 1) * stride for length, stride in spans)
    needed = (last + 1) * tensor.dtype.itemsize
    if not storage.nbytes():
        return "its storage was released"
    if storage.nbytes() < needed:
        return f"its storage has {storage.nbytes():,} of the {needed:,} bytes that it spans"
    return None if address else "it has no storage of its own"


def _storage_dtype(dtype: Any, metadata: Metadata) -> Any:
    """A dtype of the same width that numpy has too."""
    if metadata.kind == "other" or metadata.dtype.startswith("float8"):
        return _UNSIGNED[dtype.itemsize]
    return _STORAGE_DTYPES.get(metadata.dtype, dtype)


def _alias(tensor: Any, dtype: Any) -> Any:
    if compat.is_zero_tensor(tensor) or not tensor.numel():
        zero = torch.zeros((), dtype=dtype, device=tensor.device)
        return zero.expand(tensor.shape)
    alias = torch.empty(0, dtype=dtype, device=tensor.device)
    return alias.set_(
        tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def _decode(raw: Array, dtype: Any) -> Array:
    if dtype == torch.bfloat16:  # the upper half of a float32
        return np.asarray(np.left_shift(raw, 16, dtype=np.uint32)).view(np.float32)
    if dtype == torch.complex32:
        halves = np.ascontiguousarray(raw).view(np.float16)
        return halves.astype(np.float32).view(np.complex64).reshape(raw.shape)
    if bare_name(dtype).startswith("float8"):
        return np.asarray(_float8_values(dtype)[raw])
    return raw


@cache
def _float8_values(dtype: Any) -> Array:
    with compat.inert():
        return np.array(torch.arange(256, dtype=torch.uint8).view(dtype).float().tolist(), "f4")


def _dequantizer(tensor: Any) -> Callable[[Array, Block], Array]:
    if is_per_tensor(tensor):
        scale, zero = np.array(tensor.q_scale()), np.array(tensor.q_zero_point())
    else:
        along = [-1 if axis == tensor.q_per_channel_axis() else 1 for axis in range(tensor.dim())]
        scale = np.reshape(tensor.q_per_channel_scales().tolist(), along)
        zero = np.reshape(tensor.q_per_channel_zero_points().tolist(), along)
    scales = np.broadcast_to(scale.astype(np.float32), tensor.shape)
    zeros = np.broadcast_to(zero, tensor.shape)
    return lambda raw, block: np.asarray((raw - zeros[block]).astype(np.float32) * scales[block])
