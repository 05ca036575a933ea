"""Holds copies of arrays in memory up to a budget, and in a temporary file past it."""

from __future__ import annotations

import mmap
import tempfile
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ...tensors.source import Array

#: The bytes that one run keeps in memory.
MEMORY_BUDGET = 2**30
#: Arrays share an allocation. A large one gets huge pages, which are much faster to fill, and its
#: unused end takes no memory.
_FIRST_ARENA, _LARGEST_ARENA = 2**16, 2**28
_ALIGNMENT = 64


@dataclass(frozen=True, slots=True)
class _Spilled:
    dtype: np.dtype[Any]
    size: int
    offset: int


class BlockStore:
    def __init__(self) -> None:
        self._blocks: list[Array | _Spilled] = []
        self._arena: Array = np.empty(0, np.uint8)
        self._in_memory = 0
        self._file: IO[bytes] | None = None

    def add(self, array: Array) -> int:
        """Copies the elements in row-major order, and returns the number of their block."""
        if self._in_memory + array.nbytes <= MEMORY_BUDGET or not array.size:
            block = self._allocate(array.nbytes).view(array.dtype)
            np.copyto(block.reshape(array.shape), array)
            block.flags.writeable = False
            self._blocks.append(block)
        else:
            self._blocks.append(self._spill(array))
        return len(self._blocks) - 1

    def finish(self) -> list[Array]:
        """Every block. The file has no name, and goes when the last of its blocks does."""
        mapped: Any = None
        if self._file is not None:
            self._file.flush()
            mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return [
            np.frombuffer(mapped, block.dtype, block.size, block.offset)
            if isinstance(block, _Spilled)
            else block
            for block in self._blocks
        ]

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _allocate(self, nbytes: int) -> Array:
        self._in_memory += nbytes
        if nbytes > self._arena.size:
            wanted = min(max(_FIRST_ARENA, 2 * self._in_memory), _LARGEST_ARENA)
            self._arena = np.empty(max(wanted, nbytes), np.uint8)
        block, self._arena = self._arena[:nbytes], self._arena[nbytes + -nbytes % _ALIGNMENT :]
        return block

    def _spill(self, array: Array) -> _Spilled:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="tensorview-")  # noqa: SIM115
        offset = self._file.tell()
        self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        self._file.write(bytes(-array.nbytes % _ALIGNMENT))
        return _Spilled(array.dtype, array.size, offset)
