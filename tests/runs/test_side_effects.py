"""A probe changes nothing that a plain call would not, even when it is interrupted."""

import gc
import inspect
import math
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import jupyter_tensorview as tv
from jupyter_tensorview.runs.probe.nonfinite import NonFiniteTracker


def test_backward_leaves_retained_gradients_alone():
    upstream = torch.ones(2, requires_grad=True) * 2
    upstream.retain_grad()
    kept = []

    def run(x):
        kept.append(x * 2)
        kept[0].retain_grad()
        return kept[0].sum()

    result = tv.probe(run, upstream + 1, backward=True)
    assert kept[0].grad is None and upstream.grad is None
    result.output.backward()
    assert kept[0].grad.tolist() == [1, 1]


@pytest.mark.parametrize("reentrant", [False, True])
def test_backward_never_steps_an_optimizer(reentrant):
    layer, steps = nn.Linear(2, 2), []
    layer.weight.register_post_accumulate_grad_hook(lambda _: steps.append("weight"))
    accumulator = torch.autograd.graph.get_gradient_edge(layer.bias).node
    accumulator.register_hook(lambda *_: steps.append("bias"))

    def loss(x):
        return checkpoint(layer, x, use_reentrant=reentrant).sum()

    x = torch.ones(2, requires_grad=True)
    tv.probe(loss, x, backward=True)
    assert not steps
    loss(x).backward()
    assert sorted(steps) == ["bias", "weight"]


def settings():
    modes = torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()
    keys = torch._C._dispatch_tls_local_include_set(), torch._C._dispatch_tls_local_exclude_set()
    switches = torch.is_grad_enabled(), torch._C._is_torch_function_enabled()
    layers = torch.nn.modules.module
    hooks = len(layers._global_forward_pre_hooks), len(layers._global_forward_hooks)
    return np.geterr(), modes, str(keys), switches, hooks


def interrupted_at(last, function):
    """Interrupts a function at its `last` Python call. Without one, returns how many it makes."""
    calls = 0

    def interrupt(frame, event, arg):
        nonlocal calls
        # Python also enters a generator to close it, but checks for no signal there.
        if event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            calls += 1
            # Python itself drops an exception in the callbacks of its import locks.
            if calls >= last and "importlib" not in frame.f_code.co_filename:
                raise KeyboardInterrupt

    previous = sys.getprofile()
    gc.disable()  # other libraries have callbacks there
    sys.setprofile(interrupt)
    try:
        function(torch.ones(2))
    finally:
        sys.setprofile(previous)
        gc.enable()
    return calls


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda x: tv.probe(lambda x: (x - 2).log(), x), id="probe"),
        pytest.param(tv.view, id="view"),
        pytest.param(lambda x: tv.view({"x": x}), id="collection"),
        pytest.param(tv.summarize, id="summarize"),
        pytest.param(lambda x: tv.compare(x, x), id="compare"),
    ],
)
def test_an_interrupt_at_any_call_gets_through_and_changes_no_setting(function):
    before = settings()
    interrupted_at(math.inf, function)
    for last in range(1, interrupted_at(math.inf, function) * 19 // 20):
        # A notebook keeps the traceback too.
        with pytest.raises(KeyboardInterrupt) as kept:
            interrupted_at(last, function)
        assert settings() == before, kept.getrepr(style="short")


def test_our_own_failure_is_not_reported_as_the_users_even_if_they_wrap_it(monkeypatch):
    def guarded(x):
        try:
            return x.log()
        except Exception as error:
            raise ValueError("bad input") from error

    monkeypatch.setattr(NonFiniteTracker, "on_op", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tv.probe(guarded, torch.ones(1))


def test_a_reentrant_checkpoint_leaves_no_gradient_on_a_tensor_that_has_no_name():
    class Settings:
        scale = torch.ones(2, requires_grad=True)

    def loss(x):
        return checkpoint(lambda y: y * Settings.scale, x, use_reentrant=True).sum()

    tv.probe(loss, torch.ones(2, requires_grad=True), backward=True)
    assert Settings.scale.grad is None
