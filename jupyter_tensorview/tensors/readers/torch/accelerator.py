"""Runs kernels on a torch device, and knows when a device allows a read."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ....compat.torch import tensors as compat
from ...accelerator import Accelerator, Kernel, Pending
from ...source import Array, Block, Source

#: Every dtype can start at a multiple of this many bytes.
_ALIGNMENT = 16
_HAS_MPS = torch.backends.mps.is_available()


@dataclass(frozen=True)
class TorchAccelerator(Accelerator):
    device: Any

    block_size = 2**22
    small_size = 2**16

    def launch(
        self, kernel: Kernel, sources: Sequence[Source], block: Block, *static: Hashable
    ) -> Pending:
        with compat.inert():
            blocks = [array[where] for array, where in (each.resident(block) for each in sources)]
            return kernel(torch, *blocks, *static)

    def fetch(self, pending: Sequence[Pending]) -> list[dict[str, Array]]:
        """Packs the arrays into one buffer of bytes on the device, and copies that."""
        with compat.inert():
            arrays = [array for outputs in pending for array in outputs.values()]
            starts = np.cumsum([0, *(-(-a.nbytes // _ALIGNMENT) * _ALIGNMENT for a in arrays)])
            packed = torch.empty(int(starts[-1]), dtype=torch.uint8, device=self.device)
            for array, start in zip(arrays, starts.tolist(), strict=False):
                _unpacked(packed, start, array).copy_(array)
            host = packed.cpu()
            copies = (
                np.from_dlpack(_unpacked(host, start, array))
                for array, start in zip(arrays, starts.tolist(), strict=False)
            )
            return [{name: next(copies) for name in outputs} for outputs in pending]


def _unpacked(packed: Any, start: int, like: Any) -> Any:
    return packed[start : start + like.nbytes].view(like.dtype).view(like.shape)


def capture_problem(tensor: Any) -> str | None:
    """Why a tensor must not be read now. Waiting for the device would ruin a graph capture."""
    capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    if capturing and (tensor.device.type != "cpu" or tensor.is_pinned()):
        return "a CUDA graph is being captured"
    return None


def wait_for_copies_to(tensor: Any) -> None:
    """Waits for a ``non_blocking`` copy that may still be filling this CPU tensor.

    CUDA and XPU copy asynchronously only into pinned memory. MPS does so into any.
    """
    for backend in (torch.cuda, torch.xpu):
        if backend.is_initialized() and tensor.is_pinned():
            # Synchronising a device that is not in use would create a context on it.
            for index in filter(backend.memory_reserved, range(backend.device_count())):
                backend.synchronize(index)
    if _HAS_MPS and torch.mps.current_allocated_memory():
        torch.mps.synchronize()
