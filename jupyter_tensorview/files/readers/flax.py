"""Reads what flax.serialization writes. Its library loads the whole file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from flax import serialization

from ..access import DataFile
from ..contents import FileContents
from ..stored import loaded_tensor

_FORMAT = "flax"


def read_flax(path: Path, trust: bool) -> object:
    file = DataFile.at(path)

    def stored(value: Any) -> object:
        if isinstance(value, dict):
            return {key: stored(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(stored, value))
        return loaded_tensor(file, _FORMAT, value) if isinstance(value, np.ndarray) else value

    found = stored(serialization.msgpack_restore(path.read_bytes()))
    return FileContents(_FORMAT, found) if isinstance(found, dict) else found
