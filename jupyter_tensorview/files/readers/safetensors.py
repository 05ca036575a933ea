"""Reads a safetensors file. Its library checks the header; blocks are then read by offset."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from ..access import ByteRange, DataFile, needing, require_bytes
from ..contents import FileContents, natural_order, unique_names
from ..stored import StoredTensor, describe_stored, raw_tensor, undecoded_tensor

_FORMAT = "safetensors"
_NUMPY_DTYPES = {
    "BOOL": "?",
    "BF16": "bfloat16",
    "C64": "<c8",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
}
_FLOAT8_DTYPES = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


def read_safetensors(path: Path, trust: bool) -> FileContents:
    file = DataFile.at(path)
    with path.open("rb") as stream:
        start = 8 + int.from_bytes(stream.read(8), "little")
        require_bytes(path, "the header", start, file.size)
        with safetensors.safe_open(path, framework="numpy") as opened:
            metadata = opened.metadata() or {}
        # The library tells no offsets, and cannot give numpy a slice of bfloat16.
        header = json.loads(stream.read(start - 8), object_pairs_hook=unique_names)
    names = sorted(
        (name for name in header if name.partition(" #")[0] != "__metadata__"), key=natural_order
    )
    entries = {name: _tensor(file, name, header[name], start) for name in names}
    return FileContents(_FORMAT, entries, dict(sorted(metadata.items())))


def _tensor(file: DataFile, name: str, entry: dict[str, Any], start: int) -> StoredTensor:
    code, shape, (begin, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
    dtype = _NUMPY_DTYPES.get(code) or _float8(file.path, code)
    if dtype is not None:
        return raw_tensor(file, _FORMAT, repr(name), start + begin, shape, dtype)
    metadata = describe_stored(_FORMAT, code.lower(), "float", shape, end - begin)
    part = ByteRange(file, start + begin, end - begin)
    return undecoded_tensor(part, metadata, f"{code} values cannot be decoded")


def _float8(path: Path, code: str) -> np.dtype[Any] | None:
    if code not in _FLOAT8_DTYPES:
        return None
    with needing("ml_dtypes", path):
        import ml_dtypes

    return np.dtype(getattr(ml_dtypes, _FLOAT8_DTYPES[code]))
