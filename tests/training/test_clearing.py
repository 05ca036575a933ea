"""Gradients that are cleared too often, or never in a loop with no optimizer."""

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv


def trained(order, *, by_hand=False):
    """`order` has a letter for each of zero_grad (Z: in place), a batch, the update and a log."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    with tv.watch(model) as watch:
        for letter in order * 15:
            if letter in "zZ":
                model.zero_grad(set_to_none=letter == "z")
            elif letter == "b":
                x = torch.randn(32, 8)
                loss = (model(x) - x[:, :1]).square().mean()
                loss.backward()
            elif letter == "l":
                watch.log(loss=loss)
            elif by_hand:
                for weight in model.parameters():
                    weight.data -= 1e-3 * weight.grad
            else:
                optimizer.step()
    assert watch._monitor.failure is None
    assert not any(w._backward_hooks or w._post_accumulate_grad_hooks for w in model.parameters())
    return watch


@pytest.mark.parametrize("order", ["zbzbzbs", "zbzbs", "zbbbs", "bbsz", "bbsZ", "zbs"])
def test_zero_grad_inside_an_accumulation_is_a_note(order):
    watch = trained(order)
    assert not watch.findings
    assert any("only the last counts" in note for note in watch.notes) == ("bzb" in order)


@pytest.mark.parametrize("order", ["bsl", "bls", "zbsl", "Zbsl", "bsZl", "blsZ", "Zblblbsl"])
def test_updates_by_hand_need_zero_grad_too(order):
    reasons = [finding.reason for finding in trained(order, by_hand=True).findings]
    assert len(reasons) == ("z" not in order.lower())
    assert all("carried over" in reason for reason in reasons)
