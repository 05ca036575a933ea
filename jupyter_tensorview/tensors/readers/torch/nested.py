"""Reads nested tensors: a few components as digits, and the shared buffer for statistics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ....compat.torch import tensors as compat
from ...excerpt import Edges
from ...source import Array, Index, Packed, Source
from ...sparse import segment_of, unravelled
from .dense import TorchSource
from .describe import describe, shape_of
from .sparse import Opener, PackedSource

_EDGE_COMPONENTS = 2
_EDGE_LENGTHS = 5


@dataclass(frozen=True)
class _Ragged:
    #: A row of sizes for each component.
    sizes: Array
    component: Callable[[int], Any]
    #: Absent where the buffer has gaps, or is not in the components' order.
    packed: Packed | None


def open_nested(tensor: Any, open_array: Opener) -> Source:
    if tensor.layout == torch.jagged:
        offsets = open_array(compat.jagged_arrays(tensor)[1])
        if offsets.unavailable:
            return TorchSource(describe(tensor, shape_of(tensor)), offsets.unavailable)
        ragged = _jagged(tensor, offsets, open_array)
    else:
        ragged = _strided(tensor, open_array)

    count = len(ragged.sizes)
    shape: list[int | str] = [count]
    notes = []
    for axis, lengths in enumerate(ragged.sizes.T, start=1):
        regular = count > 0 and lengths.min() == lengths.max()
        shape.append(int(lengths[0]) if regular else "ragged")
        if not regular:
            notes.append(f"axis {axis} is ragged, with lengths {_listed(lengths)}")
    shown = Edges.of(count, _EDGE_COMPONENTS)
    if shown.cut:
        notes.append(f"{shown.count} of {count:,} components are shown")
    metadata = describe(tensor, tuple(shape))
    spelling = replace(metadata.spelling, opening="nested_tensor(")
    metadata = replace(metadata, notes=(*metadata.notes, *notes), spelling=spelling)
    parts = [(f"[{at}]", open_array(ragged.component(at))) for at in shown.positions]
    if ragged.packed is None:
        return TorchSource(metadata, "as a whole it is not contiguous", parts)
    return PackedSource(metadata, ragged.packed, parts)


def _listed(lengths: Array) -> str:
    edges = Edges.of(len(lengths), _EDGE_LENGTHS)
    listed = [str(lengths[at]) for at in edges.positions]
    return ", ".join(
        [*listed[: edges.head], *(["..."] if edges.cut else []), *listed[edges.head :]]
    )


def _strided(tensor: Any, open_array: Opener) -> _Ragged:
    if tensor.dim() == 1 and not tensor.size(0):
        return _Ragged(np.zeros((0, 0), int), tensor.__getitem__, None)
    sizes = np.from_dlpack(compat.nested_sizes(tensor))
    ends = np.cumsum(sizes.prod(axis=1))

    def locate(position: int) -> Index:
        at = int(np.searchsorted(ends, position, side="right"))
        return (at, *unravelled(int(position - ends[at] + sizes[at].prod()), tuple(sizes[at])))

    whole = tensor.is_contiguous() and tensor.values().numel() == ends[-1]
    packed = Packed(open_array(tensor.values()), locate) if whole else None
    return _Ragged(sizes, lambda at: tensor.select(0, at), packed)


def _jagged(tensor: Any, offsets: Source, open_array: Opener) -> _Ragged:
    values, _, given_lengths, ragged_axis = compat.jagged_arrays(tensor)
    axis = ragged_axis - 1
    starts = offsets.read((slice(0, offsets.shape[0]),))
    lengths = np.diff(starts) if given_lengths is None else np.array(given_lengths.tolist())
    sizes = np.tile(np.array(values.shape), (len(lengths), 1))
    sizes[:, axis] = lengths

    def locate(position: int) -> Index:
        index = list(unravelled(position, tuple(values.shape)))
        at = segment_of(index[axis], offsets)
        index[axis] -= int(starts[at])
        return (at, *index)

    whole = values.is_contiguous() and lengths.sum() == values.shape[axis]
    packed = Packed(open_array(values.reshape(-1)), locate) if whole else None
    return _Ragged(sizes, lambda at: values.narrow(axis, int(starts[at]), int(lengths[at])), packed)
