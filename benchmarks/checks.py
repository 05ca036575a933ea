"""A passing check on GPT-2, in plain calls, and the compiles that placing a fault takes."""

import re
from contextlib import redirect_stderr
from functools import partial
from io import StringIO

import torch
import transformers

import jupyter_tensorview as tv

from .measure import heading, report, report_alone, seconds


def gpt2(**sizes):
    torch.manual_seed(0)
    config = transformers.GPT2Config(use_cache=False, **sizes)
    return transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)


def faulty_backend(module, example_inputs):
    """It computes tanh as atan."""
    for node in module.graph.find_nodes(op="call_function", target=torch.tanh):
        node.target = torch.atan
    module.recompile()
    return module.forward


def passing(check, *args, **kwargs):
    assert check(*args, **kwargs)


def main():
    heading()
    model = gpt2()
    for examples in (1, 2, 8):
        ids = torch.randint(50_000, (examples, 128 // examples))
        valid = (torch.arange(ids.shape[1]) < ids.shape[1] - 5).expand_as(ids)
        checks = {"causal": {}, "padding": {"valid": valid}} | (
            {"batch": {}} if examples > 1 else {}
        )
        for name, given in checks.items():
            call = partial(passing, getattr(tv.check, name), model, ids, **given)
            time, peer = seconds(call, partial(model, ids), rounds=3)
            report(f"check.{name}, GPT-2, {tuple(ids.shape)}", time, "plain call", peer, "ms")
    for layers in (2, 12):
        torch.compiler.reset()
        compiled = torch.compile(gpt2(n_layer=layers, n_embd=48), backend=faulty_backend)
        with redirect_stderr(StringIO()):  # the progress bar
            result = tv.check.compiled(compiled, ids)
        assert result.culprit.op == "tanh"
        count = int(re.search(r"(\d+) compiles", str(result))[1])
        report_alone(f"place a compile fault, {layers} layers", count, "compiles")


if __name__ == "__main__":
    main()
