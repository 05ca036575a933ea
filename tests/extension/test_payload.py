import base64
import io
import json

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from jsonschema import Draft7Validator
from PIL import Image

import jupyter_tensorview as tv
from jupyter_tensorview.view import PAYLOAD_TYPE

from .payloads import SCHEMAS, bundle_of, content_of, plane_of, text_of


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def size_of(data):
    return len(json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode())


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_schema_is_well_formed(name):
    Draft7Validator.check_schema(SCHEMAS[name])


def test_a_small_tensor_has_pythons_text_and_its_exact_values():
    content = content_of(tv.view(torch.tensor([[1 / 3, float("nan"), -float("inf")]])))
    assert content["excerpt"]["digits"] == {
        "axes": [{"runs": [[0, 1]]}, {"runs": [[0, 3]]}],
        "cells": ["0.3333", "nan", "-inf"],
        "floats": [{"values": ["0.33333334", "nan", "-inf"], "bits": 32, "notation": "fixed"}],
    }
    assert text_of(content["title"]) == "torch.Tensor float32 (1, 3) cpu 1 NaN 1 inf"
    assert "trailers" not in content
    assert {"picture", "histogram", "opens"} & content.keys() == {"picture"}


def test_64_bit_integers_are_exact():
    digits = content_of(tv.view(np.array([2**63 - 1, -(2**63)])))["excerpt"]["digits"]
    assert digits["cells"] == ["9223372036854775807", "-9223372036854775808"]


AWKWARD = {
    "scalar": lambda: np.float32(2),
    "empty": lambda: np.empty((0, 3)),
    "all NaN": lambda: np.full((50, 50), np.nan),
    "constant": lambda: np.ones((50, 50)),
    "the whole range of a double": lambda: np.tile([-1.7e308, 1.7e308, 5e-324], (40, 20)),
    "long double": lambda: np.full((2, 2), np.longdouble(1) / 3),
    "big-endian": lambda: np.arange(4, dtype=">f4"),
    "masked": lambda: np.ma.masked_less(noise(4, 4), 0),
    "all masked": lambda: np.ma.masked_all((40, 40)),
    "masked scalar": lambda: np.ma.masked_array(1.5, True),
    "bool": lambda: noise(60, 60) > 0,
    "complex": lambda: noise(3, 3) * 1j,
    "strings": lambda: np.array(["<b>", "\x1b[0m", "\ud800"], object),
    "records": lambda: np.zeros(3, [("a", "i4"), ("b", "f8")]),
    "dates": lambda: np.array(["2020-01-01", "NaT"], "datetime64[D]"),
    "many short axes": lambda: np.zeros((2,) * 18, np.int8),
    "huge broadcast": lambda: np.broadcast_to(np.float32("nan"), (10**9, 10**9)),
    "sparse": lambda: scipy.sparse.eye(100, format="csr"),
    "sparse with no entries": lambda: scipy.sparse.csr_array((3, 3)),
    "bfloat16": lambda: torch.ones(3, dtype=torch.bfloat16) / 3,
    "meta": lambda: torch.empty(3, device="meta"),
    "ragged": lambda: torch.nested.nested_tensor(
        [torch.ones(2), torch.ones(3)], layout=torch.jagged
    ),
    "image": lambda: noise(2, 3, 32, 32),
    "dict": lambda: {"\x1b": noise(2, 2), "n": float("nan"), "big": [noise(50, 50)] * 200},
    "module": lambda: torch.nn.Linear(40, 40),
    "comparison": lambda: tv.compare(noise(40, 40), np.zeros((40, 40), int)),
    "comparison of shapes": lambda: tv.compare(noise(2), noise(3)),
    "comparison of dicts": lambda: tv.compare({"a": noise(9), "b": 1}, {"a": np.ones(9), "c": 1}),
}


@pytest.mark.parametrize("make", AWKWARD.values(), ids=AWKWARD)
def test_the_payload_is_valid_strict_and_deterministic(make):
    subject = make()
    assert content_of(tv.view(subject)) == content_of(tv.view(subject))


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda: noise(8, 8), 3_500),
        (lambda: noise(1000, 1000), 17_000),
        (lambda: noise(8, 12, 128, 128), 18_000),
        (lambda: np.where(noise(150, 150) > 0, np.nan, noise(150, 150)), 17_000),
    ],
)
def test_the_payload_keeps_to_its_budget(make, most):
    assert size_of(bundle_of(tv.view(make()))[PAYLOAD_TYPE]) <= most


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.broadcast_to(np.int8(1), (2**60,)),
        lambda: np.full(1000, "x" * 60),
        lambda: tv.view(np.zeros(20_001, bool), threshold=30_000),
    ],
    ids=["longer than a browser counts", "long strings", "too many digits"],
)
def test_what_does_not_fit_is_left_to_the_static_output(make):
    assert list(bundle_of(tv.view(make()))) == ["text/plain", "text/html"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(35, 500), st.integers(35, 500)),
    pattern=arrays.arrays(np.float64, 7, elements=st.floats(-1e6, 1e6, width=32)),
    smooth=st.booleans(),
)
def test_the_levels_of_a_cell_bound_its_values(shape, pattern, smooth):
    values = np.resize(pattern, shape) + (noise(*shape).cumsum(1) if smooth else noise(*shape))
    picture = content_of(tv.view(values))["picture"]
    scale, levels, (down, across) = picture["scale"], picture["levels"], picture["steps"]
    shown = plane_of(picture, "shown").astype(int)
    other = plane_of(picture, "other") * np.where(shown < 0, -1, 1) if "other" in picture else shown
    anchor = np.clip(0, scale["low"], scale["high"])
    step = max(scale["high"] - anchor, anchor - scale["low"]) / levels
    for reduce in (np.maximum, np.minimum):
        rows = reduce.reduceat(values, range(0, shape[0], down))
        extremes = reduce.reduceat(rows, range(0, shape[1], across), axis=1).ravel()
        codes = reduce(shown, other)
        on_scale = abs(codes) <= levels
        outward = abs(anchor + codes * step - extremes)[on_scale]
        assert (outward <= step * 1.000001).all()
        assert (abs(codes * step) >= abs(extremes - anchor) * 0.999999)[on_scale].all()
        assert not ((scale["low"] <= extremes) & (extremes <= scale["high"]))[~on_scale].any()


def test_a_planted_nan_is_flagged_ringed_and_linked():
    values = noise(1000, 1000)
    values[412, 733] = np.nan
    content = content_of(tv.view(values))
    picture = content["picture"]
    down, across = picture["steps"]
    cell = 412 // down * -(-1000 // across) + 733 // across
    assert np.flatnonzero(plane_of(picture, "flags")).tolist() == [cell]
    assert picture["rings"] == [{"cell": cell, "label": "NaN", "tone": "nan"}]
    assert {"text": "[412, 733]", "index": [412, 733]} in content["statistics"][1]


def test_smooth_values_keep_more_levels_than_noise():
    waves = np.outer(np.sin(np.arange(768) / 50), np.cos(np.arange(3072) / 200))
    assert content_of(tv.view(waves))["picture"]["levels"] >= 16


def test_an_image_keeps_its_pixels():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 16, 20, 3), np.uint8)
    bitmap = base64.b64decode(content_of(tv.view(pixels))["image"]["bitmap"])
    decoded = np.asarray(Image.open(io.BytesIO(bitmap)).convert("RGB"))
    assert np.array_equal(decoded, np.concatenate(pixels))
