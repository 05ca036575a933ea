"""Reads the folder of one Orbax tree, with tensorstore, the library that Orbax writes it with.

Orbax's own restore would load every array whole, onto devices like those that saved it.
"""

from __future__ import annotations

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore

from ...tensors.source import Array, Block, cut
from ..access import DataFile, UnreadableFile, reporting_damage
from ..contents import FileContents, nested
from ..stored import StoredTensor, describe_array, strides_of

_FORMAT = "Orbax"
_POSITION = 1  # the "key_type" of an item of a list
_EMPTY: dict[str, Any] = {"None": lambda: None, "Dict": dict, "List": list, "Tuple": tuple}


def read_orbax(folder: Path, trust: bool) -> FileContents:
    if ".orbax-checkpoint-tmp" in folder.resolve().name:
        raise UnreadableFile(folder, "Orbax has not finished writing it")
    index = DataFile.at(folder / "_METADATA")
    layout = json.loads(index.path.read_bytes())
    leaves = [_leaf(folder, layout, each) for each in layout["tree_metadata"].values()]
    entries = nested((path, _stored(index, leaf)) for path, leaf in leaves)
    return FileContents(_FORMAT, entries, layout.get("custom_metadata") or {})


def _leaf(folder: Path, layout: Any, described: Any) -> tuple[tuple[str | int, ...], object]:
    keys, stated = described["key_metadata"], described["value_metadata"]
    path = tuple(int(key["key"]) if key["key_type"] == _POSITION else key["key"] for key in keys)
    name, kind = ".".join(map(str, path)), stated["value_type"]
    if stated["skip_deserialize"]:
        if kind not in _EMPTY and kind != "NamedTuple":
            cause = f"{name!r} is in the aggregate file of an old Orbax; restore and save it again"
            raise UnreadableFile(folder, cause)
        return path, _EMPTY.get(kind, tuple)()
    if kind == "string":
        return path, json.loads((folder / "_strings.json").read_bytes())[name]
    if ".." in Path(name).parts or Path(name).is_absolute():
        raise UnreadableFile(folder, f"it refers to {name!r}, which is outside its folder")
    store: dict[str, Any] = {"driver": "file", "path": f"{folder.resolve()}/"}
    if layout.get("use_ocdbt", (folder / "manifest.ocdbt").exists()):
        store = {"driver": "ocdbt", "base": store}
    spec: dict[str, Any] = {
        "driver": "zarr3" if layout.get("use_zarr3") else "zarr",
        "kvstore": store,
        "path": name,
    }
    if layout.get("store_array_data_equal_to_fill_value"):
        spec["fill_missing_data_reads"] = False  # a lost chunk is an error, and not zeros
    array = tensorstore.open(spec, open=True, read=True).result()
    return path, array.read().result().item() if kind == "scalar" else array


def _stored(index: DataFile, leaf: Any) -> object:
    if not isinstance(leaf, tensorstore.TensorStore):
        return leaf
    shape = tuple(leaf.shape)
    metadata = describe_array(_FORMAT, np.dtype(leaf.dtype.numpy_dtype), shape)
    read = _ChunkedArray(index.path.parent, leaf).read
    return StoredTensor(index, metadata, read, strides_of(shape, 1), _is_compressed=True)


class _ChunkedArray:
    """Blocks of an array whose chunks can only be decoded whole."""

    def __init__(self, folder: Path, array: Any) -> None:
        self.folder, self.array = folder, array

    def read(self, block: Block) -> Array:
        shape, chunk = self.array.shape, self.array.chunk_layout.read_chunk.shape or ()
        runs = [range(length)[part] for length, part in zip(shape, block, strict=True)]
        if not all(runs):
            return np.empty([len(run) for run in runs], self.array.dtype.numpy_dtype)
        bounds = tuple(
            (run[0] // size * size, min((run[-1] // size + 1) * size, length))
            for run, size, length in zip(runs, chunk, shape, strict=True)
        )
        within = tuple(
            slice(run[0] - low, run[-1] - low + 1, run.step)
            for run, (low, _) in zip(runs, bounds, strict=True)
        )
        return np.array(cut(_decoded(self, bounds), within))


@lru_cache(maxsize=2)  # one for each side of a comparison
def _decoded(owner: _ChunkedArray, bounds: tuple[tuple[int, int], ...]) -> Array:
    with reporting_damage(owner.folder, _FORMAT):
        return owner.array[tuple(slice(*each) for each in bounds)].read().result()
