"""Refers weakly to the storage of a torch tensor, never to the tensor.

`swap_tensors` refuses a tensor that has a weak reference, and so then do `Module.to` and
`load_state_dict`. A storage also outlives the aliases that `state_dict()` returns.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import torch

from ....compat.torch import tensors as compat
from ...metadata import Metadata
from ...source import Index, Source
from .dense import DenseSource, TorchSource, storage_problem
from .describe import stored_gradient


def storage_reference(tensor: Any, source: Source) -> Callable[[], Source | None] | None:
    """None for a tensor that is more than one strided storage: sparse, nested or quantized."""
    if source.unavailable and not source.parts():
        valueless = TorchSource(source.metadata, source.unavailable)
        return lambda: valueless
    with compat.inert():
        if not (isinstance(source, DenseSource) and _is_plain(tensor)):
            return None
        # Another thread may have cleared it since the tensor was opened.
        grad = stored_gradient(tensor)
        gradient = None if grad is None else source.gradient()
        return _WeakTensor(
            weakref.ref(tensor.untyped_storage()),
            tensor.untyped_storage().nbytes(),
            (tensor.storage_offset(), tuple(tensor.shape), tensor.stride()),
            tensor.dtype,
            tensor.is_conj(),
            source.metadata,
            _version_tracker(tensor),
            (gradient and storage_reference(grad, gradient)) or (lambda: None),
        ).open


def _is_plain(tensor: Any) -> bool:
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_neg():
        return False
    own_dispatch = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return not (own_dispatch or compat.is_zero_tensor(tensor) or storage_problem(tensor))


def _version_tracker(tensor: Any) -> Any:
    """An empty tensor that shares this one's count of in-place writes, and none of its memory."""
    if tensor.is_inference():
        return None
    with torch.inference_mode(False):
        tracker = tensor.detach()
        tracker.data = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return tracker


@dataclass(frozen=True)
class _WeakTensor:
    storage: weakref.ref[Any]
    nbytes: int
    #: The offset, the shape and the strides.
    layout: tuple[int, Index, Index]
    dtype: Any
    is_conj: bool
    metadata: Metadata
    version_tracker: Any
    gradient: Callable[[], Source | None]

    def open(self) -> Source | None:
        storage = self.storage()
        if storage is None:
            return None
        if storage.nbytes() != self.nbytes:  # `set_` would grow it again
            return TorchSource(self.metadata, "its storage was resized")
        with compat.inert():
            alias = torch.empty(0, dtype=self.dtype, device=storage.device)
            alias.set_(storage, *self.layout)
            return _ReopenedSource(alias.conj() if self.is_conj else alias, self)


class _ReopenedSource(DenseSource):
    def __init__(self, alias: Any, original: _WeakTensor) -> None:
        super().__init__(alias, original.metadata, gradient=original.gradient)
        tracker = original.version_tracker
        self._writes = None if tracker is None else compat.version_of(tracker)

    def version(self) -> Hashable:
        return self._identity, self._writes
