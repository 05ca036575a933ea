"""A private name that reading a tensor can do without must still exist in a supported torch."""

import importlib
import inspect
import re

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import jupyter_tensorview as tv
from jupyter_tensorview.compat.torch import tensors


class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **kwargs or {})


def look_up_every_optional_name(monkeypatch):
    """The names that were found, and those that were missing."""
    found, missing = set(), set()

    def noting(owner, name, fallback=None):
        (found if hasattr(owner, name) else missing).add(name)
        return getattr(owner, name, fallback)

    source = inspect.getsource(tensors)
    for module in re.findall(r'"(torch\.(?:_subclasses|distributed)\.\w+)"', source):
        importlib.import_module(module)
    monkeypatch.setattr(tensors, "_optional", noting)
    tensor = torch.ones(2)
    str(tv.view(tensor, trailer="full"))
    with Passing():
        str(tv.view(tensor))
    tensors.version_of(tensor), tensors.is_async_collective(tensor)
    return found, missing


def test_no_guard_or_predicate_is_missing(monkeypatch):
    found, missing = look_up_every_optional_name(monkeypatch)
    source = inspect.getsource(tensors)
    optional = set(re.findall(r'(?:_optional|_call_if_present)\([\w.]+, "(\w+)"', source))
    assert not missing
    assert len(optional) > 10 and optional <= found
    assert {"FakeTensor", "FunctionalTensor", "AsyncCollectiveTensor"} <= found


@pytest.mark.parametrize("guard", ["_DisableFuncTorch", "_DisableAutocast"])
def test_a_missing_guard_would_be_noticed(monkeypatch, guard):
    monkeypatch.delattr(torch._C, guard)
    assert look_up_every_optional_name(monkeypatch)[1] == {guard}
