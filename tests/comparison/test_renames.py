"""A file's weights pair across a rename that is a rule, and across no other."""

import itertools
import random
import re

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import jupyter_tensorview as tv
from jupyter_tensorview.comparison import samples

from .test_norms import fact


@pytest.fixture
def saved(tmp_path):
    numbers = itertools.count()

    def save(tensors):
        path = tmp_path / f"{next(numbers)}.safetensors"
        save_file({name: tensor.clone().contiguous() for name, tensor in tensors.items()}, path)
        return tv.load(path)

    return save


def weights(*names, shape=(8, 8)):
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(shape, generator=generator) for name in names}


def fresh_model(layers):
    """Its biases and norms are constant, as they are before any training."""
    parts = ("attn.q", "attn.k", "attn.v", "mlp.0", "mlp.2")
    linears = [f"transformer.h.{n}.{part}" for n in range(layers) for part in parts]
    norms = [*(f"transformer.h.{n}.ln_1" for n in range(layers)), "transformer.ln_f"]
    return {
        **weights("transformer.wte.weight", *(f"{name}.weight" for name in linears)),
        **{f"{name}.bias": torch.zeros(8) for name in (*linears, *norms)},
        **{f"{name}.weight": torch.ones(8) for name in norms},
    }


def renamed(tensors, *rules):
    for pattern, replacement in rules:
        tensors = {re.sub(pattern, replacement, name): each for name, each in tensors.items()}
    return tensors


RULES = [
    (r"^transformer", "model"),
    (r"\.h\.", ".layers."),
    (r"\.(h|layers)\.(\d+)", lambda found: f".block_{int(found[2]) + 1}"),
    (r"attn\.(.)", r"self_attn.\1_proj"),
    (r"mlp\.(\d)", lambda found: f"fc{int(found[1]) // 2 + 1}"),
    (r"weight$", "kernel"),
    (r"\.", "/"),
]


def converted(seed):
    """A model, and the same under some of the rules."""
    chance = random.Random(seed)
    original = fresh_model(chance.choice([2, 3, 4]))
    rules = [RULES[0], *(rule for rule in RULES[1:] if chance.random() < 0.5)]
    return chance, original, renamed(original, *rules)


@pytest.mark.parametrize("seed", range(6))
def test_a_systematic_rename_matches_until_one_thing_changes(saved, seed):
    chance, original, twin = converted(seed)
    assert tv.compare(saved(twin), original)
    assert tv.compare(original, saved({name: each.bfloat16() for name, each in twin.items()}))

    in_layers = [name for name in twin if twin[name].ndim == 2 and "wte" not in name]
    one, other = chance.sample(in_layers, 2)
    anything = chance.choice(list(twin))
    without = {name: each for name, each in twin.items() if name != one}
    changes = {
        "swapped": {**twin, one: twin[other], other: twin[one]},
        "transposed": {**twin, one: twin[one].T},
        "missing": {name: each for name, each in twin.items() if name != anything},
        "changed": {**twin, anything: twin[anything] + 0.01},
        "misspelt": {**without, one + "s": twin[one]},
        "misnumbered": {**without, re.sub(r"\d+", "77", one, count=1): twin[one]},
    }
    assert [what for what, each in changes.items() if tv.compare(saved(each), original)] == []


@pytest.mark.parametrize(
    ("expected", "actual", "matches"),
    [
        ("0.w 2.w 4.w", "fc1.w fc2.w fc3.w", True),
        ("0.w 1.w 3.w 4.w", "conv1.w bn1.w conv2.w bn2.w", True),
        ("l.0.w1 l.0.w2 l.1.w1 l.1.w2", "m.0.gate m.0.down m.1.gate m.1.down", True),
        ("layer1.0.w layer1.1.w layer2.0.w", "blocks.0.w blocks.1.w blocks.2.w", True),
        ("h.0.w h.1.w", "layers.1.w layers.0.w", False),
        ("h.0.a h.1.b", "layers.1.a layers.0.b", False),
        ("h.0.w h.1.w", "h.0.w h.11.w", False),
        ("h.0.w h.1.w", "h.1.w h.2.w", False),
        ("h.0.w h.1.w", "net.h.1.w net.h.2.w", False),
        ("h.0.w h.1.w", "layers.0.w layers.11.w", False),
        ("h.0.w h.1.w h.2.w", "layers.0.w layers.1.w layers.3.w", False),
        ("h.0.w h.1.w", "h.0.w layers.1.w", False),
        ("fc1.w fc2.w", "dense2.w dense1.w", False),
        ("h.0.w h.1.w h.2.w", "onnx::MatMul_9 onnx::MatMul_7 h.2.w", True),
        ("onnx::MatMul_7 onnx::MatMul_9", "onnx::MatMul_9 onnx::MatMul_7", False),
        ("val_1 val_2", "val_2 val_1", False),
        ("h.0.e.0 h.0.e.1 h.1.e.0 h.1.e.1", "l.0.x.0 l.0.x.1 l.1.x.1 l.1.x.0", False),
        ("a.up a.down", "b.down b.up", False),
        ("h.0.q h.0.k h.1.q h.1.k", "l.0.key l.0.query l.1.key l.1.query", False),
        ("enc.w enc.b dec.w", "enc.w dec.b dec.w", False),
        ("a.w a.b b.w b.b", "x.w y.b y.w x.b", False),
        ("n.weight n.bias", "n/gamma n/beta", True),
        ("q.lora_A.weight q.lora_B.weight", "q.lora_a q.lora_b", True),
        ("n.weight n.bias", "n/beta n/gamma", False),
        ("n.running_mean n.running_var", "n.moving_variance n.moving_mean", False),
        ("encoder.w decoder.w", "dec.w enc.w", False),
        ("h.0.ln_1.w h.0.ln_2.w", "l.0.input_norm.w l.0.post_attention_norm.w", True),
        ("h.0.ln_1.w h.0.ln_2.w", "l.0.post_attention_norm.w l.0.input_norm.w", False),
        ("h.0.input_norm.w h.0.post_attention_norm.w", "l.0.attn_norm.w l.0.ffn_norm.w", True),
        ("h.0.input_norm.w h.0.post_attention_norm.w", "l.0.ffn_norm.w l.0.attn_norm.w", False),
    ],
)
def test_which_renames_are_rules(saved, expected, actual, matches):
    one, other = weights(*actual.split()), weights(*expected.split())
    assert bool(tv.compare(saved(one), other)) == bool(tv.compare(saved(other), one)) == matches


def test_swapped_layers_are_paired_by_place_and_differ(saved):
    result = tv.compare(
        saved(weights("l.1.w", "l.0.w", "l.2.w")), weights("h.0.w", "h.1.w", "h.2.w")
    )
    assert str(result).startswith("mismatch: 2 of 3 entries differ (3 renamed)")


def test_constants_never_pair_by_value(saved):
    dense, zeros = weights("dense.weight"), torch.zeros(8)
    result = tv.compare(saved({**dense, "classifier.bias": zeros}), {**dense, "dense.bias": zeros})
    assert not result and fact(result, "only in expected") == "dense.bias"


def test_the_first_lines_say_which_renames_were_accepted(saved):
    original = fresh_model(3)
    result = tv.compare(saved(renamed(original, *RULES[:2], RULES[4])), original)
    assert str(result).splitlines()[:4] == [
        "match: all 39 entries are identical (39 renamed)",
        "renamed    model.layers.* ↔ transformer.h.* (24 entries)",
        "           model.layers.*.fc* ↔ transformer.h.*.mlp.* (12 entries)",
        "           model ↔ transformer (3 entries)",
    ]


@pytest.mark.parametrize("change", [torch.Tensor.bfloat16, lambda each: each * 1.01 + 0.001])
def test_many_tensors_of_one_shape_pair_with_few_searches(saved, change, monkeypatch):
    monkeypatch.setattr(samples, "_MOST_DISTANCES", 0)
    original = weights(*(f"h.{n // 20}.experts.{n % 20}.w" for n in range(200)))
    twin = {name: change(each) for name, each in renamed(original, ("^h", "layers")).items()}
    assert tv.compare(saved(twin), original, rtol=0.02, atol=0.01)


def test_equal_layers_pair_in_order(saved):
    original = dict.fromkeys((f"h.{n}.w" for n in range(12)), weights("w")["w"])
    assert tv.compare(saved(renamed(original, ("^h", "layers"))), saved(original))


def test_two_files_of_one_dtype_must_be_equal_unless_a_tolerance_is_given(saved, tmp_path):
    original = weights("w")
    nudged = {"w": torch.nextafter(original["w"], torch.tensor(9.0))}
    one, other = saved(nudged), saved(original)
    assert not tv.compare(one, other) and not tv.compare(one["w"], other["w"])
    assert tv.compare(one, other, rtol=1e-6) and tv.compare(one, original)
    for name, loss in (("a.pt", 0.1), ("b.pt", np.nextafter(0.1, 1).item())):
        torch.save({"loss": loss, **original}, tmp_path / name)
    assert not tv.compare(tv.load(tmp_path / "a.pt"), tv.load(tmp_path / "b.pt"))
