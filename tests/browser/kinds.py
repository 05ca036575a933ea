"""One output of each kind, with long names and text that looks like markup."""

import functools
from collections import OrderedDict

import numpy as np
import torch

import jupyter_tensorview as tv

MARKUP = "</script><img src=x onerror=alert(1)><!--"


def model(spoiled=False):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = [
            torch.nn.Sequential(
                OrderedDict(
                    input_projection=torch.nn.Linear(40, 40),
                    activation=torch.nn.GELU(),
                    output_layer_norm=torch.nn.LayerNorm(40),
                )
            )
            for _ in range(4)
        ]
    if spoiled:
        layers[2].input_projection.weight.data[3, 4] = torch.inf
    return torch.nn.Sequential(OrderedDict(encoder_blocks=torch.nn.Sequential(*layers)))


def failure():
    try:
        model()(torch.ones(2, 3))
    except RuntimeError as error:
        return error


def training():
    net = model(spoiled=True)
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    with tv.watch(net, optimizer) as watched:
        for _ in range(3):
            net(torch.ones(2, 40)).square().mean().backward()
            optimizer.step()
    return watched


@functools.cache
def every_kind():
    """Views by name."""
    noise = np.random.default_rng(0).normal(size=(4, 120, 200)).astype(np.float32)
    broken = noise.copy()
    broken[2, 100, 150], broken[3, 7, 9] = np.nan, np.inf
    batch = torch.from_numpy(noise[0, :8, :40])
    graph = torch.fx.symbolic_trace(model())
    objects = {
        "scalar": torch.ones((), requires_grad=True) * 2,
        "digits": noise[0, :4, :12],
        "strings": np.array([MARKUP, "$x$"]),
        "heat map": broken,
        "image": np.uint8(noise[:3].transpose(1, 2, 0) * 40 + 128),
        "model": model(spoiled=True),
        "dict": {MARKUP: broken, "small": noise[0, 0, :3]},
        "two tensors": tv.compare(broken, noise * 1.001),
        "two models": tv.compare(model(spoiled=True), model()),
        "graph": tv.to_python(graph),
        "two graphs": tv.compare(graph, torch.fx.symbolic_trace(model()[0][:3])),
        "probe": tv.probe(model(spoiled=True), batch),
        "record": tv.record(model(), batch),
        "two runs": tv.compare(tv.record(model(spoiled=True), batch), tv.record(model(), batch)),
        "exception": failure(),
        "training": training(),
    }
    return {name: tv.view(obj) for name, obj in objects.items()}
