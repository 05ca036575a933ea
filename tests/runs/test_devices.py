"""The path for accelerators, forced onto CPU tensors."""

import threading

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import jupyter_tensorview as tv
from jupyter_tensorview.compat.torch import recording as compat
from jupyter_tensorview.runs.recording.torch import reader
from tests.devices import forced_device

from .lines import findings, headline, named, source


@pytest.mark.parametrize("small_size", [None, 0])
def test_an_op_costs_at_most_one_transfer(small_size):
    model = nn.Sequential(
        *(layer for _ in range(4) for layer in (nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(True)))
    )
    x = torch.randn(4, 8)
    expected = str(tv.probe(lambda x: model(x).sum(), x, backward=True))
    ops = int(expected.partition("torch, ")[2].partition(" ops")[0])
    with forced_device(small_size=small_size) as counts:
        result = tv.probe(lambda x: model(x).sum(), x, backward=True)
    assert 0 < counts.transfers <= ops
    assert findings(result) == "No NaN or inf"


def test_a_device_gives_the_same_finding_as_the_host():
    def shrink(x):
        y = x - 2
        y[1:].sqrt_()
        return y + 1

    expected = str(tv.probe(shrink, torch.arange(4.0)))
    with forced_device():
        assert str(tv.probe(shrink, torch.arange(4.0))) == expected


def test_an_asynchronous_error_is_blamed_on_the_op_just_launched(monkeypatch):
    launched, failed_reads, measure = [], [], reader.measure_many

    def waiting_for_the_device(sources):
        if launched:
            failed_reads.append(sources)
            raise RuntimeError("CUDA error: device-side assert triggered")
        return measure(sources)

    model = nn.Sequential(nn.Tanh(), nn.Linear(2, 2, bias=False), nn.Tanh())
    model[1].register_forward_pre_hook(lambda *_: launched.append(True))
    monkeypatch.setattr(reader, "measure_many", waiting_for_the_device)
    with forced_device():
        result = tv.probe(model, torch.ones(1, 2))
    assert "device-side assert" in str(result.error) and len(failed_reads) == 1
    assert result.culprit.module == "1" and headline(result).startswith("RuntimeError: linear")


def test_nothing_is_read_or_copied_during_a_graph_capture(monkeypatch):
    class Launches(compat.DispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            launched.append(func.__name__)
            return func(*args, **kwargs or {})

    launched, x = [], torch.ones(2)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: True)
    with forced_device() as counts, Launches():
        result = tv.probe(lambda x: x.exp().log_(), x)
    assert counts.transfers == 0 and launched == ["exp.default", "log_.default"]
    assert headline(result) == "No NaN or inf among the values that could be read"


class First(nn.Module):
    def forward(self, x):
        return x.sqrt()


class Second(nn.Module):
    def forward(self, x):
        return x.exp().exp().exp()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("swapped", [False, True])
def test_a_backward_pass_on_another_thread(reentrant, swapped):
    """Both threads are new, so both number their autograd nodes from zero."""
    model = nn.ModuleDict({"first": First(), "second": Second()})

    def in_a_thread(function):
        results = []
        thread = threading.Thread(target=lambda: results.append(function()))
        thread.start()
        thread.join()
        return results[0]

    def step(x):
        if swapped:
            y = model.second(checkpoint(model.first, x, use_reentrant=reentrant))
        else:
            y = checkpoint(model.second, model.first(x), use_reentrant=reentrant)
        loss, mode = y.sum(), torch.utils._python_dispatch._get_current_dispatch_mode()

        def backward():
            with mode:  # as autograd hands the mode to a device's thread
                loss.backward()

        in_a_thread(backward)

    result = in_a_thread(lambda: tv.probe(step, torch.zeros(2, requires_grad=True)))
    assert named(result.culprit) == ("sqrt", "first", source(First, "sqrt"))
