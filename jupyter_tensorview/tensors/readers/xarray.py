"""Reads the array inside an xarray object, under its dimension names and labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..metadata import Metadata, Spelling, kind_of
from ..source import Array, Block, Source
from .pandas import ticks_of
from .registry import source_of


class _Unloaded(Source):
    """A variable still in its file or index. Loading a slice caches nothing on the original."""

    def __init__(self, variable: Any) -> None:
        dtype = variable.dtype
        super().__init__(
            Metadata(
                framework="xarray",
                type_name="Variable",
                dtype=dtype.name,
                kind=kind_of(dtype) if isinstance(dtype, np.dtype) else "other",
                shape=tuple(variable.shape),
                spelling=Spelling("numpy", "array(", (f"dtype={dtype.name}",)),
                type_label=f"xarray {dtype.name}",
            )
        )
        self._variable = variable
        self.residence = "memory" if variable._in_memory else "lazy"

    def read(self, block: Block) -> Array:
        return np.asarray(self._variable[block].values)


def open_tensor(array: Any) -> Source:
    variable = getattr(array, "variable", array)
    # `.data` would load a variable that is still on disk.
    source = source_of(variable._data) or _Unloaded(variable)
    indexes = getattr(array, "indexes", {})
    source.metadata = replace(
        source.metadata,
        framework="xarray",
        type_name=type(array).__name__,
        axis_names=tuple(map(str, variable.dims)),
        tick_labels=tuple(ticks_of(indexes.get(name)) for name in variable.dims),
    )
    return source
