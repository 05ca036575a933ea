"""FLOPs equal a count by hand, torch's own counter and XLA's, however the model is run."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import jupyter_tensorview as tv

MODES = [torch.enable_grad, torch.no_grad, torch.inference_mode]
BATCH, LENGTH, WIDTH, HIDDEN = 2, 5, 16, 24
TOKENS = BATCH * LENGTH
ATTENTION = 2 * 2 * BATCH * LENGTH * LENGTH * WIDTH
ENCODER_LAYER = 2 * TOKENS * (4 * WIDTH * WIDTH + 2 * WIDTH * HIDDEN) + ATTENTION


def flops(function, *args, **kwargs):
    result = tv.probe(function, *args, **kwargs)
    assert result.error is None and result.layers[""].uncounted == ()
    return result.layers[""].flops


def cnn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, groups=4),
        nn.ConvTranspose2d(8, 2, 2, stride=2),
        nn.Flatten(),
        nn.Linear(32, 5),
    )


#: Twice the places where a filter is applied, times the weights.
CNN = {"0": 2 * 16 * 216, "2": 2 * 4 * 144, "3": 2 * 4 * 64, "5": 2 * 160}


@pytest.mark.parametrize("mode", MODES)
def test_each_layer_of_a_cnn(mode):
    model = cnn()
    with mode():
        layers = tv.probe(model, torch.ones(1, 3, 8, 8)).layers
    assert {path: each.flops for path, each in layers.items() if path and each.flops} == CNN
    assert layers[""].flops == sum(CNN.values())


def test_the_backward_pass_costs_a_forward_one_for_each_gradient():
    model = cnn()
    layers = tv.probe(lambda x: model(x).sum(), torch.ones(1, 3, 8, 8), backward=True).layers
    # The input of the first layer needs no gradient.
    assert [layers[path].flops / CNN[path] for path in CNN] == [2, 3, 3, 3]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("training", [True, False])
def test_a_transformer_layer_whichever_kernels_run(mode, training):
    layer = nn.TransformerEncoderLayer(WIDTH, 4, HIDDEN, 0.0, batch_first=True).train(training)
    x = torch.ones(BATCH, LENGTH, WIDTH)
    with mode():
        assert flops(layer, x) == ENCODER_LAYER
        attention = flops(layer.self_attn, x, x, x)
    assert attention == 2 * TOKENS * 4 * WIDTH * WIDTH + ATTENTION


def test_fused_attention_counts_as_eager_attention_does_under_torchs_counter():
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True).sum()

    given = [torch.ones(BATCH, 4, LENGTH, WIDTH // 4, requires_grad=True) for _ in range(3)]
    with sdpa_kernel(SDPBackend.MATH):
        with FlopCounterMode(display=False) as counter:
            attend(*given).backward()
        assert flops(attend, *given, backward=True) == counter.get_total_flops() == 3 * ATTENTION
    assert flops(attend, *given) == ATTENTION
    # The fused backward pass computes the scores again.
    assert flops(attend, *given, backward=True) == 3.5 * ATTENTION


@pytest.mark.parametrize("mode", MODES)
def test_a_recurrent_layer_and_an_einsum(mode):
    x, lstm = torch.ones(LENGTH, BATCH, 3), nn.LSTM(3, 4)
    with mode():
        assert flops(lstm, x) == 2 * TOKENS * 16 * (3 + 4)
        assert flops(torch.einsum, "lbd,mbd->blm", x, x) == 2 * BATCH * LENGTH * LENGTH * 3


def test_a_heavy_op_with_no_formula_is_named():
    result = tv.probe(lambda x: torch.fft.rfft(x @ x).abs(), torch.ones(4, 4))
    assert (result.layers[""].flops, result.layers[""].uncounted) == (128, ("_fft_r2c",))
    for shown in (str(result), str(result.layers)):
        assert "≥ 128 FLOPs" in shown and "FLOPs are not counted: _fft_r2c" in shown


@pytest.mark.jax_graphs
def test_jax_agrees_with_xla_and_counts_loops_and_gradients():
    def convolve(image, kernel):
        return jax.lax.conv(image, kernel, (1, 1), "VALID")

    given = jnp.ones((2, 3, 8, 8)), jnp.ones((4, 3, 3, 3))
    assert flops(convolve, *given) == jax.jit(convolve).lower(*given).cost_analysis()["flops"]

    def layers(weights, x):
        return jax.lax.scan(lambda x, w: (jnp.einsum("bi,io->bo", x, w), None), x, weights)[0].sum()

    given = jnp.ones((3, 4, 4)), jnp.ones((2, 4))
    assert (flops(layers, *given), flops(layers, *given, backward=True)) == (192, 3 * 192)
    x = jnp.ones((BATCH, LENGTH, 4, WIDTH // 4))
    assert flops(jax.nn.dot_product_attention, x, x, x) == ATTENTION
    assert tv.probe(jnp.linalg.svd, jnp.eye(3)).layers[""].uncounted


def test_onnx():
    shapes = {"kernel": (4, 3, 3, 3), "dense": (5, 144), "last": (5, 7)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "kernel"], ["image"]),
            helper.make_node("Flatten", ["image"], ["flat"]),
            helper.make_node("Gemm", ["flat", "dense"], ["hidden"], transB=1),
            helper.make_node("MatMul", ["hidden", "last"], ["y"]),
        ],
        "cnn",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, (2, 3, 8, 8))],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, (2, 7))],
        [numpy_helper.from_array(np.ones(s, "float32"), name) for name, s in shapes.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    whole = tv.probe(model, np.ones((2, 3, 8, 8), "float32")).layers[""]
    assert whole.flops == 2 * 2 * (36 * 108 + 720 + 35)
    assert whole.parameters == 108 + 720 + 35
