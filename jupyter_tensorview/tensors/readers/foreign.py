"""Reads a third party's tensor: through its registered unwrapper, or through the array API."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..metadata import Kind, Metadata, Spelling
from ..source import Array, Block, Source
from .registry import package_of, source_of, unwrapper_of

_KINDS: dict[str, Kind] = {
    "bool": "bool",
    "integral": "int",
    "real floating": "float",
    "complex floating": "complex",
}
_DLPACK_CPU = 1


def open_tensor(tensor: Any) -> Source:
    name = type(tensor).__name__
    unwrap = unwrapper_of(type(tensor))
    if unwrap is None:
        if not hasattr(tensor, "__array_namespace__"):
            raise TypeError(
                f"{name} does not follow the array API: give register_adapter a function "
                "that returns the array inside it"
            )
        return _ArrayApiSource(tensor)
    inner = unwrap(tensor)
    source = None if type(inner) is type(tensor) else source_of(inner)
    if source is None:
        raise TypeError(f"the adapter for {name} returned a {type(inner).__name__}, not an array")
    spelling = replace(source.metadata.spelling, opening=f"{name}(", heading="", wrapper="")
    source.metadata = replace(
        source.metadata, framework=package_of(type(tensor)), type_name=name, spelling=spelling
    )
    return source


class _ArrayApiSource(Source):
    def __init__(self, array: Any) -> None:
        self._array = array
        namespace, library, name = (
            array.__array_namespace__(),
            package_of(type(array)),
            type(array).__name__,
        )
        dtype = str(array.dtype).rpartition(".")[2]
        kinds = (kind for group, kind in _KINDS.items() if namespace.isdtype(array.dtype, group))
        metadata = Metadata(
            framework=library,
            type_name=name,
            dtype=dtype,
            kind=next(kinds, "other"),
            shape=tuple("?" if length is None else int(length) for length in array.shape),
            spelling=Spelling("numpy", f"{name}(", (f"dtype={dtype}",)),
            type_label=f"{library} {dtype}",
            device=str(array.device),
        )
        super().__init__(metadata, None if metadata.size is not None else "its shape is not known")

    def read(self, block: Block) -> Array:
        values = self._array[(*block, ...)]
        if not hasattr(values, "__dlpack__"):
            return np.asarray(values)
        if values.__dlpack_device__()[0] == _DLPACK_CPU:
            return np.from_dlpack(values)
        return np.from_dlpack(values, device="cpu")
