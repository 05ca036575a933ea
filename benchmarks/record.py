"""Recording GPT-2 and comparing two runs, displays included, against one plain forward pass."""

import copy

import torch
import torchinfo
from transformers import GPT2Config, GPT2LMHeadModel

import jupyter_tensorview as tv

from .measure import bundle_bytes, bundle_of, heading, report, report_alone, seconds


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = GPT2LMHeadModel(GPT2Config()).eval()
    tokens = torch.randint(model.config.vocab_size, (1, 128))
    ours, plain, peer = seconds(
        lambda: bundle_of(tv.record(model, tokens)),
        lambda: model(tokens),
        lambda: str(torchinfo.summary(model, input_data=tokens, verbose=0)),
        rounds=5,
    )
    report("Record of GPT-2, 128 tokens", ours, "plain call", plain, "ms")
    report("Record of GPT-2, 128 tokens", ours, "torchinfo", peer, "ms")

    expected, eager = tv.record(model, tokens), copy.deepcopy(model)
    eager.set_attn_implementation("eager")
    for label, eps in (("that agree", 1e-5), ("with a wrong eps", 1e-3)):
        eager.transformer.h[2].ln_2.eps = eps
        actual = tv.record(eager, tokens)
        assert bool(tv.compare(actual, expected)) == (eps == 1e-5)
        ours, plain = seconds(
            lambda run=actual: bundle_of(tv.compare(run, expected)), lambda: model(tokens), rounds=5
        )
        report(f"Compare of eager and fused GPT-2 {label}", ours, "plain call", plain, "ms")
    size = bundle_bytes(bundle_of(tv.compare(actual, expected)))
    report_alone("Compare of two runs of GPT-2: bundle", size, "kB")


if __name__ == "__main__":
    heading()
    main()
