"""Relative error, cosine, rounding, and the float32 path against a float64 oracle."""

import math
import re

import ml_dtypes
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv

pytestmark = pytest.mark.filterwarnings("error")
NAN, INF = math.nan, math.inf


def fact(result, label):
    found = re.search(rf"^{label}  +(.*)$", str(result), re.MULTILINE)
    return found and found[1]


def noisy(shape, noise, scale=1.0):
    random = np.random.default_rng(0)
    expected = random.normal(size=shape)
    return (expected + random.normal(size=shape) * noise) * scale, expected * scale


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3.0, 5.0], [3.0, 4.0], 0.2),
        ([3, 4j], [0, 4j], 0.75),
        ([1e200, 2e200], [1e200, 1e200], 0.5**0.5),
        ([1e-200, 2e-200], [1e-200, 1e-200], 0.5**0.5),
        ([3.0, 5.0, -INF, NAN], [3.0, 4.0, -INF, NAN], 0.2),
        ([0.0], [0.0], 0),
        ([1.0], [0.0], INF),
        ([1.0, INF], [1.0, 2.0], INF),
        ([1.0, NAN], [1.0, 2.0], NAN),
        (np.broadcast_to(3.0, (10**6, 10**6)), 2, 0.5),
        ({"a": np.array([3.0]), "b": np.array([5.0])}, {"a": [3], "b": [4]}, 0.2),
        ({"a": np.array([NAN]), "b": np.ones(1)}, {"a": [3], "b": [4]}, NAN),
        ({"w": np.array([3.0, 5.0]), "step": 1000}, {"w": [3, 4], "step": 1000}, 0.2),
        ([], [], 0),
        (np.ones(2), np.ones(3), None),
        (["a"], ["b"], None),
    ],
)
def test_relative_error(actual, expected, error):
    assert tv.compare(actual, expected).relative_error == pytest.approx(error, nan_ok=True)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
@pytest.mark.parametrize("noise", [1e-3, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8", ml_dtypes.bfloat16])
def test_large_tensors_agree_with_float64(dtype, noise, scale):
    actual, expected = noisy((500, 700), noise, scale)
    actual, expected = actual.astype(dtype), expected.astype("f4")
    expected[::7, ::5] = 0
    actual[:200, 600:] = expected[:200, 600:] = -INF
    result = tv.compare(actual, expected, rtol=1e-3, atol=1e-4 * scale)

    finite = np.isfinite(expected)
    ours, theirs = (np.where(finite, side.astype("f8"), 0) for side in (actual, expected))
    error, norm = np.abs(ours - theirs), np.linalg.norm
    assert result.mismatched == (error > 1e-4 * scale + 1e-3 * np.abs(theirs)).sum()
    assert result.max_abs_error == error.max()
    assert result.worst_index == np.unravel_index(error.argmax(), error.shape)
    assert result.relative_error == pytest.approx(norm(error) / norm(theirs), rel=1e-5)
    cosine = (ours * theirs).sum() / norm(ours) / norm(theirs)
    assert 1 - float(fact(result, "cosine similarity")) == pytest.approx(1 - cosine, rel=0.05)
    relative = (error[theirs != 0] / np.abs(theirs[theirs != 0])).max()
    assert float(fact(result, "worst relative error").split()[0]) == pytest.approx(relative, 1e-3)
    assert float(fact(result, "mean absolute error")) == pytest.approx(error[finite].mean(), 1e-3)


def test_errors_within_float32_rounding_of_the_tolerance_are_counted_exactly():
    expected = np.random.default_rng(0).uniform(1, 2, 100_000).astype("f4")
    actual = expected * np.float32(1.3)
    beyond = np.abs(actual.astype("f8") - expected) > 0.3 * expected.astype("f8")
    assert 0 < tv.compare(actual, expected, rtol=0.3, atol=0).mismatched == beyond.sum() < 100_000


def test_a_difference_too_large_for_float32():
    actual = np.full(50_000, 3e38, "f4")
    assert tv.compare(actual, -actual).max_abs_error == 2 * float(actual[0])


@pytest.fixture(scope="module")
def matrices():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(2, 256, 256, generator=generator)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_correct_narrow_matmul_keeps_its_count_and_is_explained_by_rounding(matrices, dtype):
    left, right = matrices.to(getattr(torch, dtype))
    result = tv.compare(left @ right, matrices[0] @ matrices[1])
    assert not result and result.relative_error < 0.005
    assert str(result).splitlines()[0].endswith(f"%), about what {dtype} rounding explains")


def test_a_wide_matmul_is_explained_by_rounding(matrices):
    result = tv.compare(matrices[0] @ matrices[1], matrices[0].double() @ matrices[1].double())
    assert "about what float32 rounding explains" in str(result).splitlines()[0]


def test_rounding_does_not_excuse_a_fault(matrices):
    expected = matrices[0] @ matrices[1]
    rounded = matrices[0].bfloat16() @ matrices[1].bfloat16()
    outlier = rounded.clone()
    outlier[3, 4] += 10
    with_nan = rounded.clone()
    with_nan[3, 4] = NAN
    said = [
        fact(tv.compare(actual, expected), "relative L2 error").partition(" ")[2]
        for actual in (rounded + matrices[0].bfloat16() * 4, outlier, rounded.float(), with_nan)
    ]
    assert said == [
        "more than bfloat16 rounding explains",
        "small overall, but the worst error is too large for bfloat16 rounding",
        "more than float32 rounding explains; bfloat16 rounding is of this size",
        "(of the finite pairs)",
    ]
