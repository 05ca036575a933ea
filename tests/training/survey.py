"""Counts false alarms and misses over many kinds of training. It takes minutes, and is no test.

Run `python -m tests.training.survey tuned|held-out FIRST_SEED SEEDS`. The watch's measure of noise
was chosen on the tuned kinds only.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.distributions import StudentT
from torch.nn import functional as F
from torch.optim import SGD, Adagrad, Adam, AdamW, RMSprop

import jupyter_tensorview as tv


@dataclass
class Training:
    model: nn.Module
    #: From the step to the inputs and the targets.
    batch: Callable
    loss: Callable
    optimizer: Callable = lambda weights: AdamW(weights, 3e-3)
    schedule: Callable = lambda step: 1
    steps: int = 240
    clip: float | None = None


def mlp(outputs=1, width=32, activation=nn.ReLU, extra=nn.Identity):
    hidden = [nn.Linear(8, width), extra(width), activation(), nn.Linear(width, width)]
    return nn.Sequential(*hidden, activation(), nn.Linear(width, outputs))


def regression(size=32, noise=lambda n: 0.1 * torch.randn(n, 1), scale=lambda step: 1, **rest):
    truth = torch.randn(8, 1) / 2

    def batch(step):
        x = torch.randn(size, 8)
        return x, ((x @ truth).tanh() + noise(size)) * scale(step)

    return Training(**{"model": mlp(), "batch": batch, "loss": F.mse_loss, **rest})


def classes(size=32, flips=0.0, pool=None, prior=(1, 1, 1, 1), spread=1.5, **rest):
    centers = torch.randn(4, 8) * spread

    def draw(count):
        y = torch.tensor(prior, dtype=torch.float).multinomial(count, True)
        labels = torch.where(torch.rand(count) < flips, torch.randint(4, (count,)), y)
        return centers[y] + torch.randn(count, 8), labels

    data = draw(pool or 1)

    def batch(step):
        rows = torch.randperm(pool or 1)[:size]
        return (data[0][rows], data[1][rows]) if pool else draw(size)

    return Training(**{"model": mlp(4), "batch": batch, "loss": F.cross_entropy, **rest})


class Recurrent(nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell(24, 24, batch_first=True)

    def forward(self, x):
        return self.cell(x)[0]


def language(body, size=8, length=lambda: 12, surprise=0.05, **rest):
    def batch(step):
        ids = (torch.randint(16, (size, 1)) + torch.arange(length() + 1)) % 16
        ids = torch.where(torch.rand(ids.shape) < surprise, torch.randint(16, ids.shape), ids)
        return ids[:, :-1], ids[:, 1:]

    model = nn.Sequential(nn.Embedding(16, 24), body, nn.Linear(24, 16))
    return Training(model, batch, lambda out, y: F.cross_entropy(out.mT, y), steps=160, **rest)


def images(norm, **rest):
    patterns = torch.randn(4, 1, 6, 6)

    def batch(step):
        y = torch.randint(4, (16,))
        return patterns[y] + torch.randn(16, 1, 6, 6), y

    layers = [nn.Conv2d(1, 8, 3), norm, nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(128, 4)]
    return Training(nn.Sequential(*layers), batch, F.cross_entropy, steps=160, **rest)


def tails(freedom):
    return lambda count: 0.3 * StudentT(freedom).sample((count, 1))


def mix(*scales):
    return lambda step: scales[torch.randint(len(scales), ())]


def gaussian(out, y):
    return (out[:, 1:] + (out[:, :1] - y).square() / out[:, 1:].exp()).mean() / 2


def contrastive(out, y):
    views = (F.normalize(out + 0.05 * torch.randn_like(out)) for _ in range(2))
    return F.cross_entropy(next(views) @ next(views).T * 10, torch.arange(len(out)))


def cosine(period):
    return lambda step: 0.5 + 0.5 * math.cos(math.pi * (step % period) / period)


def attention():
    return nn.TransformerEncoderLayer(24, 2, 48, batch_first=True)


momentum = partial(SGD, lr=0.02, momentum=0.9)

TUNED = {
    "regression": regression,
    "batches of 1": lambda: regression(1),
    "batches of 4, SGD": lambda: regression(4, optimizer=partial(SGD, lr=0.02)),
    "Student noise, 2": lambda: regression(noise=tails(2)),
    "Student noise, 3, batches of 8": lambda: regression(8, tails(3), optimizer=momentum, clip=1),
    "Cauchy noise, L1": lambda: regression(noise=tails(1), loss=F.l1_loss),
    "two scales": lambda: regression(scale=mix(1, 10)),
    "a scale of one batch in 8": lambda: regression(scale=mix(*[1] * 7, 10)),
    "two scales in turn": lambda: regression(scale=lambda step: 8 if step % 5 == 4 else 1),
    "Gaussian likelihood": lambda: regression(model=mlp(2), loss=gaussian),
    "no noise, RMSprop": lambda: regression(noise=lambda n: 0, optimizer=partial(RMSprop, lr=3e-3)),
    "classes": classes,
    "separable, batches of 4": lambda: classes(4, spread=3),
    "noisy labels": lambda: classes(8, flips=0.03, optimizer=momentum),
    "rare class": lambda: classes(16, prior=(100, 1, 1, 1)),
    "memorized": lambda: classes(16, flips=0.2, pool=64, optimizer=partial(Adam, lr=1e-2)),
    "restarts": lambda: classes(spread=0.7, schedule=cosine(60), optimizer=momentum),
    "LSTM": lambda: language(Recurrent(nn.LSTM), optimizer=partial(AdamW, lr=1e-2), clip=1),
    "transformer": lambda: language(attention(), schedule=lambda step: min(step / 20, 1)),
    "convolutions": lambda: images(nn.BatchNorm2d(8), optimizer=momentum),
}
HELD_OUT = {
    "Huber, tanh": lambda: regression(16, model=mlp(activation=nn.Tanh), loss=F.huber_loss),
    "batches of 2, momentum": lambda: regression(2, optimizer=partial(momentum, lr=3e-3)),
    "summed loss": lambda: regression(loss=partial(F.mse_loss, reduction="sum")),
    "large targets": lambda: regression(scale=lambda step: 300, optimizer=partial(Adam, lr=1e-2)),
    "log-normal noise": lambda: regression(16, lambda n: 0.2 * (1.2 * torch.randn(n, 1)).exp()),
    "Student noise, 2.5": lambda: regression(64, tails(2.5), optimizer=partial(Adagrad, lr=0.03)),
    "Student noise, 1.5": lambda: regression(8, tails(1.5), clip=1),
    "three scales": lambda: regression(16, scale=mix(1, 1, 1, 5, 30), clip=1),
    "a scale of one batch in 12": lambda: regression(scale=mix(*[1] * 11, 5)),
    "log-normal scales": lambda: regression(scale=lambda step: torch.randn(()).exp()),
    "Poisson": lambda: regression(loss=lambda out, y: F.poisson_nll_loss(out, y.exp().round())),
    "contrastive": lambda: regression(model=mlp(8), loss=contrastive),
    "one cycle": lambda: regression(schedule=lambda step: 3.05 - abs(step - 120) / 40),
    "strong decay": lambda: classes(spread=0.8, optimizer=partial(AdamW, lr=3e-3, weight_decay=1)),
    "hinge": lambda: classes(16, loss=F.multi_margin_loss),
    "smoothed labels": lambda: classes(loss=partial(F.cross_entropy, label_smoothing=0.1)),
    "one example": lambda: classes(1, flips=0.05),
    "dropout": lambda: classes(8, model=mlp(4, extra=lambda _: nn.Dropout(0.3))),
    "batch norm, steps": lambda: classes(
        model=mlp(4, extra=nn.BatchNorm1d), optimizer=momentum, schedule=lambda s: 0.1 ** (s // 80)
    ),
    "full batch": lambda: classes(48, pool=48, model=mlp(4, 64, nn.GELU, nn.LayerNorm)),
    "GRU, ragged": lambda: language(Recurrent(nn.GRU), 4, lambda: int(torch.randint(2, 16, ()))),
    "transformer, cosine": lambda: language(attention(), surprise=0.01, schedule=cosine(160)),
    "group norm": lambda: images(nn.GroupNorm(2, 8), optimizer=partial(RMSprop, lr=1e-3)),
    "convolutions, L2": lambda: images(nn.Identity(), optimizer=partial(Adam, weight_decay=1e-2)),
}
#: The faults that begin at step 0, and those that begin at `_ONSET`.
SLIPS = ["no zero_grad", "left out", "detached", "detached, with L2", "rate 0", "weight decay"]
ACCIDENTS = ["bad batch", "bad batches", "divergence", "NaN"]
_ONSET = 120


def watched(training, fault=None):
    model, weights = training.model, [*training.model.parameters()]
    optimizer = training.optimizer(weights[2:] if fault == "left out" else weights)
    group = optimizer.param_groups[0]
    rate = 0 if fault == "rate 0" else group["lr"]
    if fault == "weight decay":
        group["weight_decay"] = 100 if isinstance(optimizer, AdamW) else 10
    if fault in ("detached", "detached, with L2"):
        model[0].register_forward_hook(lambda _, __, output: output.detach())
    steps = training.steps if fault in (None, "weight decay", *ACCIDENTS) else 30
    with tv.watch(model) as watch:
        for step in range(steps):
            group["lr"] = rate * training.schedule(step)
            x, y = training.batch(step)
            is_bad = step == _ONSET or (fault == "bad batches" and step == _ONSET + 25)
            if fault in ("bad batch", "bad batches") and is_bad:
                y = y * 30 if y.is_floating_point() else (y + 1) % (y.max() + 1).clamp(min=2)
            loss = training.loss(model(x), y) * (math.nan if fault == "NaN" and is_bad else 1)
            if fault == "detached, with L2":
                loss = loss + 1e-4 * sum(weight.square().sum() for weight in weights)
            if fault != "no zero_grad":
                optimizer.zero_grad()
            (-loss if fault == "divergence" and step >= _ONSET else loss).backward()
            if training.clip:
                nn.utils.clip_grad_norm_(weights, training.clip)
            optimizer.step()
            watch.log(loss=loss)
    return watch


def is_right(watch, fault):
    """Whether a healthy run has no finding, and a broken one has one from its onset on."""
    onset = _ONSET - (10 if fault == "divergence" else 0) if fault in ACCIDENTS else 0
    return any(each.step >= onset for each in watch.findings) if fault else not watch.findings


def main(which, first, count):
    right, total = Counter(), Counter()
    for name, make in (TUNED if which == "tuned" else HELD_OUT).items():
        runs = [(None, seed) for seed in range(first, first + count)]
        for fault, seed in [*runs, *((fault, first) for fault in (*SLIPS, *ACCIDENTS))]:
            torch.manual_seed(seed)
            watch = watched(make(), fault)
            total[fault] += 1
            right[fault] += is_right(watch, fault)
            if not is_right(watch, fault):
                print(f"{name}, seed {seed}, {fault or 'healthy'}:", repr(watch).splitlines()[0])
    for fault, runs in total.items():
        print(f"| {fault or 'healthy'} | {right[fault]} of {runs} |")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
