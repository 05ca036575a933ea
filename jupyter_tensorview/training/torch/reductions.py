"""Reduces tensors to scalars on their device, and brings many scalars to the host at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ...compat.torch.tensors import is_torch_subclass
from ...compat.torch.training import fused_norms

#: With fewer examples than this, a silent unit may be just a sparse one.
_FEWEST_EXAMPLES = 16
#: Whether and how far a large weight moves is judged by this many runs of this many elements.
#: A run is read from memory as quickly as one element.
_RUNS, _RUN = 64, 16
SAMPLE_SIZE = _RUNS * _RUN
_DOT, _FEWEST_FOR_DOT = "dot", 32_768
#: A checksum is cut to what a float32 holds exactly.
_CHECKSUMS = 2**24
_PLAIN = frozenset({torch.Tensor, torch.nn.Parameter})
_FLOATS = frozenset(
    {torch.half, torch.bfloat16, torch.float, torch.double, torch.cfloat, torch.cdouble}
)


def plain(tensor: Any) -> Any:
    """The dense values that this process holds, outside autograd."""
    if tensor.requires_grad or type(tensor) is torch.nn.Parameter:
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
    if type(value) not in _PLAIN and (not isinstance(value, torch.Tensor) or is_lazy(value)):
        return False
    return value.dtype in _FLOATS and not value.is_meta and value.numel() > 0


def norms(tensors: Sequence[Any]) -> list[Any]:
    """The L2 norm of each tensor, as a scalar on its device."""
    ways = [*map(_way_of, tensors)]
    found = {}
    for way in {*ways}:
        alike = [each for each, its in zip(tensors, ways, strict=True) if its is way]
        found[way] = map(norm, alike) if way is _DOT else iter(fused_norms(alike, way))
    return [next(found[way]) for way in ways]


def norm(tensor: Any) -> Any:
    if (way := _way_of(tensor)) is _DOT:
        flat = tensor.view(-1)
        return flat.dot(flat).sqrt_()
    return torch.linalg.vector_norm(tensor, dtype=way)


def _way_of(tensor: Any) -> Any:
    """The wider dtype that its norm needs, if any; or `_DOT`, which is far quicker on a CPU."""
    if tensor.dtype is not torch.float32:
        return torch.float32 if tensor.element_size() < 4 else None
    is_large = tensor.numel() >= _FEWEST_FOR_DOT and tensor.is_cpu
    return _DOT if is_large and tensor.is_contiguous() else None


def checksum(tensor: Any) -> Any:
    """A number that changes with any element, where a norm would round the change away."""
    total = tensor.contiguous().view(-1).view(torch.int16).sum()
    return (total % _CHECKSUMS).float()


def sample(tensor: Any) -> Any:
    """Evenly spaced runs of elements. It may be a view."""
    if tensor.numel() <= SAMPLE_SIZE:
        return tensor
    # An odd stride reaches every column of a matrix whose width is a power of two.
    stride = (tensor.numel() - _RUN) // _RUNS - 1 | 1
    return tensor.contiguous().as_strided((_RUNS, _RUN), (stride, 1))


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
