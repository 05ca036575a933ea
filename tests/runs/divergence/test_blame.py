"""An op is blamed only if its own inputs agree, and the common causes are said."""

import copy

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .test_verdicts import X, compare, lines, mlp


def test_a_layer_is_named_as_a_colleague_would():
    model, expected = mlp(depth=1), mlp(depth=1)
    model[1] = nn.ReLU()
    result = compare(model, expected)
    assert lines(result)[0] == (
        "Layer 1 (ReLU) is the first to differ: its input is the same, "
        f"and its output is {100 * result.relative_error:.2g}% off."
    )
    assert "activation.py" not in "".join(lines(result)[:5])


@pytest.mark.parametrize("step", [1, -1])
def test_dropout_in_train_mode(step):
    model = nn.Sequential(mlp()[0], nn.Dropout(0.1), mlp()[2])
    result = compare(*[model, copy.deepcopy(model).eval()][::step])
    assert result.first_divergence.module == "1"
    assert "The mode differs: layer 1 (Dropout) is in" in str(result) and "eval()" in str(result)


def test_a_batch_norm_in_train_mode():
    model = nn.Sequential(mlp()[0], nn.BatchNorm1d(16), mlp()[2])
    result = compare(model, copy.deepcopy(model).eval())
    assert result.first_divergence.module == "1"
    assert "is in train mode in the actual run, and in eval mode in the expected one" in str(result)


def test_a_step_with_no_counterpart_is_blamed_and_not_the_next_op():
    first, _, second, _ = mlp(depth=2)

    def extra(x):
        return second(first(x).sin() * -3)

    def plain(x):
        return second(first(x))

    assert lines(compare(extra, plain))[0].startswith("The runs part between sin at")
    assert compare(extra, plain).first_divergence.op == "sin"
    assert lines(compare(plain, extra))[0].startswith("The actual run lacks a step: without sin at")


@pytest.mark.parametrize("stray", [0.0, 1e30, torch.nan])
def test_a_buffer_that_differs_is_named(stray):
    expected = nn.Sequential(mlp()[0], nn.BatchNorm1d(16)).eval()
    expected[1].running_mean.normal_()
    model = copy.deepcopy(expected)
    model[1].running_mean[2] = stray
    assert lines(compare(model, expected))[1].startswith("Its buffer 1.running_mean differs")


def test_a_convolution_with_another_padding():
    torch.manual_seed(0)
    expected = nn.Sequential(nn.Conv1d(8, 4, 3, padding=1), nn.AdaptiveAvgPool1d(2))
    model = copy.deepcopy(expected)
    model[0].padding = (0,)
    headline, hint = lines(compare(model, expected))[:2]
    assert headline.startswith("Layer 0 (Conv1d)") and "shape (4, 14), against (4, 16)" in headline
    assert hint.startswith("Compare the padding")


def test_a_row_that_is_padded_on_the_left():
    torch.manual_seed(0)
    words, places, head = nn.Embedding(30, 16), nn.Embedding(10, 16), mlp(depth=1)
    ids = torch.randint(30, (2, 10))

    def model(ids, first=0):
        return head(words(ids) + places((torch.arange(ids.shape[1]) - first).clamp(min=0)))

    alone = tv.record(lambda: model(ids[:1, 4:]))
    assert tv.compare(tv.record(lambda: model(ids, 4)[:1, 4:]), alone)
    result = tv.compare(tv.record(lambda: model(ids)[:1, 4:]), alone)
    assert result.first_divergence.op == "add" and "padding on the left" in lines(result)[1]


@pytest.mark.parametrize("weight", [1.0, 0.02])
def test_positions_in_bfloat16_are_no_rounding(weight):
    def rotate(dtype):
        return lambda x: x[0, 0] + 1 + weight * torch.arange(1024.0).to(dtype).cos().float()

    result = compare(rotate(torch.bfloat16), rotate(torch.float32))
    assert not result and result.first_divergence.op == "cos"
    assert "amplifies rounding" in lines(result)[0]


def test_one_element_far_out_is_traced_to_its_op():
    half, x = mlp(depth=1).bfloat16(), X.repeat(64, 1)

    def spoiled(x):
        y = half(x.bfloat16())
        y[7, 3] += 0.2
        return y * 2

    result = tv.compare(tv.record(spoiled, x), tv.record(lambda x: mlp(depth=1)(x) * 2, x))
    assert result.first_divergence.op == "add_" and " at [7, 3], where " in lines(result)[0]


def test_a_router_that_rounding_tips_over_agrees():
    first, second = mlp()[0], mlp()[2]
    x = X.repeat(8, 1)
    x[0, :2] = torch.tensor([1.0, 1.001])

    def routed(dtype):
        def model(x):
            choice = x[:, :2].to(dtype).argmax(-1, keepdim=True)
            return x + 0.1 * torch.where(choice > 0, first(x), second(x)).to(dtype)

        return tv.record(model, x)

    tipped, exact = routed(torch.bfloat16), routed(torch.float32)
    assert not torch.equal(tipped["argmax"], exact["argmax"]) and tv.compare(tipped, exact)


def test_the_wrong_slice_of_a_right_value():
    model = mlp(depth=1)
    result = compare(lambda x: model(x)[1:], lambda x: model(x)[:-1])
    assert result.first_divergence.op == "slice"
    assert lines(result)[1] == "The calls differ: …[1:] against …[:-1]."


def test_exchanged_results_do_not_make_the_inputs_differ():
    result = compare(lambda x: (x.sin(), x), lambda x: (x, x.sin()))
    assert not result and "inputs differ" not in str(result)
