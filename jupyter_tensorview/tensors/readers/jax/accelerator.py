"""Runs kernels on a jax device. Each is one compiled function, with the slicing inside it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from ....compat.jax.arrays import on_one_device
from ...accelerator import Accelerator, Kernel, Pending
from ...source import Array, Block, Index, Source

#: The length that a block spans along each axis, and its step. Its start is not compiled in.
_Extent = tuple[Index, Index]


@contextmanager
def untraced() -> Iterator[None]:
    """Hides our operations from the user's traces, and from settings that would reject them."""
    with (
        jax.core.eval_context(),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@dataclass(frozen=True)
class JaxAccelerator(Accelerator):
    device: Any

    # Both are larger than torch's: XLA fuses most temporaries away, and each new shape costs a
    # compilation.
    block_size = 2**25
    small_size = 2**18

    def launch(
        self, kernel: Kernel, sources: Sequence[Source], block: Block, *static: Hashable
    ) -> Pending:
        return _launch(kernel, [source.resident(block) for source in sources], static)

    def fetch(self, pending: Sequence[Pending]) -> list[dict[str, Array]]:
        with untraced():
            return jax.device_get([dict(outputs) for outputs in pending])


def cut_on_device(array: Any, block: Block) -> Any:
    """A block as a new array. jax keeps a host copy for the life of any array that is fetched."""
    along = zip(block, array.shape, strict=True)
    if any(range(length)[part] != range(length) for part, length in along):
        return _launch(_identity, [(array, block)], ())["values"]
    with untraced():  # a second handle on the same memory, which compiles nothing
        return jax.make_array_from_single_device_arrays(array.shape, array.sharding, [array])


def _identity(xp: Any, values: Any) -> Pending:
    return {"values": values}


def _launch(
    kernel: Kernel, blocks: Sequence[tuple[Any, Block]], static: tuple[Hashable, ...]
) -> Pending:
    arrays, starts, extents = [], [], []
    for array, block in blocks:
        ranges = [range(length)[part] for part, length in zip(block, array.shape, strict=True)]
        spans = tuple(run[-1] + 1 - run.start if run else 0 for run in ranges)
        arrays.append(array)
        starts.append(np.array([run.start for run in ranges], np.uint32))
        extents.append((spans, tuple(run.step for run in ranges)))
    with untraced(), on_one_device(*arrays[0].devices()):
        return _run(kernel, tuple(extents), static, arrays, starts)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _run(
    kernel: Kernel,
    extents: Sequence[_Extent],
    static: tuple[Hashable, ...],
    arrays: Sequence[Any],
    starts: Sequence[Any],
) -> Pending:
    blocks = [
        jax.lax.slice(jax.lax.dynamic_slice(array, start, spans), [0] * len(spans), spans, steps)
        for array, start, (spans, steps) in zip(arrays, starts, extents, strict=True)
    ]
    return kernel(jax.numpy, *blocks, *static)
