"""Llama's blocks with other kernels, other dtypes and a cache."""

import copy
import functools

import pytest
import torch
import transformers

import jupyter_tensorview as tv

IDS = torch.randint(101, (2, 10), generator=torch.Generator().manual_seed(3))


@functools.cache
def _llama():
    torch.manual_seed(1)
    config = transformers.LlamaConfig(
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=101,
        initializer_range=0.1,
    )
    return transformers.LlamaForCausalLM(config).eval()


def llama(attention="sdpa", dtype=torch.float32):
    model = copy.deepcopy(_llama())
    model.set_attn_implementation(attention)
    for parameter in model.parameters():
        parameter.data = parameter.data.to(dtype)
    return model


def whole(model):
    return tv.record(lambda ids: model(ids, use_cache=False).logits, IDS)


def last_step(model, change=lambda cache: None, **kwargs):
    with torch.no_grad():
        cache = model(IDS[:, :-1], use_cache=True).past_key_values
    change(cache)
    return tv.record(
        lambda ids: model(ids, past_key_values=copy.deepcopy(cache), **kwargs).logits, IDS[:, -1:]
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_eager_attention_agrees_with_the_fused_kernel(dtype):
    eager, fused = whole(llama("eager", dtype)), whole(llama())
    assert tv.compare(eager, fused) and tv.compare(fused, eager)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_wrong_scale_is_placed_whichever_side_is_fused(dtype):
    for ours, theirs in ("eager", "sdpa"), ("sdpa", "eager"):
        model = llama(ours, dtype)
        model.model.layers[1].self_attn.scaling *= 1.5
        result = tv.compare(whole(model), whole(llama(theirs)))
        assert result.first_divergence.module == "model.layers.1.self_attn"


def test_weights_of_two_projections_that_are_swapped():
    model = llama()
    mlp = model.model.layers[1].mlp
    mlp.gate_proj.weight, mlp.up_proj.weight = mlp.up_proj.weight, mlp.gate_proj.weight
    result = tv.compare(whole(model), whole(llama()))
    assert result.first_divergence.module.startswith("model.layers.1.mlp")
    assert "is swapped: it holds the values of the expected weight model.layers.1.mlp" in str(
        result
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_cached_step_agrees_with_the_whole_sequence(dtype):
    step, everything = last_step(llama("eager", dtype)), whole(llama())
    assert "output agrees with [:, 9:10] of the expected one" in str(tv.compare(step, everything))
    assert not tv.compare(step, everything) and not tv.compare(everything, step)
    model = llama()
    last = tv.record(lambda ids: model(ids, use_cache=False).logits[:, -1:], IDS)
    assert tv.compare(step, last) and tv.compare(last, step)


def test_a_cached_step_at_the_wrong_position():
    step = last_step(llama(), position_ids=torch.tensor([[8]]))
    assert tv.compare(step, whole(llama())).first_divergence.module.startswith(
        ("model.rotary_emb", "model.layers.0.self_attn")
    )


def test_a_stale_entry_in_the_cache():
    step = last_step(llama(), lambda cache: cache.layers[1].values[:, :, 3].zero_())
    assert tv.compare(step, whole(llama())).first_divergence.module == "model.layers.1.self_attn"


class WrongSlope(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.nn.functional.silu(x)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0].sigmoid()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gradients_are_compared_too(dtype):
    def with_gradients(model):
        return tv.record(lambda ids: model(ids, labels=ids).loss, IDS, backward=True)

    expected, model = with_gradients(llama()), llama("eager", dtype)
    assert tv.compare(with_gradients(model), expected)
    model.model.layers[1].mlp.act_fn.forward = WrongSlope.apply
    result = tv.compare(with_gradients(model), expected)
    assert result.first_divergence.module.startswith("model.layers.1.mlp")
    assert str(result).startswith("The gradient of WrongSlope in")
