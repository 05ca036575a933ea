"""Saved runs: the round trip, the frozen file of version 1, and damaged files."""

import json
import os
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.runs.values import saving

#: Written once from `loss`. It must never be written again.
FROZEN = Path(__file__).parents[2] / "fixtures" / "run-v1.safetensors"
X = torch.linspace(-1, 1, 12).reshape(3, 4)


def model():
    layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True))
    layers[0].weight.data = torch.arange(16.0).reshape(4, 4).cos()
    layers[0].bias.data = torch.arange(4.0) / 8
    return layers


def record_loss(layers):
    def loss(x):
        return layers(x).bfloat16().T[1:].float().square().sum()

    return tv.record(loss, X, backward=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


def test_a_loaded_run_has_the_same_values_and_display(path):
    run = record_loss(model())
    run.save(path)
    loaded = tv.load(path)
    path.write_bytes(b"")
    assert loaded.keys() == run.keys() and str(loaded) == str(run)
    for key in run:
        assert loaded[key].dtype == run[key].dtype and torch.equal(loaded[key], run[key])
    assert torch.equal(loaded.output, run.output) and tv.compare(loaded, run)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x - 1).sqrt().sum(),
        lambda x: x.exp() @ x,
        lambda x: x.masked_fill(x < -0.9, -torch.inf).softmax(-1),
        lambda x: torch.fft.fft(x.double()).abs()[:0],
    ],
)
def test_a_loaded_run_has_the_same_findings(function, path):
    run = tv.record(function, X)
    run.save(path)
    loaded = tv.load(path)
    assert str(loaded).splitlines()[0] == str(run).splitlines()[0]
    found = run.first_nan and replace(run.first_nan, source=Path(run.first_nan.source).name)
    assert loaded.first_nan == found and bool(loaded.error) == bool(run.error)


def test_the_safetensors_library_reads_it(path):
    run = record_loss(model())
    run.save(path)
    tensors = safetensors.torch.load_file(path)
    assert torch.equal(tensors["0"], run["0"]) and torch.equal(tensors["0.weight"], run["0.weight"])


def test_the_frozen_file_of_version_1_still_opens():
    frozen, layers = tv.load(FROZEN), model()
    torch.testing.assert_close(frozen["0"], layers[0](X).detach())
    assert "torch.addmm(" in str(tv.view(frozen, threshold=1000))
    assert tv.compare(record_loss(layers), frozen)
    layers[0].weight.data = layers[0].weight.data.T.clone()
    assert "0.weight is transposed" in str(tv.compare(record_loss(layers), frozen))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(FROZEN.read_bytes())
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left on device.*run\.safetensors"):
        record_loss(model()).save(path)
    assert path.read_bytes() == FROZEN.read_bytes() and list(path.parent.iterdir()) == [path]


def test_a_path_that_ends_in_html_gets_the_display(tmp_path):
    tv.record(torch.sin, X).save(tmp_path / "run.html")
    assert (tmp_path / "run.html").read_text().lower().startswith("<!doctype html>")


def rewritten(path, change):
    data = FROZEN.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    description = json.loads(header["__metadata__"][saving.METADATA_KEY])
    change(description)
    header["__metadata__"][saving.METADATA_KEY] = json.dumps(description)
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data[end:])
    return path


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda run: run.update(version=2), "version 2.*upgrade"),
        (lambda run: run.pop("ops"), "damaged: 'ops' is missing"),
        (lambda run: run["values"][0].update(offset=10**6), "not lie within its block"),
        (lambda run: run["ops"].reverse(), "reads a value before it exists"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(change, said, path):
    with pytest.raises(ValueError, match=said):
        tv.load(rewritten(path, change))


def test_a_file_with_any_one_field_damaged_opens_or_is_refused(path):
    chance, good = random.Random(0), tv.load(FROZEN)
    junk = [None, -1, 0, 1, 3, 2**40, "<script>x</script>", "bfloat16", "view", [], [2**30] * 2, {}]

    def damage(data):
        key = chance.choice(list(data) if isinstance(data, dict) else range(len(data)))
        if isinstance(data[key], dict | list) and data[key] and chance.random() < 0.9:
            damage(data[key])
        else:
            data[key] = chance.choice(junk)

    opened = 0
    for _ in range(60):
        try:
            run = tv.load(rewritten(path, damage))
        except ValueError as error:
            assert path.name in str(error)
            continue
        opened += 1
        with np.errstate(all="ignore"):
            assert "<script>" not in run._repr_html_() + tv.compare(run, good)._repr_html_()
    assert 5 < opened < 55
