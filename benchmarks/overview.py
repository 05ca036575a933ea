"""The whole output bundle of one tensor, against treescope, lovely-tensors and one bare pass."""

from functools import partial

import lovely_tensors
import numpy as np
import torch
import treescope

import jupyter_tensorview as tv

from .measure import bundle_bytes, bundle_of, extra_memory, heading, report, report_alone, seconds


def ours(tensor):
    return bundle_of(tv.view(tensor))


def treescopes(tensor):
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        return treescope.render_to_html(tensor, compressed=True)


def noise(*shape):
    """Normal noise, which is the hardest to compress."""
    return torch.from_numpy(np.random.default_rng(0).standard_normal(shape, dtype=np.float32))


def size_against_treescope():
    """Up to 1,000 values every digit is in the text, so the output is at its largest there."""
    shapes = [(100,), (12, 12), (16, 16), (260,), (20, 20), (30, 30), (1000,), (1000, 1)]
    shapes += [(500, 2), (10, 10, 10), (250, 2, 2), (1000, 1, 1), (6, 6, 6, 6), (64, 64)]
    shapes += [(3, 224, 224), (16, 3, 32, 32)]
    kinds = {
        "torch float32": lambda values: values,
        "torch float64": lambda values: values.double() / 3,
        "numpy float64": lambda values: values.double().numpy() / 3,
        "numpy int64": lambda values: (values * 10).long().numpy(),
    }
    for kind, convert in kinds.items():
        sizes = {}
        for shape in shapes:
            tensor = convert(noise(*shape))
            sizes[shape] = bundle_bytes(ours(tensor)), len(treescopes(tensor).encode())
        ratios = {shape: size / peer for shape, (size, peer) in sizes.items()}
        worst = max(ratios, key=ratios.__getitem__)
        for shape in shapes:
            if shape in ((30, 30), worst) or ratios[shape] > 1.5:
                note = f", the worst of {len(shapes)} shapes" if shape == worst else ""
                size, peer = sizes[shape]
                report(f"{kind} {shape}{note}: size", size, "treescope", peer, "kB")


def against_treescope(*shape):
    tensor = noise(*shape)
    time, peer = seconds(partial(ours, tensor), partial(treescopes, tensor), rounds=40)
    report(f"{shape}: time", time, "treescope", peer, "ms")
    size, peer = bundle_bytes(ours(tensor)), len(treescopes(tensor).encode())
    report(f"{shape}: size", size, "treescope", peer, "kB")


def hundred_million(*shape):
    tensor = noise(*shape)
    view = partial(ours, tensor)
    report_alone(f"{shape}: extra memory", extra_memory(view), "MB")
    report_alone(f"{shape}: size", bundle_bytes(view()), "kB")
    time, floor = seconds(view, partial(np.max, tensor.numpy()))
    report(f"{shape}: time", time, "np.max", floor, "ms")
    (peer,) = seconds(lambda: str(lovely_tensors.lovely(tensor)), rounds=2)
    report(f"{shape}: time", time, "lovely-tensors", peer, "ms")


def main():
    heading()
    against_treescope(8, 8)
    against_treescope(1000, 1000)
    against_treescope(8, 12, 128, 128)
    size_against_treescope()
    for shape in ((10_000, 10_000), (10**8,)):
        hundred_million(*shape)


if __name__ == "__main__":
    main()
