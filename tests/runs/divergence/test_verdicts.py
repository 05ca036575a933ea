"""What a comparison of two runs says, on small models."""

import copy

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))


def mlp(seed=0, depth=3):
    torch.manual_seed(seed)
    return nn.Sequential(*(layer for _ in range(depth) for layer in (nn.Linear(16, 16), nn.GELU())))


def compare(actual, expected, x=X, **tolerance):
    return tv.compare(tv.record(actual, x), tv.record(expected, X), **tolerance)


def lines(result):
    return str(result).splitlines()


def exact_gelu(x):
    return nn.functional.gelu(x * 2)


def tanh_gelu(x):
    return nn.functional.gelu(x * 2, approximate="tanh")


def test_the_headline_and_the_attributes():
    result = compare(tanh_gelu, exact_gelu)
    line = tanh_gelu.__code__.co_firstlineno + 1
    assert lines(result)[:2] == [
        f"gelu at test_verdicts.py:{line} is the first to differ: "
        "its input is the same, and its output is 0.013% off.",
        'The calls differ: F.gelu(…, approximate="tanh") against F.gelu(…).',
    ]
    divergence = result.first_divergence
    assert (divergence.op, divergence.module, divergence.source) == (
        "gelu",
        "",
        f"{__file__}:{line}",
    )
    error = (tanh_gelu(X) - exact_gelu(X)).norm() / exact_gelu(X).norm()
    assert result.relative_error == pytest.approx(error.item(), rel=1e-3)
    assert not result and result.mismatched == 1


def test_a_tolerance_accepts_a_known_difference():
    assert lines(compare(tanh_gelu, exact_gelu, rtol=1e-3))[0] == (
        "The runs agree: the outputs are 0.013% apart, within the tolerance."
    )
    assert not compare(tanh_gelu, exact_gelu, rtol=1e-5)


def test_assert_close_raises_with_the_report():
    with pytest.raises(AssertionError, match=r"gelu at .* is the first to differ"):
        tv.assert_close(tv.record(tanh_gelu, X), tv.record(exact_gelu, X))


@pytest.mark.parametrize("x", [X + 0.01, X.flip(0), X[:, torch.arange(16) ^ 1][:5] * 3])
def test_inputs_that_differ_blame_no_op(x):
    result = compare(mlp(), mlp(), x)
    assert lines(result)[0].startswith("The inputs differ: argument input")
    assert not result and result.first_divergence is None


def test_unrelated_models_do_not_align():
    result = compare(mlp(1), mlp(2))
    assert lines(result)[0].startswith("Nothing aligns")
    assert not result and result.mismatched and result.first_divergence is None


@pytest.mark.parametrize("layer", ["0", "2", "4"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda weight: weight.T.clone(), "is transposed"),
        (lambda weight: weight * 1.001, "differs from the expected one: it is 0.1% off"),
        (torch.randn_like, "differs from the expected one"),
    ],
)
def test_a_weight_that_differs_is_named(layer, change, said):
    model = mlp()
    weight = model.get_submodule(layer).weight
    weight.data = change(weight.data)
    result = compare(model, mlp())
    assert result.first_divergence.module == layer
    assert f"Its weight {layer}.weight {said}" in str(result)


def test_a_weight_that_changes_between_two_runs_of_one_model():
    model = mlp()
    before = tv.record(model, X)
    model[2].bias.data[3] += 0.5
    assert "Its weight 2.bias differs" in str(tv.compare(tv.record(model, X), before))


def test_a_residual_connection_from_the_wrong_value():
    first, _, second, _ = mlp(depth=2)

    def block(x, is_wrong):
        hidden = first(x)
        normed = nn.functional.layer_norm(hidden, [16])
        return (normed if is_wrong else hidden) + second(normed)

    result = tv.compare(tv.record(block, X, True), tv.record(block, X, False))
    assert "It reads the value of layer_norm, where the expected op reads first." in lines(result)


def test_an_output_in_another_order():
    result = compare(lambda x: (x @ x.T).tril().T, lambda x: (x @ x.T).tril())
    assert "The values are right but in a different order" in str(result) and not result


def test_a_missing_last_op():
    model = mlp()
    result = compare(model, lambda x: model(x).softmax(-1))
    assert not result and "lacks a step: without softmax at" in lines(result)[0]


def test_an_error_that_is_thrown_away_is_no_divergence():
    model = mlp()

    def padded(x, filler):
        return model(torch.cat([x, x[:1] * 0 + filler]))[:-1].tanh()

    assert tv.compare(tv.record(padded, X, 0.0), tv.record(padded, X, 1.0))


def test_a_result_that_leaves_as_a_python_number():
    model = mlp()
    result = compare(lambda x: model(x).sum().item(), lambda x: model(x).mean().item())
    assert result.first_divergence.op == "sum"


def test_a_nan_on_one_side_diverges_and_on_both_agrees():
    assert compare(lambda x: (x * 2).log(), lambda x: (x * 2).abs().log()).first_divergence
    assert compare(torch.log, torch.log)


def test_a_run_that_raised_never_agrees():
    model = mlp()
    result = compare(lambda x: model(x) @ x, model)
    assert not result and "The actual run raised RuntimeError" in str(result)


def test_rounding_that_is_amplified_is_not_called_agreement():
    def logistic_map(x):
        x = x.sigmoid()
        for _ in range(40):
            x = 3.9 * x * (1 - x)
        return x

    result = compare(logistic_map, lambda x: logistic_map(x.double()))
    assert lines(result)[0].startswith("The outputs differ: rounding errors grow")
    assert not result and result.first_divergence is None


def test_an_optimizer_step_that_differs():
    def step(decay):
        model = mlp(depth=1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, weight_decay=decay)

        def train(x):
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            return loss

        return tv.record(train, X)

    assert tv.compare(step(0.1), step(0.1)) and not tv.compare(step(0.1), step(0.2))


def test_a_quantized_model_is_ranked_by_the_error_that_each_module_adds():
    model = mlp(depth=5)
    quantized = copy.deepcopy(model)
    for name, bits in {"0": 8, "2": 6, "4": 8, "6": 3, "8": 8}.items():
        weight = quantized.get_submodule(name).weight.data
        step = weight.abs().max() / (2 ** (bits - 1) - 1)
        weight.copy_((weight / step).round() * step)
    text = lines(compare(quantized, model))
    start = text.index("Modules by their local error: 5 modules")
    assert [row.split()[0] for row in text[start + 2 : start + 4]] == ["6", "2"]


def test_a_run_is_compared_only_with_a_run():
    with pytest.raises(TypeError, match=r'as in compare\(run\["output"\], expected\)'):
        tv.compare(tv.record(torch.sin, X), X.sin())


@pytest.mark.parametrize("softmax", [torch.softmax, lambda x, axis: unfused_softmax(x)])
def test_a_finite_mask_hides_no_fault_in_bfloat16(softmax):
    def port(scale):
        def attention(x):
            scores = x @ x.flip(0).T * scale + torch.full((8, 8), -1e4, dtype=x.dtype).triu(1)
            return softmax(scores, -1) @ x

        return attention

    def fused(x):
        heads = x[None, None]
        attend = nn.functional.scaled_dot_product_attention
        return attend(heads, heads.flip(2), heads, is_causal=True)[0, 0]

    assert compare(port(0.25), fused, X.bfloat16())
    assert compare(port(0.2), fused, X.bfloat16()).first_divergence.op == "mm"


def unfused_softmax(x):
    powers = (x - x.amax(-1, keepdim=True).expand_as(x)).exp()
    return powers / powers.sum(-1, keepdim=True)


def with_gradients(model, x):
    return tv.record(lambda x: model(x).float().sin().sum(), x, backward=True)


def test_the_gradient_of_a_bias_before_a_batch_norm_is_only_noise():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(2, 8, 3), nn.BatchNorm2d(8))
    images = torch.randn(4, 2, 8, 8)
    half = with_gradients(copy.deepcopy(model).half(), images.half())
    assert tv.compare(half, with_gradients(model, images))


def test_the_gradients_of_packed_weights_all_have_counterparts():
    packed, parts = mlp()[0], nn.ModuleList([nn.Linear(16, 8), nn.Linear(16, 8)])
    for part, weight, bias in zip(parts, packed.weight.chunk(2), packed.bias.chunk(2), strict=True):
        part.load_state_dict({"weight": weight, "bias": bias})
    split = with_gradients(lambda x: torch.cat([part(x) for part in parts], 1), X)
    result = tv.compare(with_gradients(packed, X), split)
    assert result and "only in" not in str(result)


def test_the_gradient_of_a_shuffled_weight_differs():
    expected, order = mlp(depth=1), torch.arange(16).roll(5)
    port = copy.deepcopy(expected)
    port[0].weight.data = port[0].weight.data[:, order]
    result = tv.compare(with_gradients(lambda x: port(x[:, order]), X), with_gradients(expected, X))
    assert not result and "0.weight.grad is 140% off" in str(result)


def test_a_wrong_table_is_blamed_although_a_norm_nearly_hides_it():
    torch.manual_seed(0)
    expected, ids = nn.Sequential(nn.Embedding(9, 16), nn.LayerNorm(16, 1e-3)), torch.arange(8)
    port = copy.deepcopy(expected)
    port[0].weight.data *= 4
    result = tv.compare(tv.record(port, ids), tv.record(expected, ids))
    assert result.first_divergence.op == "embedding"
