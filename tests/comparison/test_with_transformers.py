"""A model of transformers matches its reloaded self, its file and its saved output."""

import torch
import transformers

import jupyter_tensorview as tv


def test_twins_match_and_another_setting_does_not(tmp_path):
    config = transformers.GPT2Config(n_layer=2, n_embd=8, n_head=2, vocab_size=9, n_positions=4)
    model, ids = transformers.GPT2LMHeadModel(config).eval(), torch.arange(4)[None]
    model.save_pretrained(tmp_path)
    torch.save(model(ids, output_hidden_states=True), tmp_path / "output")
    load = transformers.GPT2LMHeadModel.from_pretrained

    assert tv.compare(load(tmp_path), model) and tv.compare(load(tmp_path).bfloat16(), model)
    assert tv.compare(model, tv.load(tmp_path / "model.safetensors"))
    saved = tv.load(tmp_path / "output", trust=True)
    assert tv.compare(model(ids, output_hidden_states=True), saved)
    other = tv.compare(load(tmp_path, layer_norm_epsilon=1e-6), model)
    assert not other and "transformer.h.0.ln_1.eps: 1e-06 against 1e-05" in str(other)


def test_keys_that_the_model_declares_unused_are_left_out_and_named(tmp_path):
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=9, n_positions=4)
    model = transformers.GPT2LMHeadModel(config)
    mask = "transformer.h.0.attn.bias"
    for key in (mask, "x.c_attn.bias", f"{mask}.weight"):
        torch.save({**model.state_dict(), key: torch.ones(4, 4).tril()}, tmp_path / key)
        result = tv.compare(model, tv.load(tmp_path / key))
        assert bool(result) == (key == mask) and key in str(result)
