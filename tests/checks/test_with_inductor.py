"""tv.check.compiled with the default backend, which needs a C++ compiler."""

import torch
from torch import nn

import jupyter_tensorview as tv


def test_inductor_on_dropout_and_an_argument_that_is_written():
    def function(x):
        return nn.functional.dropout(x.mul_(2).softmax(-1))

    x = torch.randn(8, 50)
    before = x.clone(), torch.get_rng_state()
    result = tv.check.compiled(torch.compile(function), x)
    assert result and result.culprit is None
    assert torch.equal(x, before[0]) and torch.equal(torch.get_rng_state(), before[1])
