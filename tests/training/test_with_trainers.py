"""The watch inside transformers' Trainer, accelerate and Lightning."""

import warnings
from contextlib import nullcontext

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import jupyter_tensorview as tv


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.1), nn.Tanh())
        self.head = nn.Linear(8, 1)

    def forward(self, x, labels):
        return {"loss": (self.head(self.body(x)) - labels).square().mean()}


def examples(nan_at):
    xs = torch.randn(192, 4)
    data = [{"x": x, "labels": x.sum(0, keepdim=True)} for x in xs]
    if nan_at is not None:
        xs[16 * nan_at + 3, 1] = torch.nan
    return data


def with_trainer(model, data, watching, folder):
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        warmup_steps=3,
        num_train_epochs=1,
        learning_rate=1e-2,
        use_cpu=True,
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
        eval_strategy="steps",
        eval_steps=5,
    )
    trainer = Trainer(model, arguments, train_dataset=data, eval_dataset=data[:8])
    trainer._get_train_sampler = lambda *_: range(len(data))
    with watching(model, trainer.optimizer) as watch:
        trainer.train()
    return watch


def with_accelerate(model, data, watching, folder):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    model, optimizer, batches = accelerator.prepare(model, optimizer, DataLoader(data, 8))
    with watching(model, optimizer) as watch:
        for batch in batches:
            with accelerator.accumulate(model):
                accelerator.backward(model(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
    return watch


def with_lightning(model, data, watching, folder):
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.body, self.head = model.body, model.head

        def training_step(self, batch, _):
            return (self.head(self.body(batch["x"])) - batch["labels"]).square().mean()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), 1e-2)

    trainer = lightning.Trainer(
        max_epochs=1,
        accumulate_grad_batches=2,
        gradient_clip_val=1.0,
        accelerator="cpu",
        default_root_dir=folder,
        barebones=True,
    )
    with watching(task := Task()) as watch:
        trainer.fit(task, DataLoader(data, 8))
    return watch


@pytest.fixture(params=[with_trainer, with_accelerate, with_lightning])
def train(request, tmp_path):
    def run(watching=tv.watch, nan_at=None, change=lambda model: None):
        torch.manual_seed(0)
        model = Net()
        change(model)
        return model, request.param(model, examples(nan_at), watching, str(tmp_path))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the trainers' own advice
        yield run


def test_a_healthy_run_is_judged_whole_and_is_not_changed(train):
    model, watch = train()
    plain, _ = train(lambda *_: nullcontext())
    assert repr(watch) == "No anomaly in 12 steps."
    assert all(map(torch.equal, model.parameters(), plain.parameters()))


def test_a_nan_is_placed_and_probed(train):
    _, watch = train(nan_at=7)
    (finding,) = watch.findings
    assert finding.step == 7 and finding.reason.startswith("the input")
    assert watch.probe().culprit.op.startswith("argument")


def test_a_stop_leaves_the_weights_finite(train):
    kept = []
    with pytest.raises(FloatingPointError, match="step 7"):
        train(lambda *given: tv.watch(*given, stop=True), nan_at=7, change=kept.append)
    assert all(each.isfinite().all() for each in kept[0].parameters())


def test_a_detached_branch(train):
    _, watch = train(change=lambda m: m.body.register_forward_hook(lambda _, __, y: y.detach()))
    assert [(each.step, each.module) for each in watch.findings] == [(0, "body.0")]
