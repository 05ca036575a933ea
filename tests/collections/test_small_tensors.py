"""Small tensors are scanned together, with the results that each would have alone."""

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.readers.registry import source_of
from jupyter_tensorview.tensors.scan.small import scan_small

from .tables import table


def tensors(shape):
    random = np.random.default_rng(0)
    for scale, shift in [(1, 0), (1e-30, 0), (1e37, 0), (1, 1e6), (0, 2.5), (0, 0)]:
        values = (random.normal(size=shape) * scale + shift).astype("f4")
        yield from (values, torch.tensor(values).bfloat16())
    yield np.array(np.maximum(random.standard_cauchy(shape), 0), "f2")
    yield torch.randn(shape[::-1], generator=torch.manual_seed(0)).permute(
        tuple(reversed(range(len(shape))))
    )


@pytest.mark.parametrize("shape", [(), (7,), (30, 20)])
def test_the_figures_are_those_of_float64_numpy(shape):
    given = [torch.as_tensor(each) for each in tensors(shape)]
    scanned = {source: rest for source, *rest in scan_small(map(source_of, given), bins=16)}
    assert len(scanned) == len(given)
    for tensor, (found, histogram) in zip(given, scanned.values(), strict=True):
        values = tensor.double().numpy()
        assert (found.min, found.max, found.zeros) == (
            values.min(),
            values.max(),
            (values == 0).sum(),
        )
        assert (values[found.low_at], values[found.high_at]) == (found.min, found.max)
        assert (found.mean, found.std) == pytest.approx((values.mean(), values.std()), 1e-9, abs=0)
        if found.min < found.max:
            counts, _ = np.histogram(values, 16, (histogram.low, histogram.high))
            assert np.abs(counts - histogram.counts).sum() <= values.size // 5
            assert histogram.below + sum(histogram.counts) + histogram.above == values.size


def test_what_is_not_finite_or_is_masked_is_not_lost_among_the_rest():
    arrays = [np.ones(9, "f4") for _ in range(6)]
    arrays[1][3], arrays[2][4] = np.nan, -np.inf
    arrays[4] = np.ma.masked_array(np.arange(9, dtype="f4"), np.arange(9) == 8)
    assert str(tv.view(arrays)).split("\n")[1:3] == ["! [1]: 1 NaN at [3]", "! [2]: 1 inf at [4]"]
    assert table(arrays).lines[4].analysis.statistics.max == 7
