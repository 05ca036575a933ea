"""Real architectures, healthy and with a fault planted."""

import copy
import re

import pytest
import torch
from transformers.models.gpt2 import modeling_gpt2
from transformers.models.resnet import modeling_resnet
from transformers.pytorch_utils import Conv1D

import jupyter_tensorview as tv
from benchmarks.measure import bundle_bytes, bundle_of
from tests import models

from .lines import headline, named, source

GPT2_CONV = source(Conv1D.forward, "torch.addmm")


@pytest.fixture
def gpt2():
    wrapper, (tokens,) = models.narrow_gpt2()
    return copy.deepcopy(wrapper.model), tokens


@pytest.fixture
def resnet():
    return copy.deepcopy(models.resnet50()[0].model), torch.linspace(-1, 1, 3 * 32**2).view(
        1, 3, 32, 32
    )


class Root(torch.nn.Module):
    def forward(self, x):
        return x.sqrt()


class Log(torch.nn.Module):
    def forward(self, x):
        return x.log_()


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_healthy_gpt2_with_padding(gpt2, attention):
    model, tokens = gpt2
    model.set_attn_implementation(attention)
    given = {"input_ids": tokens, "attention_mask": (torch.arange(16) > 2)[None], "labels": tokens}
    result = tv.probe(model, **given, backward=True)
    assert (result.first_nan, result.first_inf, result.error) == (None, None, None)
    assert headline(result).startswith("No NaN")
    assert torch.equal(result.output.logits, model(**given).logits)
    assert all(parameter.grad is None for parameter in model.parameters())
    assert bundle_bytes(bundle_of(result)) < 512_000


def test_a_nan_weight_in_gpt2(gpt2):
    model, tokens = gpt2
    model.transformer.h[4].mlp.c_fc.weight.data[3, 5] = float("nan")
    result = tv.probe(model, tokens)
    path = "transformer.h.4.mlp.c_fc"
    assert named(result.first_nan) == (f"weight {path}.weight", path, GPT2_CONV)
    text = str(result)
    closed = re.findall(r"^ *(h\.\S+) ▸", text, re.MULTILINE)
    assert closed == ["h.0–3", "h.5"] and re.search(r"addmm.*h\[4\].*◀ First NaN", text)


def test_float16_overflow_in_gpt2(gpt2):
    model, tokens = gpt2
    model.transformer.h[2].ln_2.weight.data.fill_(1e3)
    model.transformer.h[2].mlp.c_fc.weight.data *= 1e4
    result = tv.probe(model.half(), tokens)
    assert named(result.first_inf) == ("addmm", "transformer.h.2.mlp.c_fc", GPT2_CONV)
    assert "float16 overflows past 65504" in str(result) and "(float16 max)" in str(result)


def test_a_fully_masked_row_in_gpt2(gpt2):
    model, tokens = gpt2
    model.set_attn_implementation("eager")
    mask = torch.full((1, 1, 16, 16), -torch.inf).triu(0)
    result = tv.probe(model, tokens, attention_mask=mask)
    place = source(modeling_gpt2.eager_attention_forward, "softmax")
    assert named(result.first_nan) == ("softmax", "transformer.h.0.attn", place)
    assert result.first_inf.op == "argument attention_mask"


def test_a_bad_gradient_in_gpt2(gpt2):
    model, tokens = gpt2
    model.transformer.h[1].mlp.act = torch.nn.Sequential(torch.nn.Hardtanh(0, 1), Root())
    result = tv.probe(model, tokens, labels=tokens, backward=True)
    assert named(result.first_inf) == ("sqrt", "transformer.h.1.mlp.act.1", source(Root, "sqrt"))


def test_healthy_resnet(resnet):
    model, image = resnet
    result = tv.probe(model, image, labels=torch.tensor([3]), backward=True)
    assert headline(result) == "No NaN or inf"
    assert torch.equal(result.output.logits, model(image).logits)
    assert bundle_bytes(bundle_of(result)) < 512_000


def test_an_in_place_log_in_resnet(resnet):
    model, image = resnet
    model.resnet.encoder.stages[2].layers[3].activation = Log()
    result = tv.probe(model, image)
    path = "resnet.encoder.stages.2.layers.3.activation"
    assert named(result.first_nan) == ("log_", path, source(Log, "log_"))
    assert "negative values, the first at [0, " in headline(result)
    assert bundle_bytes(bundle_of(result)) < 512_000


def test_a_shape_mismatch_in_resnet(resnet):
    model, image = resnet
    model.resnet.encoder.stages[1].layers[0].shortcut = torch.nn.Identity()
    result = tv.probe(model, image)
    line = source(modeling_resnet.ResNetBottleNeckLayer.forward, "+= residual").rpartition(":")[2]
    assert headline(result).startswith(
        "RuntimeError: add in resnet.encoder.stages.1.layers.0 (ResNetBottleNeckLayer), "
        f"called at modeling_resnet.py:{line}"
    )
    assert "float32{1,512,4,4}, float32{1,256,8,8}" in str(result)
