"""The interface to a GPU or TPU, and the queue that brings many results back in one transfer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .source import Array, Block, Source

Result = TypeVar("Result")
#: A result whose work has been started. Calling it waits for the device, if one is involved.
Deferred = Callable[[], Result]
#: Named arrays that are still on their device.
Pending = Mapping[str, Any]
#: ``kernel(xp, *blocks, *static)``: a module-level function in what torch and jax.numpy spell
#: alike. It may not branch on a value or read one, so that it neither waits nor stops a compiler.
Kernel = Callable[..., Pending]


class Accelerator:
    """One device of one framework. Instances are hashable, and equal for the same device."""

    #: The most values to give a kernel at once, which bounds its temporary memory.
    block_size: int
    #: A tensor of at most this many values is copied to the host and read there.
    small_size: int

    def launch(
        self, kernel: Kernel, sources: Sequence[Source], block: Block, *static: Hashable
    ) -> Pending:
        """Starts a kernel on the same block of each source, unseen by any tracer or recorder."""
        raise NotImplementedError

    def fetch(self, pending: Sequence[Pending]) -> list[dict[str, Array]]:
        """Copies all the arrays to the host, in one transfer."""
        raise NotImplementedError


class Transfers:
    """A queue of device arrays. Asking for any of them fetches all, once for each device."""

    def __init__(self) -> None:
        self._queued: dict[Accelerator, list[tuple[Pending, dict[str, Array]]]] = defaultdict(list)
        self.queued_bytes = 0

    def add(self, accelerator: Accelerator, pending: Pending) -> Deferred[dict[str, Array]]:
        fetched: dict[str, Array] = {}
        self._queued[accelerator].append((pending, fetched))
        self.queued_bytes += sum(array.nbytes for array in pending.values())

        def result() -> dict[str, Array]:
            if not fetched:
                self._flush()
            return fetched

        return result

    def _flush(self) -> None:
        for accelerator, entries in self._queued.items():
            copies = accelerator.fetch([pending for pending, _ in entries])
            for (_, fetched), copy in zip(entries, copies, strict=True):
                fetched.update(copy)
        self._queued.clear()
        self.queued_bytes = 0


def ready(result: Result) -> Deferred[Result]:
    return lambda: result
