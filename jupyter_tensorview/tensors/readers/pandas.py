"""Reads a DataFrame or a Series as an array with labelled axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..metadata import Metadata, Spelling, kind_of
from ..source import Array, Block, Source

_MOST_TICKS = 1000


class _TableSource(Source):
    def __init__(self, table: Any) -> None:
        self._table = table
        dtypes = set(table.dtypes) if table.ndim == 2 else {table.dtype}
        plain = bool(dtypes) and all(isinstance(dtype, np.dtype) for dtype in dtypes)
        self._dtype = table.iloc[:0].to_numpy().dtype if plain else np.dtype(object)
        name, dtype = type(table).__name__, self._dtype.name
        promoted = f"columns of {len(dtypes)} dtypes are read as {dtype}"
        super().__init__(
            Metadata(
                framework="pandas",
                type_name=name,
                dtype=dtype,
                kind=kind_of(self._dtype),
                shape=table.shape,
                spelling=Spelling("numpy", f"{name}("),
                type_label=f"pandas {dtype}",
                device="cpu",
                notes=(promoted,) * (len(dtypes) > 1),
                tick_labels=tuple(map(ticks_of, table.axes)),
            )
        )

    def read(self, block: Block) -> Array:
        return self._table.iloc[block].to_numpy(self._dtype)


def open_tensor(table: Any) -> Source:
    return _TableSource(table)


def ticks_of(index: Any) -> tuple[str, ...] | None:
    """A pandas index as labels, unless it is long or only counts."""
    if index is None or len(index) > _MOST_TICKS:
        return None
    ticks = tuple(map(str, index))
    return None if ticks == tuple(map(str, range(len(ticks)))) else ticks
