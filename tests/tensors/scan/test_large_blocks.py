"""The quick ways that only large blocks take, against numpy in float64."""

import ml_dtypes
import numpy as np
import pytest
import torch

from jupyter_tensorview.tensors.readers.registry import source_of
from jupyter_tensorview.tensors.scan import passes
from jupyter_tensorview.tensors.scan.result import ScanRequest
from jupyter_tensorview.tensors.scan.widen import widen

from .oracle import assert_pools, indices

pytestmark = pytest.mark.filterwarnings("error")

NOISE = np.random.default_rng(0).standard_normal((2, 400, 500)).astype(np.float32)
CAUSAL = np.tri(400, 500, dtype=bool)
ANYWHERE = np.random.default_rng(1).random(NOISE.shape)


def with_all_three(values):
    values = np.where(CAUSAL, values, -np.inf)
    values[0, 300:, 7], values[1, 5, 3], values[1, 390, 400] = np.inf, np.nan, np.nan
    return values


CONTENTS = {
    "noise": NOISE,
    "relu": np.maximum(NOISE, 0),
    "far from zero": NOISE + 1000,
    "drifting": NOISE + np.arange(400, dtype="f4")[:, None] * 50,
    "tiny": NOISE * np.float32(1e-20),
    "causal": np.where(CAUSAL, NOISE, -np.inf),
    "causal, far from zero": np.where(CAUSAL, NOISE + 1000, -np.inf),
    "a mask alone": np.where(CAUSAL, NOISE * 0, -np.inf),
    "the least float": np.where(CAUSAL, NOISE, np.finfo("f4").min),
    "mostly -1e9": np.where(np.arange(500) < 450, np.float32(-1e9), NOISE),
    "NaN and both infinities": with_all_three(NOISE),
    "rare NaN": np.where(ANYWHERE < 1e-4, np.nan, NOISE),
    "scattered NaN": np.where(ANYWHERE < 0.5, np.nan, NOISE + 300),
    "scattered, then none": np.where((ANYWHERE < 0.5) & [[[1]], [[0]]], -np.inf, NOISE),
    "scattered, all kinds": np.choose((ANYWHERE * 4).astype(int), [NOISE, np.nan, np.inf, -np.inf]),
    "float16": with_all_three(NOISE).astype(np.float16),
    "bfloat16": with_all_three(NOISE).astype(ml_dtypes.bfloat16),
    "float64": with_all_three(NOISE).astype(np.float64),
    "int64": (NOISE * 9000).astype(np.int64),
    "large int64": (NOISE.astype(np.float64) * 2**40).astype(np.int64),
    "uint8": (NOISE * 20 + 128).astype(np.uint8),
    "bool": NOISE > 1,
}


def check(tensor, array, steps, monkeypatch):
    monkeypatch.setattr(passes, "BLOCK_SIZE", 2**17)
    found = passes.scan(source_of(tensor), ScanRequest(steps, extremes=True, rough=True))
    statistics, exact = found.statistics, array.astype(np.float64)
    finite = exact[np.isfinite(exact)]
    assert (statistics.min, statistics.max) == (finite.min(), finite.max())
    assert (exact[statistics.low_at], exact[statistics.high_at]) == (finite.min(), finite.max())
    assert statistics.mean == pytest.approx(finite.mean(), rel=1e-6, abs=1e-6 * finite.std())
    assert statistics.std == pytest.approx(finite.std(), rel=3e-6, abs=0)
    assert statistics.zeros == (finite == 0).sum()
    for occurrences, where in (
        (statistics.nan, np.isnan(exact)),
        (statistics.positive_inf, exact == np.inf),
        (statistics.negative_inf, exact == -np.inf),
    ):
        assert (occurrences.count, occurrences.first) == (where.sum(), indices(where))
    if steps:
        assert_pools(found.grid, exact, steps)


@pytest.mark.parametrize("name", CONTENTS)
def test_every_content_in_every_layout(name, monkeypatch):
    array = CONTENTS[name]
    for steps in (None, (1, 23, 130), (2, 300, 90)):
        check(array, array, steps, monkeypatch)
    check(array.T, array.T, (45, 110, 1), monkeypatch)
    check(array.ravel(), array.ravel(), (9001,), monkeypatch)
    check(array.reshape(-1, 4), array.reshape(-1, 4), (5000, 1), monkeypatch)


@pytest.mark.parametrize("mask", ["causal", "padding", "whole rows", "scattered, then padding"])
def test_long_rows_that_end_in_a_mask(mask, monkeypatch):
    rows, columns = np.ogrid[:200, :2000]
    kept = {
        "causal": columns <= 10 * rows,
        "padding": columns < 900,
        "whole rows": rows < 80,
        "scattered, then padding": (columns < 900) & (ANYWHERE.reshape(200, -1) < 0.5),
    }[mask]
    array = np.where(kept, np.maximum(NOISE, -1).reshape(200, -1) + 1, -np.inf)
    array[150, 3], array[20, 1] = np.nan, np.inf
    for steps in (None, (13, 100)):
        check(array, array, steps, monkeypatch)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_torch_widens_its_own_halves(dtype, monkeypatch):
    tensor = torch.from_numpy(with_all_three(NOISE)).to(dtype)
    for view in (tensor, tensor.permute(2, 0, 1), tensor[:, ::2, 1:]):
        check(view, view.float().numpy(), (50, 50, 50), monkeypatch)


def test_a_grid_can_be_had_without_statistics():
    array = with_all_three(NOISE)
    found = passes.scan_array(array, ScanRequest((1, 40, 50), statistics=False))
    assert_pools(found.grid, array, (1, 40, 50))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("flush", [False, True])
def test_every_bit_pattern_widens_as_numpy_does(dtype, flush):
    values = np.arange(2**16, dtype=np.uint16).view(dtype).reshape(256, 256).T
    expected = values.astype(np.float32)
    torch.set_flush_denormal(flush)
    try:
        wide = widen(values, np.empty(2**17, np.float32))
    finally:
        torch.set_flush_denormal(False)
    with np.errstate(invalid="ignore"):
        nan = np.isnan(expected)
        assert np.array_equal(np.isnan(wide), nan)
    assert np.array_equal(wide.view(np.int32)[~nan], expected.view(np.int32)[~nan])
