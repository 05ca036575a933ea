"""Opens a torch tensor of any kind. The order of the checks matters: later ones can raise."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import MemberDescriptorType
from typing import Any

import numpy as np
import torch

from ....compat.torch import tensors as compat
from ....compat.torch.lookup import MissingPrivateCall
from ...metadata import Metadata, Spelling
from ...source import Array, Block, Source
from .accelerator import capture_problem, wait_for_copies_to
from .dense import DenseSource, Parts, TorchSource, storage_problem
from .describe import describe, has_quantizer, is_per_tensor, shape_of, stored_gradient
from .nested import open_nested
from .sparse import open_sparse

#: An mkldnn tensor can be read only by converting all of it.
_MOST_MKLDNN_BYTES = 2**26
_MOST_INNER_TENSORS = 16
_DEEPEST_WRAPPING = 4


def open_tensor(tensor: Any, outer: tuple[int, ...] = ()) -> Source:
    """`outer` has the ids of the wrapper subclasses that hold this tensor."""
    try:
        inner, wrappers = compat.unwrap(tensor)
        with compat.inert():
            source = _open(inner, outer)
            if wrappers:
                notes = _wrapper_notes(wrappers, tensor, source)
                source.metadata = replace(source.metadata, notes=(*notes, *source.metadata.notes))
        return source
    except MissingPrivateCall as missing:
        with compat.inert():
            return TorchSource(describe(tensor, _shape_if_any(tensor)), str(missing))


def _shape_if_any(tensor: Any) -> tuple[int | str, ...] | None:
    return None if tensor.is_nested or torch.nn.parameter.is_lazy(tensor) else shape_of(tensor)


def _open(tensor: Any, outer: tuple[int, ...] = ()) -> Source:
    if tensor.is_nested:
        return open_nested(tensor, _open)
    metadata = describe(tensor, _shape_if_any(tensor))
    if metadata.shape is None:
        return TorchSource(metadata, "it is not initialized yet")
    if compat.is_fake(tensor):
        return TorchSource(metadata, "a fake tensor has no data")
    if compat.is_torch_subclass(tensor, "torch.distributed.tensor", "DTensor"):
        return _open_distributed(tensor, metadata)
    if compat.is_torch_subclass(tensor, "torch.masked", "MaskedTensor") and not tensor.is_sparse:
        return _open_masked(tensor, metadata)
    if tensor.is_meta:
        return TorchSource(metadata, "a meta tensor has no data")
    if tensor.device.type in ("xla", "lazy"):
        return TorchSource(metadata, "reading it would run its pending computation")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ and (
        tensor.layout != torch.strided or storage_problem(tensor)
    ):
        return _open_wrapper_subclass(tensor, metadata, outer)
    if tensor.is_mkldnn:
        if tensor.numel() * tensor.dtype.itemsize > _MOST_MKLDNN_BYTES:
            return TorchSource(metadata, "its layout is opaque; .to_dense() makes a readable copy")
        return DenseSource(tensor.to_dense(), metadata)
    if tensor.layout != torch.strided:
        return open_sparse(tensor, metadata, _open)
    return _open_dense(tensor, metadata)


def _open_dense(tensor: Any, metadata: Metadata) -> Source:
    if tensor.is_quantized and metadata.kind == "other":
        return TorchSource(replace(metadata, notes=()), f"{metadata.dtype} packs them in bytes")
    problem = storage_problem(tensor) or capture_problem(tensor)
    if problem:
        return TorchSource(metadata, problem)
    if tensor.device.type == "cpu":
        wait_for_copies_to(tensor)
    parts: Parts = ()
    if has_quantizer(tensor):
        metadata = replace(metadata, spelling=_quantized_spelling(tensor, metadata.spelling))
        if not is_per_tensor(tensor):
            scales, zeros = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
            parts = ("scale", _open(scales)), ("zero_point", _open(zeros))
    elif (tangent := compat.tangent_of(tensor)) is not None:
        parts = (("tangent", open_tensor(tangent)),)
    grad = stored_gradient(tensor)
    return DenseSource(
        tensor, metadata, parts, None if grad is None else partial(open_tensor, grad)
    )


def _quantized_spelling(tensor: Any, spelling: Spelling) -> Spelling:
    suffixes = [f"size={tuple(tensor.shape)}", *spelling.suffixes]
    suffixes.append(f"quantization_scheme={tensor.qscheme()}")
    if is_per_tensor(tensor):
        suffixes += [f"scale={tensor.q_scale()}", f"zero_point={tensor.q_zero_point()}"]
    return replace(spelling, suffixes=tuple(suffixes))


def _wrapper_notes(wrappers: Sequence[compat.Wrapper], outermost: Any, inner: Source) -> list[str]:
    notes = []
    for wrapper in wrappers:
        facts = []
        if wrapper.level is not None:
            facts.append(wrapper.transform or "escaped: it outlived its transform")
            if wrapper.level >= 0:
                facts.append(f"level {wrapper.level}")
        if wrapper.batch_axis is not None:
            facts.append(f"batch axis {wrapper.batch_axis}")
        notes.append(f"wrapped in {wrapper.kind}" + (f" ({', '.join(facts)})" if facts else ""))
    if any(wrapper.batch_axis is not None for wrapper in wrappers):
        notes.append(f"this is the whole batch; the function sees shape {tuple(outermost.shape)}")
    if any(wrapper.stale for wrapper in wrappers) and not inner.unavailable:
        notes.append("writes through an alias may be missing: applying them would be traced")
    return notes


def _open_wrapper_subclass(tensor: Any, metadata: Metadata, outer: tuple[int, ...]) -> Source:
    """Its parts are the tensors that it holds, and its size in bytes is theirs."""
    parts = []
    if not compat.is_async_collective(tensor):  # a collective may still be writing to those
        outer = (*outer, id(tensor))
        inner = {id(held): (name, held) for name, held in _held_tensors(tensor)}
        for key, (name, held) in inner.items():
            if key not in outer and len(outer) <= _DEEPEST_WRAPPING:
                parts.append((f".{name}", open_tensor(held, outer)))
    sizes = [part.metadata.nbytes for _, part in parts]
    if sizes and None not in sizes:
        metadata = replace(metadata, nbytes=sum(size or 0 for size in sizes))
    if len(parts) > _MOST_INNER_TENSORS:
        note = f"{_MOST_INNER_TENSORS} of the {len(parts):,} tensors that it holds are shown"
        metadata = replace(metadata, notes=(*metadata.notes, note))
    why = "only the subclass's own code can compute them"
    return TorchSource(metadata, why, parts[:_MOST_INNER_TENSORS])


def _held_tensors(tensor: Any) -> Iterator[tuple[str, Any]]:
    """The tensors in its attributes and slots, or in a list or dict there. Runs no property."""
    attributes = dict(vars(tensor))
    for cls in type(tensor).__mro__:
        for name, slot in vars(cls).items():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):  # the slot is empty
                    attributes[name] = slot.__get__(tensor)
    for name, value in attributes.items():
        items: Iterable[tuple[str, Any]] = [(name, value)]
        if type(value) in (list, tuple, dict):
            pairs = value.items() if type(value) is dict else enumerate(value)
            items = ((f"{name}[{key!r}]", item) for key, item in pairs)
        yield from (pair for pair in items if issubclass(type(pair[1]), torch.Tensor))


def _open_distributed(tensor: Any, metadata: Metadata) -> Source:
    mesh = tensor.device_mesh
    placements = f"placements: ({', '.join(map(repr, tensor.placements))})"
    qualifiers = (*metadata.qualifiers, placements, f"mesh: {tuple(mesh.shape)}")
    shard = (f"local shard on rank {mesh.get_rank()}", open_tensor(compat.local_shard(tensor)))
    why = "gathering them needs every rank; .to_local() is this rank's shard"
    return TorchSource(replace(metadata, qualifiers=qualifiers), why, [shard])


class _MaskedSource(TorchSource):
    def __init__(self, data: Source, keep: Source, metadata: Metadata) -> None:
        super().__init__(metadata, data.unavailable or keep.unavailable)
        self._data, self._keep = data, keep

    def read(self, block: Block) -> Array:
        return np.ma.masked_array(self._data.read(block), ~self._keep.read(block))


def _open_masked(tensor: Any, metadata: Metadata) -> Source:
    data, keep = map(_open, compat.masked_arrays(tensor))
    return _MaskedSource(data, keep, replace(metadata, qualifiers=("masked",)))
