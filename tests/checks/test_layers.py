"""tv.check.layers."""

import copy

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv


def network():
    torch.manual_seed(0)
    layers = [nn.Linear(16, 16), nn.ReLU(inplace=True), nn.Linear(16, 16), nn.Linear(16, 4)]
    return nn.Sequential(*layers).eval(), torch.randn(8, 16)


def test_harm_is_the_error_of_the_output_with_one_module_swapped():
    expected, x = network()
    expected[2].weight.data[:, :8] = 0  # so the first layer's large error does no harm
    actual = copy.deepcopy(expected)
    actual[0].weight.data[:8] *= 5
    actual[3].weight.data *= 1.1
    result = tv.check.layers(actual, expected, x)
    swapped = nn.Sequential(*expected[:3], actual[3])
    harm = ((swapped(x) - expected(x)).norm() / expected(x).norm()).item()
    assert result.errors == {"3": pytest.approx(harm, rel=1e-4), "0": 0, "1": 0, "2": 0}
    assert not result and next(iter(result.errors)) == result.culprit.module == "3"
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in expected.modules())


def test_a_bfloat16_copy_passes_and_is_ranked():
    expected, x = network()
    result = tv.check.layers(copy.deepcopy(expected).bfloat16(), expected, x)
    assert result and result.culprit is None and 0 < result.errors["2"] < 0.02


@pytest.mark.filterwarnings("ignore")
def test_a_quantized_model():
    expected, x = network()
    expected[2].weight.data[0, 0], expected[3].weight.data[:, 0] = 30, 0  # it coarsens the rest
    actual = torch.ao.quantization.quantize_dynamic(expected, {nn.Linear}, torch.qint8)
    result = tv.check.layers(actual, expected, x)
    assert not result and set(result.errors) == {"0", "1", "2", "3"}
    assert result.errors["2"] > result.errors["0"] > 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("training", [True, False])
def test_dropout_and_self_attention_are_not_blamed(training):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    expected = nn.TransformerEncoder(layer, 2).train(training)
    actual = copy.deepcopy(expected)
    actual.layers[1].linear2.weight.data *= 1.05
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    result = tv.check.layers(actual, expected, torch.randn(2, 5, 8), src_key_padding_mask=padding)
    assert [path for path, error in result.errors.items() if error > 1e-5] == ["layers.1.linear2"]


def test_a_mask_in_the_output_does_not_dwarf_the_harm():
    class Masked(nn.Sequential):
        def forward(self, x):
            return super().forward(x).masked_fill(x > 0.8, -1e9)

    x, kept = torch.linspace(0, 1, 50), slice(40)
    errors = tv.check.layers(Masked(nn.Tanh()), Masked(nn.ReLU()), x).errors
    assert errors["0"] == pytest.approx(float((x.tanh() - x)[kept].norm() / x[kept].norm()), 1e-4)
