"""FLOPs equal a count by hand, torch's own counter and XLA's, however the model is run."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper, numpy_helper
from onnx.defs import onnx_opset_version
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


def counted_by_torch(function, *args):
    with FlopCounterMode(display=False) as counter:
        output = function(*args)
        if output.requires_grad:
            output.sum().backward()
    return counter.get_total_flops()


@pytest.mark.jax_graphs
@pytest.mark.parametrize(("stride", "padding"), [(1, 0), (1, 1), (2, 1)])
def test_a_grouped_convolution_costs_what_its_groups_do_one_by_one(stride, padding):
    def grouped(x, w):
        return F.conv2d(x, w, None, stride, padding, groups=4).sum()

    def one_by_one(x, w):
        pairs = zip(x.chunk(4, 1), w.chunk(4), strict=True)
        return torch.cat([F.conv2d(*pair, None, stride, padding) for pair in pairs], 1).sum()

    def in_jax(x, w):
        how = (stride,) * 2, [(padding,) * 2] * 2
        return jax.lax.conv_general_dilated(x, w, *how, feature_group_count=4).sum()

    given = [torch.ones(shape, requires_grad=True) for shape in ((2, 8, 9, 9), (12, 2, 3, 3))]
    expected = counted_by_torch(one_by_one, *given)
    assert flops(grouped, *given, backward=True) == expected
    assert flops(in_jax, *(jnp.ones(x.shape) for x in given), backward=True) == expected


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (torch.inner, [(3, 4), (5, 4)]),
        (torch.linalg.matmul, [(2, 3, 4), (4, 5)]),
        (partial(torch.einsum, "...i,...i->"), [(3, 4), (3, 4)]),
        (partial(torch.einsum, "...ij,jk"), [(2, 3, 4), (4, 5)]),
        (partial(torch.einsum, "bij,bjk->bik"), [(2, 3, 1), (2, 5, 4)]),
        (F.scaled_dot_product_attention, [(1, 1, 5, 8), (3, 2, 7, 8), (3, 2, 7, 4)]),
    ],
)
def test_an_op_that_inference_mode_leaves_whole_costs_what_its_parts_do(function, shapes):
    given = [*map(torch.ones, shapes)]
    expected = counted_by_torch(function, *given)
    with torch.inference_mode():
        assert flops(function, *given) == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "function", [torch.det, torch.cov, torch.pdist, torch.matrix_exp, torch.linalg.matrix_rank]
)
def test_heavy_work_is_never_0_in_silence(mode, function):
    with mode():
        whole = tv.probe(function, torch.eye(4)).layers[""]
    assert whole.flops or whole.uncounted


def test_a_ragged_batch_counts_its_own_tokens():
    batch = torch.nested.nested_tensor([torch.ones(2, 4), torch.ones(3, 4)], layout=torch.jagged)
    assert flops(nn.Linear(4, 6), batch) == 2 * 5 * 24


@pytest.mark.skipif(not hasattr(F, "grouped_mm"), reason="this torch has no grouped product")
def test_a_mixture_of_experts_counts_each_token_once():
    def mixed(tokens, experts):
        return F.grouped_mm(tokens, experts, offs=torch.tensor([8, 24], dtype=torch.int32)).sum()

    given = [torch.ones(shape, requires_grad=True) for shape in ((24, 16), (2, 16, 8))]
    assert flops(mixed, *given) == 2 * 24 * 16 * 8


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
    # An exporter gives a name such as the last to a weight that it has transposed.
    shapes = {"kernel": (4, 3, 3, 3), "dense": (5, 144), "val_7": (5, 7)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "kernel"], ["image"]),
            helper.make_node("Flatten", ["image"], ["flat"]),
            helper.make_node("Gemm", ["flat", "dense"], ["hidden"], transB=1),
            helper.make_node("MatMul", ["hidden", "val_7"], ["y"]),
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


def onnx_node(op, shapes, names=None, **attributes):
    """The probe of a model of one node, all of whose inputs are ones."""
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    ]
    node = helper.make_node(op, names or list(shapes), ["y"], **attributes)
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph([node], op, inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
    return flops(model, *(np.ones(shape, "float32") for shape in shapes.values()))


@pytest.mark.skipif(onnx_opset_version() < 23, reason="this onnx has no Attention")
def test_onnx_attention_lstm_and_einsum_count_as_torch_does_their_products():
    def attend(q, k, v):
        return (q @ k.repeat_interleave(2, 1).mT) @ v.repeat_interleave(2, 1)

    apart = {"q": (2, 4, 5, 8), "k": (2, 2, 7, 8), "v": (2, 2, 7, 3)}
    expected = counted_by_torch(attend, *map(torch.ones, apart.values()))
    assert onnx_node("Attention", apart) == expected
    joined = {name: (b, length, heads * n) for name, (b, heads, length, n) in apart.items()}
    assert onnx_node("Attention", joined, q_num_heads=4, kv_num_heads=2) == expected
    cached = {"q": apart["q"], "k": (2, 2, 5, 8), "v": (2, 2, 5, 3)}
    cached |= {"past_k": (2, 2, 2, 8), "past_v": (2, 2, 2, 3)}
    assert onnx_node("Attention", cached, ["q", "k", "v", "", "past_k", "past_v"]) == expected

    cell = nn.LSTMCell(3, 4).requires_grad_(False)
    step = counted_by_torch(lambda x: cell(x)[0], torch.ones(BATCH, 3))
    shapes = {"x": (LENGTH, BATCH, 3), "w": (2, 16, 3), "r": (2, 16, 4)}
    assert onnx_node("LSTM", shapes, hidden_size=4, direction="bidirectional") == 2 * LENGTH * step

    shapes, equation = {"a": (2, 3, 4, 5), "b": (2, 6, 5, 3)}, "...hqd,...kdh->...qk"
    expected = counted_by_torch(partial(torch.einsum, equation), *map(torch.ones, shapes.values()))
    assert onnx_node("Einsum", shapes, equation=equation) == expected
