import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv


class Page(HTMLParser):
    """The text of a display, and the part of it that no fold can hide."""

    def __init__(self, view):
        super().__init__()
        self.tags, self.text, self.outside_folds, self._depth = [], "", "", 0
        self.feed(view._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._depth += tag == "details"

    def handle_endtag(self, tag):
        self._depth -= tag == "details"

    def handle_data(self, data):
        self.text += data + " "
        self.outside_folds += (data + " ") * (not self._depth)


def test_text():
    weight = np.arange(2000, dtype="f4").reshape(40, 50)
    weight[3, 4] = np.nan
    shown = {"w": weight, "tied": weight, "b": np.array([1, 2]), "eye": np.eye(2), "step": 7}
    assert str(tv.view(shown, threshold=10, edgeitems=1)) == (
        """\
dict: 4 tensors (1 shared) · 2,006 values · 8.05 kB · 1 other entry
! w: 1 NaN at [3, 4]
! tied: 1 NaN at [3, 4]
path  shape     dtype    bytes  min   max   mean  std
w     (40, 50)  float32   8 kB    0  1999  999.9  577  1 NaN
  array([[   0., ...,   49.],
         ...,
         [1950., ..., 1999.]], shape=(40, 50), dtype=float32)
tied  (40, 50)  float32   8 kB    0  1999  999.9  577  1 NaN, same as w
  array([[   0., ...,   49.],
         ...,
         [1950., ..., 1999.]], shape=(40, 50), dtype=float32)
b     (2,)      int64     16 B  [1, 2]
eye   (2, 2)    float64   32 B    0     1    0.5  0.5
  array([[1., 0.],
         [0., 1.]])
step  7"""
    )


def test_gradient_states():
    model = torch.nn.Sequential(*(torch.nn.Linear(2, 1, bias=False) for _ in range(5)))
    for layer, gradient in zip(model, ([3, 4], [0, 0], [0, np.nan]), strict=False):
        layer.weight.grad = torch.tensor([gradient], dtype=torch.float32)
    model[4].requires_grad_(False)
    lines = str(tv.view(model)).split("\n")
    assert lines[1] == "! 2.weight: 1 NaN in grad at [0, 1]"
    assert [line.rsplit("  ", 1)[1] for line in lines if line.startswith("  weight")] == [
        "grad norm 5",
        "grad all zero",
        "1 NaN in grad",
        "requires_grad",
        "frozen",
    ]


def test_a_problem_is_named_outside_every_fold():
    weights = {f"h.{layer}.{n}": np.ones(20) for layer in range(60) for n in range(6)}
    weights["h.33.2"][17] = np.inf
    page = Page(tv.view(weights))
    assert re.search(r"h\.33\.2 +1 inf +at \[17\]", page.outside_folds)
    assert page.tags.count("details") > 10


def test_small_tensors_can_be_read():
    pair = (torch.tensor([[1.25, 2.5], [3.75, -8.125]]), np.arange(700, 730))
    for text in (str(tv.view(pair)), Page(tv.view(pair)).text):
        assert all(digits in text for digits in ("2.5000", "3.7500", "717"))
    assert "3.8" in str(tv.view(pair, precision=1))


def test_a_row_has_a_histogram():
    assert Page(tv.view({n: np.arange(50.0) for n in range(20)})).tags.count("img") == 20


@pytest.mark.parametrize(
    ("beside", "options", "claims"),
    [
        (np.ones(2), {}, True),
        (np.ones(2), {"stats": "off"}, False),
        (torch.empty(2, device="meta"), {}, False),
        (np.array([(np.nan,)], [("x", "f4")]), {}, False),
        ([0] * 10**6, {}, False),
    ],
)
def test_all_finite_is_claimed_only_of_what_was_read(beside, options, claims):
    assert ("finite" in str(tv.view([np.ones(2), beside], **options))) is claims


def test_a_sample_says_so(tmp_path):
    mapped = np.memmap(tmp_path / "weights", "f4", "w+", shape=(1000, 1000))
    text = str(tv.view({"w": mapped}))
    assert '1 only sampled (stats="exact" reads all)' in text
    assert "finite" not in text


def test_keys_and_values_stay_text():
    shown = {"<script>\x1b[31m": np.array([np.nan]), "s": "</table>\n", "a": np.array(["<b>"])}
    for view in (tv.view(shown), tv.compare(shown, {**shown, "s": "<script>", "<script>": 1})):
        page = Page(view)
        assert "script" not in page.tags
        assert "<script>" in page.text and "</table>" in page.text
        assert "\x1b" not in str(view) + page.text


@pytest.mark.parametrize(
    "build",
    [
        lambda: [torch.arange(900.0).reshape(30, 30) for _ in range(300)],
        lambda: [np.full((30, 30), np.nan) for _ in range(300)],
        lambda: [np.linspace(0, 1, 1000) for _ in range(8)],
        lambda: {"k" * 10**5 + str(n): np.array(["word " * 10**4] * 3) for n in range(8)},
        lambda: [np.ones(1), *["text " * 1000] * 3000],
    ],
)
def test_output_is_bounded(build):
    assert len(json.dumps(tv.view(build())._repr_mimebundle_())) < 150_000


def test_the_losses_in_a_gap_are_one_fold_away():
    shown = tv.view([torch.tensor(step + 0.25) for step in range(300)])
    assert "150.25" not in str(shown) and "tensor(150.2500)" in shown._repr_html_()
