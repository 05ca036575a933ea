"""tv.check.compiled. Faults are planted in a backend that is quick."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import onnx.parser
import onnxruntime
import pytest
import torch
from functorch.compile import make_boxed_func
from torch import nn
from torch._dynamo import eval_frame
from torch._dynamo.backends.common import aot_autograd

import jupyter_tensorview as tv

aten = torch.ops.aten
pytestmark = pytest.mark.filterwarnings("ignore")
places = pytest.mark.needs(torch="2.13")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Activation(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Block(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.up, self.act, self.down = nn.Linear(8, 16), Activation(function), nn.Linear(16, 8)

    def forward(self, x):
        return x + self.down(self.act(self.up(x)))


def checked(function, backend, **how):
    """`function` is the module ``1.act``."""
    torch.manual_seed(0)
    model = nn.Sequential(Block(torch.relu), Block(function), Block(torch.relu))
    compiled = torch.compile(model.requires_grad_(False), backend=backend)
    return tv.check.compiled(compiled, torch.randn(16, 8), **how)


def rewriting(forward=None, backward=None):
    """A backend that calls a function on each node of its graphs."""

    def compiler(rewrite):
        def compile_graph(module, _):
            for node in module.graph.nodes if rewrite else ():
                rewrite(node)
            module.recompile()
            return make_boxed_func(module.forward)

        return compile_graph

    return aot_autograd(fw_compiler=compiler(forward), bw_compiler=compiler(backward))


def tanh_gelu(node):
    if node.target is aten.gelu.default:
        node.kwargs = {"approximate": "tanh"}


def false_fusion(node):
    inner = node.args[0] if node.target is aten.log1p.default else None
    if inner and inner.target is aten.exp.default and len(inner.users) == 1:
        node.target, node.args = aten.clone.default, inner.args


def after_a_break(x):
    torch._dynamo.graph_break()
    return nn.functional.gelu(x)


def another_branch(x):
    return x * torch.sigmoid(1.702 * x) if torch.compiler.is_compiling() else nn.functional.gelu(x)


def reproduce(result, **names):
    code = re.sub(r"(?m)^  ", "", str(result).partition("code that reproduces it\n")[2])
    with pytest.raises(AssertionError, match=r"not close|Not equal"):
        exec(code, names)


@places
@pytest.mark.parametrize(
    ("function", "rewrite", "ops"),
    [
        (nn.functional.gelu, tanh_gelu, "gelu"),
        (lambda x: x.exp().log1p(), false_fusion, "exp + log1p"),
        (after_a_break, tanh_gelu, "gelu"),
    ],
)
def test_a_fault_is_placed_and_reproduced(function, rewrite, ops):
    result = checked(function, rewriting(rewrite))
    assert not result and f"The fault is in {ops} in layer 1.act" in str(result)
    assert (result.culprit.module, result.culprit.op) == ("1.act", ops.split()[-1])
    assert int(re.search(r"(\d+) compiles", str(result))[1]) <= 12
    reproduce(result, your_backend=rewriting(rewrite))


@places
def test_a_fault_of_tracing():
    result = checked(another_branch, "eager")
    assert "Tracing goes wrong at mul" in str(result) and result.culprit.module == "1.act"


@places
def test_a_fault_in_the_backward_pass_alone():
    def wrong(node):
        if node.target is aten.tanh_backward.default:
            node.target = aten.sigmoid_backward.default

    model = Block(torch.tanh)
    compiled = torch.compile(model, backend=rewriting(backward=wrong))
    result = tv.check.compiled(lambda x: compiled(x).sum().backward(), torch.randn(4, 8))
    assert result.culprit.op == "tanh" and "up." in str(result)
    assert model.up.weight.grad is None
    reproduce(result, your_backend=rewriting(backward=wrong))


def test_a_write_that_only_compiled_code_makes_is_found_and_undone():
    def scribbling(module, _):
        return lambda x: (module(x), x.data.zero_())[0]

    x = torch.ones(3)
    result = tv.check.compiled(torch.compile(lambda x: x.sin(), backend=scribbling), x)
    assert str(result).startswith("fail: compiled, x is") and x.tolist() == [1, 1, 1]


def test_the_running_statistics_of_batch_norm_are_results():
    def forgetful(module, _):
        for node in module.graph.find_nodes(op="call_function", target=nn.functional.batch_norm):
            node.args = node.args[0], None, None, *node.args[3:]
        module.recompile()
        return module

    model, x = nn.Sequential(nn.BatchNorm1d(8)), torch.randn(4, 8)
    assert tv.check.compiled(torch.compile(model, backend="aot_eager"), x)
    assert "running_" in str(tv.check.compiled(torch.compile(model, backend=forgetful), x))


def test_a_healthy_backend_passes_and_rtol_is_respected():
    assert checked(nn.functional.gelu, rewriting())
    assert checked(nn.functional.gelu, rewriting(tanh_gelu), rtol=1e-2)


def test_what_is_not_compiled_is_incomplete():
    result = tv.check.compiled(nn.Tanh(), torch.ones(3))
    assert not result and "nothing was compiled" in str(result)


def test_a_release_without_the_private_calls_still_judges(monkeypatch):
    monkeypatch.delattr(eval_frame, "_create_wrapped_callback", raising=False)
    result = checked(lambda x: x.exp().log1p(), rewriting(false_fusion))
    assert str(result).startswith("fail: ") and "placing is unavailable" in str(result)


def jax_model(x, middle):
    w = jnp.asarray(np.random.default_rng(0).normal(size=(8, 8)), jnp.float32)
    with jax.named_scope("quantize"):
        x = middle(jnp.tanh(x @ w))
    return jax.nn.softmax(x @ w / 8)


@pytest.mark.jax_graphs
def test_a_jitted_function_passes_and_a_plain_one_is_incomplete():
    assert tv.check.compiled(jax.jit(jax_model, static_argnums=1), jnp.eye(8), jax.nn.gelu)
    assert "nothing was compiled" in str(tv.check.compiled(jax_model, jnp.eye(8), jnp.sin))


def session(middle):
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[8] x) => (float[8] y) <int32 one = {{1}}, int32 k = {{100}}>
        {{ a = Abs(x) b = Cast<to=6>(a) c = Add(b, one) {middle}
           f = Cast<to=1>(e) y = Add(f, x) }}"""
    return onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())


def test_onnxruntime():
    x = np.linspace(-9, 9, 8, dtype="f")
    assert tv.check.compiled(session("d = Div(k, c) e = Mul(d, k)"), x)
    # Its optimizer makes k / c of (1 / c) * k, for integers too.
    result = tv.check.compiled(session("d = Div(one, c) e = Mul(d, k)"), x=x)
    assert "The fault is in Div + Mul" in str(result)
    reproduce(result)
