"""`watch.probe()` repeats the step of the first NaN, or says that the fault is elsewhere."""

import random
import traceback
from contextlib import suppress
from dataclasses import dataclass

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def watched(model, loss_at, steps=400, stop=True):
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with suppress(FloatingPointError), tv.watch(model, stop=stop) as watch:
        for step in range(steps):
            optimizer.zero_grad()
            loss_at(step).backward()
            optimizer.step()
    return watch


@pytest.mark.parametrize("stop", [False, True])
def test_the_dropout_mask_keywords_and_weights_of_that_step(stop):
    torch.manual_seed(0)
    unit = Step(lambda h: h / h.norm(dim=-1, keepdim=True))
    model = nn.Sequential(nn.Linear(2, 6), nn.Dropout(), unit, nn.BatchNorm1d(6))
    watch = watched(model, lambda _: model(input=torch.randn(4, 2))[0, 0], 60, stop)
    model.eval()
    before = [each.clone() for each in (*model.state_dict().values(), torch.get_rng_state())]
    culprit = watch.probe().culprit
    assert (culprit.op, culprit.module) == ("div", "2") == (watch.probe().culprit.op, "2")
    after = [*model.state_dict().values(), torch.get_rng_state()]
    torch.testing.assert_close(after, before, rtol=0, atol=0, equal_nan=True)
    assert not model[1].training and model[0].weight.isnan().any() != stop


def test_pythons_random_state():
    random.seed(0)
    model = nn.Sequential(nn.Linear(1, 1), Step(lambda x: (x * 0 + random.randrange(50)).log()))
    assert watched(model, lambda _: model(torch.ones(1)).sum()).probe().culprit.op == "log"


def test_autocast():
    model = nn.Sequential(nn.Linear(4, 1))
    nn.init.ones_(model[0].weight)

    def loss_at(step):
        with torch.autocast("cpu", torch.float16):
            return model(torch.full((1, 4), 3e4 if step == 2 else 1.0)).float().square().sum()

    assert watched(model, loss_at).probe().culprit.op == "addmm"


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_nan_of_the_backward_pass_in_one_of_several_batches(in_parts):
    model = nn.Sequential(nn.Linear(2, 2, bias=False), Step(lambda x: x.square().sqrt()), nn.Tanh())
    call = (lambda x: model[2](model[1](model[0](x)))) if in_parts else model

    def loss_at(step):
        return sum(call(torch.full((2,), float((step, part) != (2, 1)))).sum() for part in range(3))

    watch = watched(model, loss_at)
    result = watch.probe()
    assert watch.first_anomaly.step == 2 and result.culprit.module == "1"
    assert "the gradient of sqrt" in repr(result)


def test_a_fault_in_the_loss_is_said_to_be_there_and_its_tensors_are_handed_over():
    model, x = nn.Linear(2, 1), torch.ones(3, 2)
    targets = lambda step: torch.tensor([[0], [torch.nan if step == 2 else 0], [0]])  # noqa: E731
    result = watched(model, lambda step: (model(x) - targets(step)).square().mean()).probe()
    assert repr(result).startswith("The fault is outside the model, in the loss. At step 2,")
    assert result.culprit is None and torch.equal(result.output, model(x))
    assert result.output_gradient.isnan().flatten().tolist() == [False, True, False]
    assert torch.equal(result.inputs[0], x)


def test_a_fault_in_a_penalty_on_the_weights():
    model = nn.Linear(2, 1)
    nn.init.zeros_(model.bias)
    watch = watched(model, lambda _: model(torch.ones(2)).sum() + model.bias.square().sqrt().sum())
    assert "computed from the weights" in repr(watch.probe())


def test_a_fault_in_the_optimizer():
    model = nn.Sequential(nn.Embedding(4, 2)).half()
    optimizer = torch.optim.Adam(model.parameters())  # eps is 0 in float16
    with tv.watch(model) as watch:
        model(torch.tensor([1])).sum().backward()
        optimizer.step()
    assert repr(watch.probe()).startswith("The fault is outside the model, in the optimizer.")


@dataclass
class Batch:
    features: torch.Tensor


class Plain:
    def __init__(self, features):
        self.features = features


@pytest.mark.parametrize("kind", [Batch, Plain])
def test_a_nan_in_an_attribute_of_an_argument(kind):
    model, batch = nn.Sequential(Step(lambda b: b.features), nn.Linear(2, 1)), kind(torch.ones(2))
    watch = watched(
        model, lambda _: model(batch).sum() if batch.features.fill_(torch.nan)[0] else 0
    )
    batch.features.zero_()
    assert watch.first_anomaly.reason == "the input input.features holds NaN"
    assert watch.first_anomaly.inputs[0].features.isnan().all()
    assert watch.probe().culprit is not None


def test_the_traceback_of_a_stop_ends_in_the_loop():
    model = nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with pytest.raises(FloatingPointError, match=r"watch\.probe\(\)") as caught:  # noqa: SIM117
        with tv.watch(model, stop=True):
            model(torch.tensor([torch.nan])).backward()
            optimizer.step()
    assert [frame.line for frame in traceback.extract_tb(caught.tb)] == ["optimizer.step()"]


def test_with_nothing_to_repeat_the_error_says_why():
    with tv.watch() as watch:
        watch.log(loss=1.0)
        with pytest.raises(RuntimeError, match="has found no NaN or inf"):
            watch.probe()
        watch.log(loss=torch.nan)
    with pytest.raises(RuntimeError, match="step 1 cannot be repeated: no model was watched"):
        watch.probe()


@pytest.mark.parametrize("key", ["loss", "scores"])
def test_a_nan_between_two_outputs_is_the_models_own(key):
    two = Step(lambda x: {"hidden": x, key: x.square().sqrt().sum()})
    model = nn.Sequential(nn.Linear(2, 2, bias=False), two)
    assert watched(model, lambda _: model(torch.zeros(2))[key]).probe().culprit.module == "1"


def test_an_output_that_does_not_recur_is_not_laid_to_the_loss():
    class Counting(torch.nn.Linear):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return super().forward(x) / (3 - self.calls)

    model = Counting(4, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with tv.watch(model) as watch:
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.randn(8, 4)).square().mean().backward()
            optimizer.step()
    assert str(watch.probe()).startswith("The fault did not recur")
