"""Healthy models of many kinds have no culprit, in either direction."""

import pytest
import torch
import transformers

import jupyter_tensorview as tv

from .lines import findings

TOKENS = torch.arange(3, 15).view(2, 6)
PADDING = torch.tensor([[1] * 6, [0, 0, 1, 1, 1, 1]])
TEXT = {"input_ids": TOKENS, "attention_mask": PADDING, "labels": TOKENS}
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 32, "vocab_size": 64}
HEADS = SMALL | {"num_attention_heads": 2}
DECODER = HEADS | {"num_key_value_heads": 2}
T5 = {"vocab_size": 64, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
WHISPER = {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 32}.items()
} | {"d_model": 16, "num_mel_bins": 4, "max_source_positions": 5, "vocab_size": 64}
IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
MODELS = {
    "LlamaForCausalLM": (DECODER, TEXT),
    "MixtralForCausalLM": (DECODER | {"num_local_experts": 4}, TEXT),
    "T5ForConditionalGeneration": (T5 | IDS, TEXT),
    "WhisperForConditionalGeneration": (
        WHISPER | IDS,
        {"input_features": torch.linspace(-1, 1, 80).view(2, 4, 10), "labels": TOKENS},
    ),
    "ViTForImageClassification": (
        HEADS | {"image_size": 8, "patch_size": 4},
        {"pixel_values": torch.linspace(-1, 1, 192).view(1, 3, 8, 8), "labels": torch.tensor([1])},
    ),
    "MambaForCausalLM": (SMALL | {"state_size": 4}, TEXT),
    "BertForMaskedLM": (HEADS, TEXT),
}


def built(name, settings):
    torch.manual_seed(0)
    model_class = getattr(transformers, name)
    return model_class(model_class.config_class(**settings))


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_healthy_model_has_no_culprit(name, backward):
    settings, inputs = MODELS[name]
    result = tv.probe(built(name, settings).train(backward), **inputs, backward=backward)
    assert result.culprit is None and findings(result).startswith("No NaN"), findings(result)


def test_the_log_of_zero_that_t5_drops_does_not_hide_an_overflow():
    model = built("T5EncoderModel", T5).eval().half()
    result = tv.probe(model, TOKENS)
    assert result.culprit is None and result.first_inf.op == "log"
    block = model.encoder.block[1].layer[1].DenseReluDense
    block.wi.weight.data *= 3e3
    block.wo.weight.data *= 3e3
    result = tv.probe(model, TOKENS)
    assert result.culprit.module == "encoder.block.1.layer.1.DenseReluDense.wo"
    assert result.first_inf.op == "log" and "float16 overflows" in findings(result)
