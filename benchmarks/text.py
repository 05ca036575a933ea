"""The cost of text, beside each framework's own repr."""

import torch

import jupyter_tensorview as tv

from .measure import heading, report, seconds


def main() -> None:
    torch.manual_seed(0)
    tensor = torch.randn(30, 30)
    calls = lambda: str(tv.view(tensor)), lambda: repr(tensor)
    (ours,), (theirs,) = (seconds(call, rounds=500) for call in calls)
    report("Text, torch 30×30, each call repeated", ours, "`repr`", theirs, "ms")
    # Here `repr` drives our code out of the processor's caches between calls.
    ours, theirs = seconds(*calls, rounds=200)
    report("Text, torch 30×30, taking turns", ours, "`repr`", theirs, "ms")

    array = tensor.numpy()
    ours, theirs = seconds(lambda: str(tv.view(array)), lambda: repr(array), rounds=200)
    report("Text, numpy 30×30", ours, "`repr`", theirs, "ms")

    small, large = torch.randn(10**3, 10**3), torch.randn(10**4, 10**4)
    at_large, at_small = seconds(
        lambda: str(tv.view(large, stats="off")),
        lambda: str(tv.view(small, stats="off")),
        rounds=200,
    )
    report("Text without statistics, 10⁸ elements", at_large, "ours at 10⁶", at_small, "ms")


if __name__ == "__main__":
    heading()
    main()
