"""The whole output bundle of one tensor, against treescope, lovely-tensors and one bare pass."""

from functools import partial

import lovely_tensors
import numpy as np
import torch
import treescope

import jupyter_tensorview as tv

from .measure import bundle_bytes, bundle_of, extra_memory, heading, report, seconds


def ours(tensor):
    return bundle_of(tv.view(tensor))


def treescopes(tensor):
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        return treescope.render_to_html(tensor, compressed=True)


def noise(*shape):
    """Normal noise, which is the hardest to compress."""
    return torch.from_numpy(np.random.default_rng(0).standard_normal(shape, dtype=np.float32))


def against_treescope(*shape):
    tensor = noise(*shape)
    time, peer = seconds(partial(ours, tensor), partial(treescopes, tensor), rounds=40)
    report(f"{shape}: time", time, "treescope", peer, "ms", 1)
    size, peer = bundle_bytes(ours(tensor)), len(treescopes(tensor).encode())
    report(f"{shape}: size", size, "treescope", peer, "kB", 1)


def hundred_million(*shape):
    tensor = noise(*shape)
    view = partial(ours, tensor)
    report(f"{shape}: extra memory", extra_memory(view), "budget", 64e6, "MB", 1)
    report(f"{shape}: size", bundle_bytes(view()), "budget", 40e3, "kB", 1)
    time, floor = seconds(view, partial(np.max, tensor.numpy()))
    report(f"{shape}: time", time, "np.max", floor, "ms", 8)
    (peer,) = seconds(lambda: str(lovely_tensors.lovely(tensor)), rounds=2)
    report(f"{shape}: time", time, "lovely-tensors", peer, "ms", 1 / 15)


def main():
    heading()
    for shape in ((8, 8), (1000, 1000), (8, 12, 128, 128)):
        against_treescope(*shape)
    for shape in ((10_000, 10_000), (10**8,)):
        hundred_million(*shape)


if __name__ == "__main__":
    main()
