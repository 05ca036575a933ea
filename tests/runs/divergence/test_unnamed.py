"""Two runs that share no names, so that only their values pair them."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn import functional

import jupyter_tensorview as tv

from .test_verdicts import X, compare, lines, mlp

W = torch.randn(6, 16, 16, generator=torch.Generator().manual_seed(1)) / 4


def by_hand(model):
    """The same layers under other names, each with its bias added in an op of its own."""
    weights = [(layer.weight.data.T.clone(), layer.bias.data.clone()) for layer in model[::2]]

    def forward(x):
        for weight, bias in weights:
            x = functional.gelu(x @ weight + bias)
        return x

    return forward


def test_a_small_factor_is_no_rounding_in_bfloat16():
    def port(gain, undone=1.0):
        first, second = (W[0] * gain).bfloat16(), (W[1] / undone).bfloat16()
        return lambda x: x + 0.1 * (x @ first @ second)

    def agrees(model):
        return compare(model, lambda x: x + 0.1 * (x @ W[0] @ W[1]), X.bfloat16())

    assert agrees(port(1.0)) and agrees(port(1.02, undone=1.02))
    result = agrees(port(1.02))
    assert result.relative_error < 0.01 and result.first_divergence.op == "mm"


def test_a_gain_near_one_is_no_factor_of_the_value_before_it():
    def port(x):
        normed = functional.layer_norm(x, [16])
        return normed * torch.tensor(1.015625, dtype=x.dtype)

    gain = torch.full([16], 1.015625)
    assert compare(port, lambda x: functional.layer_norm(x, [16], gain), X.bfloat16())


def test_a_gross_fault_before_many_ops_is_no_rounding():
    def model(first):
        def forward(x):
            x = x @ first
            for _ in range(24):
                x = functional.layer_norm(x**3, [16]) @ W[2]
            return x

        return forward

    actual, expected = tv.record(model(W[0]), X), tv.record(model(W[1]), X)
    unnamed = [replace(op, site=replace(op.site, location=None)) for op in expected._kept.ops]
    expected._kept = replace(expected._kept, ops=unnamed)
    assert tv.compare(actual, expected).first_divergence.op == "mm"


def test_a_huge_token_hides_no_rounding_from_the_norm_after_it():
    huge = torch.zeros(8, 16).index_fill(0, torch.tensor(0), 8192)

    def model(x):
        for weight in W:
            x = (x @ weight.to(x.dtype)).sin() * 2
        x = x.index_fill(0, torch.tensor(0), 0).float() + huge
        return functional.rms_norm(x, [16])

    assert compare(model, model, X.half())


def attention(change):
    def forward(x):
        mask = torch.where(torch.ones(8, 8).bool().tril(), 0.0, -1e9)
        q, k, v = (x @ weight for weight in W[:3])
        return (q @ k.T / 4 + mask).softmax(-1) @ change(v)

    return forward


def fused(x):
    mask = torch.where(torch.ones(8, 8).bool().tril(), 0.0, -1e4)
    heads = (x @ weight for weight in W[:3, None, None])
    return functional.scaled_dot_product_attention(*heads, mask)[0, 0]


def test_a_mask_is_not_where_the_runs_part():
    assert compare(attention(lambda v: v), fused)
    result = compare(attention(lambda v: v.roll(1, -1)), fused)
    assert result.first_divergence.op == "mm" and "It reads" not in str(result)


def test_two_heads_of_grouped_attention_are_no_positions():
    query, key = W[0, :, 8:].clone(), W[1, :, :8].clone()

    def grouped(x):
        q, k = ((x @ weight).view(8, 2, 8).transpose(0, 1) for weight in W[:2])
        return torch.einsum("hid,gjd->ij", q, k)

    result = compare(lambda x: (x @ query) @ (x @ key).T, grouped)
    assert not result and "positions" not in str(result)


@pytest.mark.parametrize("fault", ["norm", "activation"])
def test_a_folded_batch_norm_is_not_blamed_on_its_weights(fault):
    torch.manual_seed(0)
    blocks = [(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU()) for _ in range(2)]
    model, x = nn.Sequential(*blocks[0], *blocks[1]).eval(), torch.randn(2, 4, 8, 8)
    for _, norm, _ in blocks:
        norm.weight.data.uniform_(0.9, 1.2)
    folded = [nn.utils.fuse_conv_bn_eval(conv, norm) for conv, norm, _ in blocks]
    expected = tv.record(lambda x: folded[1](folded[0](x).relu()).relu(), x)
    if fault == "norm":
        model[1].bias.data += 0.1
    else:
        model[2].forward = lambda x: x.relu() * 1.3
    result = tv.compare(tv.record(model, x), expected)
    assert {"norm": "batch_norm in layer 1", "activation": "ayer 2"}[fault] in lines(result)[0]
    assert "Its weight" not in str(result)


def test_local_errors_are_exact_where_the_bias_is_added_apart():
    model = mlp()
    changed = copy.deepcopy(model)
    for layer, gain in ((changed[0], 1.2), (changed[4], 1.01)):
        layer.weight.data *= gain
        layer.bias.data *= gain
    text = lines(compare(changed, by_hand(model)))
    start = text.index("Modules by their local error: 2 modules")
    assert [row.split()[:2] for row in text[start + 2 : start + 4]] == [["0", "20%"], ["4", "1%"]]


def test_local_errors_are_found_for_projections_that_are_split_into_heads():
    layers = mlp(depth=6)[::2]
    weights = [(layer.weight.data.T.clone(), layer.bias.data.clone()) for layer in layers]
    for layer in layers:
        layer.weight.data += 0.002 * torch.randn(16, 16)

    def heads(y):
        return y.view(8, 4, 4).transpose(0, 1)

    layers.forward = lambda x: [heads(layer(x)).sin() for layer in layers]

    def reference(x):
        return [heads(torch.addmm(bias, x, weight)).sin() for weight, bias in weights]

    # Their input is 10% off, which dwarfs the 1% that each adds.
    exact, rough = W[0].clone(), W[0] + 0.1 * W[1]
    result = compare(
        lambda x: layers(x @ rough),
        lambda x: reference(x @ exact),
    )
    text = lines(result)
    start = text.index("Modules by their local error: 7 modules") + 2
    first, *rest = (float(row.split()[1].rstrip("%")) for row in text[start : start + 7])
    assert first > 8 and all(0.5 < each < 2 for each in rest)


def test_the_wrong_part_of_a_packed_gradient_is_said_to_differ():
    packed, parts = nn.Parameter(W[0].clone()), [*map(nn.Parameter, W[0].clone().chunk(2))]
    parts[1].register_hook(lambda gradient: gradient * 2)

    def gradients(weight):
        return tv.record(lambda x: (x @ weight().T).sin().sum(), X, backward=True)

    result = tv.compare(gradients(lambda: torch.cat(parts)), gradients(lambda: packed))
    assert "parts[1].grad is 100% off" in str(result) and "only by" not in str(result)
