"""Ids, constants, series, labels and noise get the display that suits them, in few bytes."""

import contextlib
import io
import json

import numpy as np
import pytest
import torch
import treescope

import jupyter_tensorview as tv
from tests.extension.payloads import bundle_of, content_of, text_of

from .test_everyday_pictures import said


def random():
    return np.random.default_rng(0)


def padded(shape, pad, length):
    ids = random().zipf(1.2, shape) * 37 % 50_000
    return np.where(np.arange(shape[-1]) < length, ids, pad)


@pytest.mark.parametrize(
    "ids",
    [
        padded((8, 128), 0, 90),
        padded((8, 128), 50256, 12),
        padded((64, 64), -100, 30).astype(np.int32),
        padded((512,), 1, 9),
        padded((64, 64), 0, 4),
        padded((1024, 16), 0, 12),
        padded((1, 8192), 0, 12),
        padded((1, 2048), 0, 300),
        padded((4, 4, 100), 0, 60),
        np.tile(padded((128,), 0, 10), (8, 1)),
        random().integers(0, 50_000, 10**6).astype(np.uint16),
    ],
)
def test_token_ids_show_digits_and_no_mean(ids):
    assert "opens" not in content_of(tv.view(ids))
    assert f" {ids.flat[0]} " in said(ids)
    assert "mean" not in said(ids) and "<img" not in tv.view(ids)._repr_html_()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        tv.print(ids)
    assert "mean" not in str(tv.view(ids)) + printed.getvalue()


def test_a_batch_shows_the_ids_in_its_row_and_no_mean():
    ids = padded((8, 128), 0, 90)
    view = tv.view({"input_ids": ids, "attention_mask": np.sign(ids)})
    rows = {line.split()[0]: line.split()[6:] for line in str(view).splitlines()}
    assert rows["input_ids"] == ["0", str(ids.max())] and len(rows["attention_mask"]) == 4
    assert view._repr_html_().count("<details open") == 1


@pytest.mark.parametrize(
    "numbers",
    [
        np.tile(np.arange(512), (8, 1)),
        (padded((8, 128), 0, 90) > 0).astype(int),
        random().integers(0, 10, (8, 128)),
        random().integers(-128, 128, (64, 64)),
        random().integers(0, 256, (64, 64), np.uint8),
        random().integers(0, 9000, (600, 600)),
        random().integers(0, 9000, (600, 400)),
        random().poisson(100, 2000),
        random().poisson(np.linspace(10, 500, 2000)),
        random().poisson(0.01, (100, 100)) + np.diag(random().integers(50, 900, 100)),
        random().poisson(3, (100, 100)) + 900 * np.eye(100, dtype=int),
    ],
)
def test_positions_masks_classes_and_counts_keep_their_picture(numbers):
    assert content_of(tv.view(numbers))["opens"] == ["heat map"]


@pytest.mark.parametrize(
    ("tensor", "line"),
    [
        (torch.zeros(512, 768), "all 0. torch.Tensor float32 (512, 768) cpu"),
        (np.ones((8, 8), bool), "all True numpy.ndarray bool (8, 8) cpu"),
        (np.full((3, 64, 64), np.nan), "all nan numpy.ndarray float64 (3, 64, 64) cpu"),
        (np.full(5000, -np.inf), "all -inf numpy.ndarray float64 (5000,) cpu"),
    ],
)
def test_a_constant_is_one_line(tensor, line):
    assert said(tensor) == line
    assert line.startswith(text_of(content_of(tv.view(tensor))["constant"]))


@pytest.mark.parametrize("shape", [(8, 8), (30, 30), (300, 300)])
@pytest.mark.parametrize("odd", [1e-30, np.nan, np.inf, np.ma.masked])
def test_one_other_value_is_no_constant(shape, odd):
    values = np.ma.zeros(shape) if odd is np.ma.masked else np.zeros(shape)
    values[4, 4] = odd
    assert "constant" not in content_of(tv.view(values))


def test_a_sample_is_no_constant_and_says_that_it_is_a_sample(tmp_path):
    mapped = np.memmap(tmp_path / "zeros", np.float32, "w+", shape=(1000, 1000))
    content = content_of(tv.view(mapped))
    assert "constant" not in content
    assert content["statistics"][0][-1]["tone"] == "strong"
    assert content["statistics"][0][-1]["text"].startswith("sampled (")


@pytest.mark.parametrize(("last", "written"), [(0.125, "last 0.125"), (np.nan, "last nan")])
@pytest.mark.parametrize("length", [100, 50_000])
def test_a_curve_gives_its_last_value(length, last, written):
    loss = np.append(np.linspace(2, 1, length), last)
    assert written in said(loss)
    assert content_of(tv.view(loss))["picture"]["last"] == written


def test_the_text_keeps_the_labels_of_what_it_shows():
    labels = {"key": ["The", " cat", ",", *map(str, range(2000))]}
    text = str(tv.view(np.zeros((2, 2003)), axis_names="head key", labels=labels))
    assert "key: The, ' cat', ',', ..., 1997, 1998, 1999" in text.splitlines()


@pytest.mark.parametrize("shape", [(3, 128, 256), (3, 16, 16), (4, 3, 32, 32), (600, 600, 3)])
def test_signed_noise_is_no_image_but_a_normalised_photograph_is(shape):
    noise = random().standard_normal(shape)
    assert "image" not in content_of(tv.view(noise))
    assert "image" in content_of(tv.view(noise, image=True))
    waves = np.sin(np.indices(shape).sum(axis=0) * 6 / max(shape))
    assert "image" in content_of(tv.view(waves + noise / 4))


@pytest.mark.parametrize(
    "shape", [(16, 16), (1, 1000), (1000,), (30, 30), (250, 2, 2), (1000, 1, 1)]
)
@pytest.mark.parametrize("dtype", ["float64", "int64", "bool", "torch", "torch float64"])
def test_an_output_takes_at_most_one_and_a_half_times_treescopes_bytes(shape, dtype):
    noise = random().standard_normal(shape, np.float32)
    convert = {
        "float64": lambda: noise.astype(float) / 3,
        "int64": lambda: (noise * 10).astype(int),
        "bool": lambda: noise > 0,
        "torch": lambda: torch.from_numpy(noise),
        "torch float64": lambda: torch.from_numpy(noise).double() / 3,
    }
    tensor = convert[dtype]()
    view = tv.view(tensor)
    bundle = bundle_of(view)
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        theirs = len(treescope.render_to_html(tensor, compressed=True).encode())
    assert len(json.dumps(bundle, ensure_ascii=False, separators=",:").encode()) <= 1.5 * theirs
    assert str(view).startswith(repr(tensor))
    assert bundle["text/html"] == view._repr_html_()
    if shape[-1] > 4 and dtype != "torch float64" and len(str(view)) <= 19_000:
        assert bundle["text/plain"] == str(view)
