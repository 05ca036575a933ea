"""Small real architectures: a changed module is found and named, and a healthy twin passes."""

import copy
import functools
import random

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv


def transformer(norm_first):
    layer = functools.partial(nn.TransformerEncoderLayer, 32, 4, 64, 0.0, batch_first=True)
    layers = [layer(activation=nn.GELU(), norm_first=norm_first) for _ in range(2)]
    return nn.Sequential(nn.Embedding(50, 32), *layers, nn.Linear(32, 50)), torch.randint(
        50, (2, 9)
    )


class Residual(nn.Sequential):
    def forward(self, x):
        return (x + super().forward(x)).relu()


def resnet():
    def block():
        first, second = ([nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)] for _ in range(2))
        return Residual(*first, nn.SiLU(), *second)

    head = nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 10)
    return nn.Sequential(nn.Conv2d(3, 8, 3), block(), block(), *head).eval(), torch.randn(
        4, 3, 8, 8
    )


ARCHITECTURES = {
    "post-norm": lambda: transformer(False),
    "pre-norm": lambda: transformer(True),
    "resnet": resnet,
}
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def record(model, x, dtype, backward=False):
    model.to(dtype)
    x = x.to(dtype) if x.is_floating_point() else x
    if backward:
        return tv.record(lambda x: model(x).float().square().mean(), x, backward=True)
    return tv.record(model, x)


@functools.cache
def original(name):
    torch.manual_seed(0)
    model, x = ARCHITECTURES[name]()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) if parameter.ndim == 1 else 0
    return model, x, record(model, x, torch.float32)


def after(module, change):
    forward = module.forward
    module.forward = lambda x: change(forward(x))


def mutate(module, chance):
    """Changes what one module with no children computes."""
    changes = [
        lambda: after(module, lambda y: y * 1.2),
        lambda: after(module, lambda y: y.roll(1, -1)),
        lambda: after(module, lambda y: y.index_fill(1, torch.tensor(1), 0)),
        lambda: after(module, lambda y: y.masked_fill(y == y.max(), torch.nan)),
    ]
    for parameter in module.parameters():
        changes.append(lambda data=parameter.data: data.mul_(1.03))
        changes.append(lambda data=parameter.data: data.copy_(data.flip(0)))
    if hasattr(module, "eps"):
        changes.append(lambda: setattr(module, "eps", 0.05))
    chance.choice(changes)()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_healthy_twin_passes(name, dtype):
    model, x, expected = original(name)
    assert tv.compare(record(copy.deepcopy(model), x, dtype), expected)
    if dtype != torch.bfloat16:
        twin = record(copy.deepcopy(model), x, dtype, backward=True)
        assert tv.compare(twin, record(copy.deepcopy(model), x, torch.float64, backward=True))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_changed_module_is_the_one_named(name, dtype, count=5):
    model, x, expected = original(name)
    chance = random.Random(f"{name} {dtype}")
    computing = nn.Linear, nn.Conv2d, nn.Embedding, nn.LayerNorm, nn.BatchNorm2d, nn.GELU, nn.SiLU
    paths = [path for path, module in model.named_modules() if type(module) in computing]
    for path in chance.choices(paths, k=count):
        mutant = copy.deepcopy(model)
        mutate(mutant.get_submodule(path), chance)
        result = tv.compare(record(mutant, x, dtype), expected)
        assert not result and result.first_divergence.module == path, (path, str(result)[:500])


def test_a_scale_that_the_next_norm_nearly_removes():
    model, x, expected = original("post-norm")
    mutant = copy.deepcopy(model)
    after(mutant[2].norm1, lambda y: y * 1.2)
    result = tv.compare(record(mutant, x, torch.bfloat16), expected)
    assert result.relative_error < 0.03 and result.first_divergence.module == "2.norm1"
