"""The display of 10^8 values of each common dtype and content, against one pass of `np.max`."""

from functools import partial

import ml_dtypes
import numpy as np
import torch

import jupyter_tensorview as tv

from .measure import bundle_of, heading, report, seconds

SHAPE = (10_000, 10_000)


def causal(scores, fill=-np.inf):
    return np.where(np.tri(scores.shape[-1], dtype=bool), scores, scores.dtype.type(fill))


def cases(noise):
    """Names, and functions that make the tensors: together they would not fit in memory."""
    tensor = torch.from_numpy
    heads = noise.reshape(4, 25, 1000, 1000)
    return {
        "float32": lambda: noise,
        "float32, a vector": noise.ravel,
        "float32, transposed": lambda: noise.T,
        "float32, after ReLU": lambda: np.maximum(noise, 0),
        "float32, around 100": lambda: noise + 100,
        "float32, causal -inf": lambda: causal(noise),
        "float32, causal -inf in 100 heads": lambda: causal(heads),
        "float32, causal mask of the least float": lambda: causal(noise, np.finfo("f4").min),
        "float32, 0.01% NaN": lambda: np.where(noise > 3.7, np.float32("nan"), noise),
        "float32, half NaN at random": lambda: np.where(noise > 0, np.float32("nan"), noise),
        "float32, half -inf at random": lambda: np.where(noise > 0, np.float32("-inf"), noise),
        "float16, numpy": lambda: tensor(noise).half().numpy(),
        "float16, torch": lambda: tensor(noise).half(),
        "float16, numpy, causal -inf": lambda: tensor(causal(noise)).half().numpy(),
        "float16, torch, causal -inf": lambda: tensor(causal(noise)).half(),
        "bfloat16, numpy": lambda: noise.astype(ml_dtypes.bfloat16),
        "bfloat16, torch": lambda: tensor(noise).bfloat16(),
        "bfloat16, torch, causal -inf": lambda: tensor(causal(noise)).bfloat16(),
        "float64 (twice the bytes)": lambda: noise.astype(np.float64),
        "int64 (twice the bytes)": lambda: (np.abs(noise) * 9000).astype(np.int64),
        "int32": lambda: (noise * 9000).astype(np.int32),
        "uint8": lambda: (noise * 20 + 128).astype(np.uint8),
        "bool": lambda: noise > 0,
    }


def display(tensor):
    return bundle_of(tv.view(tensor))


def main():
    heading()
    noise = np.random.default_rng(0).standard_normal(SHAPE, dtype=np.float32)
    for name, make in cases(noise).items():
        time, one_pass = seconds(partial(display, make()), noise.max)
        report(name, time, "np.max", one_pass, "ms")


if __name__ == "__main__":
    main()
