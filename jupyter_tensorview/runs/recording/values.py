"""Converts between a framework's tensors and the numpy arrays that a recorded run stores."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ...tensors.metadata import widened
from ...tensors.readers.registry import source_of
from ...tensors.source import whole
from ..values.keeper import HostArray
from ..values.model import KeptRun

_SHARED_WITH_NUMPY = frozenset(
    f"torch.{name}"
    for name in ("float64", "float32", "float16", "bfloat16", "int64", "int32", "uint8", "bool")
)


def to_host(tensor: Any) -> HostArray | str:
    """A tensor's elements, or the reason why they cannot be kept."""
    if "torch" in sys.modules and (alias := _torch_alias(tensor)):
        return alias
    source = source_of(tensor)
    if source is None or source.metadata.kind == "other":
        return "it does not hold numbers"
    if source.unavailable or source.packed() is not None:
        return source.unavailable or "it is sparse or ragged"
    values = widened(np.ma.getdata(source.read(whole(source.shape))))
    if source.metadata.dtype == "bfloat16":
        values = np.asarray(values.view(np.uint32) >> 16).astype(np.uint16)
    return HostArray(values.astype(values.dtype.newbyteorder("="), copy=False))


def _torch_alias(tensor: Any) -> HostArray | None:
    """The memory of a plain CPU tensor, without the cost of describing it."""
    import torch

    from ...tensors.readers.torch.dense import storage_problem

    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or not tensor.is_cpu:
        return None
    is_plain = tensor.layout is torch.strided and not tensor.is_nested and not tensor.is_neg()
    if not is_plain or str(tensor.dtype) not in _SHARED_WITH_NUMPY or not tensor.numel():
        return None
    if storage_problem(tensor) or not tensor.data_ptr():
        return None
    alias = tensor.detach()
    bits = alias.view(torch.uint16) if tensor.dtype == torch.bfloat16 else alias
    return HostArray(np.from_dlpack(bits), is_alias=True)


def to_framework(run: KeptRun, value: int) -> Any:
    """A copy of a value, as a tensor of the run's framework if that is imported, else of numpy."""
    array, dtype = np.array(run.array(value), order="C"), run.values[value].dtype
    if run.framework == "torch" and "torch" in sys.modules:
        import torch

        own, tensor = getattr(torch, dtype, None), torch.from_numpy(array)
        return tensor.to(own) if isinstance(own, torch.dtype) and own.is_floating_point else tensor
    if run.framework == "jax" and "jax" in sys.modules:
        import jax

        own = getattr(jax.numpy, dtype, None) if "float" in dtype else None
        return jax.device_put(array if own is None else array.astype(own))
    return array
