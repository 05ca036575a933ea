"""The static HTML and the payload of a tensor state the same facts."""

import html
import re

import numpy as np
import pytest
import scipy.sparse
import torch

import jupyter_tensorview as tv
from tests.extension.payloads import content_of, text_of


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def planted(array, index, value):
    array[index] = value
    return array


def tokens(count):
    return [f"tok{at}" for at in range(count)]


CASES = {
    "small": lambda: tv.view(torch.tensor([[1.5, float("nan")], [0, -4]], requires_grad=True)),
    "scalar": lambda: tv.view(torch.tensor(2.5)),
    "sparse": lambda: tv.view(scipy.sparse.eye(100, format="csr")),
    "NaN": lambda: tv.view(planted(noise(300, 300), (7, 9), np.nan)),
    "outlier": lambda: tv.view(planted(noise(4, 60, 60), (2, 7, 9), 500)),
    "curve": lambda: tv.view(noise(5000).cumsum()),
    "image": lambda: tv.view(noise(3, 32, 32)),
    "labels": lambda: tv.view(noise(10, 10), labels={0: tokens(10)}, axis_names="query key"),
    "classes": lambda: tv.view(np.repeat([0, 1, 255], 10_000).reshape(150, 200)),
    "log": lambda: tv.view(np.exp(5 * noise(200, 200))),
    "heads": lambda: tv.view(noise(12, 46, 46), labels={1: tokens(46), 2: tokens(46)}),
    "pooled labels": lambda: tv.view(noise(10, 900), labels={1: tokens(900)}),
}


def facts_of(content):
    """Each piece of text that the interactive view shows at first, or under its fold."""
    yield from map(text_of, [content["title"], *content.get("statistics", [])])
    yield from content.get("notes", [])
    yield from content["excerpt"]["digits"]["cells"]
    opened = {"heat map": "picture", "image": "image"}.get(content.get("opens", [""])[0])
    if opened:
        picture = content[opened]
        yield from picture["caption"]
        yield from (ring["label"] for ring in picture.get("rings", []))
        if "classes" in picture:
            yield from map(": ".join, picture["classes"]["keys"])
            yield from picture["classes"]["caption"]
        else:
            yield from picture.get("means", picture).get("scale", {}).get("ends", [])
            yield picture.get("means", {}).get("caption", "")
        for labels in picture.get("ticks", []):
            yield from labels or []
        for ticks in picture.get("sparse", []):
            yield from (tick["label"] for tick in ticks or [])
        yield from content.get("histogram", {}).get("ends", [])


@pytest.mark.parametrize("make", CASES.values(), ids=CASES)
def test_the_html_says_what_the_payload_says(make):
    view = make()
    page = html.unescape(re.sub(r"<[^>]*>", "", view._repr_html_()))
    assert [fact for fact in facts_of(content_of(view)) if fact not in page] == []


def test_the_statistics_read_as_words():
    (said,) = content_of(tv.view(np.tile([-1.0, 2.0], 1000)))["statistics"]
    assert " ".join(text_of(said).split()) == "min -1 max 2 mean 0.5 std 1.5 all finite"


def test_both_name_the_ends_of_a_pooled_axis_by_its_labels():
    view = CASES["pooled labels"]()
    first, *_, last = content_of(view)["picture"]["sparse"][1]
    assert (first, last) == ({"at": 0, "label": "tok0"}, {"at": 899, "label": "tok899"})
    assert ">tok899<" in view._repr_html_()


@pytest.mark.parametrize(("mean", "written"), [(3e-6, "3e-06"), (3e-9, "0")])
def test_a_view_and_a_probe_write_a_mean_alike(mean, written):
    values = torch.tensor([-1.0, 1.0] * 1000, dtype=torch.float64) + mean
    assert f"mean {written}," in str(tv.view(values))
    assert f"{written} ± 1" in str(tv.probe(torch.clone, values))
