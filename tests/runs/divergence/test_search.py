"""Cases that each need one rule of the search."""

import copy

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .test_verdicts import X, compare, lines, mlp


def test_scores_that_are_transposed_are_not_the_same_input():
    q, k, _ = mlp()[::2]

    def port(x):
        return torch.einsum("id,jd->ij", k(x), q(x)).softmax(-1)

    def reference(x):
        scores = torch.stack([q(x), k(x)])
        return (scores[0] @ scores[1].T).softmax(-1)

    result = compare(port, reference)
    assert not result and "input is the same" not in lines(result)[0]


def test_one_part_of_a_packed_weight_differs():
    packed = mlp()[0]
    parts = [nn.Parameter(each.clone()) for each in packed.weight.data.chunk(2)]
    parts[1].data *= 1.01

    def split(x):
        return torch.cat([x @ part.T for part in parts], 1).tanh()

    result = compare(split, lambda x: nn.functional.linear(x, packed.weight).tanh())
    assert lines(result)[1].startswith("Its weight parts[1] differs")


def test_a_wrong_table_under_another_name_is_blamed_before_its_norm():
    table = torch.randn(9, 16)
    ours, theirs = nn.Parameter(table * 4), nn.Parameter(table)
    ids, norm = torch.arange(8), nn.functional.layer_norm
    actual = tv.record(lambda: norm(ours[ids], [16], eps=1e-3))
    expected = tv.record(lambda: norm(theirs[ids], [16], eps=1e-3))
    assert tv.compare(actual, expected).first_divergence.op == "index"


def test_an_operand_that_was_reshaped_wrongly():
    layer = mlp()[0]

    def scores(split):
        return lambda x: torch.bmm(split(layer(x)), X.view(2, 8, 8)).tanh()

    def wrong(y):
        return y.view(2, 8, 8)

    def right(y):
        return y.view(8, 2, 8).transpose(0, 1)

    result = compare(scores(wrong), scores(right))
    assert result.first_divergence.op == "view" and "in a different order" in lines(result)[1]


@pytest.mark.parametrize("change", ["weight", "eps"])
def test_what_was_altered_is_named_although_bfloat16_would_hide_it(change):
    expected = nn.Sequential(*mlp(), nn.LayerNorm(16))
    model = copy.deepcopy(expected).bfloat16()
    assert compare(model, expected, X.bfloat16())
    if change == "weight":
        model[4].weight.data *= 1.01
    else:
        model[6].eps = 2e-5
    module = compare(model, expected, X.bfloat16()).first_divergence.module
    assert module == {"weight": "4", "eps": "6"}[change]


def test_micro_batches_against_the_whole_batch():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(30, 16), *mlp(depth=1), nn.Linear(16, 30))
    ids, labels = torch.randint(30, (2, 4, 10))
    labels[0, 2:] = labels[1, 4:] = -100

    def run(parts, reduction):
        def step():
            for x, y in zip(ids.chunk(parts), labels.chunk(parts), strict=True):
                logits = model(x).flatten(0, 1)
                loss = nn.functional.cross_entropy(logits, y.flatten(), reduction=reduction)
                (loss / (parts if reduction == "mean" else (labels >= 0).sum())).backward()

        model.zero_grad()
        return tv.record(step)

    whole = run(1, "mean")
    assert tv.compare(run(2, "sum"), whole)
    assert tv.compare(run(2, "mean"), whole).first_divergence.op == "nll_loss"


def test_a_router_that_tips_over_before_an_op_with_other_shapes():
    experts, x = mlp(depth=2)[::2], X.repeat(8, 1)
    x[0, :2] = torch.tensor([1.0, 1.001])

    def routed(dtype):
        def model(x):
            choice, mixed = x[:, :2].to(dtype).argmax(-1), torch.zeros_like(x)
            for number, expert in enumerate(experts):
                (rows,) = torch.where(choice == number)
                mixed = mixed.index_add(0, rows, expert(x[rows]))
            return x + 0.1 * mixed.to(dtype)

        return tv.record(model, x)

    assert tv.compare(routed(torch.bfloat16), routed(torch.float32))


def test_a_stale_tensor_from_outside_is_no_rounding():
    model = mlp(depth=2)
    cached = model[:2](X).detach() * 1.00001
    assert compare(lambda x: model[2:](cached), model).first_divergence.module == "2"


def test_the_gradient_of_a_square_weight_that_is_stored_transposed():
    def run(transposed):
        layer = mlp()[0]
        layer.weight.data = layer.weight.data.T.clone() if transposed else layer.weight.data
        return tv.record(
            lambda x: (x @ (layer.weight if transposed else layer.weight.T)).sin().sum(),
            X,
            backward=True,
        )

    assert tv.compare(run(True), run(False))


def test_a_large_channel_that_is_dropped_excuses_no_fault_in_bfloat16():
    x, weight = X.clone(), mlp()[0].weight.data.clone()
    x[:, 0], weight[:, 0] = 60, 0
    actual = tv.record(lambda x: x.bfloat16() @ (weight.T * 1.045).bfloat16(), x)
    assert not tv.compare(actual, tv.record(lambda x: x @ weight.T, x))


def test_a_weight_before_a_norm_in_bfloat16_differs_unless_it_is_undone():
    torch.manual_seed(0)
    expected = nn.Sequential(nn.Linear(16, 16, False), nn.Linear(16, 16, False), nn.LayerNorm(16))
    scaled, undone = (copy.deepcopy(expected).bfloat16() for _ in range(2))
    scaled[0].weight.data *= 1.03
    undone[0].weight.data *= 2
    undone[1].weight.data /= 2
    assert compare(scaled, expected, X.bfloat16()).first_divergence.module == "0"
    assert compare(undone, expected, X.bfloat16())


def test_a_gradient_that_is_only_noise_stays_so_once_it_is_accumulated_and_clipped():
    def step(dtype):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(16, 4), nn.BatchNorm1d(4)).to(dtype)

        def train():
            for batch in X.to(dtype).chunk(2):
                model(batch).sin().sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1, foreach=True)

        return tv.record(train)

    assert tv.compare(step(torch.float32), step(torch.float64))


def test_a_clamp_to_the_limit_of_each_dtype_is_no_other_setting():
    model = mlp(depth=1)

    def clamped(x):
        return model(x).clamp(max=torch.finfo(x.dtype).max)

    expected = tv.record(clamped, X)
    model.half()
    assert tv.compare(tv.record(clamped, X.half()), expected)
