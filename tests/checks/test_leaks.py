"""tv.check.batch, causal and padding."""

import copy
import itertools
from collections import namedtuple
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import transformers
from torch import nn

import jupyter_tensorview as tv

from ..extension.payloads import content_of
from .models import FAULTS, build


def check(law, model, ids, mask):
    return getattr(tv.check, law)(model, ids, mask, **{"valid": mask} if law == "padding" else {})


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("law", ["batch", "causal", "padding"])
def test_a_healthy_model_passes_in_at_most_four_calls(law, dtype):
    model, ids, mask = build()
    result = check(law, model.to(dtype), ids, mask)
    assert result and result.culprit is None and str(result).startswith("pass: ")
    calls = itertools.count()
    assert check(law, lambda *args: (model(*args), next(calls))[0], ids, mask)
    assert next(calls) <= 4


@pytest.mark.parametrize("fault", FAULTS)
def test_a_leak_is_placed(fault):
    law, op = FAULTS[fault]
    result = check(law, *build(fault))
    assert not result and result.culprit.module.startswith("layers.2")
    assert (op or "") in result.culprit.op and "models.py:" in result.culprit.source


def test_the_report_draws_what_affects_what(tmp_path):
    result = tv.check.causal(lambda x: x + x.roll(-1, 1), torch.rand(1, 3))
    assert str(result).startswith(
        "fail: position 0 depends on later tokens. The first op to leak is roll"
    )
    assert [line.split()[2:] for line in str(result).splitlines()[-4:-1]] == [
        ["■", "×", "·"],
        ["·", "■", "×"],
        ["■", "·", "■"],
    ]
    assert content_of(result)
    result.save(tmp_path / "check.html")


def test_one_fault_breaks_only_its_own_law():
    assert check("causal", *build("norm_over_batch"))
    assert check("batch", *build("no_causal_mask"))


@pytest.mark.parametrize("size", [2, 4, 9])
def test_a_leak_between_any_two_examples_is_found(size):
    x = torch.randn(size, 3)
    for source, target in itertools.islice(
        itertools.permutations(range(size), 2), 0, None, size // 3 + 1
    ):
        mixing = torch.eye(size)
        mixing[target, source] = 1e-3
        assert f"example {target} depends" in str(tv.check.batch(mixing.matmul, x))


@pytest.mark.parametrize(
    ("law", "function", "op"),
    [
        ("batch", lambda x: x.roll(1, 0), "roll"),
        ("batch", lambda x: x / x.abs().max(), "max"),
        ("causal", lambda x: x / x.abs().amax(1, keepdim=True), "amax"),
        ("causal", lambda x: x.view(2, 16, 4, 5).sum(2).repeat_interleave(4, 1), "sum"),
    ],
)
def test_leaks_of_other_kinds(law, function, op):
    torch.manual_seed(0)
    assert getattr(tv.check, law)(function, torch.randn(2, 64, 5)).culprit.op == op


@pytest.mark.parametrize(
    "wrap",
    [
        lambda y: torch.distributions.Normal(y, 1.0),
        lambda y: [{"scores": y.tolist()}],
        lambda y: tuple(y[:, 0].tolist()),
        lambda y: y.to_sparse(),
        lambda y: namedtuple("OutputWithCache", "y")(y),
        lambda y: type("CachedOutput", (SimpleNamespace,), {})(y=y),
    ],
)
def test_an_object_or_a_list_beside_a_tensor_is_tested_too(wrap):
    x = torch.rand(3, 4)
    assert tv.check.batch(lambda x: (x * 2, wrap(x + 1)), x)
    assert str(tv.check.batch(lambda x: (x * 2, wrap(x - x.mean(0))), x)).startswith("fail")


def test_a_leak_through_the_largest_id_is_found():
    ids = torch.arange(200).reshape(2, 100) % 40
    ids[0] %= 20
    assert str(tv.check.batch(lambda ids: ids / ids.max(), ids)).startswith("fail: example 0")


def test_a_leak_in_one_output_is_a_failure_though_another_cannot_be_judged():
    valid = torch.arange(6) < torch.tensor([[6], [4]])
    lstm = nn.LSTM(3, 5, batch_first=True, bidirectional=True)
    assert str(tv.check.padding(lstm, torch.rand(2, 6, 3), valid=valid)).startswith("fail")


def test_a_mean_over_the_padding_is_a_leak():
    x, valid = torch.randn(2, 6, 4), torch.arange(6) < torch.tensor([[4], [6]])
    assert tv.check.padding(lambda x: x.tanh().mean(1), x, valid=valid).culprit.op == "mean"
    assert tv.check.padding(lambda x: (x * valid[..., None]).sum(1), x, valid=valid)


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (lambda x: tv.check.batch(torch.tanh, x[:1]), "the input has 1 example"),
        (lambda x: tv.check.causal(torch.zeros_like, x), "does not depend on"),
        (lambda x: tv.check.causal(lambda x: x.sum(1), x), "with no axis of 5"),
        (lambda x: tv.check.batch(lambda x: x.log(), x), "holds NaN"),
        (lambda x: tv.check.padding(torch.tanh, x, valid=np.ones((2, 5))), "true everywhere"),
        (lambda x: tv.check.batch(lambda x: x + np.random.default_rng().random(), x), "two equal"),
    ],
)
def test_what_cannot_be_tested_is_incomplete(run, why):
    result = run(torch.linspace(-1, 1, 30).view(2, 5, 3))
    assert not result and result.culprit is None
    assert str(result).startswith("incomplete: ") and why in str(result)


def test_a_check_leaves_everything_as_it_was():
    model = nn.Sequential(nn.ReLU(inplace=True), nn.Dropout(), nn.BatchNorm1d(4))
    x = torch.randn(8, 4)
    before = copy.deepcopy((model.state_dict(), x, torch.get_rng_state()))
    assert tv.check.batch(model, x).culprit.module == "2"
    assert tv.check.batch(model[:2], x)
    tv.assert_close((model.state_dict(), x, torch.get_rng_state()), before, rtol=0, atol=0)


def test_a_tensor_in_a_dict_or_a_keyword_and_other_axes():
    x = torch.randn(5, 3, 4)
    assert tv.check.causal(lambda batch: batch["x"].cumsum(0), {"x": x}, axis=0)
    assert not tv.check.causal(lambda *, batch: batch[0].flip(1), batch=(x,))
    lstm = nn.LSTM(4, 4)
    assert tv.check.batch(lstm, x, axis=1) and not tv.check.batch(lstm, x)
    with pytest.raises(ValueError, match="axis is 3"):
        tv.check.causal(torch.tanh, x, axis=3)


SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 32}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 4}


@pytest.mark.parametrize(
    ("name", "settings"), [("mixtral", {**HEADS, "num_local_experts": 4}), ("mamba", {})]
)
def test_causal_language_models_pass(name, settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **SIZES, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    ids = torch.randint(3, 64, (2, 8))
    assert tv.check.causal(model, input_ids=ids, labels=ids) and tv.check.batch(model, ids)


def test_bert_is_not_causal_and_ignores_its_padding():
    torch.manual_seed(0)
    model = transformers.BertModel(transformers.BertConfig(**SIZES, num_attention_heads=4)).eval()
    ids, mask = torch.randint(64, (2, 8)), torch.arange(8) < torch.tensor([[5], [8]])
    assert tv.check.causal(model, ids).culprit.module == "encoder.layer.0.attention.self"
    assert tv.check.padding(model, ids, attention_mask=mask, valid=mask)
    assert not tv.check.padding(model, ids, valid=mask)


@pytest.mark.jax_graphs
def test_jax():
    def model(params, x):
        with jax.named_scope("norm"):
            x = x - x.mean(params["axis"], keepdims=True)
        return jnp.tanh(x @ params["w"])

    x, w = jnp.asarray(np.random.default_rng(0).normal(size=(3, 5, 4))), jnp.ones((4, 2))
    assert tv.check.batch(jax.jit(lambda x: model({"axis": 1, "w": w}, x)), x)
    assert tv.check.batch(model, {"axis": 0, "w": w}, x).culprit.module == "norm"
    assert (
        tv.check.causal(jax.jit(lambda x: model({"axis": 1, "w": w}, x)), x).culprit.module
        == "norm"
    )


def test_a_tensor_that_is_given_several_times_is_changed_everywhere():
    x, attention = torch.randn(3, 5, 8), nn.MultiheadAttention(8, 2, batch_first=True).eval()
    assert tv.check.causal(attention, x, x, x).culprit and tv.check.batch(attention, x, x, x)
    valid = torch.arange(5) < torch.tensor([[5], [3], [2]])
    assert "softmax" in tv.check.padding(attention, x, x, x, valid=valid).culprit.op


def test_the_input_is_not_a_mask_that_comes_first():
    batch = {"attention_mask": torch.ones(2, 4), "x": torch.randn(2, 4)}
    assert (
        tv.check.causal(lambda b: b["x"].flip(1) * b["attention_mask"], batch).culprit.op == "flip"
    )


def test_floats_leave_their_range_unless_the_function_minds():
    images = torch.randint(256, (4, 3, 16, 16)) / 255
    assert tv.check.batch(lambda x: x / x.max(), images).culprit.op == "max"
    assert tv.check.batch(torch.acos, images) and tv.check.batch(torch.bernoulli, images)


def test_outputs_in_other_layouts_raise_no_alarm():
    lstm = nn.LSTM(8, 8, batch_first=True)
    assert tv.check.causal(lstm, torch.randn(3, 8, 8))
    assert tv.check.batch(lambda x: x.cumsum(1).transpose(0, 1).flatten(0, 1), torch.randn(3, 5, 8))
    unclear = tv.check.batch(lambda x: x.transpose(0, 1), torch.randn(4, 4, 8))
    assert str(unclear).startswith("incomplete: ")
    assert not tv.check.causal(lambda x: (x.flip(1)[:, 1:], x), torch.randn(3, 5, 8))


def test_a_mask_that_is_made_from_the_ids_cannot_be_tested():
    ids = torch.tensor([[3, 4, 0], [5, 6, 7]])
    result = tv.check.padding(lambda ids: (ids * (ids != 0)).sum(1), ids, valid=ids != 0)
    assert str(result).startswith("incomplete: the model finds its padding")


def test_hooks_that_a_first_call_adds_are_taken_off_again():
    model = transformers.BertModel(transformers.BertConfig(**SIZES, num_attention_heads=4)).eval()
    ids = torch.randint(64, (2, 8))
    assert tv.check.batch(model, ids, output_hidden_states=True)
    assert len(model(ids, output_hidden_states=True).hidden_states) == 3


def test_a_donated_array_survives():
    x, cache = jnp.arange(6.0).reshape(3, 2), jnp.ones((3, 2))
    assert tv.check.batch(jax.jit(jnp.add, donate_argnums=1), x, cache) and not cache.is_deleted()
