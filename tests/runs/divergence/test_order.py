"""Layers in another order are named as such, and a write in place is laid to its own op."""

import copy

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv


class Chain(nn.Module):
    def __init__(self, order, gain=1.0):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b, self.n = nn.Linear(8, 8), nn.Linear(8, 8), nn.LayerNorm(8)
        self.r, self.p = nn.ReLU(), nn.MaxPool1d(3, 1, 1)
        self.order, self.gain = order, gain

    def forward(self, x):
        for name in self.order:
            x = getattr(self, name)(x)
        return x * self.gain


def compare(actual, expected, shape=(6, 8)):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    return tv.compare(tv.record(actual, x), tv.record(expected, x))


@pytest.mark.parametrize(("ours", "theirs"), [("bran", "arbn"), ("narb", "arbn"), ("abn", "anb")])
def test_layers_in_another_order(ours, theirs):
    result = compare(Chain(ours), Chain(theirs))
    first = next(one for one, other in zip(ours, theirs, strict=True) if one != other)
    assert result.first_divergence.module == first
    assert "The order differs" in str(result) or "lacks a step" in str(result)


def test_a_norm_before_attention_is_no_rounding():
    torch.manual_seed(0)
    post = nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)
    pre = copy.deepcopy(post)
    pre.norm_first = True
    result = compare(pre, post, (4, 4, 8))
    assert result.first_divergence.module == "norm1"
    assert "it comes before self_attn, but after it in the expected run" in str(result)


@pytest.mark.parametrize("step", [1, -1])
def test_steps_that_commute_are_not_blamed(step):
    ours, theirs = ["aprb", "arpb"][::step]
    assert compare(Chain(ours), Chain(theirs))
    assert compare(Chain(ours, gain=2.0), Chain(theirs)).first_divergence.op == "mul"


def test_a_layer_that_is_called_in_place_of_another():
    class Twice(Chain):
        def forward(self, x):
            return self.n(x + getattr(self, self.order)(self.a(x).relu()))

    text = str(compare(Twice("a"), Twice("b")))
    assert "where the expected op reads weight b." in text and "swapped" not in text


def test_running_statistics_are_laid_to_their_batch_norm():
    torch.manual_seed(0)
    expected = nn.Sequential(nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))
    model = copy.deepcopy(expected)
    model[0].momentum = 0.2
    result = compare(model, expected)
    assert result.first_divergence.module == "0"
    assert "what it writes in place" in str(result) and "momentum=0.2" in str(result)


def test_running_statistics_have_the_rounding_of_their_batch():
    def run(is_mixed):
        torch.manual_seed(0)
        # The mean that the second norm sees is zero but for rounding.
        layers = nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 8, False), nn.BatchNorm1d(8)
        with torch.autocast("cpu", enabled=is_mixed):
            return tv.record(nn.Sequential(*layers), torch.randn(64, 8))

    assert tv.compare(run(True), run(False))


def test_outputs_of_nothing_but_nan_do_not_agree():
    result = compare(Chain("a", torch.nan), Chain("a", torch.nan))
    assert not result and "Incomplete: output holds only NaN in both runs" in str(result)


def test_a_folded_batch_norm_that_does_little_agrees_in_16_bits():
    torch.manual_seed(0)
    expected = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 3))
    x = torch.randn(2, 3, 8, 8)
    expected(x)
    folded = copy.deepcopy(expected.eval())
    folded[0], folded[1] = nn.utils.fuse_conv_bn_eval(folded[0], folded[1]), nn.Identity()
    result = tv.compare(tv.record(folded.bfloat16(), x.bfloat16()), tv.record(expected, x))
    assert result, str(result)
