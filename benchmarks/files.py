"""Listing and diffing checkpoints of 4 GB. It needs 9 GB of temporary disk and 12 GB of memory.

The files have just been written, so both we and the peer read them from the page cache.
"""

import shutil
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
import torch.distributed.checkpoint as dcp

import jupyter_tensorview as tv

from .measure import bundle_of, extra_memory, heading, report, report_alone, seconds

TENSORS, SHARDS = 64, 8


def weights(side, noise=0.0):
    """64 square float32 matrices: 4.3 GB at a side of 4096, and 4.2 MB at 128."""
    weight = np.random.default_rng(0).standard_normal((side, side), np.float32)
    weight += weight[::-1] * np.float32(noise)
    return {f"layers.{n}.weight": weight for n in range(TENSORS)}


def write(path, side, noise=0.0):
    safetensors.numpy.save_file(weights(side, noise), path)
    return path


def write_shards(folder, arrays):
    folder.mkdir()
    items = list(arrays.items())
    for n in range(SHARDS):
        name = f"model-{n + 1:05}-of-{SHARDS:05}.safetensors"
        safetensors.numpy.save_file(dict(items[n::SHARDS]), folder / name)


def write_distributed(folder, arrays):
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    dcp.save(tensors, checkpoint_id=folder, no_dist=True)


def measure_folders(folder):
    base, tuned = Path(folder, "base"), Path(folder, "tuned")
    for what, save in (
        ("sharded folder", write_shards),
        ("distributed checkpoint", write_distributed),
    ):
        save(base, weights(4096))
        save(tuned, weights(4096, noise=1e-3))
        for verb, call in (("list", partial(listing, base)), ("diff", partial(diff, tuned, base))):
            name = f"{verb} a {what} of 4 GB: extra resident"
            report_alone(name, extra_memory(call), "MB")
        shutil.rmtree(base)
        shutil.rmtree(tuned)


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
        report("list a 4 GB checkpoint", time, "one of 4 MB", peer, "ms")
        call = partial(diff, tuned, base)
        report_alone("diff two of 4 GB: allocated", allocated(call), "MB")
        report_alone("diff two of 4 GB: extra resident", extra_memory(call), "MB")
        time, peer = seconds(call, partial(allclose, tuned, base), rounds=2)
        report("diff two of 4 GB: time", time, "load both, torch.allclose", peer, "s")
    with tempfile.TemporaryDirectory() as folder:
        measure_folders(folder)


if __name__ == "__main__":
    main()
