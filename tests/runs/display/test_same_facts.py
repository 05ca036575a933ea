"""The static HTML of a probe and its payload state the same facts."""

import html
import re

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.view import PAYLOAD_TYPE

WORDED = ("line", "summary", "cells", "text", "remark", "caption", "top", "bottom")


def overflow(x):
    for _ in range(9):
        x = x * 4
    return x - x


def compared():
    x = torch.linspace(-1, 1, 20)
    return tv.compare(*(tv.record(lambda x, k=k: (x * k).tanh().exp(), x) for k in (2.1, 2)))


RUNS = {
    "healthy": lambda: tv.probe(nn.Sequential(nn.Linear(3, 4), nn.Tanh()), torch.ones(2, 3)),
    "overflow": lambda: tv.probe(overflow, torch.ones(2, dtype=torch.float16)),
    "error": lambda: tv.probe(lambda x: x.exp() @ x, torch.ones(2, 3)),
    "comparison": compared,
}


def phrases_in(data, is_worded=False):
    if isinstance(data, dict) and data.get("type") != "embedded":
        for name, value in data.items():
            yield from phrases_in(value, name in WORDED)
    elif isinstance(data, list):
        for each in data:
            yield from phrases_in(each, is_worded)
    elif isinstance(data, str) and is_worded:
        yield data.strip()


@pytest.mark.parametrize("name", RUNS)
def test_every_phrase_of_the_payload_is_in_the_html(name):
    bundle = RUNS[name]()._repr_mimebundle_()
    shown = html.unescape(re.sub("<[^>]*>", "", bundle["text/html"]))
    phrases = [*phrases_in(bundle[PAYLOAD_TYPE]["content"])]
    assert bundle[PAYLOAD_TYPE]["kind"] == "report" and len(phrases) > 20
    assert [phrase for phrase in phrases if phrase not in shown] == []


def test_without_styles_each_line_is_followed_by_its_values_and_the_strip_is_a_picture():
    bare = re.sub(r' style="[^"]*"', "", RUNS["overflow"]()._repr_html_())
    rows = (re.sub("<[^>]*>", "", row.replace("</td>", " ")) for row in bare.split("</tr>"))
    assert "mul = x * 4 float16{2} all 4" in [" ".join(row.split()) for row in rows]
    assert re.search(r'<img src="data:image/png[^>]*width="140" height="44"', bare)


def test_a_comparison_of_runs_gives_each_error_and_counterpart():
    lines = [" ".join(line.split()) for line in str(compared()).splitlines()]
    assert "x float32{20} 0 x" in lines
    assert "mul = x * 2.1 ◀ First divergence float32{20} 0.05 mul" in lines


def test_a_mean_reads_as_it_does_in_view():
    x = torch.tensor([-1.0, 1.000006], dtype=torch.float64).repeat(1000)
    assert "mean 3e-06" in repr(tv.view(x))
    assert "3e-06 ± 1" in repr(tv.probe(torch.clone, x))
