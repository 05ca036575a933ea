"""Watching changes nothing, fits the ways in which people train, and stops in time."""

import contextlib
import copy
import gc
import pickle
import weakref

import pytest
import torch
from torch import nn
from torch.nn.modules import module as modules
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks
from torch.utils.checkpoint import checkpoint

import jupyter_tensorview as tv
from jupyter_tensorview.training import history, monitor
from jupyter_tensorview.training.torch import forward

from .runs import language, perceptron, regression


def series_of(watch):
    history = watch._snapshot().history
    return {tuple(each): row for each, row in zip(history.series, history.high, strict=True)}


def test_training_is_bit_identical():
    plain, _, train = language(steps=8)
    train()
    model, optimizer, train = language(steps=8)
    with tv.watch(model, optimizer):
        train()
    assert all(map(torch.equal, model.parameters(), plain.parameters()))


def test_no_hook_outlives_the_block_or_enters_a_copy():
    model, optimizer, _ = regression()
    with pytest.raises(RuntimeError), tv.watch(model, optimizer) as watch:
        assert b"tensorview" not in pickle.dumps(copy.deepcopy(model))
        model(torch.ones(2, 3))
    assert not any(vars(modules)[name] for name in vars(modules) if name.startswith("_global_forw"))
    assert not _global_optimizer_pre_hooks and not _global_optimizer_post_hooks
    reference = weakref.ref(model)
    del model, optimizer, _
    gc.collect()
    assert reference() is None and repr(watch).startswith("Not judged")


def test_the_sizes_are_those_of_the_tensors():
    model, x = perceptron(), torch.randn(32, 16)
    model[0].bias.data[:8] = -100
    optimizer, hidden = torch.optim.SGD(model.parameters(), 0.5), model[0](x).detach()
    with tv.watch(model, optimizer) as watch:
        model(x).sum().backward()
        optimizer.step()
    gradient = torch.cat([each.grad.flatten() for each in model[2].parameters()])
    found = {key: row[0] for key, row in series_of(watch).items()}
    assert found["activation", "0"] == pytest.approx(hidden.square().mean().sqrt().item())
    assert found["gradient", "2"] == pytest.approx(gradient.square().mean().sqrt().item(), rel=1e-5)
    assert found["update", "2"] == pytest.approx(found["gradient", "2"] / 2, rel=1e-4)
    assert found["dead", "1"] == 0.25


def test_one_transfer_a_step(monkeypatch):
    model, optimizer, _ = regression()
    reads = []
    for name in ("tolist", "item", "cpu", "numpy", "__float__", "__bool__"):
        method = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda t, m=method: reads.append(t) or m(t))
    with tv.watch(model, optimizer, stop=True) as watch:
        for _ in range(5):
            loss = model(torch.randn(32, 16)).square().mean()
            loss.backward()
            optimizer.step()
            watch.log(loss=loss)
        assert len(reads) == 5


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("fused", [False, True])
def test_autocast_accumulation_checkpoints_and_skipped_steps(fused, reentrant):
    class Checkpointed(nn.Sequential):
        def forward(self, x):
            return checkpoint(self[1], self[0](x), use_reentrant=reentrant)

    torch.manual_seed(0)
    model = Checkpointed(nn.Linear(16, 16), perceptron())
    optimizer = torch.optim.Adam(model.parameters(), fused=fused)
    scaler, made = torch.amp.GradScaler("cpu", 2.0**24, growth_interval=3), 0
    with tv.watch(model, optimizer, stop=True) as watch:
        for _ in range(40):
            optimizer.zero_grad()
            for _ in range(2):
                with torch.autocast("cpu", torch.float16):
                    loss = (model(torch.randn(32, 16)).float() - 1).square().mean()
                scaler.scale(loss).backward()
            scale = scaler.get_scale()
            scaler.step(optimizer)
            scaler.update()
            made += scaler.get_scale() >= scale
    assert watch.first_anomaly is None and 15 < watch._snapshot().steps == made < 40
    assert series_of(watch)["gradient", "0"].max() < 1 and ("activation", "1.2") in series_of(watch)


def test_validation_is_no_part_of_a_step():
    model, optimizer, _ = regression()
    with tv.watch(model, optimizer) as watch:
        with torch.no_grad():
            model(torch.full((2, 16), torch.nan))
        model(torch.ones(2, 16)).sum().backward()
        optimizer.step()
    assert watch.first_anomaly is None


def test_a_closure_is_measured_once_a_step():
    model = perceptron()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)

    def closure():
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        return loss

    with pytest.raises(FloatingPointError, match="step 2"), tv.watch(model, optimizer, stop=True):
        for step in range(3):
            x = torch.randn(4, 16) * (torch.nan if step == 2 else 1)
            optimizer.step(closure)
    assert all(each.isfinite().all() for each in model.parameters())


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("with_model", [False, True])
def test_a_log_belongs_to_its_step_on_either_side_of_the_update(with_model, before):
    model, optimizer, _ = regression()
    with tv.watch(model if with_model else None, optimizer) as watch:
        for step in range(5):
            model(torch.ones(2, 16)).sum().backward()
            calls = [optimizer.step, lambda step=step: watch.log(step=step)]
            for call in calls[:: -1 if before else 1]:
                call()
    assert series_of(watch)["scalar", "step"].tolist() == [0, 1, 2, 3, 4]


class Logarithm(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(2, 1)

    def forward(self, x, shift=0):
        return self.fc((x + shift).log())


@pytest.mark.parametrize("keywords", [{}, {"shift": 0}])
def test_stop_leaves_the_weights_for_a_probe_of_the_kept_batch(keywords):
    model, batch = Logarithm(), torch.ones(3, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with (
        pytest.raises(FloatingPointError, match=r"step 3: .*watch\.probe\(\)"),
        tv.watch(model, optimizer, stop=True) as watch,
    ):
        for step in range(5):
            for part in range(3):  # only the middle of three accumulated batches is bad
                model(batch.fill_(-1 if (step, part) == (3, 1) else 2), **keywords).sum().backward()
            optimizer.step()
    inputs = watch.findings[0].inputs
    probed = tv.probe(model, **inputs) if keywords else tv.probe(model, *inputs)
    assert probed.first_nan.op == "log" and model.fc.weight.isfinite().all()


def test_inputs_past_the_limit_are_not_kept(monkeypatch):
    monkeypatch.setattr(forward, "MOST_INPUT_BYTES", 100)
    model, optimizer, _ = regression()
    with tv.watch(model, optimizer) as watch:
        model(torch.full((2, 16), torch.nan))
    assert watch.first_anomaly.step == 0 and watch.first_anomaly.inputs is None


def test_a_compiled_model_keeps_one_graph():
    model, optimizer, _ = regression()
    compiled = torch.compile(lambda x: model(x).sum(), backend="eager", fullgraph=True)
    with tv.watch(model, optimizer) as watch:
        compiled(torch.full((2, 16), torch.nan)).backward()
        optimizer.step()
    assert "gradient" in watch.first_anomaly.reason


def test_swapped_arguments_are_refused():
    model, optimizer, _ = regression()
    with pytest.raises(TypeError, match=r"model must be a torch\.nn\.Module, not a SGD"):
        tv.watch(optimizer, model)


def test_a_scaler_that_skips_every_step_has_met_a_nan():
    model, scaler = perceptron(), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with pytest.raises(FloatingPointError), tv.watch(model, optimizer, stop=True) as watch:
        for step in range(50):
            optimizer.zero_grad()
            loss = model(torch.randn(4, 16)).mean() * (torch.nan if step >= 5 else 1)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
    assert watch.first_anomaly.step == 5
    assert not any(each._backward_hooks for each in model.parameters())


def test_inputs_are_read_before_the_model_writes_to_them():
    model = nn.Sequential(nn.Threshold(0.0, torch.nan, inplace=True), nn.Linear(1, 1))
    with tv.watch(model) as watch:
        model(-torch.ones(1))
    assert (watch.first_anomaly.module, watch.first_anomaly.inputs[0].item()) == ("0", -1)


def test_what_one_part_of_a_model_hands_to_another_is_no_input():
    parts = nn.ModuleDict({"encoder": nn.Linear(1, 2), "decoder": nn.Linear(2, 1)})
    parts.encoder.bias.data[0] = torch.nan
    with tv.watch(parts) as watch:
        parts.decoder(parts.encoder(torch.ones(1)))
    assert watch.first_anomaly.module == "encoder"
    assert watch.first_anomaly.inputs[0].tolist() == [1]


def test_optimizers_that_take_turns_make_one_step():
    parts = nn.ModuleDict({"maker": nn.Linear(2, 2), "critic": nn.Linear(2, 1)})
    maker, critic = (torch.optim.SGD(part.parameters(), 0.01) for part in parts.values())
    for given in ([maker, critic], None):
        with tv.watch(parts, given) as watch:
            for step in range(12):
                made = parts.maker(torch.randn(8, 2))
                for optimizer, x, sign in ((critic, made.detach(), 1), (maker, made, -1)):
                    optimizer.zero_grad(set_to_none=False)
                    (parts.critic(x) - sign).square().mean().backward()
                    optimizer.step()
                watch.log(step=step)
        assert repr(watch).startswith("No anomaly in 12 steps.")
        assert series_of(watch)["scalar", "step"].tolist() == [*range(12)]
        assert series_of(watch)["update", "maker"].count() == 12


def test_a_loop_that_updates_by_hand_counts_its_logs():
    model = perceptron()
    with tv.watch(model) as watch:
        for _ in range(12):
            model.zero_grad()
            (loss := model(torch.randn(8, 16)).square().mean()).backward()
            for weight in model.parameters():
                weight.data -= 0.01 * weight.grad
            watch.log(loss=loss)
    assert repr(watch) == "No anomaly in 12 steps.\nNot measured: updates (no optimizer made them)."


@pytest.mark.parametrize(("owner", "name"), [(forward, "norm"), (history.History, "add")])
def test_an_error_of_ours_stops_no_training_and_leaves_no_hook(owner, name, monkeypatch, caplog):
    plain, _, train = language(steps=4)
    train()
    model, optimizer, train = language(steps=4)
    monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
    with tv.watch(model, optimizer, stop=True) as watch:
        train()
        watch.log(loss=1.0)
    assert all(map(torch.equal, model.parameters(), plain.parameters()))
    assert repr(watch).startswith("Not judged: the watch failed")
    assert "ZeroDivisionError" in repr(watch) and "tv.watch has stopped" in caplog.text
    assert not modules._global_forward_hooks and not _global_optimizer_pre_hooks


def test_series_past_the_limit_are_left_out_but_for_a_nan(monkeypatch):
    monkeypatch.setattr(monitor, "MOST_SERIES", 5)
    with tv.watch() as watch:
        for step in range(12):
            watch.log(grads={f"of{step}": torch.ones(2) * (torch.nan if step == 11 else 1)})
    assert len(series_of(watch)) == 6 and "the series after the first" in repr(watch)
    assert (watch.first_anomaly.step, watch.first_anomaly.module) == (11, "grads.of11")


def test_nothing_is_read_while_a_cuda_graph_is_captured(monkeypatch):
    model, optimizer, _ = regression()
    with tv.watch(model, optimizer) as watch, monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        for name in ("tolist", "item", "__float__", "__bool__"):
            patch.setattr(torch.Tensor, name, None)
        (loss := model(torch.ones(2, 16)).sum()).backward()
        optimizer.step()
        watch.log(loss=loss)
    assert repr(watch) == "Nothing was measured in 0 steps."


def test_dropout_has_no_dead_units():
    model = nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Dropout(), nn.LeakyReLU())
    with tv.watch(model) as watch:
        model(torch.randn(32, 2))
    assert [name for quantity, name in series_of(watch) if quantity == "dead"] == ["1"]


def test_a_step_that_raises_does_not_end_the_watching():
    class Flaky(torch.optim.SGD):
        def step(self, fails):
            return 1 / 0 if fails else super().step()

    model = perceptron()
    optimizer = Flaky(model.parameters(), 0.01)
    with tv.watch(model) as watch:
        for step in range(6):
            optimizer.zero_grad()
            model(torch.randn(4, 16) * (torch.nan if step == 5 else 1)).sum().backward()
            with contextlib.suppress(ZeroDivisionError):
                optimizer.step(step == 2)
    assert (watch._snapshot().steps, watch.first_anomaly.step) == (5, 4)
