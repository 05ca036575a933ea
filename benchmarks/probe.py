"""A probe of GPT-2, display included, against a plain call and torchinfo: batch 1, 128 tokens."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import psutil
import torch
import torchinfo
from transformers import GPT2Config, GPT2LMHeadModel

import jupyter_tensorview as tv

from .measure import bundle_bytes, bundle_of, extra_memory, heading, report, report_alone, seconds


def _calls(grad: bool):
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config()).eval()
    tokens = torch.randint(model.config.vocab_size, (1, 128))
    mode = torch.set_grad_enabled(grad)
    return (
        mode(lambda: bundle_of(tv.probe(model, tokens))),
        mode(lambda: model(tokens)),
        mode(lambda: tv.probe(model, tokens)),
        mode(lambda: str(torchinfo.summary(model, input_data=tokens, verbose=0))),
    )


def _peak(grad: bool, which: int) -> tuple[int, int]:
    """The peak of a fresh process, and how far that is above the process with its model loaded."""
    call = _calls(grad)[which]
    loaded = psutil.Process().memory_info().rss
    rise = extra_memory(call)
    return loaded + rise, rise


def main() -> None:
    for grad, label in ((False, "no_grad"), (True, "with autograd")):
        probed, plain, undisplayed, summarized = _calls(grad)
        ours, theirs = seconds(probed, plain, rounds=5)
        report(f"Probe of GPT-2, {label}: time", ours, "plain call", theirs, "ms")
        ours, theirs = seconds(undisplayed, plain, rounds=5)
        report(f"Probe of GPT-2, {label}: before display", ours, "plain call", theirs, "ms")
        if not grad:  # torchinfo always runs without autograd
            ours, theirs, peer = seconds(probed, plain, summarized, rounds=5)
            report("torchinfo.summary of GPT-2", peer, "plain call", theirs, "ms")
            report("Probe of GPT-2, no_grad: time", ours, "torchinfo", peer, "ms")
        # In one process, the allocator would serve the second call from what the first had freed.
        spawn = multiprocessing.get_context("spawn")
        peaks = []
        for which in (0, 1):
            with ProcessPoolExecutor(1, spawn) as pool:
                peaks.append(pool.submit(_peak, grad, which).result())
        for what, (ours, theirs) in zip(
            ("peak memory", "of which the call's"), zip(*peaks, strict=True), strict=True
        ):
            report(f"Probe of GPT-2, {label}: {what}", ours, "plain call", theirs, "MB")
    report_alone("Probe of GPT-2: bundle", bundle_bytes(probed()), "kB")


if __name__ == "__main__":
    heading()
    main()
