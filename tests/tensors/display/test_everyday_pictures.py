"""The picture suits the values: means, curves, classes, log scales, labels and named outliers."""

import html
import json
import re

import dask.array as da
import numpy as np
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.document import markup
from jupyter_tensorview.tensors.display.tensor_layout import lay_out_chart
from jupyter_tensorview.tensors.pictures.palette import channels
from tests.extension.payloads import bundle_of, checked, content_of, plane_of

from .test_pictures import coloured, html_of, noise, pictures, rings

pytestmark = pytest.mark.filterwarnings("error")


def random():
    return np.random.default_rng(0)


def said(array, **options):
    """The words of the static HTML, above its fold."""
    page = html_of(array, **options).partition("<details")[0]
    text = re.sub(r"<[^>]*>", "", re.sub(r"</(div|t[dh])>", " ", page))
    return " ".join(html.unescape(text).split())


def opacity(array, **options):
    return pictures(html_of(array, **options))[0][..., 3] / 255


def names(prefix, count):
    return [f"{prefix}{at}" for at in range(count)]


class TestTypicalValues:
    def test_uniform_noise_is_a_middle_tone_and_not_the_colour_of_ones(self):
        shades = opacity(random().random((600, 800)))
        assert 0.4 < shades.mean() < 0.6 and len(np.unique(shades)) > 2
        assert opacity(np.ones((600, 800)), axes=(0, 1)).min() == 1

    def test_a_mask_is_as_dark_as_its_share_of_true(self):
        shares = np.repeat([0, 0.25, 0.5, 1], 200)
        mask = random().random((600, 800)) < shares
        bands = [band.mean() for band in np.array_split(opacity(mask), 4, axis=1)]
        assert bands == pytest.approx([0.07, 0.27, 0.5, 1], abs=0.05)
        assert "cell: share True of 7×7 values" in said(mask)

    def test_a_pattern_shows_through_noise_of_both_signs(self):
        array = noise(800, 800)
        array[:400] += 0.5
        top = pictures(html_of(array))[0][:140]
        assert (top[..., :3] == channels(markup.POSITIVE)).all(axis=-1).mean() > 0.99

    def test_values_far_from_zero_fill_the_scale(self):
        shades = opacity(np.linspace(-92, -63, 2500).reshape(50, 50))
        assert (shades.min(), shades.max()) == pytest.approx((0.07, 1), abs=0.01)

    def test_an_outlier_is_not_averaged_away(self):
        array = noise(800, 800)
        array[400, 400] = -30
        assert coloured(pictures(html_of(array))[0], markup.NEGATIVE).sum() == 9

    def test_the_payload_has_the_means(self):
        array = random().random((600, 800)) * np.linspace(0, 1, 800)
        picture = content_of(tv.view(array))["picture"]
        means, (down, across) = picture["means"], picture["steps"]
        expected = array[:down, : 100 * across].reshape(down, 100, across).mean(axis=(0, 2))
        step = means["scale"]["high"] / means["levels"]
        assert plane_of(means, "plane")[:100] * step - step / 2 == pytest.approx(expected, abs=step)


@pytest.mark.parametrize(
    ("array", "is_pictured"),
    [
        (noise(40), False),
        (noise(260), True),
        (noise(1, 260), True),
        (noise(16, 16), False),
        (noise(30, 30), True),
        (np.arange(200) * 7, False),
        (np.arange(900).reshape(30, 30), False),
        (np.arange(100) % 3, True),
    ],
)
def test_what_comes_first_and_that_no_digit_is_lost(array, is_pictured):
    page = html_of(array)
    assert ("<img" in page) == is_pictured
    digits = html.unescape(re.sub(r"<[^>]*>", " ", page)).split()
    assert set(re.findall(r"[-\d.e+]*\d[\d.e+-]*", str(array))) <= set(digits)


class TestClasses:
    SEGMENTS = np.repeat(np.uint8([0, 1, 2, 255]), [9000, 6000, 4900, 100]).reshape(100, 200)

    def test_each_has_its_colour_and_its_count(self):
        (picture,) = (each for each in pictures(html_of(self.SEGMENTS)) if each.shape[0] > 50)
        colours = [picture[int(len(picture) * y), 5, :3].tolist() for y in (0.1, 0.6, 0.9)]
        assert colours == list(map(channels, markup.CLASS_COLOURS[:3]))
        key = "0: 9,000 (45%) 1: 6,000 (30%) 2: 4,900 (24.5%) 255: 100 (0.5%)"
        assert key in said(self.SEGMENTS)

    def test_a_cell_shows_its_commonest_class(self):
        labels = random().choice([0, 5, 9], (900, 900), p=[0.1, 0.8, 0.1])
        assert set(plane_of(content_of(tv.view(labels))["picture"]["classes"], "plane")) == {1}

    def test_counts_of_a_sample_say_so(self):
        labels = np.tile(np.int8([0, 1, 2, 2, 2]), (2000, 400))
        assert re.search(r"2: ≈(59|60|61)\S*%.*counted in a sample", said(labels))

    @pytest.mark.parametrize(
        ("array", "options", "count"),
        [
            (np.tile([-100, 3, 7], 500), {}, 3),
            (np.ma.masked_equal(np.tile([0, 1, 2, 3], 500), 3), {}, 3),
            (torch.arange(2000) % 10, {}, 10),
            (np.tile([0, 1], 1000), {}, None),
            (np.tile(np.arange(-8, 8), 100), {}, None),
            (np.arange(2000) % 100, {}, None),
            (np.arange(2000) % 100, {"scale": "classes"}, 100),
            (np.tile([0.5, 1.5, np.nan], 9), {"scale": "classes"}, 2),
            (SEGMENTS, {"scale": "linear"}, None),
        ],
    )
    def test_when(self, array, options, count):
        found = re.search(r"(\d+) classes", said(array, **options))
        assert (found and int(found[1])) == count

    def test_too_many_are_refused_in_a_note(self):
        assert "more than 255 distinct values" in said(noise(50, 50), scale="classes")

    def test_a_lazy_array_is_computed_once(self):
        calls = []
        labels = da.arange(2000, chunks=2000).map_blocks(
            lambda block: calls.append(1) or block % 3, meta=np.empty(0, int)
        )
        assert "a second time" in said(labels, stats="exact", scale="classes")
        assert len(calls) == 1


class TestLogScale:
    def test_each_decade_has_its_own_shade(self):
        shades = opacity(np.logspace(-6, 0, 7).repeat(700).reshape(70, 70))
        assert len(np.unique(shades)) == 7

    def test_exponential_decay_is_a_straight_line(self):
        (curve, *_) = pictures(html_of(np.exp(-np.arange(300) / 20)))
        tops = (curve[..., 3] > 0).argmax(axis=0)
        assert tops == pytest.approx(np.linspace(0, len(curve), len(tops)), abs=4)

    def test_zero_and_the_signs_stay_apart(self):
        array = np.repeat([-1e3, -1e-3, 0, 1e-3, 1e3], 500).reshape(50, 50)
        (picture, *_) = pictures(html_of(array, scale="log"))
        colours = [markup.NEGATIVE] * 2 + [markup.NEUTRAL] + [markup.POSITIVE] * 2
        assert picture[:: len(picture) // 5, 0, :3].tolist() == list(map(channels, colours))

    @pytest.mark.parametrize(
        ("array", "options", "is_log"),
        [
            (np.exp(4 * noise(200, 300)), {}, True),
            (np.exp(4 * noise(200, 300)), {"scale": "linear"}, False),
            (noise(200, 300) ** 2, {}, False),
            (noise(200, 300) ** 9, {}, False),
            (torch.from_numpy(5 * noise(64, 64)).softmax(-1), {}, False),
            (np.array([1, 10, 100]), {"scale": "log"}, True),
            (np.ones((50, 50)), {"scale": "log"}, True),
            (np.tile([5e-324, 1.7e308], 1000), {"scale": "log"}, True),
            (np.zeros((50, 50)), {"scale": "log"}, False),
        ],
    )
    def test_when(self, array, options, is_log):
        assert ("log scale" in said(array, **options)) == is_log
        assert ("floor" in content_of(tv.view(array, **options))["picture"]["scale"]) == is_log


class TestLabels:
    def test_twelve_heads_have_every_label_on_an_enlarged_panel(self):
        attention = random().random((12, 46, 46))
        attention[7, 3, 3] = np.nan
        options = {"axis_names": "head query key", "labels": {1: names("q", 46), 2: names("k", 46)}}
        words = said(attention, **options)
        assert "panel head 7, enlarged" in words
        assert {*names("q", 46), *names("k", 46)} <= set(words.split())
        assert content_of(tv.view(attention, **options))["picture"]["enlarged"] == 7

    def test_a_few_panels_each_have_their_column_labels(self):
        assert said(noise(3, 10, 10), labels={2: names("k", 10)}).split().count("k9") == 3

    def test_too_many_labels_are_thinned_and_that_is_said(self):
        words = said(noise(200, 200), labels={0: names("t", 200)})
        assert "axis 0: some of 200 labels" in words
        assert len(re.findall(r"\bt\d+", words)) == 16

    def test_an_image_batch_stays_images(self):
        words = said(random().random((4, 3, 32, 32)), labels={0: names("dog", 4)})
        assert "CHW image" in words and "dog0 dog1 dog2 dog3" in words

    @pytest.mark.parametrize("classes", [3, 20])
    def test_a_confusion_matrix_keeps_its_counts(self, classes):
        counts = np.eye(classes, dtype=int) * 87 + np.eye(classes, k=1, dtype=int)
        labels = names("c", classes)
        assert "c0 87 1 0" in said(counts, labels={0: labels, 1: labels})

    @pytest.mark.parametrize("shape", [(10,), (1, 1000), (50_000,)])
    def test_logits_name_their_top_entries(self, shape):
        logits = np.zeros(shape)
        logits[..., [7, 2, 4, 5]] = 9, 8, np.nan, -np.inf
        assert "top w7 9 w2 8 w0 0" in said(logits, labels={-1: names("w", shape[-1])})

    def test_each_of_a_few_rows_has_its_own_top_entries(self):
        labels = {0: ["a", "b"], 1: [f" w{at}" for at in range(600)]}
        words = said(np.eye(2, 600, 5), labels=labels)
        assert "top of [0, :] a ' w5' 1" in words and "top of [1, :] b ' w6' 1" in words

    def test_of_many_rows_the_one_with_the_maximum_is_named(self):
        logits = np.zeros((4, 30, 100))
        logits[2, 17, 60] = 5
        assert "top of [2, 17, :] w60 5" in said(logits, labels={-1: names("w", 100)})


@pytest.mark.parametrize(
    ("shape", "index", "options", "named"),
    [
        ((64, 768), np.s_[:, [138, 447]], {}, "columns (138, 447|447, 138) "),
        ((2000, 2000), np.s_[1234], {}, "row 1234 "),
        ((2, 50, 900), np.s_[..., 17], {"axis_names": "batch token channel"}, "channel 17 "),
        ((40, 100), np.s_[3], {"labels": {0: names("t", 40)}}, r"row 3 \(t3\) "),
        ((24, 40, 40), np.s_[5], {}, "axis 0 at 5 "),
        ((500, 500), np.s_[7, 7], {}, None),
        ((500, 500), np.diag_indices(500), {}, None),
        ((500, 500), np.s_[:0], {}, None),
    ],
)
def test_the_few_lines_that_hold_the_outliers_are_named(shape, index, options, named):
    array = noise(*shape)
    array[index] *= 50
    words = said(array, **options)
    assert re.search(f"outliers in {named}", words) if named else "outliers in" not in words


def test_without_styles_a_heat_map_keeps_its_size_and_its_ring():
    array = noise(1000, 1000)
    array[500, 250] = np.nan
    page = html_of(array)
    picture = pictures(page)[0]
    assert f'width="{picture.shape[1]}" height="{picture.shape[0]}"' in page
    reddish = np.argwhere((picture[..., :3] == channels(markup.ALARM)).all(axis=-1))
    assert np.ptp(reddish, axis=0).min() >= 14
    assert reddish.mean(axis=0) == pytest.approx(dict(rings(page))["NaN"], abs=1.5)


@pytest.mark.parametrize("shape", [(16, 16), (260,), (30, 30), (1000,), (10, 10, 10)])
def test_an_output_with_every_digit_stays_small(shape):
    assert len(json.dumps(bundle_of(tv.view(torch.from_numpy(noise(*shape)))))) < 50_000


def test_a_chart_has_labelled_rows_steps_marks_and_blanks():
    values = np.ma.masked_array(np.ones((2, 50)), np.tile(np.arange(50) >= 40, (2, 1)))
    chart = lay_out_chart(
        ("norms",), values, row_labels=["a.b", "<c>"], steps_per_column=4, marks=[((1, 9), "spike")]
    )
    page, picture = str(chart.to_html()), checked(chart.to_payload())["content"]["picture"]
    assert chart.to_text() == "norms"
    assert "a.b\n&lt;c&gt;" in page and ">150<" in page
    assert (pictures(page)[0][0, [0, -1], 3] > 0).tolist() == [True, False]
    assert (picture["shape"], picture["rings"][0]["cell"]) == ([2, 200], 59)


def test_a_mark_with_no_label_is_still_a_valid_ring():
    chart = lay_out_chart(("loss",), np.arange(9.0), marks=[((4,), "")])
    (ring,) = checked(chart.to_payload())["content"]["picture"]["rings"]
    assert ring == {"cell": 4, "label": "", "tone": "nan"}
