"""A training that is silently broken is found from its first steps, and a habit is left alone."""

import copy
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import jupyter_tensorview as tv


class Net(nn.Module):
    def __init__(self, between=lambda body, x: body(x)):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 16))
        self.head, self.between = nn.Linear(16, 1), between

    def forward(self, x):
        return self.head(self.between(self.body, x))


def trained(model=None, optimizer=None, order="zbs", steps=24, each=None, seed=0, given=True):
    """`order` has a letter for each of zero_grad (Z: in place), backward and step."""
    torch.manual_seed(seed)
    model = model or Net()
    optimizer = optimizer(model) if optimizer else torch.optim.AdamW(model.parameters(), 1e-2)
    dtype = next(model.parameters()).dtype
    with tv.watch(model, optimizer if given else None) as watch:
        for step in range(steps):
            if each:
                each(step, model, optimizer)
            x = torch.randn(32, 8).to(dtype)
            loss = (model(x) - x[:, :1]).square().mean()
            for letter in order(step) if callable(order) else order:
                if letter in "zZ":
                    optimizer.zero_grad(set_to_none=letter == "z")
                elif letter == "b":
                    loss.backward()
                else:
                    optimizer.step()
            watch.log(loss=loss)
    assert watch._monitor.failure is None
    return watch


def adam(part=lambda model: model, rate=1e-2):
    return lambda model: torch.optim.AdamW(part(model).parameters(), rate)


def rate(schedule):
    return lambda step, _, optimizer: optimizer.param_groups[0].update(lr=1e-2 * schedule(step))


def reentrant(body, x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return checkpoint(body, x, use_reentrant=True)


def detached_from_step_10(step, model, _):
    model.between = lambda body, x: body(x).detach() if step >= 10 else body(x)


def new_head_at_step_10(step, model, _):
    if step == 10:
        model.head = nn.Linear(16, 1)


def zeroed():
    model = Net()
    for weight in model.parameters():
        nn.init.zeros_(weight)
    return model


def with_a_plain_list():
    model = Net(lambda body, x: model.extra[0](body(x)))
    model.extra = [nn.Linear(16, 16)]
    return model


def put_back(step, model, _):
    model.first = [getattr(model, "first", [copy.deepcopy(model.state_dict())])[0]]
    model.load_state_dict(model.first[0])


FAULTS = {
    "left out": (lambda: {"optimizer": adam(lambda m: m.head)}, 0, "body", "is in no optimizer"),
    "another copy": (lambda: {"optimizer": adam(copy.deepcopy)}, 0, "", "is in no optimizer"),
    "another copy, not given": (
        lambda: {"optimizer": adam(copy.deepcopy), "given": False},
        *(0, "", "the model is in no optimizer"),
    ),
    "in a plain list": (lambda: {"model": with_a_plain_list()}, 0, "extra[0]", "nn.ModuleList"),
    "all frozen": (lambda: {"model": Net().requires_grad_(False), "order": "s"}, 0, "", "frozen"),
    "decays at once": (lambda: {"each": rate(lambda s: 0.01**s)}, 4, "", "too often"),
    "replaced": (lambda: {"each": new_head_at_step_10}, 10, "head", "is in no optimizer"),
    "detached": (lambda: {"model": Net(lambda f, x: f(x).detach())}, 0, "body", "is detached"),
    "detached later": (lambda: {"each": detached_from_step_10}, 10, "body", "gets no gradient"),
    "reentrant": (lambda: {"model": Net(reentrant)}, 0, "body", "use_reentrant=False"),
    "no backward": (lambda: {"order": "zs"}, 0, "", "backward() is not called"),
    "cleared": (lambda: {"order": "bzs"}, 0, "", "zero_grad() comes between"),
    "cleared in place": (lambda: {"order": "bZs"}, 0, "", "exactly 0 at every step"),
    "all zeros": (lambda: {"model": zeroed()}, 0, "body", "exactly 0 at every step"),
    "carried": (lambda: {"order": "bs"}, 1, "", "carried over"),
    "carried later": (lambda: {"order": lambda s: "zbs" if s < 12 else "bs"}, 12, "", "carried"),
    "no step": (lambda: {"order": "zb"}, 0, "", "optimizer.step() is not called"),
    "no step, not given": (lambda: {"order": "zb", "given": False}, 0, "", "no step happens"),
    "no step later": (lambda: {"order": lambda s: "zbs" if s < 5 else "zb"}, 5, "", "any more"),
    "rate 0": (lambda: {"each": rate(lambda s: 0)}, 0, "", "the learning rate is 0"),
    "rate 0 later": (lambda: {"each": rate(lambda s: s < 10)}, 10, "", "has dropped to 0"),
    "rate tiny": (lambda: {"optimizer": adam(rate=1e-12)}, 0, "", "rounding of float32"),
    "bfloat16": (
        lambda: {"model": Net().bfloat16(), "optimizer": adam(rate=1e-6)},
        *(0, "", "rounding of bfloat16"),
    ),
    "put back": (lambda: {"each": put_back}, 0, "", "writes the old values back"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_silent_fault_is_named_with_its_module_and_its_slip(name):
    settings, step, module, words = FAULTS[name]
    torch.manual_seed(0)
    watch = trained(**settings())
    first = watch.first_anomaly
    assert (first.step, first.module) == (step, module) and words in first.reason, watch
    assert not first.recovered and words in repr(watch).splitlines()[0]


def test_gradients_that_are_cleared_only_now_and_then():
    (finding,) = trained(order=lambda step: "bsz" if step % 4 == 3 else "bs").findings
    assert "carried over" in finding.reason and not finding.recovered


def test_a_fact_has_the_inputs_of_its_first_step():
    (x,) = trained(order="zs", steps=4).first_anomaly.inputs
    torch.manual_seed(0)
    Net()
    assert torch.equal(x, torch.randn(32, 8))


def frozen():
    model = Net()
    model.body.requires_grad_(False)
    return model


def starting_at_zero():
    model = Net()
    nn.init.zeros_(model.head.weight), nn.init.zeros_(model.body[2].weight)
    return model


class Experts(nn.Module):
    """The last expert is never chosen, and the one before it once."""

    def __init__(self, is_dense):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(8, 1) for _ in range(3))
        self.is_dense, self.calls = is_dense, 0

    def forward(self, x):
        self.calls += 1
        gates = [1, self.calls == 3, 0]
        pairs = zip(self.experts, gates, strict=True)
        return sum(expert(x) * gate for expert, gate in pairs if gate or self.is_dense)


def validation(step, model, _):
    if step % 10 == 9:
        model.eval()
        model(torch.randn(4, 8) * 1e4)
        with torch.no_grad():
            model(torch.randn(4, 8) * 1e4)
        model.train()


HABITS = {
    "plain": dict,
    "optimizer not given": lambda: {"given": False},
    "cleared in place": lambda: {"order": "Zbs"},
    "cleared after the step": lambda: {"order": "bsZ"},
    "accumulation": lambda: {"order": lambda s: "bsZ" if s % 3 == 2 else "b", "steps": 36},
    "accumulation, optimizer not given": lambda: {
        "order": lambda s: "bsz" if s % 3 == 2 else "b",
        "steps": 36,
        "given": False,
    },
    "frozen": lambda: {"model": frozen()},
    "frozen later": lambda: {"each": lambda s, m, _: m.body.requires_grad_(s < 10), "order": "Zbs"},
    "warm-up": lambda: {"each": rate(lambda s: s / 20), "model": starting_at_zero()},
    "warm-up by epoch": lambda: {"each": rate(lambda s: s // 8 / 2)},
    "ends at 0": lambda: {"each": rate(lambda s: max(1 - s / 12, 0))},
    "sparse experts": lambda: {"model": Experts(is_dense=False)},
    "sparse experts, cleared in place": lambda: {"model": Experts(is_dense=False), "order": "Zbs"},
    "dense experts": lambda: {"model": Experts(is_dense=True)},
    "validation": lambda: {"each": validation},
    "bfloat16": lambda: {"model": Net().bfloat16()},
}


@pytest.mark.parametrize("name", HABITS)
def test_a_habit_raises_no_alarm(name):
    settings = HABITS[name]()
    steps = 12 if "accumulation" in name else 24
    assert repr(trained(**settings)).startswith(f"No anomaly in {steps} steps.")


def test_what_may_be_deliberate_is_a_note():
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Dropout()).eval(), torch.ones(4, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with tv.watch(model) as watch:
        for _ in range(12):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
    headline, *notes = repr(watch).splitlines()
    assert headline == "No anomaly in 12 steps." and not watch.findings and len(watch.notes) == 2
    assert "eval mode" in notes[0] and notes[1] == "Note: every step has the same batch."


def test_an_output_of_a_librarys_model_may_go_unused():
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    model = BertModel(BertConfig(vocab_size=9, num_hidden_layers=1, **sizes))
    optimizer = torch.optim.AdamW(model.parameters())
    with tv.watch(model) as watch:
        for _ in range(10):
            optimizer.zero_grad()
            model(torch.randint(9, (2, 3))).last_hidden_state[..., 0].square().mean().backward()
            optimizer.step()
    assert not watch.findings
    assert watch.notes == ["pooler.dense gets no gradient: the loss does not use its output"]


@pytest.mark.parametrize("stop", [False, True])
def test_a_validation_batch_that_leaves_nan_in_a_buffer(stop):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with tv.watch(model, optimizer, stop=stop) as watch:
        for step in range(6):
            optimizer.zero_grad()
            model(torch.randn(4, 2))[0].sum().backward()
            optimizer.step()
            with torch.no_grad():
                model(torch.randn(4, 2) * (torch.nan if step == 3 else 1))
    (finding,) = watch.findings
    assert (finding.step, finding.module) == (3, "1") and "1.running_mean" in finding.reason
    assert watch.probe().culprit.op == "argument input"


@pytest.mark.parametrize(("rows", "step"), [(4, 5), (300_000, 11)])
def test_a_nan_in_a_weight_that_no_call_reads(rows, step):
    model = nn.Sequential(nn.Embedding(rows, 1).requires_grad_(False), nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model[1].parameters(), 0.01)
    with tv.watch(model) as watch:
        for at in range(12):
            model[0].weight.data[3] = torch.nan if at >= 5 else 0
            optimizer.zero_grad()
            model(torch.tensor([0])).sum().backward()
            optimizer.step()
    assert watch.findings == [type(watch.first_anomaly)(step, "0", "the weight 0.weight holds NaN")]


def logged_run(convert, fault):
    rng, params = np.random.default_rng(0), {"a": np.ones(3), "b": np.ones(1000)}
    with tv.watch() as watch:
        for _ in range(12):
            grads = {"a": rng.normal(size=3) * (fault != "zero"), "b": rng.normal(size=1000)}
            if fault != "dropped":
                # The change of b is too small to alter its norm in float32.
                params = {"a": params["a"] - 0.1, "b": params["b"] - 2e-7 * grads["b"]}
            trees = ({k: convert(v.astype("f")) for k, v in t.items()} for t in (grads, params))
            watch.log(loss=1.0, **dict(zip(("grads", "params"), trees, strict=True)))
    return [(each.step, each.module) for each in watch.findings]


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax.numpy"])
def test_logged_gradients_and_parameters(framework):
    convert = __import__(framework, fromlist=["asarray"]).asarray
    assert logged_run(convert, None) == []
    assert logged_run(convert, "zero") == [(0, "grads.a")]
    assert logged_run(convert, "dropped") == [(1, "params")]


def test_a_weight_that_is_replaced_is_not_called_detached():
    def replace(step, model, _):
        if step == 2:
            model.head.weight = nn.Parameter(model.head.weight.detach().clone())

    (finding,) = trained(each=replace, steps=14).findings
    assert (finding.step, finding.module) == (2, "head") and "was replaced" in finding.reason


@pytest.mark.parametrize("penalty", [torch.square, torch.abs])
@pytest.mark.parametrize(
    ("between", "found"),
    [
        (lambda body, x: body(x).detach(), [(0, "body")]),
        (lambda body, x: torch.no_grad()(body)(x), [(0, "body")]),
        (lambda body, x: body(x), []),
        (lambda body, x: body(x[None]).relu_()[0], []),  # which bypasses the node of a view
        (lambda body, x: reentrant(body, x.clone().requires_grad_()), []),
        (lambda body, x: (body(x), nn.functional.linear(body[:2](x), body[2].weight))[1], []),
    ],
)
def test_a_penalty_on_the_weights_hides_no_detached_layer(between, found, penalty):
    torch.manual_seed(0)
    model = Net(between)
    optimizer = torch.optim.AdamW(model.parameters())
    with tv.watch(model) as watch:
        for _ in range(4):
            optimizer.zero_grad()
            size = sum(penalty(weight).sum() for weight in model.parameters())
            (model(torch.randn(32, 8)).square().mean() + 1e-4 * size).backward()
            optimizer.step()
    assert [(each.step, each.module) for each in watch.findings] == found


@pytest.mark.parametrize(("decay", "count"), [(1, 0), (50, 1)])
def test_weight_decay_that_wipes_out_the_weights(decay, count):
    watch = trained(optimizer=lambda m: torch.optim.AdamW(m.parameters(), 1e-2, weight_decay=decay))
    assert [f"a weight_decay of {decay} " in each.reason for each in watch.findings] == [
        True
    ] * count
