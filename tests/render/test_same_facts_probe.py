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
