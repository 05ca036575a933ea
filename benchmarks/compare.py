"""The whole output of comparing two tensors of 10^8 values, against one bare pass over one."""

from functools import partial

import numpy as np
import torch

import jupyter_tensorview as tv

from .measure import bundle_of, extra_memory, heading, report, report_alone, seconds

SHAPE = (10_000, 10_000)


def ours(actual, expected):
    return bundle_of(tv.compare(actual, expected))


def cases(expected):
    """Each pair is made when its turn comes, and then dropped."""
    noisy = expected + expected.flip(0) * 1e-3
    yield "identical", expected.clone(), expected
    yield "noise in every value", noisy, expected
    yield "noise, one axis", noisy.view(-1), expected.view(-1)
    yield "a constant factor", expected * 2, expected
    yield "bfloat16 against float32", noisy.bfloat16(), expected
    yield "float16 against float32", noisy.half(), expected
    mask = torch.full(SHAPE, -torch.inf).triu(1)
    yield "noise under a causal -inf mask", noisy + mask, expected + mask


def many_small_tensors():
    """As in a mixture of experts: one comparison of many against ten of a tenth as many."""
    values = torch.randn(20_000, 4, 8, generator=torch.Generator().manual_seed(0))
    many, few = ([dict(enumerate(x[:n])) for x in (values.clone(), values)] for n in (None, 2000))
    time, tenth = seconds(partial(tv.compare, *many), partial(tv.compare, *few), rounds=2)
    report("compare, 20,000 small tensors: time", time, "10 × 2,000", 10 * tenth, "ms")


def main():
    heading()
    reference = torch.from_numpy(np.random.default_rng(0).standard_normal(SHAPE, np.float32))
    for name, actual, expected in cases(reference):
        call = partial(ours, actual, expected)
        time, floor = seconds(call, partial(np.max, reference.numpy()), rounds=5)
        report(f"compare, {name}: time", time, "np.max", floor, "ms")
    report_alone("compare: extra memory", extra_memory(call), "MB")
    many_small_tensors()


if __name__ == "__main__":
    main()
