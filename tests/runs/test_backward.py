"""A bad gradient is tied to its forward op and line."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import jupyter_tensorview as tv

from .lines import headline, named, source


class Distance(nn.Module):
    def forward(self, x):
        squares = (x * x).sum()
        return squares.sqrt()


def zeroed():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), Distance())
    nn.init.zeros_(model[0].weight)
    return model


def test_the_gradient_of_sqrt_at_zero():
    assert tv.probe(zeroed(), torch.ones(2)).first_inf is None
    result = tv.probe(zeroed(), torch.ones(2), backward=True)
    assert named(result.first_inf) == ("sqrt", "1", source(Distance, "sqrt"))
    assert named(result.first_nan) == ("mul", "1", source(Distance, "x * x"))
    assert "the slope of sqrt is infinite at 0" in str(result)
    assert "It reaches the gradient of 0.weight." in str(result)


@pytest.mark.parametrize("reentrant", [False, True])
def test_through_a_checkpoint(reentrant):
    model, x = zeroed(), torch.ones(2, requires_grad=True)
    result = tv.probe(lambda x: checkpoint(model, x, use_reentrant=reentrant), x, backward=True)
    assert named(result.first_inf) == ("sqrt", "1", source(Distance, "sqrt"))
    assert x.grad is None and model[0].weight.grad is None


def test_grad_fields_stay_as_they_were_and_the_graph_can_still_be_run():
    model = nn.Linear(2, 1)
    before = model.weight.grad = torch.full((1, 2), 7.0)
    x = torch.ones(2, requires_grad=True) * 2
    x.retain_grad()
    result = tv.probe(model, x, backward=True)
    assert model.weight.grad is before and before.tolist() == [[7, 7]]
    assert model.bias.grad is None and x.grad is None
    result.output.backward()
    assert model.weight.grad.tolist() == [[9, 9]]


def test_an_in_place_op_on_a_view():
    def loss(x):
        y = x.clone()
        y[:1].sqrt_()
        return y.sum()

    result = tv.probe(loss, torch.zeros(2, requires_grad=True), backward=True)
    assert named(result.first_inf) == ("sqrt_", "", source(loss, "sqrt_"))


def test_a_custom_function():
    class Brittle(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x + 1

        @staticmethod
        def backward(ctx, gradient):
            return gradient / 0

    result = tv.probe(Brittle.apply, torch.ones(1, requires_grad=True), backward=True)
    assert result.first_inf.op == "Brittle"


def test_a_function_may_run_its_own_backward_pass():
    model = zeroed()
    result = tv.probe(lambda x: model(x).backward(), torch.ones(2))
    assert named(result.first_inf) == ("sqrt", "1", source(Distance, "sqrt"))
    assert "does not reach" not in str(result)
    assert tv.probe(torch.func.grad(Distance()), torch.zeros(2)).first_inf.op == "sqrt"


def test_the_loss_is_found_in_a_dict_or_a_tuple():
    x = torch.zeros(1, requires_grad=True)
    for function in (lambda x: {"n": x + 1, "loss": x.sqrt()}, lambda x: (x.sqrt(), x + 1)):
        assert tv.probe(function, x, backward=True).first_inf.op == "sqrt"


def test_an_error_in_the_backward_pass_names_the_forward_op():
    def loss(x):
        y = x.exp()
        y.add_(1)
        return y.sum()

    result = tv.probe(loss, torch.ones(2, requires_grad=True), backward=True)
    assert "modified by an inplace operation" in str(result.error)
    line = source(loss, "exp").rpartition(":")[2]
    assert headline(result) == f"RuntimeError: the gradient of exp at test_backward.py:{line}"
    assert result.output.item() == pytest.approx(7.43656)


def test_an_output_with_no_backward_pass_is_refused():
    with pytest.raises(ValueError, match=r"scalar tensor .* shape \(2,\)"):
        tv.probe(torch.exp, torch.ones(2, requires_grad=True), backward=True)
    with pytest.raises(ValueError, match="requires grad"):
        tv.probe(torch.sum, torch.ones(2), backward=True)
