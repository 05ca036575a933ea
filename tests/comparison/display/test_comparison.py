import numpy as np
import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.scan.grid import NAN

from ...collections.display.test_collection import Page


def test_text():
    actual = np.array([[np.nan, 2, np.nan], [np.inf, 0.1, 0]], "f4")
    expected = np.array([[np.nan, 4, 1], [1, 0.1, np.nan]])
    assert str(tv.compare(actual, expected, rtol=1e-3)) == (
        """\
mismatch: 4 of 6 values differ (66.7%)
actual                numpy float32 (2, 3)
expected              numpy float64 (2, 3)
tolerance             rtol=0.001, atol=1e-05 (atol by default for float32)
NaN only in actual    1 at [0, 2]
NaN only in expected  1 at [1, 2]
inf disagreements     1 at [1, 0]
NaN in both           1 at [0, 0]
worst absolute error  2 at [0, 1]: 2.0 against 4.0 (of the finite pairs)
worst relative error  0.5 at [0, 1]: 2.0 against 4.0
mean absolute error   1
mismatch at  actual  expected  abs error  rel error
[0, 1]          2.0       4.0          2        0.5
[0, 2]          nan       1.0
[1, 0]          inf       1.0
[1, 2]          0.0       nan"""
    )


@pytest.mark.parametrize(
    ("actual", "expected", "why"),
    [
        ((2, 3), (3, 2), "the same axes in another order: transpose one"),
        (
            (2, 8, 8, 3),
            (2, 3, 8, 8),
            "the same axes in another order: permute actual by (0, 3, 1, 2)",
        ),
        ((4, 1), (4,), "they differ only in axes of length 1: squeeze or reshape one"),
        ((6,), (2, 3), "both hold 6 values: one may need a reshape"),
        ((5, 3), (3,), "actual has 2 axes and expected has 1 axis; nothing is broadcast"),
        ((2, 3), (2, 4), "axis 1 has length 3 in actual and 4 in expected"),
    ],
)
def test_shapes_are_explained(actual, expected, why):
    assert str(tv.compare(np.ones(actual), np.ones(expected))).startswith(f"shapes differ: {why}\n")


def test_pictures_share_a_scale_and_keep_one_error_among_many():
    expected = np.zeros((600, 600))
    actual = expected.copy()
    actual[123, 456], actual[500, 20], expected[:300, 0] = 9, np.nan, -1e-9
    result = tv.compare(actual, expected)
    pictures = result._snapshot.pictures
    down, across = pictures.error.tiling.steps
    assert pictures.error.grid.high[123 // down, 456 // across] == 9
    assert pictures.error.grid.flags[500 // down, 20 // across] == NAN
    assert (pictures.scale.least, pictures.scale.greatest) == (-1e-9, 9)
    assert result._repr_html_().count('alt="overview of the tensor"') == 3


def test_many_pairs_list_what_differs_and_count_the_rest():
    expected = {f"w{n}": np.zeros(2) for n in range(300)}
    actual = {key: value + n * (n % 2) for n, (key, value) in enumerate(expected.items())}
    result = tv.compare(actual, expected)
    for text in (str(result), Page(result).text):
        assert "150 of 300 entries differ" in text
        assert "299 in w299 at [0]" in text
        assert "… and 50 more that differ, by less" in text
        assert "150 entries match" in text
