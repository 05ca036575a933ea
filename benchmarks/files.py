"""Listing and diffing checkpoints of 4 GB. It needs 8 GB of temporary disk and 12 GB of memory.

The files have just been written, so both we and the peer read them from the page cache.
"""

import tempfile
import tracemalloc
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch

import jupyter_tensorview as tv

from .measure import bundle_of, extra_memory, heading, report, seconds

TENSORS = 64


def write(path, side, noise=0.0):
    """64 square float32 matrices: 4.3 GB at a side of 4096, and 4.2 MB at 128."""
    weight = np.random.default_rng(0).standard_normal((side, side), np.float32)
    weight += weight[::-1] * np.float32(noise)
    safetensors.numpy.save_file({f"layers.{n}.weight": weight for n in range(TENSORS)}, path)
    return path


def listing(path):
    return bundle_of(tv.view(tv.load(path)))


def diff(actual, expected):
    with redirect_stderr(StringIO()):  # the progress bar
        return bundle_of(tv.compare(tv.load(actual), tv.load(expected)))


def allclose(actual, expected):
    ours, theirs = map(safetensors.torch.load_file, (actual, expected))
    return [torch.allclose(ours[key], theirs[key]) for key in ours]


def allocated(call):
    """The peak of what Python and numpy allocate, in bytes."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    heading()
    with tempfile.TemporaryDirectory() as folder:
        small = write(Path(folder, "small.safetensors"), 128)
        base = write(Path(folder, "base.safetensors"), 4096)
        tuned = write(Path(folder, "tuned.safetensors"), 4096, noise=1e-3)
        time, peer = seconds(partial(listing, base), partial(listing, small))
        report("list a 4 GB checkpoint", time, "one of 4 MB", peer, "ms", 2)
        call = partial(diff, tuned, base)
        report("diff two of 4 GB: allocated", allocated(call), "budget", 300e6, "MB", 1)
        report("diff two of 4 GB: extra resident", extra_memory(call), "budget", 300e6, "MB", 1)
        time, peer = seconds(call, partial(allclose, tuned, base), rounds=2)
        report("diff two of 4 GB: time", time, "load both, torch.allclose", peer, "s", 1)


if __name__ == "__main__":
    main()
