"""Reads the folder that torch.distributed.checkpoint writes.

Its ``.metadata`` is a pickle of where each chunk of each tensor lies, and each chunk is the output
of torch.save. torch's own reader would unpickle the first unchecked, and load every chunk whole.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...compat.torch.checkpoints import STORAGE_INFO
from ...tensors.metadata import Kind
from ...tensors.source import Array, Block, Index, Source
from ..access import ByteRange, DataFile, UnreadableFile, companion, reporting_damage, require_bytes
from ..contents import FileContents, nested
from ..stored import StoredTensor, describe_stored, require_shape, strides_of
from .pickles import InertUnpickler, Pickled
from .torch import read_saved
from .torch_tensors import item_size

_FORMAT = "torch.distributed"
_BUILT: dict[str, Callable[..., object]] = {
    "torch.Size": tuple,
    STORAGE_INFO: SimpleNamespace,
}
_KINDS: dict[str, Kind] = {"bool": "bool", "int": "int", "uint": "int", "complex": "complex"}

#: Where a chunk starts in its tensor, its shape, and what opens it.
_Chunk = tuple[Index, Index, Callable[[], StoredTensor]]


def read_distributed(folder: Path, trust: bool) -> FileContents:
    index = DataFile.at(folder / ".metadata")
    data_file = cache(lambda name: DataFile.at(companion(index.path, name)))
    with index.path.open("rb") as stream:
        metadata = _fields(InertUnpickler(stream, _BUILT).load())
    places = {}
    for key, place in metadata["storage_data"].items():
        if vars(place).get("transform_descriptors") or not place.length:
            raise UnreadableFile(folder, "its chunks are compressed or in another format")
        file = data_file(place.relative_path)
        require_bytes(file.path, "a chunk", place.offset + place.length, file.size)
        name, start = _fields(key)["fqn"], _fields(key).get("offset")
        places[name, start] = ByteRange(file, place.offset, place.length)
    paths = metadata.get("planner_data") or {}
    entries = nested(
        (paths.get(name, (name,)), _entry(index, name, described, places))
        for name, described in metadata["state_dict_metadata"].items()
    )
    files = frozenset(part.file.path for part in places.values())
    return FileContents(_FORMAT, entries, companions=files)


def _fields(record: Pickled) -> dict[str, Any]:
    return vars(record)["given"][-1][0]


def _entry(index: DataFile, name: str, described: Pickled, places: dict[Any, ByteRange]) -> object:
    if not described.name.endswith("TensorStorageMetadata"):
        return read_saved(places[name, None])[0]
    fields = _fields(described)
    shape, properties = fields["size"], _fields(fields["properties"])
    stated = properties["dtype"] if isinstance(properties, dict) else properties[0]
    dtype = stated.name.removeprefix("torch.")
    require_shape(index, repr(name), shape)
    boxes = {(each["offsets"], each["sizes"]) for each in map(_fields, fields["chunks"])}
    if sum(math.prod(lengths) for _, lengths in boxes) != math.prod(shape):
        raise UnreadableFile(
            index.path.parent, f"the chunks of {name!r} do not add up to all of it"
        )
    chunks = [
        (start, lengths, cache(partial(_open_chunk, places[name, start], lengths)))
        for start, lengths in sorted(boxes)
    ]
    if len(chunks) == 1:
        return chunks[0][2]()
    kind = _KINDS.get(dtype.rstrip("0123456789"), "float")
    metadata = describe_stored(_FORMAT, dtype, kind, shape, math.prod(shape) * item_size(dtype))
    return StoredTensor(index, metadata, partial(_read_chunks, chunks, {}), strides_of(shape, 1))


def _open_chunk(part: ByteRange, shape: Index) -> StoredTensor:
    with reporting_damage(part.file.path, _FORMAT):
        tensor = read_saved(part)[0]
    if not (isinstance(tensor, StoredTensor) and tensor.shape == shape):
        raise UnreadableFile(part.file.path, f"it is damaged: a chunk is no tensor of size {shape}")
    return tensor


def _read_chunks(chunks: Sequence[_Chunk], sources: dict[Index, Source], block: Block) -> Array:
    """`sources` keeps each chunk open, so that it knows when it has been read whole."""
    wanted = [range(part.start or 0, part.stop, part.step or 1) for part in block]
    values = None
    for start, lengths, open_chunk in chunks:
        overlaps = [*map(_overlap, wanted, start, lengths)]
        if values is None or all(here.stop > here.start for here, _ in overlaps):
            if start not in sources:
                sources[start] = open_chunk()._open_source()
            piece = sources[start].read(tuple(there for _, there in overlaps))
            if values is None:
                values = np.empty([len(run) for run in wanted], piece.dtype)
            values[tuple(here for here, _ in overlaps)] = piece
    return np.empty([len(run) for run in wanted]) if values is None else values


def _overlap(wanted: range, start: int, length: int) -> tuple[slice, slice]:
    """The positions that a chunk has of those wanted: among them, and in the chunk."""
    first, stop = (
        len(range(wanted.start, min(end, wanted.stop), wanted.step))
        for end in (start, start + length)
    )
    run = wanted[first:stop]
    there = slice(run[0] - start, run[-1] - start + 1, run.step) if run else slice(0, 0)
    return slice(first, stop), there
