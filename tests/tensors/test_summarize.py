import dataclasses
import tracemalloc
from unittest.mock import patch

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.scan import passes
from tests.tensors.scan.oracle import assert_summarizes, quick, restrided, shapes

pytestmark = pytest.mark.filterwarnings("error")

REAL = ["f2", "f4", "f8", ">f4", ">f8", "i1", "u1", ">i2", "i4", "i8", "u8", "?"]
arrays = restrided(npst.arrays(st.sampled_from(REAL), shapes))


@quick
@given(arrays, st.sampled_from([1, 5, 64, 2**19]))
def test_any_dtype_strides_and_block_size(array, block_size):
    with patch.object(passes, "BLOCK_SIZE", block_size):
        assert_summarizes(tv.summarize(array), array)


@quick
@given(arrays, st.data())
def test_masked_values_are_left_out(array, data):
    masked = np.ma.masked_array(array, data.draw(npst.arrays(bool, array.shape)))
    with patch.object(passes, "BLOCK_SIZE", 16):
        assert_summarizes(tv.summarize(masked), masked)


@pytest.mark.parametrize(
    ("dtype", "mean", "std"),
    [
        ("f4", 0, 1),
        ("f4", 1e6, 1),
        ("f8", 1e12, 1),
        ("f8", -1e6, 1e-3),
        ("f2", 6e4, 1e3),
        ("f4", 3e38, 5e36),
        ("f4", 0, 5e37),
        ("f4", 0, 1e-40),
        ("i8", 0, 1e17),
    ],
)
def test_many_blocks_agree_with_float64_numpy(dtype, mean, std):
    array = np.random.default_rng(0).normal(mean, std, (1100, 1001)).astype(dtype)
    summary, wide = tv.summarize(array), array.astype(np.float64)
    assert (summary.min, summary.max) == (array.min(), array.max())
    assert summary.mean == pytest.approx(wide.mean(), rel=1e-11, abs=0)
    assert summary.std == pytest.approx((wide - mean).std(), rel=1e-11, abs=0)


def test_integers_keep_every_digit():
    summary = tv.summarize(np.array([-(2**63), 2**53 + 1, 2**63 - 1]))
    assert (summary.min, summary.max) == (-(2**63), 2**63 - 1)
    assert tv.summarize(np.array([2**62, 2**62 + 2])).std == 1


def test_long_doubles_keep_their_range():
    largest = np.finfo(np.longdouble).max
    summary = tv.summarize(np.array([-largest, largest]))
    assert (summary.max, summary.mean, summary.std) == (largest, 0, largest)


def test_complex_values_count_by_magnitude():
    array = np.array([3 + 4j, 0, complex(np.inf, np.nan), complex(0, -np.inf), -1j], np.complex64)
    assert tv.summarize(array) == tv.summarize(np.array([5, 0, np.nan, np.inf, 1]))
    assert tv.summarize(np.array([3e38 + 3e38j], np.complex64)).max == pytest.approx(18**0.5 * 1e38)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4])
def test_dtypes_that_numpy_lacks(dtype):
    values = np.array([-2.0, 0, 1, 4])
    assert_summarizes(tv.summarize(values.astype(dtype)), values)


@pytest.mark.parametrize("value", [np.float32(2.5), np.array(np.nan), np.array(3), np.array(True)])
def test_a_scalar(value):
    assert_summarizes(tv.summarize(value), np.asarray(value))


def test_a_huge_empty_array():
    assert tv.summarize(np.empty((10**8, 0, 10**8))) == tv.summarize(np.empty(0))
    assert_summarizes(tv.summarize(np.empty(0)), np.empty(0))


def test_a_huge_broadcast_is_exact():
    summary = tv.summarize(torch.tensor([0, torch.nan, 4]).expand(10**6, 10**6, 3))
    assert summary.exact
    assert (summary.mean, summary.std) == (2, 2)
    assert summary.zero_count == summary.nan_count == 10**12
    assert summary.nan_indices[:2] == ((0, 0, 1), (0, 1, 1))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_a_sparse_array_counts_the_zeros_it_does_not_store(layout):
    dense = np.diag([1.0, np.nan, -3, 0, np.inf])
    dense[0, 3] = dense[4, 0] = np.nan
    assert_summarizes(tv.summarize(scipy.sparse.coo_array(dense).asformat(layout)), dense)


@pytest.mark.parametrize("dtype", ["f2", "c8", "?"])
def test_nothing_large_is_copied(dtype):
    array = np.ones((4000, 4000), dtype).T
    array[::3] = 0
    tracemalloc.start()
    tv.summarize(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6


def test_the_fields_are_plain_python():
    summary = tv.summarize(np.array([[np.nan, 1], [np.inf, 0]], np.float32))
    assert repr(dataclasses.astuple(summary)) == (
        "(0.0, 1.0, 0.5, 0.5, 1, 1, 1, ((0, 0),), ((1, 0),), True)"
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1.0, 2.0],), TypeError, "needs one tensor, not a list"),
        ((np.array(["a"]),), ValueError, "dtype, <U1, is not a number"),
        ((torch.empty(3, device="meta"),), ValueError, "cannot summarize this Tensor: .*no data"),
        ((np.ones(2), "auto"), TypeError, "exact must be True or False"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        tv.summarize(*arguments)
