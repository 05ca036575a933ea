"""Reads scipy's sparse arrays and matrices through their index and value arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..metadata import Metadata, Spelling, kind_of
from ..source import Packed, Source
from ..sparse import MOST_ENTRIES_COPIED, compressed_entries, coordinate_entries, stored_facts
from .numpy import NumpySource


class _SparseSource(Source):
    def __init__(self, metadata: Metadata, packed: Packed) -> None:
        super().__init__(metadata)
        self._packed = packed

    def packed(self) -> Packed:
        return self._packed


def open_tensor(matrix: Any) -> Source:
    shape, stored, dtype = tuple(map(int, matrix.shape)), int(matrix.nnz), matrix.dtype.name
    name = type(matrix).__name__
    metadata = Metadata(
        framework="scipy",
        type_name=name,
        dtype=dtype,
        kind=kind_of(matrix.dtype),
        shape=shape,
        spelling=Spelling("numpy", f"{name}(", (f"dtype={dtype}",)),
        type_label=f"scipy {matrix.format} {dtype}",
        device="cpu",
        qualifiers=stored_facts(stored, duplicates=False, summed=False),
    )
    duplicates = False
    if stored <= MOST_ENTRIES_COPIED:
        matrix = matrix.tocoo(copy=True)
        entries = matrix.nnz
        matrix.sum_duplicates()
        duplicates = matrix.nnz < entries
    elif matrix.format not in ("coo", "csr", "csc", "bsr"):
        return Source(metadata, f"too many to convert from {matrix.format}; use .tocsr()")
    elif not matrix.has_canonical_format:
        unsummed = "entries are shown as stored: too many to sum any duplicates here"
        metadata = replace(metadata, notes=(unsummed,))
    facts = stored_facts(stored, duplicates=duplicates, summed=True)
    return _SparseSource(replace(metadata, qualifiers=facts), _entries(matrix, shape))


def _entries(matrix: Any, shape: tuple[int, ...]) -> Packed:
    values = NumpySource(matrix.data.reshape(-1)[: matrix.nnz])
    if matrix.format == "coo":
        coordinates = matrix.coords if len(shape) != 2 else (matrix.row, matrix.col)
        return coordinate_entries(shape, list(map(NumpySource, coordinates)), values)
    if len(shape) == 1:
        return coordinate_entries(shape, [NumpySource(matrix.indices)], values)
    return compressed_entries(
        shape,
        NumpySource(matrix.indptr),
        NumpySource(matrix.indices),
        values,
        by_column=matrix.format == "csc",
        block=matrix.blocksize if matrix.format == "bsr" else (1, 1),
    )
