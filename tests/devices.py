"""Runs the code for accelerators on CPU tensors, and counts what it costs."""

from contextlib import contextmanager
from dataclasses import dataclass

import jax
import jax.monitoring
import pytest
import torch

from jupyter_tensorview.tensors.readers.jax import array as jax_array
from jupyter_tensorview.tensors.readers.jax.accelerator import JaxAccelerator
from jupyter_tensorview.tensors.readers.torch import dense
from jupyter_tensorview.tensors.readers.torch.accelerator import TorchAccelerator

#: Every method by which the values of a torch tensor reach the host.
_READS = ("cpu", "item", "tolist", "numpy", "__bool__", "__float__", "__int__", "__index__")


@dataclass
class Counts:
    transfers: int = 0
    compilations: int = 0


_active = []


def _note_event(event, duration, **details):
    for counts in _active:
        counts.compilations += event.endswith("/backend_compile_duration")


jax.monitoring.register_event_duration_secs_listener(_note_event)


@contextmanager
def forced_device(block_size=None, small_size=None):
    """Treats torch and jax tensors as if they were on an accelerator. Yields the `Counts`.

    With ``small_size=0``, even tiny tensors are reduced by kernels.
    """
    counts = Counts()

    def counted(read):
        def counting(*args, **kwargs):
            counts.transfers += 1
            return read(*args, **kwargs)

        return counting

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dense, "_HOST_DEVICE_TYPE", "none")
        patch.setattr(jax_array, "_HOST_PLATFORM", "none")
        for name in _READS:
            patch.setattr(torch.Tensor, name, counted(getattr(torch.Tensor, name)))
        patch.setattr(jax, "device_get", counted(jax.device_get))
        for accelerator in (TorchAccelerator, JaxAccelerator):
            for name, size in (("block_size", block_size), ("small_size", small_size)):
                if size is not None:
                    patch.setattr(accelerator, name, size)
        _active.append(counts)
        try:
            yield counts
        finally:
            _active.pop()
