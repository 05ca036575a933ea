"""Real architectures round-trip, and print at a size that can be read."""

import ast
import json
import re

import pytest
import torch
import transformers

import jupyter_tensorview as tv
from tests import models

from .checks import assert_agrees, assert_same, quietly


@pytest.mark.parametrize("build", [models.narrow_gpt2, models.resnet50])
@pytest.mark.parametrize("capture", [models.traced, models.exported])
def test_round_trip(capture, build):
    model, arguments = build()
    source = assert_agrees(capture(build), model, [arguments], trailer="short")
    assert "torch.ops" not in source
    assert max(map(len, source.splitlines())) <= 100


def test_gpt2_notes_its_repeats_and_counts_tied_weights_once():
    parameters = sum(p.numel() for p in models.narrow_gpt2()[0].parameters())
    for capture in (models.traced, models.exported):
        text = str(tv.view(capture(models.narrow_gpt2)))
        assert "gpt2_block: GPT2Block ×6" in text
        unfolded = str(tv.view(capture(models.narrow_gpt2), threshold=1000))
        assert "model.transformer.h.0…5: GPT2Block ×6" in unfolded
        assert f"{parameters:,} parameters" in text


def test_exported_resnet_is_short():
    program = models.exported(models.resnet50)
    (forward,) = ast.parse(tv.to_python(program).segments["forward"]).body
    assert len(forward.body) <= 200
    bundle = tv.view(program)._repr_mimebundle_()
    assert len(json.dumps(bundle).encode()) <= 150_000
    text = bundle["text/plain"]
    assert len(text.splitlines()) <= 40
    unfolded = str(tv.view(program, threshold=1000))
    assert re.findall(r"…\d: ResNetBottleNeckLayer ×(\d)", unfolded) == ["2", "3", "5", "2"]
    assert "175 ops" in text
    assert "25,557,032 parameters" in text


TOKENS = torch.arange(8).view(1, 8)
SIZES = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 4}


def llama(layers):
    config = transformers.LlamaConfig(
        **SIZES, num_hidden_layers=layers, num_key_value_heads=2, use_cache=False
    )
    return transformers.LlamaForCausalLM(config), {}


def bert(layers):
    return transformers.BertModel(transformers.BertConfig(**SIZES, num_hidden_layers=layers)), {}


def t5(layers):
    config = transformers.T5Config(
        vocab_size=50, d_model=16, d_ff=32, d_kv=4, num_layers=layers, num_heads=4, use_cache=False
    )
    return transformers.T5ForConditionalGeneration(config), {"decoder_input_ids": TOKENS[:, :5] + 1}


def source_of(model, keywords):
    with quietly():
        exported = torch.export.export(model.eval(), (TOKENS,), keywords, strict=False)
        expected = exported.module()(TOKENS, **keywords)
    program = tv.to_python(exported)
    assert_same(program.load()(TOKENS, **keywords), expected)
    assert max(map(len, program.source.splitlines())) <= 100
    return program.source


@pytest.mark.parametrize(
    ("build", "loop"), [(bert, "for layer in self.layer:"), (t5, "for block in self.block[1:]:")]
)
def test_an_exported_transformer_round_trips_as_a_loop(build, loop):
    assert loop in source_of(*build(3))


def test_a_llama_reads_like_its_source_at_any_depth():
    source = source_of(*llama(3))
    assert source == source_of(*llama(7))
    assert "for layer in self.layers:" in source
    assert "query_states = q_proj.view(1, 8, -1, 4).transpose(1, 2)" in source
    assert "query_states[..., 2:]" in source
    assert "hidden_states = residual + hidden_states" in source
    assert "return CausalLMOutputWithPast(logits=logits)" in source
    assert source.count("    expect(") <= 1
