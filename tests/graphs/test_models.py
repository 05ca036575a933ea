"""GPT-2 and ResNet-50 round-trip, and ResNet-50 opens on one screen."""

import ast
import json
import re

import pytest

import jupyter_tensorview as tv
from tests import models

from .checks import assert_agrees


@pytest.mark.parametrize("build", [models.narrow_gpt2, models.resnet50])
@pytest.mark.parametrize("capture", [models.traced, models.exported])
def test_round_trip(capture, build):
    model, arguments = build()
    source = assert_agrees(capture(build), model, [arguments], trailer="short")
    assert "torch.ops" not in source
    assert max(map(len, source.splitlines())) <= 100


def test_gpt2_notes_its_repeats_and_counts_tied_weights_once():
    parameters = sum(p.numel() for p in models.narrow_gpt2()[0].parameters())
    for capture in (models.traced, models.exported):
        text = str(tv.view(capture(models.narrow_gpt2)))
        assert "model.transformer.h.0…5: GPT2Block ×6" in text
        assert f"{parameters:,} parameters" in text


def test_exported_resnet_is_short():
    program = models.exported(models.resnet50)
    (forward,) = ast.parse(tv.to_python(program).segments["forward"]).body
    assert len(forward.body) <= 200
    bundle = tv.view(program)._repr_mimebundle_()
    assert len(json.dumps(bundle).encode()) <= 150_000
    text = bundle["text/plain"]
    assert len(text.splitlines()) <= 40
    assert re.findall(r"ResNetBottleNeckLayer ×(\d)", text) == ["2", "3", "5", "2"]
    assert "175 ops" in text
    assert "25,557,032 parameters" in text
