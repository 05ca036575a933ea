"""The static HTML of a graph and its payload state the same facts."""

import html
import re

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.view import PAYLOAD_TYPE


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(2, 2) for _ in range(12)))

    def forward(self, x):
        return self.layers(x) + torch.tensor([1.0, 2.0, 3.0])[:2]


def folds_in(folds):
    return [each for fold in folds for each in (fold, *folds_in(fold.get("children", [])))]


@pytest.mark.parametrize("threshold", [None, 4])
def test_code_folds_and_notes(threshold):
    exported = torch.export.export(Shifted(), (torch.ones(2),))
    bundle = tv.view(exported, threshold=threshold)._repr_mimebundle_()
    graph = bundle[PAYLOAD_TYPE]["content"]
    words = html.unescape(re.sub("<[^>]+>", "", bundle["text/html"]))
    names = graph["symbols"]["names"]
    code = [
        "".join(piece if isinstance(piece, str) else names[piece] for piece in statement["code"])
        for statement in graph["statements"]
    ]
    constants = [constant["name"] for constant in graph["constants"]]
    assert " · ".join([graph["title"], *graph["facts"]]) in words
    assert all(text in words for text in [*code, *constants, *graph.get("notes", [])])
    assert ("left out" in words) == ("notes" in graph) == (threshold is not None)
    modules = [
        fold for segment in graph["segments"] for fold in folds_in(segment.get("children", []))
    ]
    assert all(fold.get("result", "") in words for fold in modules)
