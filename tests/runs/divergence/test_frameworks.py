"""One model in torch, ONNX and jax."""

import functools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .ports import IDS, WHERE, Port, gpt2

IMAGES = torch.randn(2, 3, 12, 10, generator=torch.Generator().manual_seed(2))


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.down = nn.Conv2d(8, 8, 3, stride=2, padding=1)
        self.hidden, self.square, self.head = (
            nn.Linear(240, 16),
            nn.Linear(16, 16),
            nn.Linear(16, 5),
        )

    def forward(self, x):
        x = self.norm(self.stem(x)).relu()
        x = self.down(x).relu().flatten(1)
        return self.head(self.square(self.hidden(x).tanh()).relu())


@functools.cache
def classifier():
    torch.manual_seed(0)
    model = Classifier().eval()
    model.norm.running_var.uniform_(0.1, 0.5)
    model.norm.running_mean.normal_(0, 0.2)
    model.norm.bias.data.normal_(0, 0.2)
    return model


def jax_weights(bug=None):
    """Kernels as HWIO and matrices as (in, out), which is how flax has them."""
    orders = {4: (2, 3, 1, 0), 2: (1, 0), 1: (0,)}
    state = {k: v.numpy() for k, v in classifier().state_dict().items() if v.ndim}
    weights = {name: value.transpose(orders[value.ndim]) for name, value in state.items()}
    if bug == "transposed":
        weights["square.weight"] = weights["square.weight"].T
    if bug == "kernel":
        weights["down.weight"] = weights["down.weight"].transpose(1, 0, 2, 3)
    if bug == "swapped":
        weights["stem.bias"], weights["down.bias"] = weights["down.bias"], weights["stem.bias"]
    return jax.tree.map(jnp.asarray, weights)


def jax_classifier(weights, x, bug=None):
    def conv(name, x, stride, padding):
        with jax.named_scope(name):
            kernel, layout = weights[f"{name}.weight"], ("NHWC", "HWIO", "NHWC")
            y = jax.lax.conv_general_dilated(x, kernel, stride, padding, dimension_numbers=layout)
            return y + weights[f"{name}.bias"]

    def dense(name, x):
        with jax.named_scope(name):
            return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = conv("stem", x, (1, 1), "SAME")
    with jax.named_scope("norm"):
        mean, variance = weights["norm.running_mean"], weights["norm.running_var"]
        if bug == "statistics":
            mean, variance = x.min((0, 1, 2)), x.var((0, 1, 2))
        scale = jax.lax.rsqrt(variance + (1e-3 if bug == "eps" else 1e-5))
        x = (x - mean) * scale * weights["norm.weight"]
        x = x + weights["norm.bias"]
    x = conv("down", jax.nn.relu(x), (2, 2), "SAME" if bug == "padding" else [(1, 1), (1, 1)])
    with jax.named_scope("flatten"):
        x = jax.nn.relu(x)
        x = (x if bug == "flatten" else x.transpose(0, 3, 1, 2)).reshape(len(x), -1)
    return dense("head", jax.nn.relu(dense("square", jnp.tanh(dense("hidden", x)))))


def against_torch(bug, dtype=jnp.float32):
    weights, images = jax.tree.map(
        lambda x: jnp.asarray(x, dtype), (jax_weights(bug), IMAGES.permute(0, 2, 3, 1).numpy())
    )
    return tv.compare(
        tv.record(jax_classifier, weights, images, bug), tv.record(classifier(), IMAGES)
    )


@pytest.mark.jax_graphs
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_channels_last_in_jax_agrees_with_channels_first_in_torch(dtype):
    assert against_torch(None, dtype)


@pytest.mark.jax_graphs
@pytest.mark.parametrize(
    ("bug", "module", "said"),
    [
        ("eps", "norm", "its input"),
        ("padding", "down", "its input"),
        ("flatten", "flatten", "in a different order"),
        ("transposed", "square", "square.weight is transposed"),
        ("kernel", "down", "down.weight is transposed"),
        ("statistics", "norm", "against batch_norm"),
        ("swapped", "stem", "is swapped: it holds the values of the expected weight down.bias"),
    ],
)
def test_the_usual_mistakes_of_a_port_to_jax(bug, module, said):
    result = against_torch(bug)
    assert result.first_divergence.module == module
    assert said in str(result)


@pytest.mark.jax_graphs
def test_gradients_in_jax_agree_with_those_in_torch():
    images = jnp.asarray(IMAGES.permute(0, 2, 3, 1).numpy())
    model = classifier()
    ours = tv.record(lambda w: (jax_classifier(w, images) ** 2).sum(), jax_weights(), backward=True)
    theirs = tv.record(lambda x: model(x).square().sum(), IMAGES, backward=True)
    result = tv.compare(ours, theirs)
    assert result and "the gradients are 0.0000" in str(result)


def to_onnx(model, x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.onnx.export(model, (x,), dynamo=True, verbose=False).model_proto


def test_an_export_with_its_batch_norm_folded_agrees():
    exported = tv.record(to_onnx(classifier(), IMAGES), IMAGES.numpy())
    assert tv.compare(exported, tv.record(classifier(), IMAGES))
    assert tv.compare(tv.record(classifier(), IMAGES), exported)
    assert isinstance(exported["output"], np.ndarray)


@pytest.mark.parametrize("bug", [None, "gelu"])
def test_a_port_that_is_exported_to_onnx(bug):
    reference = gpt2()
    exported = to_onnx(Port(reference, bug).eval(), IDS)
    result = tv.compare(tv.record(exported, IDS.numpy()), tv.record(reference, IDS))
    assert result.first_divergence.module.startswith(WHERE[bug]) if bug else result
