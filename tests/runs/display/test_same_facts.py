"""The static HTML of a probe and its payload state the same facts."""

import html
import re

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.view import PAYLOAD_TYPE


def overflow(x):
    for _ in range(9):
        x = x * 4
    return x - x


RUNS = {
    "healthy": lambda: tv.probe(nn.Sequential(nn.Linear(3, 4), nn.Tanh()), torch.ones(2, 3)),
    "overflow": lambda: tv.probe(overflow, torch.ones(2, dtype=torch.float16)),
    "error": lambda: tv.probe(lambda x: x.exp() @ x, torch.ones(2, 3)),
}


@pytest.mark.parametrize("name", RUNS)
def test_every_phrase_of_the_payload_is_in_the_html(name):
    bundle = RUNS[name]()._repr_mimebundle_()
    shown = html.unescape(re.sub("<[^>]*>", "", bundle["text/html"]))
    probe = bundle[PAYLOAD_TYPE]["content"]
    graph = probe["graph"]
    phrases = [probe.get("verdict", ""), graph["title"], *graph["facts"]]
    for finding in probe["findings"]:
        parts = "label", "culprit", "explanation", "source", "consequence"
        phrases += [finding.get(part, "") for part in parts]
    for kind, reading in zip(graph["symbols"]["kinds"], probe["readings"], strict=True):
        if kind != "weight":
            phrases += [reading.get("range", ""), reading.get("flaws") or reading.get("spread", "")]
    phrases += [probe.get("strip", {}).get(end, "") for end in ("top", "bottom")]
    assert [phrase for phrase in phrases if phrase not in shown] == []


def test_without_styles_each_line_is_followed_by_its_values_and_the_strip_is_a_picture():
    bare = re.sub(r' style="[^"]*"', "", RUNS["overflow"]()._repr_html_())
    lines = [" ".join(re.sub("<[^>]*>", "", line).split()) for line in bare.split("</div>")]
    assert "mul = x * 4 float16{2} all 4" in lines
    assert re.search(r'<img src="data:image/png[^>]*width="140" height="44"', bare)


def test_a_comparison_of_runs_states_the_same_errors():
    x = torch.linspace(-1, 1, 20)
    runs = (tv.record(lambda x, k=k: (x * k).tanh().exp(), x) for k in (2.1, 2))
    bundle = tv.compare(*runs)._repr_mimebundle_()
    shown = " ".join(html.unescape(re.sub("<[^>]*>", "", bundle["text/html"])).split())
    program = bundle[PAYLOAD_TYPE]["content"]["blocks"][-1]["payload"]["content"]
    cells = [f"{each['error']} {each['counterpart']}" for each in program["readings"]]
    assert cells[:2] == ["0 x", "0.05 mul"] and all(cell in shown for cell in cells)


def test_a_mean_reads_as_it_does_in_view():
    x = torch.tensor([-1.0, 1.000006], dtype=torch.float64).repeat(1000)
    assert "mean 3e-06" in repr(tv.view(x))
    assert "3e-06 ± 1" in repr(tv.probe(torch.clone, x))
