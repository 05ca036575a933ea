"""Each fault is placed at its step, and a healthy run raises no alarm."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .runs import STEPS, language, perceptron, regression


def watched(model, optimizer, train):
    with tv.watch(model, optimizer) as watch:
        train()
    return watch.first_anomaly


def logged(values):
    with tv.watch() as watch:
        for value in values:
            watch.log(x=value)
    return watch.first_anomaly


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("sentinel", "the input is far outside its usual range: it reaches ±9999"),
        ("restart", "the learning rate rose from 0.01 to 0.3"),
        ("dead", "the learning rate rose from 0.003 to 0.6"),
        ("underflow", "the gradient of module 4 collapsed"),
        ("nan", "the input holds NaN"),
    ],
)
def test_a_fault_is_placed_at_its_step(fault, words, seed):
    anomaly = watched(*regression(fault, seed))
    assert anomaly.step in STEPS[fault] and words in anomaly.reason


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_regression(seed):
    assert watched(*regression(None, seed)) is None


@pytest.mark.parametrize(
    "schedule", [None, lambda step: 0.5 + 0.5 * math.cos(math.pi * (step % 50) / 50)]
)
def test_a_healthy_transformer_with_warm_up_or_restarts(schedule):
    assert watched(*language(schedule=schedule)) is None


def loop(model, steps=40, at=lambda step, x: x, rate=1e-3):
    optimizer = torch.optim.SGD(model.parameters(), rate)

    def train():
        for step in range(steps):
            optimizer.zero_grad()
            model(at(step, torch.randn(32, 16))).clamp(min=-9).square().mean().backward()
            optimizer.step()

    return model, optimizer, train


def test_the_first_module_to_go_wrong_is_named_and_not_the_loudest():
    model = perceptron()

    def damage(step, x):
        if step == 25:
            model[2].weight.data *= 1e3
            model[4].weight.data *= 1e3
        return x

    anomaly = watched(*loop(model, at=damage))
    assert (anomaly.step, anomaly.module) == (25, "2")


def test_units_that_die_and_stay_dead():
    model = perceptron()

    def damage(step, x):
        if step == 15:
            model[0].weight.data[1:], model[0].bias.data[1:] = 0, -0.5
        return x

    anomaly = watched(*loop(model, at=damage))
    assert (anomaly.step, anomaly.module) == (15, "1")
    assert "97% of its units are dead" in anomaly.reason


def test_a_mask_of_minus_inf_is_normal():
    class Masked(nn.Module):
        def forward(self, x):
            return x.masked_fill(torch.arange(4) == 0, -math.inf)

    assert watched(*loop(nn.Sequential(nn.Linear(16, 4), Masked(), nn.Softmax(-1)))) is None


def test_a_nan_that_only_the_backward_pass_makes():
    class Root(nn.Module):
        def forward(self, x):
            return (x * 0).sqrt()

    anomaly = watched(*loop(nn.Sequential(nn.Linear(16, 4), nn.Linear(4, 4), Root()), 2))
    assert (anomaly.step, anomaly.reason) == (0, "the gradient of module 1 holds NaN")


def test_an_update_that_makes_nan_from_finite_gradients():
    model = nn.Sequential(nn.Embedding(4, 2)).half()
    optimizer = torch.optim.Adam(model.parameters())  # eps is 0 in float16
    with tv.watch(model, optimizer) as watch:
        model(torch.tensor([1])).sum().backward()
        optimizer.step()
    assert watch.first_anomaly.reason == "the update of module 0 holds NaN"


def test_a_dip_is_no_collapse_until_it_lasts():
    def dipping(length):
        return [np.full(4, 1e-9 if 30 <= step < 30 + length else 1.0) for step in range(60)]

    assert logged(dipping(3)) is None
    assert logged(dipping(20)).step == 30


def test_convergence_to_exactly_zero_is_no_collapse():
    assert logged([np.full(4, 0.8**step * (step < 80)) for step in range(120)]) is None


def test_growth_from_zero_during_a_warm_up_is_normal():
    assert logged([min(step, 80) ** 5.0 for step in range(120)]) is None


def test_slow_growth_is_found_long_before_it_overflows():
    assert 100 <= logged([1.2 ** max(step - 100, 0) for step in range(300)]).step < 150
    assert 100 <= logged([1.1 ** max(step - 100, 0) for step in range(300)]).step < 200


def test_a_jax_loop():
    gradient = jax.jit(jax.grad(lambda w, x: jnp.log(w["dense"]["kernel"] * x).sum()))
    weights = {"dense": {"kernel": jnp.ones(3)}}
    with tv.watch() as watch:
        for step in range(30):
            x = jnp.ones(3) * (step != 20)
            watch.log(loss=x.sum(), grads=gradient(weights, x), key=[jax.random.key(0)])
    anomaly = watch.first_anomaly
    assert (anomaly.step, anomaly.module, anomaly.inputs) == (20, "grads.dense.kernel", None)


def test_what_cannot_be_logged_is_refused_by_name():
    with tv.watch() as watch:
        with pytest.raises(TypeError, match="cannot log phase, a str"):
            watch.log(phase="warm-up")
        with pytest.raises(TypeError, match="outside jit"):
            jax.jit(lambda x: watch.log(loss=x))(1.0)
    with pytest.raises(RuntimeError, match="inside the block"):
        watch.log(loss=1.0)


def noisy(seed, length=300):
    """A loss that falls from 4 to 0.4, with noise of 15%."""
    noise = np.random.default_rng(seed).lognormal(0, 0.15, length)
    return (0.4 + 3.6 * np.exp(-np.arange(length) / 30)) * noise


def findings_of(losses, **others):
    with tv.watch() as watch:
        for step, loss in enumerate(losses):
            watch.log(loss=loss, **{name: values[step] for name, values in others.items()})
    return [(each.step, each.recovered) for each in watch.findings], watch.notes


@pytest.mark.parametrize("seed", range(5))
def test_a_loss_is_judged_against_its_own_noise_and_trend(seed):
    losses, steps = noisy(seed), np.arange(300)
    assert findings_of(losses)[0] == []
    assert findings_of(losses * np.where(steps == 200, 6, 1))[0] == [(200, True)]
    assert findings_of(losses * np.where(steps >= 200, 6, 1))[0] == [(200, False)]
    ((step, recovered),), _ = findings_of(losses * 1.02 ** np.maximum(steps - 150, 0))
    assert 140 < step < 200 and not recovered
    # The same factor is nothing to a loss that is far noisier.
    wild = losses * np.random.default_rng(seed).lognormal(0, 1, 300)
    wild[200] = 6 * 0.4
    assert findings_of(wild)[0] == []


def test_a_loss_that_leaps_in_its_first_steps_and_stays_there():
    assert findings_of([1.0, *noisy(0, 40) + 30])[0] == [(0, False)]


def test_all_findings_are_reported_worst_first():
    losses = noisy(0)
    losses[100] *= 30
    losses[200:] *= 30
    losses[290:] = np.nan
    assert findings_of(losses)[0] == [(290, False), (200, False), (100, True)]


def test_what_leaves_the_loss_alone_is_a_note():
    spike = np.where(np.arange(300) == 100, 300.0, 1.0)
    findings, notes = findings_of(noisy(0), step_time=spike, grads=spike[:, None] * np.ones(2))
    assert findings == [] and notes == [
        "step_time jumped from 1 to 300 at step 100",
        "the gradient norm jumped to 300× its usual size at step 100, without harm to the loss",
    ]


@pytest.mark.parametrize(("batch", "is_found"), [(64, True), (1, False)])
def test_the_loss_of_a_small_last_batch_may_be_far_out(batch, is_found):
    class Regression(nn.Linear):
        def forward(self, x, y):
            return (super().forward(x) - y).square().mean()

    torch.manual_seed(0)
    model = Regression(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with tv.watch(model) as watch:
        for step in range(40):
            size = batch if step == 30 else 64
            optimizer.zero_grad()
            model(torch.randn(size, 2), torch.randn(size, 1) if step != 30 else 4).backward()
            optimizer.step()
    assert [each.step for each in watch.findings] == ([30] if is_found else [])


def test_missing_data_that_the_model_fills_in():
    class Fill(nn.Module):
        def forward(self, x):
            return x.nan_to_num()

    model = nn.Sequential(Fill(), nn.Linear(16, 1))
    assert (
        watched(*loop(model, 12, lambda _, x: x.index_fill(1, torch.tensor(0), math.nan))) is None
    )


@pytest.mark.parametrize("seed", range(5))
def test_outliers_that_keep_coming_are_the_noise_of_the_loss(seed):
    rng, losses = np.random.default_rng(seed), noisy(seed)
    assert findings_of(losses * np.where(rng.random(300) < 0.1, 100, 1))[0] == []
    assert findings_of(losses * (1 + rng.pareto(1, 300)))[0] == []
    # A few are faults, and so is one burst.
    losses[[100, 130, 160, 161, 162, 163]] *= 100
    assert findings_of(losses)[0] == [(100, True), (130, True), (160, True)]


@pytest.mark.parametrize("seed", range(5))
def test_a_bad_batch_that_comes_back_in_every_epoch_is_no_noise(seed):
    losses, steps = noisy(seed), range(30, 290, 30)
    losses[steps] *= 18
    assert findings_of(losses)[0] == [(step, True) for step in steps]


@pytest.mark.parametrize("seed", range(5))
def test_a_loss_close_to_0_that_goes_back_to_its_start(seed):
    steps = np.arange(200)
    losses = 0.9**steps + 1e-4 * np.random.default_rng(seed).lognormal(0, 2, 200)
    assert findings_of(losses)[0] == []
    assert findings_of(np.where(steps == 150, 1.5, losses))[0] == [(150, True)]


def test_a_divergence_in_a_run_that_is_just_long_enough_to_judge():
    assert len(findings_of(3.0 ** np.arange(10))[0]) == 1


def test_a_corrupt_batch_that_comes_back_in_every_epoch_is_no_noise():
    losses = noisy(0)
    losses[19::20] = 1e5
    assert (19, True) in findings_of(losses)[0]


@pytest.mark.parametrize(("size", "steps"), [(1, []), (10, [40])])
def test_a_model_that_sets_its_own_targets_may_renew_them(size, steps):
    model = nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with tv.watch(model) as watch:
        for step in range(50):
            torch.no_grad()(model)(torch.randn(4, 1))
            optimizer.zero_grad()
            model(torch.randn(4, 1)).sum().backward()
            optimizer.step()
            watch.log(loss=0.9**step if step < 40 else size * 0.9 ** (step - 40))
    assert [each.step for each in watch.findings] == steps


def test_a_loss_that_plunges_below_0():
    losses, steps = noisy(0), np.arange(300)
    assert findings_of(losses - 0.1 * steps)[0] == []
    assert findings_of(np.where(steps == 100, -1e13, losses))[0] == [(100, True)]
    assert [recovered for _, recovered in findings_of(-losses * 1.1**steps)[0]] == [False]


def test_a_divergence_shows_through_any_noise():
    losses = np.random.default_rng(0).choice([1, 1, 1, 30, 1e4], 300)
    assert not findings_of(losses * 1.1 ** np.maximum(np.arange(300) - 200, 0))[0][0][1]
