"""Reduces tensors to scalars on their device, and brings many scalars to the host at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from ...compat.torch.tensors import is_torch_subclass

#: With fewer examples than this, a silent unit may be just a sparse one.
_FEWEST_EXAMPLES = 16
_FLOATS = frozenset(
    {torch.half, torch.bfloat16, torch.float, torch.double, torch.cfloat, torch.cdouble}
)


def plain(tensor: Any) -> Any:
    """The dense values that this process holds, outside autograd."""
    if tensor.requires_grad:
        tensor = tensor.detach()
    if type(tensor) is not torch.Tensor and is_torch_subclass(
        tensor, "torch.distributed.tensor", "DTensor"
    ):
        return tensor.to_local()
    if tensor.is_nested or tensor.layout != torch.strided:
        return (tensor.coalesce() if tensor.is_sparse else tensor).values()
    return tensor


def is_measurable(value: Any) -> bool:
    """Whether it is a tensor of floats that norms are defined for, which float8 is not."""
    return isinstance(value, torch.Tensor) and value.dtype in _FLOATS and bool(value.numel())


def norm(tensor: Any) -> Any:
    wide = torch.float32 if tensor.element_size() < 4 else None
    return torch.linalg.vector_norm(tensor, dtype=wide)


def dead_units(tensor: Any) -> tuple[Any, int] | None:
    """How many units never rise above zero, and how many there are.

    Units lie along the last axis, or along the channels of an image or a volume.
    """
    if tensor.ndim < 2 or tensor.is_complex():
        return None
    axis = 1 if tensor.ndim > 3 else tensor.ndim - 1
    units = tensor.shape[axis]
    if tensor.numel() < _FEWEST_EXAMPLES * units:
        return None
    highest = tensor.amax([other for other in range(tensor.ndim) if other != axis])
    return (highest == 0).sum(dtype=torch.float32), units


def to_host(values: Sequence[Any]) -> list[float]:
    """Numbers and scalar tensors as floats, with one transfer from each device."""
    numbers = list(values)
    positions = defaultdict(list)
    for at, value in enumerate(values):
        if not isinstance(value, float):
            positions[value.device].append(at)
    for ats in positions.values():
        for at, number in zip(ats, torch.stack([values[at] for at in ats]).tolist(), strict=True):
            numbers[at] = number
    return numbers
