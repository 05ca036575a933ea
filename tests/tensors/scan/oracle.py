"""What a scan must find, worked out the slow way, and arrays to try it on."""

import math
import statistics
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from jupyter_tensorview.tensors.scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF

quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)
shapes = npst.array_shapes(min_dims=1, max_dims=4, max_side=7)


@st.composite
def restrided(draw, arrays):
    """Views that are transposed, reversed, thinned or broadcast."""
    array = draw(arrays)
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    array = array[tuple(slice(None, None, draw(st.sampled_from([1, -1, 2]))) for _ in array.shape)]
    if draw(st.booleans()):
        axis = draw(st.integers(0, array.ndim))
        shape = (*array.shape[:axis], 3, *array.shape[axis:])
        array = np.broadcast_to(np.expand_dims(array, axis), shape)
    return array


def indices(found):
    return tuple(map(tuple, np.argwhere(found)[:5].tolist()))


def assert_summarizes(summary, array, tolerance=1e-10):
    """Against rational arithmetic, which neither rounds nor overflows."""
    values, shown = np.ma.getdata(array), ~np.ma.getmaskarray(array)
    nan, inf = np.isnan(values) & shown, np.isinf(values) & shown
    finite = values[np.isfinite(values) & shown].tolist()
    assert summary.exact
    assert (summary.nan_count, summary.nan_indices) == (nan.sum(), indices(nan))
    assert (summary.inf_count, summary.inf_indices) == (inf.sum(), indices(inf))
    assert summary.zero_count == finite.count(0)
    if not finite:
        assert (summary.min, summary.max, summary.mean, summary.std) == (None,) * 4
        return
    assert (summary.min, summary.max) == (min(finite), max(finite))
    largest = max(map(abs, finite)) or 1
    shares = [Fraction(value) / Fraction(largest) for value in finite]
    mean, std = statistics.mean(shares) * largest, math.sqrt(statistics.pvariance(shares)) * largest
    assert summary.mean == pytest.approx(mean, rel=0, abs=tolerance * largest + 1e-322)
    assert summary.std == pytest.approx(std, rel=tolerance, abs=1e-322)


def assert_pools(grid, array, steps):
    assert grid.low.shape == tuple(-(-n // s) for n, s in zip(array.shape, steps, strict=True))
    for cell in np.ndindex(grid.low.shape):
        block = tuple(slice(at * s, (at + 1) * s) for at, s in zip(cell, steps, strict=True))
        values = np.ma.compressed(array[block]).astype(np.float64)
        finite = values[np.isfinite(values)]
        extremes = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
        assert np.array_equal((grid.low[cell], grid.high[cell]), extremes, equal_nan=True)
        if finite.size and np.abs(finite).max() < 1e30:
            spread = np.abs(finite).max()
            assert grid.mean[cell] == pytest.approx(finite.mean(), rel=0, abs=1e-5 * spread + 1e-37)
        assert np.isnan(grid.mean[cell]) == (not finite.size)
        assert grid.flags[cell] == (
            NAN * np.isnan(values).any()
            + POSITIVE_INF * (values == np.inf).any()
            + NEGATIVE_INF * (values == -np.inf).any()
        )
