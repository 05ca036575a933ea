"""Ops that write a few elements of a large tensor, of which only those elements are checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .reader import LARGE

_BY_INDICES = ("index_put_", "_index_put_impl_")
_ALONG_AN_AXIS = ("index_copy_", "index_fill_", "index_add_", "index_reduce_")
_SCATTERS = ("scatter_", "scatter_add_", "scatter_reduce_")
#: A write is partial if the op's other tensors are this many times smaller than its target.
_SMALLER = 8


@dataclass(frozen=True)
class PartialWrite:
    target: Any
    #: `target[index]` are the elements that the op writes.
    index: tuple[Any, ...]
    #: Their values before the op.
    before: Any

    def after(self) -> Any:
        return self.target[self.index]

    def target_before(self) -> Any:
        """A copy of the whole target as it was before the op."""
        copy = self.target.clone()
        copy[self.index] = self.before
        return copy


def partial_write(op: str, args: Sequence[Any], others: Sequence[Any]) -> PartialWrite | None:
    """Call it before the op. `others` are the op's tensors besides its first argument."""
    if op not in (*_BY_INDICES, *_ALONG_AN_AXIS, *_SCATTERS):
        return None
    size = args[0].numel()
    if size <= max(LARGE, _SMALLER * sum(tensor.numel() for tensor in others)):
        return None
    target = args[0].detach()
    try:
        index = _written_index(op, target, args)
        return PartialWrite(target, index, target[index])
    except (IndexError, RuntimeError):  # the op will now refuse its arguments in its own words
        return None


def _written_index(op: str, target: Any, args: Sequence[Any]) -> tuple[Any, ...]:
    if op in _BY_INDICES:
        return tuple(slice(None) if each is None else each for each in args[1])
    axis, positions = args[1] % target.dim(), args[2]
    if op in _ALONG_AN_AXIS:
        return (*[slice(None)] * axis, positions.reshape(-1))
    ranges = [torch.arange(length, device=positions.device) for length in positions.shape]
    grid = torch.meshgrid(ranges, indexing="ij")
    return (*grid[:axis], positions, *grid[axis + 1 :])
