"""A distilgpt2-sized state_dict against lovely-tensors, and the cost of finding no tensor."""

import json

import lovely_tensors
import torch
from IPython.lib.pretty import pretty
from transformers import GPT2Config, GPT2LMHeadModel

import jupyter_tensorview as tv
from jupyter_tensorview.collections.capture import snapshot_collection

from .measure import bundle_bytes, bundle_of, extra_memory, heading, report, report_alone, seconds


def state_dict() -> None:
    torch.manual_seed(0)
    weights = GPT2LMHeadModel(GPT2Config(n_layer=6)).state_dict()

    def ours() -> dict:
        return bundle_of(tv.view(weights))

    def lovely() -> str:
        return json.dumps(
            {key: str(lovely_tensors.lovely(value)) for key, value in weights.items()}
        )

    size = bundle_bytes(ours())
    our_time, their_time = seconds(ours, lovely, rounds=2)
    what = "distilgpt2 state_dict"
    report(f"{what}, time", our_time, "lovely-tensors", their_time, "ms")
    report_alone(f"{what}, output", size, "kB")
    report_alone(f"{what}, extra memory", extra_memory(ours), "MB")


def many_rows() -> None:
    """Every row is saved for sorting. The peer is one line of text for each tensor."""
    torch.manual_seed(0)
    weights = {f"layers.{n // 10}.w{n % 10}": torch.randn(32, 32) for n in range(5000)}

    def ours() -> dict:
        return bundle_of(tv.view(weights))

    def lovely() -> dict:
        return {key: str(lovely_tensors.lovely(value)) for key, value in weights.items()}

    our_time, their_time = seconds(ours, lovely, rounds=2)
    sizes = bundle_bytes(ours()), len(json.dumps(lovely()))
    report("5,000 tensors, time", our_time, "lovely-tensors", their_time, "ms")
    report("5,000 tensors, output", sizes[0], "lovely-tensors", sizes[1], "kB")


def no_tensors() -> None:
    """Against what IPython spends on the same object in any case."""
    objects = {
        "list of 10^7 ints": list(range(10**7)),
        "dict of 10^5 dicts": {number: {"a": [number]} for number in range(10**5)},
    }
    options = tv.get_options()
    for what, obj in objects.items():
        ours, ipython = seconds(
            lambda obj=obj: snapshot_collection(obj, options), lambda obj=obj: pretty(obj)
        )
        report(f"{what}, search for a tensor", ours, "IPython's repr", ipython, "ms")


def main() -> None:
    state_dict()
    many_rows()
    no_tensors()


if __name__ == "__main__":
    heading()
    main()
