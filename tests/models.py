"""Real architectures with random weights, so that nothing is downloaded.

Each builder is cached: callers share its result and must not change it.
"""

import functools
import warnings

import torch


class Logits(torch.nn.Module):
    """Reduces a transformers model to one tensor in and one tensor out."""

    def __init__(self, model, **keywords):
        super().__init__()
        self.model = model
        self.keywords = keywords

    def forward(self, x):
        return self.model(x, **self.keywords).logits


@functools.cache
def gpt2(**config):
    """Six layers of GPT-2 and its arguments. Keywords go to `GPT2Config`."""
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = GPT2LMHeadModel(GPT2Config(**{"n_layer": 6, **config}))
        tokens = torch.randint(model.config.vocab_size, (1, 16))
    return Logits(model, use_cache=False).eval(), (tokens,)


def narrow_gpt2():
    """The same ops as `gpt2()`, with a thousandth of the weights."""
    return gpt2(n_embd=24, vocab_size=128, n_positions=32, bos_token_id=0, eos_token_id=0)


@functools.cache
def resnet50():
    """ResNet-50 and its arguments."""
    from transformers import ResNetConfig, ResNetForImageClassification

    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = ResNetForImageClassification(ResNetConfig(num_labels=1000))
        image = torch.randn(1, 3, 224, 224)
    return Logits(model).eval(), (image,)


@functools.cache
def traced(build):
    """For example `traced(resnet50)`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.jit.trace(*build(), check_trace=False)


@functools.cache
def exported(build):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.export.export(*build(), strict=False)


@functools.cache
def onnx_model(build):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.onnx.export(
            exported(build), build()[1], dynamo=True, verbose=False
        ).model_proto
