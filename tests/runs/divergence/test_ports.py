"""A port of GPT-2 with a planted bug, against the original."""

import functools

import pytest
import torch

import jupyter_tensorview as tv

from .ports import GROSS, IDS, WHERE, Port, gpt2

reference = functools.cache(gpt2)


@functools.cache
def expected():
    return tv.record(reference(), IDS)


def compared(bug, dtype=torch.float32):
    return tv.compare(tv.record(Port(reference(), bug).to(dtype), IDS), expected())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_healthy_port_agrees(dtype):
    result = compared(None, dtype)
    assert result and result.mismatched == 0 and result.first_divergence is None
    assert str(result).startswith("The runs agree: the outputs are ")


@pytest.mark.parametrize(
    ("bug", "dtype"),
    [(bug, torch.float32) for bug in WHERE]
    + [(bug, dtype) for bug in GROSS for dtype in (torch.float16, torch.bfloat16)],
)
def test_each_bug_is_placed(bug, dtype):
    result = compared(bug, dtype)
    assert not result and result.mismatched > 0
    assert result.first_divergence.module.startswith(WHERE[bug])
