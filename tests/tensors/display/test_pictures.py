"""Pictures are checked as a reader meets them: by the pixels and labels in the HTML."""

import base64
import io
import math
import re

import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from PIL import Image

import jupyter_tensorview as tv
from jupyter_tensorview.document import markup
from jupyter_tensorview.document.words import format_index
from jupyter_tensorview.tensors.analysis import analyze
from jupyter_tensorview.tensors.pictures.palette import channels
from jupyter_tensorview.tensors.readers.registry import source_of
from jupyter_tensorview.tensors.tiling import plan_tiling
from tests.tensors.scan.oracle import quick

pytestmark = pytest.mark.filterwarnings("error")

few = settings(quick, max_examples=40)
SHAPES = [(5000,), (40, 50), (700, 900), (3000, 2), (12, 64, 64), (4, 6, 50, 50), (300, 40, 3, 3)]
SHAPES += [(500, 20, 20), (1, 1, 9000), (2,) * 13]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def html_of(array, **options):
    return tv.view(array, **options)._repr_html_()


def pictures(html):
    """RGBA pixels of each image, at the size that the page gives it."""
    found = re.findall(r'base64,([^"]+)"[^>]*?width:(\d+)px;height:(\d+)px', html)
    return [
        np.array(
            Image.open(io.BytesIO(base64.b64decode(data)))
            .convert("RGBA")
            .resize((int(width), int(height)), Image.Resampling.NEAREST)
        )
        for data, width, height in found
    ]


def coloured(pixels, colour):
    return (pixels == [*channels(colour), 255]).all(axis=-1)


def rings(html):
    """The label and centre, down and across, of each ring."""
    pattern = r'left:(-?\d+)px;top:(-?\d+)px;width:(\d+)px[^>]*50%[^>]*title="([^"]+)"'
    return [
        (label, (int(top) + int(size) / 2, int(left) + int(size) / 2))
        for left, top, size, label in re.findall(pattern, html)
    ]


def words(html):
    return re.sub(r"<[^>]*>", " ", html.partition("<details")[0]).split()


@few
@given(st.sampled_from(SHAPES), st.sampled_from([np.nan, np.inf]), st.booleans(), st.data())
def test_a_bad_value_anywhere_is_in_the_indices_and_the_overview(shape, value, transposed, data):
    array = noise(*shape[::-1]).T if transposed else noise(*shape)
    index = tuple(data.draw(st.integers(0, length - 1)) for length in shape)
    array[index] = value
    view = tv.view(array)
    name, colour = ("NaN", markup.ALARM) if np.isnan(value) else ("+inf", markup.INFINITE)
    assert f"1 {name} at {format_index(index)}" in str(view)
    html = view._repr_html_()
    marked = np.argwhere(coloured(pictures(html)[0], colour))
    assert math.dist(dict(rings(html))[name], marked.mean(axis=0) + 0.5) < 1.5


def test_the_mark_is_in_the_right_panel_and_place():
    array = noise(8, 12, 128, 128)
    array[5, 7, 61, 90] = np.nan
    (overview, *_) = pictures(html_of(array))
    y, x = np.argwhere(coloured(overview, markup.ALARM)).mean(axis=0) / overview.shape[:2]
    assert (y * 8, x * 12) == pytest.approx((5 + 61 / 128, 7 + 90 / 128), abs=0.08)


@pytest.mark.parametrize(
    ("array", "outlier"),
    [
        (noise(600, 600), 40),
        (noise(600, 600), -1e30),
        (noise(600, 600) + 1e6, 0),
        (np.ones((600, 600)), 0),
        (np.zeros((600, 600)), 1e-9),
        (np.random.default_rng(0).standard_cauchy((600, 600)), 1e9),
        (noise(360_000), 40),
    ],
    ids=["high", "low", "zero in a band", "zero in ones", "speck", "heavy tails", "curve"],
)
def test_a_single_outlier_is_ringed_with_its_value(array, outlier):
    array.flat[200 * 600 + 450] = outlier
    html = html_of(array)
    _, x = dict(rings(html))[f"{outlier:g}"]
    share = 450 / 600 if array.ndim == 2 else 120_450 / 360_000
    assert x / pictures(html)[0].shape[1] == pytest.approx(share, abs=0.01)


def test_a_label_never_covers_a_ring_or_another_label():
    array = noise(100, 100)
    array[50, 50], array[51, 55], array[50, 60] = np.nan, 12345, 23456
    html = html_of(array)
    assert [label for label, _ in rings(html)] == ["NaN", "23456", "12345"]
    assert re.findall(r'font-weight:bold">([^<]+)</div>', html) == ["NaN", "23456"]


def test_an_outlier_leaves_the_rest_of_the_picture_as_it_was():
    array = noise(600, 600)
    before = pictures(html_of(array))[0]
    array[1, 1] = 1e20
    changed = (pictures(html_of(array))[0] != before).any(axis=-1)
    assert 0 < changed.sum() <= 9


def test_healthy_values_have_no_ring_and_no_red():
    html = html_of(noise(1000, 1000))
    assert not rings(html)
    assert not any(coloured(pixels, markup.ALARM).any() for pixels in pictures(html))


def test_the_scale_is_centred_on_zero():
    (overview, *_) = pictures(html_of(np.repeat([-1.0, 0, 1, 2], 500).reshape(40, 50)))
    negative, zero, positive, double = overview[:: len(overview) // 4, 0].tolist()
    assert (negative[:3], positive[:3]) == (channels(markup.NEGATIVE), channels(markup.POSITIVE))
    assert zero[3] < negative[3] == positive[3] < double[3] == 255


def test_a_small_grid_is_drawn_enlarged():
    data, width = re.search(r'base64,([^"]+)"[^>]*?width:(\d+)px', html_of(noise(40, 50))).groups()
    assert Image.open(io.BytesIO(base64.b64decode(data))).width == int(width) > 300


def test_a_curve_rises_with_its_values():
    (curve, *_) = pictures(html_of(np.linspace(0, 1, 5000)))
    tops = (curve[..., 3] > 0).argmax(axis=0)
    assert tops == pytest.approx(np.linspace(len(curve), 0, len(tops)), abs=4)


def test_axes_are_chosen_by_name():
    array = xr.DataArray(np.zeros((30, 4, 20)), dims=("time", "level", "station"))
    array[29, 0, 0] = np.nan
    html = html_of(array, axes=("station", "time"))
    assert "↓ station → time panels: level" in " ".join(words(html))
    y, x = dict(rings(html))["NaN"]
    assert y < 10 < x
    with pytest.raises(ValueError, match="same axis twice"):
        tv.view(array, axes=(0, "time"))


def test_tick_labels_are_shown_as_text():
    tokens = ["<s>", "a&b", "\x1b[0m", "end"]
    shown = words(html_of(np.eye(4), labels={0: tokens, 1: tokens}))
    for token in ("&lt;s&gt;", "a&amp;b", r"\x1b[0m", "end"):
        assert shown.count(token) == 2


@quick
@given(
    st.lists(st.sampled_from([1, 2, 3, 7, 24, 129, 1000, 10**6]), min_size=1, max_size=5),
    st.sampled_from([256, 4096, 25_000]),
)
def test_a_tiling_keeps_to_its_cells(shape, cells):
    assert math.prod(plan_tiling(tuple(shape), None, cells).cells) <= cells


@few
@given(
    npst.arrays(
        st.sampled_from(["f2", "f4", "f8", "i8", "u8", "c16", "?"]),
        npst.array_shapes(min_dims=2, max_dims=4, max_side=9),
    ),
    st.sampled_from([{"axes": (-1, 0)}, {"axes": 0}, {"image": True}]),
)
def test_any_values_can_be_drawn(array, options):
    assert pictures(html_of(array, **options))


@pytest.mark.parametrize("shape", [(1000, 1000), (8, 12, 128, 128), (64, 64), (10**6,), (2,) * 20])
def test_the_pictures_of_noise_are_small(shape):
    assert len(html_of(noise(*shape)).partition("<details")[0]) < 22_000


class TestHistogram:
    def of(self, array, **keywords):
        return analyze(source_of(array), **keywords).histogram

    def test_counts_agree_with_numpy(self):
        array = np.random.default_rng(0).random(5000)
        assert self.of(array).counts == tuple(np.histogram(array, 48)[0])

    def test_heavy_tails_leave_the_bulk_spread_out(self):
        histogram = self.of(np.random.default_rng(0).standard_cauchy(10**6))
        assert max(histogram.counts) < sum(histogram.counts) / 2
        assert min(histogram.below, histogram.above) > 0
        assert histogram.sampled

    def test_one_outlier_has_its_bar_although_it_was_not_picked(self):
        array = noise(10**6)
        array[12_345] = 1e9
        histogram = self.of(array)
        assert (histogram.above, histogram.high < 6) == (1, True)

    def test_integers_fill_bins_evenly(self):
        assert set(self.of(np.arange(99).repeat(10)).counts) == {30}

    def test_a_sparse_array_has_its_zeros(self):
        assert self.of(scipy.sparse.eye_array(20, format="csr")).counts[::47] == (380, 20)


class TestImages:
    #: Red, green and blue stripes, left to right.
    CHW = np.broadcast_to(np.eye(3, dtype=np.float32).repeat(16, axis=1)[:, None], (3, 32, 48))

    @pytest.mark.parametrize(
        "array",
        [
            CHW,
            CHW.transpose(1, 2, 0),
            (CHW * 255).astype(np.uint8),
            CHW * 2 - 1,
            (CHW - 0.45) / 0.225,
            np.stack([CHW] * 5),
            CHW.transpose(1, 2, 0)[None],
            CHW.repeat(30, axis=1).repeat(30, axis=2),
        ],
        ids=["CHW", "HWC", "bytes", "signed", "normalised", "NCHW", "NHWC", "pooled"],
    )
    def test_colours(self, array):
        (image, *_) = pictures(html_of(array))
        width = image.shape[1]
        assert image[5, width // 6 :: width // 3, :3].tolist() == (255 * np.eye(3)).tolist()

    @pytest.mark.parametrize(
        ("array", "options", "is_image"),
        [
            (noise(4, 64, 64), {}, False),
            (noise(3, 16, 768), {}, False),
            (CHW, {"image": False}, False),
            (CHW, {"axis_names": "head query key"}, False),
            (CHW, {"axis_names": "channel y x"}, True),
            (noise(3, 4, 4), {"image": True}, True),
            (noise(8, 1, 28, 28), {"image": "NCHW"}, True),
            (noise(28, 28), {"image": True}, True),
        ],
    )
    def test_only_when_plain_or_asked_for(self, array, options, is_image):
        assert ("image," in words(html_of(array, **options))) == is_image

    def test_a_nan_in_one_channel_is_ringed(self):
        array = self.CHW.copy()
        array[2, 8, 12] = np.nan
        html = html_of(array)
        assert coloured(pictures(html)[0], markup.ALARM).any()
        assert [label for label, _ in rings(html)] == ["NaN"]

    @pytest.mark.parametrize("shape", [(3, 330, 330), (24, 3, 64, 64), (128, 3, 32, 32)])
    def test_noise_stays_small(self, shape):
        assert len(html_of(noise(*shape)).partition("<details")[0]) < 70_000

    def test_a_layout_that_does_not_fit_is_refused(self):
        with pytest.raises(ValueError, match=r"shape \(5, 8, 8\) is not CHW"):
            tv.view(noise(5, 8, 8), image="CHW")
