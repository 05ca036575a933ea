"""A table of tensors on an accelerator takes a few transfers, however many it lists."""

import jax.numpy as jnp
import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.tensors.live import handles

from ..devices import forced_device


@pytest.fixture
def in_a_kernel():
    handles.listening.set()
    yield
    handles.listening.clear()
    handles.clear_handles()


def trained():
    model = torch.nn.Sequential(*(torch.nn.Linear(300, 300) for _ in range(12)))
    model(torch.ones(300)).sum().backward()
    model[5].weight.data[7, 8] = torch.nan
    return model


@pytest.mark.parametrize(
    "build",
    [
        trained,
        lambda: trained().state_dict(),
        lambda: [torch.arange(90_000.0).reshape(300, 300) + n for n in range(8)],
        lambda: {n: torch.tensor(n / 7) for n in range(24)},
        lambda: {n: torch.arange(500) for n in range(24)},
        lambda: {n: jnp.ones((300, 300)) * n for n in range(24)},
    ],
)
def test_transfers(build):
    torch.manual_seed(0)
    shown = build()
    on_host = str(tv.view(shown))
    with forced_device() as counts:
        bundle = tv.view(shown)._repr_mimebundle_()
    assert 1 <= counts.transfers <= 3
    assert bundle["text/plain"].split("\n")[:2] == on_host.split("\n")[:2]


@pytest.mark.parametrize("show", [tv.view, lambda model: tv.compare(model, trained())])
def test_holding_tensors_for_a_front_end_adds_one_transfer(show, in_a_kernel):
    model = trained()
    with forced_device() as counts:
        shown = show(model)
        _, metadata = shown._repr_mimebundle_()
    assert metadata and counts.transfers <= (3 if show is tv.view else 8)
