"""The comparison on an accelerator, run on CPU tensors that claim to be on one."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.comparison import measure

from ..devices import forced_device

pytestmark = pytest.mark.filterwarnings("error")
FRAMEWORKS = pytest.mark.parametrize(
    "convert", [torch.from_numpy, jnp.asarray], ids=["torch", "jax"]
)


def noisy_pair(shape, scale=1.0):
    random = np.random.default_rng(0)
    expected = random.normal(size=shape)
    actual = expected + (random.random(shape) < 0.1) * random.normal(size=shape)
    return (actual * scale).astype("f4"), (expected * scale).astype("f4")


@FRAMEWORKS
@pytest.mark.parametrize("scale", [1, 1e30])
def test_the_report_and_the_error_picture_are_those_of_the_host(convert, scale, monkeypatch):
    actual, expected = noisy_pair((300, 280), scale)
    actual[200, 3], actual[7, 7], expected[250, 9] = np.nan, np.inf, np.nan
    actual[9, :8] = expected[9, :8] = -np.inf
    actual[299, 279] = expected[299, 279] = np.nan
    host = tv.compare(convert(actual), convert(expected))
    monkeypatch.setattr(measure, "_add_on_host", None)  # no block is compared on the host
    with forced_device(block_size=30_000, small_size=0):
        device = tv.compare(convert(actual), convert(expected))
    assert str(device) == str(host)
    ours, theirs = (result._snapshot.pictures.error.grid for result in (device, host))
    np.testing.assert_allclose(ours.high, theirs.high, rtol=1e-7)  # float32 against float64
    np.testing.assert_array_equal(ours.flags, theirs.flags)


@pytest.mark.parametrize(
    "dtypes",
    [("bfloat16", "float32"), ("float16", "float64"), ("int8", "bool"), ("int64", "int64")],
)
def test_dtypes(dtypes):
    sides = zip(noisy_pair((50, 40), 9), dtypes, strict=True)
    actual, expected = (torch.from_numpy(side).to(getattr(torch, name)) for side, name in sides)
    with forced_device(small_size=0):
        device = str(tv.compare(actual, expected))
    assert device == str(tv.compare(actual, expected))


@FRAMEWORKS
def test_transfers_and_compilations_do_not_grow_with_the_blocks(convert):
    actual, expected = map(convert, noisy_pair((1024, 256)))
    with forced_device(block_size=2**13, small_size=0) as counts:
        assert not tv.compare(actual, expected)
    assert counts.transfers <= 5 and counts.compilations <= 6


@FRAMEWORKS
@pytest.mark.parametrize("small_size", [0, 10_000])
def test_two_collections_take_one_transfer(convert, small_size):
    _, weight = noisy_pair((40, 40))
    actual, expected = ({f"w{n}": convert(weight + n) for n in range(24)} for _ in range(2))
    with forced_device(small_size=small_size) as counts:
        assert tv.compare(actual, expected)
    assert counts.transfers == 1 and counts.compilations <= 1
