"""Reads torch's sparse layouts through their index and value arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from ....compat.torch import tensors as compat
from ...metadata import Metadata
from ...source import Packed, Source
from ...sparse import MOST_ENTRIES_COPIED, compressed_entries, coordinate_entries, stored_facts
from .dense import Parts, TorchSource
from .describe import bare_name

Opener = Callable[[Any], Source]


class PackedSource(TorchSource):
    def __init__(self, metadata: Metadata, packed: Packed, parts: Parts = ()) -> None:
        super().__init__(metadata, packed.values.unavailable, parts)
        self._packed = packed

    def packed(self) -> Packed:
        return self._packed


def open_sparse(tensor: Any, metadata: Metadata, open_array: Opener) -> Source:
    shape = tuple(tensor.shape)
    duplicates = tensor.is_sparse and not tensor.is_coalesced()
    by_column = tensor.layout in (torch.sparse_csc, torch.sparse_bsc)
    arrays: tuple[Any, ...]
    if tensor.is_sparse:
        arrays = compat.coo_arrays(tensor)
    elif by_column:
        arrays = tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    else:
        arrays = tensor.crow_indices(), tensor.col_indices(), tensor.values()
    stored = arrays[-1].numel()
    problem = next(filter(None, (open_array(array).unavailable for array in arrays)), None)
    if stored > MOST_ENTRIES_COPIED and not arrays[-1].is_contiguous():
        problem = "they are too many to gather from a strided array"
    if problem:
        return TorchSource(metadata, problem)
    summed = duplicates and stored <= MOST_ENTRIES_COPIED
    if summed:
        try:
            arrays = compat.coo_arrays(tensor.coalesce())
        except NotImplementedError:  # no kernel for this dtype
            summed = False
    *indices, values = arrays
    flat = open_array(values.reshape(-1))
    if tensor.is_sparse:
        packed = coordinate_entries(shape, [open_array(axis) for axis in indices[0]], flat)
    else:
        blocked = tensor.layout in (torch.sparse_bsr, torch.sparse_bsc)
        block = tuple(values.shape[indices[1].dim() :][:2]) if blocked else (1, 1)
        offsets, plain = map(open_array, indices)
        packed = compressed_entries(shape, offsets, plain, flat, by_column=by_column, block=block)
    facts = stored_facts(stored, duplicates=duplicates, summed=summed)
    nbytes = sum(array.nbytes for array in arrays)
    qualifiers = (*metadata.qualifiers, *facts)
    name = f"{metadata.type_name} {bare_name(tensor.layout)}"
    metadata = replace(metadata, type_name=name, qualifiers=qualifiers, nbytes=nbytes)
    return PackedSource(metadata, packed)
