import numpy as np
import pytest
import torch

import jupyter_tensorview as tv

from .test_norms import fact

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(300, 300)).astype("f4")
CUBE = X.reshape(9, 100, 100)


def changed(array, where, by):
    array = array.copy()
    array[where] += by
    return array


def bfloat16(array):
    return torch.from_numpy(array).bfloat16()


@pytest.mark.parametrize(
    ("actual", "expected", "pattern"),
    [
        (X * 2, X, "a constant factor: actual ≈ 2 × expected"),
        (-X, X, "a constant factor: actual ≈ -1 × expected"),
        (X / 8, X, "a constant factor: actual ≈ 0.125 × expected = expected / 8"),
        (X * 1.001, X, "a constant factor: actual ≈ 1.001 × expected"),
        (bfloat16(X * 3), X, "a constant factor: actual ≈ 3 × expected"),
        (bfloat16(X * 1.05), X, "a constant factor: actual ≈ 1.05 × expected"),
        ([2, 4, 8], [1, 2, 4], "a constant factor: actual ≈ 2 × expected"),
        (X - 0.5, X, "a constant offset: actual ≈ expected - 0.5"),
        (np.arange(9) + 1, np.arange(9), "a constant offset: actual ≈ expected + 1"),
        (X * 0, X, "actual is all zeros"),
        (X.T, X, "actual is the transpose of expected"),
        (bfloat16(X.T), X, "actual is the transpose of expected"),
        (CUBE.swapaxes(1, 2), CUBE, "actual is the transpose of expected (axes 1 and 2 swapped)"),
        (X[:20].T, X[:20], "every value matches once actual is transposed"),
        (np.roll(X, 1, 1), X, "a shift by one: actual[:, 1:] ≈ expected[:, :-1]"),
        (X[1:], X[:-1], "a shift by one: actual[:-1] ≈ expected[1:]"),
        ([0, 5, 9, 2, 7], [5, 9, 2, 7, 4], "a shift by one: actual[1:] ≈ expected[:-1]"),
        (changed(X, 17, 1), X, "every mismatch is in row 17: [17, :]"),
        (changed(X, np.s_[:, 4], np.nan), X, "every mismatch is in column 4: [:, 4]"),
        (changed(CUBE, np.s_[2, :, 7], 1), CUBE, "every mismatch is in [2, :, 7]"),
        (changed(X + X.T * 1e-3, 17, 1), X, "nearly all the error is in row 17: [17, :]"),
    ],
)
def test_a_simple_relation_is_named(actual, expected, pattern):
    assert fact(tv.compare(actual, expected), "pattern") == pattern


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (X[::-1], X),
        (X + X[::-1] * 1e-2, X),
        (X * 2 + 1, X),
        (changed(X + 1, np.s_[280:], -2), X),
        (changed(X, (3, 4), 5), X),
        (changed(X + X.T * 1e-3, (3, 4), 50), X),
        (changed(X, [3, 9], 1), X),
        (X[:20].T + 1, X[:20]),
        # These hold near the worst error, or for the values that rule the norms, but not for all.
        (changed(changed(X.T, np.s_[250:], 1), (0, 1), 99), changed(X, (1, 0), 99)),
        (np.where(np.tri(300), X[::-1], -1e9), np.where(np.tri(300), X, -1e4)),
    ],
)
def test_no_relation_is_made_up(actual, expected):
    assert fact(tv.compare(actual, expected), "pattern") is None


def test_two_collections_give_the_relation_of_the_entry_that_differs_most():
    result = tv.compare({"a": X, "b": X * 4}, {"a": X, "b": X})
    assert fact(result, "pattern") == "in b, a constant factor: actual ≈ 4 × expected"
