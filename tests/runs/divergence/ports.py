"""GPT-2 written again under other names and with other ops, with one planted bug in layer 2."""

import copy

import torch
import transformers
from torch import nn

IDS = torch.randint(211, (2, 12), generator=torch.Generator().manual_seed(1))
WHERE = {
    "gelu": "layers.2.act",
    "eps": "layers.2.second",
    "unbiased": "layers.2.second",
    "scale": "layers.2.mix",
    "mask": "layers.2.mix",
    "heads": "layers.2.mix",
    "transposed": "layers.2.mix.out",
    "bias": "layers.2.down",
}
#: Large enough to be found when the port runs in 16 bits.
GROSS = ("scale", "mask", "heads", "transposed", "bias")


def gpt2():
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        n_layer=4,
        n_embd=64,
        n_head=4,
        vocab_size=211,
        n_positions=32,
        initializer_range=0.1,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += torch.randn_like(parameter) * 0.1
    return model


def linear(weight, bias):
    layer = nn.Linear(*weight.shape)
    layer.weight.data, layer.bias.data = weight.data.T.clone(), bias.data.clone()
    return layer


class Attention(nn.Module):
    def __init__(self, source, bug):
        super().__init__()
        self.bug, packed, out = bug, source.c_attn, source.c_proj
        self.q, self.k, self.v = map(linear, packed.weight.split(64, 1), packed.bias.split(64))
        self.out = linear(out.weight.T if bug == "transposed" else out.weight, out.bias)

    def forward(self, x):
        b, t, _ = x.shape
        if self.bug == "heads":
            q, k, v = (f(x).view(b, 4, t, 16) for f in (self.q, self.k, self.v))
        else:
            q, k, v = (f(x).view(b, t, 4, 16).transpose(1, 2) for f in (self.q, self.k, self.v))
        scores = q @ k.transpose(-1, -2) / (1 if self.bug == "scale" else 4)
        if self.bug != "mask":
            scores = scores.masked_fill(torch.ones(t, t, dtype=torch.bool).triu(1), -torch.inf)
        return self.out((scores.softmax(-1) @ v).transpose(1, 2).reshape(b, t, 64))


class Norm(nn.Module):
    def __init__(self, source, bug=None):
        super().__init__()
        self.gain, self.shift, self.bug = (
            copy.deepcopy(source.weight),
            copy.deepcopy(source.bias),
            bug,
        )

    def forward(self, x):
        variance = x.var(-1, keepdim=True, unbiased=self.bug == "unbiased")
        scale = torch.rsqrt(variance + (1e-2 if self.bug == "eps" else 1e-5))
        return (x - x.mean(-1, keepdim=True)) * scale * self.gain + self.shift


class Layer(nn.Module):
    def __init__(self, source, bug):
        super().__init__()
        up, down = source.mlp.c_fc, source.mlp.c_proj
        self.first, self.mix, self.second = (
            Norm(source.ln_1),
            Attention(source.attn, bug),
            Norm(source.ln_2, bug),
        )
        self.up, self.act = linear(up.weight, up.bias), nn.GELU("none" if bug == "gelu" else "tanh")
        self.down = linear(down.weight, down.bias * (bug != "bias"))

    def forward(self, x):
        x = x + self.mix(self.first(x))
        return x + self.down(self.act(self.up(self.second(x))))


class Port(nn.Module):
    def __init__(self, source, bug=None):
        super().__init__()
        body = source.transformer
        self.words, self.places = copy.deepcopy(body.wte), copy.deepcopy(body.wpe)
        self.layers = nn.ModuleList(
            Layer(block, bug if i == 2 else None) for i, block in enumerate(body.h)
        )
        self.last = Norm(body.ln_f)

    def forward(self, ids):
        x = self.words(ids) + self.places(torch.arange(ids.shape[1]))
        for layer in self.layers:
            x = layer(x)
        return self.last(x) @ self.words.weight.T
