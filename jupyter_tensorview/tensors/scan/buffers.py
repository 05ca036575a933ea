"""Scratch arrays that the blocks of a pass share. Fresh memory costs more than a pass over it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..source import Array

_CACHE_LINE = 64


class Buffers:
    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}

    def get(self, name: str, size: int, dtype: Any = np.float32) -> Array:
        """A flat array. A name must always come with the same dtype."""
        array = self._arrays.get(name)
        if array is None or array.size < size:
            # Writing is much slower unless it starts on a cache line, which numpy does not ensure.
            nbytes = size * np.dtype(dtype).itemsize
            raw = np.empty(nbytes + _CACHE_LINE, np.uint8)
            start = -raw.__array_interface__["data"][0] % _CACHE_LINE
            array = self._arrays[name] = raw[start : start + nbytes].view(dtype)
        return array[:size]
