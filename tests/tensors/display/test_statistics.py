import numpy as np
import pytest

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.readers.numpy import NumpySource

pytestmark = pytest.mark.filterwarnings("error")


def planted(array, **values):
    for position, value in values.items():
        array.flat[int(position[2:])] = value
    return array


def alternating(*values, dtype=float):
    return np.tile(np.array(values, dtype), 1000)


@pytest.mark.parametrize(
    ("array", "line"),
    [
        (alternating(-1, 2), "min -1, max 2, mean 0.5, std 1.5, all finite"),
        (alternating(0, 4, dtype=int), "min 0, max 4, mean 2, std 2, 1,000 zeros (50%)"),
        (alternating(1, 0, 0, 0, dtype=bool), "1,000 True (25%), 3,000 False"),
        (alternating(3 + 4j, 1, dtype=complex), "|z| min 1, max 5, mean 3, std 2, all finite"),
        (
            alternating(-65504, 65504, dtype="f2"),
            "min -65504, max 65504, mean 0, std 65504, all finite",
        ),
        (
            alternating(1e6 - 0.5, 1e6 + 1.5, dtype="f4"),
            "min 999999.5, max 1000001.5, mean 1000000.5, std 1, all finite",
        ),
        (
            alternating(-(2**63), 2**63 - 1, dtype="i8"),
            "min -9223372036854775808, max 9223372036854775807, mean 0, std 9.223e+18",
        ),
        (
            planted(alternating(-1, 1).reshape(40, 50), at51=np.nan, at52=-np.inf),
            "min -1, max 1, mean 0, std 1, 1 NaN at [1, 1], 1 -inf at [1, 2]",
        ),
        (
            planted(alternating(-1, 1), at7=2001),
            "min -1, max 2001 at [7], mean 1, std 44.74, all finite",
        ),
        (alternating(np.nan, np.nan), "no finite values, 2,000 NaN at [0], [1], [2], …"),
        (
            np.ma.masked_less(alternating(2, -9999), 0),
            "min 2, max 2, mean 2, std 0, 1,000 masked (50%), all finite",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_line(array, line):
    assert str(tv.view(array)).splitlines()[-1] == line


def test_a_part_is_never_rounded_up_to_all():
    assert "99,999 zeros (>99.9%)" in str(tv.view(planted(np.zeros(10**5), at3=1)))


def test_precision_sets_the_digits():
    array = np.random.default_rng(0).normal(1, 1, 10**5).astype(np.float32)
    assert f"std {array.std(dtype=float):.12g}," in str(tv.view(array, precision=12))


@pytest.mark.parametrize(("mean", "std"), [(0.1, 1), (1e4, 1), (1e30, 1e30), (1e-30, 1e-30)])
def test_the_quick_sums_of_a_display_agree_with_float64(mean, std):
    array = np.random.default_rng(0).normal(mean, std, (800, 801)).astype(np.float32)
    shown, exact = tv.view(array)._snapshot.analysis.statistics, tv.summarize(array)
    assert (shown.mean, shown.std) == pytest.approx((exact.mean, exact.std), rel=1e-6, abs=0)


def test_digits_that_say_everything_need_no_line_and_no_picture():
    view = tv.view(np.eye(3))
    assert str(view).endswith("[ numpy float64{3,3} ]")
    assert "<img" not in view._repr_html_()


def test_off_reads_only_the_corners(monkeypatch):
    sizes, read = [], NumpySource.read
    monkeypatch.setattr(NumpySource, "read", lambda *a: sizes.append(read(*a).size) or read(*a))
    view = tv.view(np.ones((500, 500)), stats="off")
    assert "mean" not in str(view) + view._repr_html_()
    assert sum(sizes) <= 36
