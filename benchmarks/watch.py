"""A training step of a small GPT-2 under `tv.watch`, against the same step unwatched."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import jupyter_tensorview as tv

from .measure import bundle_bytes, bundle_of, heading, report, seconds

_STEPS = 10


def main() -> None:
    torch.manual_seed(0)
    config = GPT2Config(n_layer=4, n_embd=128, n_head=4, vocab_size=1000, use_cache=False)
    config.bos_token_id = config.eos_token_id = 0
    model = GPT2LMHeadModel(config)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    tokens = torch.randint(config.vocab_size, (8, 64))

    def train() -> None:
        for _ in range(_STEPS):
            optimizer.zero_grad()
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()

    def watched() -> None:
        with tv.watch(model, optimizer):
            train()

    ours, theirs = (each / _STEPS for each in seconds(watched, train))
    report("A step of a small GPT-2", ours, "unwatched", theirs, "ms")

    sizes = []
    for steps in (10**3, 10**6):
        with tv.watch() as watch:
            for step in range(steps):
                watch.log(loss=1.0 + step % 7)
        sizes.append(bundle_bytes(bundle_of(watch)))
    report("Output at 10^6 steps", sizes[1], "at 10^3", sizes[0], "kB")


if __name__ == "__main__":
    heading()
    main()
