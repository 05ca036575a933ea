"""Reads a strided torch tensor straight from its storage.

The storage is aliased as plain integers or floats, which bypasses autograd, subclasses, quantizers
and the conj and neg bits. A block is cut from the alias first, and decoded afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from ....compat.torch import tensors as compat
from ...accelerator import Deferred, Transfers, ready
from ...metadata import Metadata
from ...scan.widen import from_bfloat16, laid_out_like
from ...source import Array, Block, DeviceReader, Source, cut
from ...style import DEFAULT_STYLE, PrintStyle
from .accelerator import TorchAccelerator
from .describe import bare_name, has_quantizer, is_per_tensor

_UNSIGNED = {1: torch.uint8, 2: torch.uint16}
_STORAGE_DTYPES = {
    "bfloat16": torch.int16,  # not uint16, which older releases lack on MPS
    "complex32": torch.int32,
    "qint8": torch.int8,
    "quint8": torch.uint8,
    "qint32": torch.int32,
}
#: torch can store other dtypes on a device, and compute almost nothing with them.
_COMPUTABLE = (
    "bool", "uint8", "int8", "int16", "int32", "int64",
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
)  # fmt: skip
_HOST_DEVICE_TYPE = "cpu"
_MOST_AXES = 64 if np.lib.NumpyVersion(np.__version__).major >= 2 else 32

Parts = Sequence[tuple[str, Source]]


class TorchSource(Source):
    """The base class of torch sources. Used directly for a tensor with no values to read."""

    def __init__(self, metadata: Metadata, unavailable: str | None = None, parts: Parts = ()):
        super().__init__(metadata, unavailable)
        self._parts = parts

    def parts(self) -> Parts:
        return self._parts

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
        gradient: Callable[[], Source | None] | None = None,
    ) -> None:
        super().__init__(metadata, parts=parts)
        self._gradient = gradient
        self._dtype, self._conj, self._neg = tensor.dtype, tensor.is_conj(), tensor.is_neg()
        self._raw = _alias(tensor, _storage_dtype(tensor.dtype, metadata))
        self._dequantize = _dequantizer(tensor) if has_quantizer(tensor) else None
        self.strides = tuple(self._raw.stride())
        self._identity = (self._raw.data_ptr(), self.shape, self.strides, self._dtype)
        self._version = compat.version_of(tensor)
        self._host, self._reader = None, None
        if is_on_host(tensor):
            # Through DLPack, since Tensor.numpy() would forbid resizing the storage ever after.
            self._host = np.from_dlpack(self._raw)
        else:
            self.residence = "device"
            accelerator = TorchAccelerator(tensor.device)
            self._reader = DeviceReader(accelerator, self.shape, self._cut_on_device)
            if not self._reader.is_small and metadata.dtype in _COMPUTABLE:
                self.accelerator = accelerator

    def read(self, block: Block) -> Array:
        if self._host is None:
            return self.start_read(block, Transfers())()
        return self._decoded(cut(self._host, block), block)

    def read_widened(self, block: Block, buffer: Array) -> Array:
        if self._dtype != torch.bfloat16 or self._neg or self._host is None:
            return self.read(block)
        # Not by torch's own cast, whose threads take longer to wake than a block takes to widen.
        raw = cut(self._host, block)
        return from_bfloat16(raw, laid_out_like(raw, buffer))

    def start_read(self, block: Block, transfers: Transfers) -> Deferred[Array]:
        if self._reader is None:
            return ready(self.read(block))
        raw = self._reader.start_read(block, transfers)
        return lambda: self._decoded(raw(), block)

    def resident(self, block: Block) -> tuple[Any, Block]:
        values = self._raw.view(self._dtype)
        values = values.conj() if self._conj else values
        return compat.negated_view(values) if self._neg else values, block

    def _cut_on_device(self, block: Block) -> Any:
        with compat.inert():
            return self._raw[block]

    def _decoded(self, raw: Array, block: Block) -> Array:
        values = self._dequantize(raw, block) if self._dequantize else _decode(raw, self._dtype)
        if self._conj:
            values = np.asarray(np.conj(values))
        return np.asarray(-values) if self._neg else values

    def gradient(self) -> Source | None:
        return self._gradient() if self._gradient else None

    def version(self) -> Hashable:
        return self._identity, self._version

    def identity(self) -> Hashable:
        plain = self._identity[0] and self._dequantize is None
        return (self.metadata.device, *self._identity, self._conj, self._neg) if plain else None


def is_on_host(tensor: Any) -> bool:
    return bool(tensor.device.type == _HOST_DEVICE_TYPE)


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
    if dtype == torch.bfloat16:
        return from_bfloat16(raw, laid_out_like(raw, None))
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
