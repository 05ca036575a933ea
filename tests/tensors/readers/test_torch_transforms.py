"""Looking at a tensor inside a transform, a trace or a mode shows its values and leaves no mark."""

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import jupyter_tensorview as tv

X = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
CAPTURED = [torch.arange(2000.0).bfloat16(), torch.nn.Parameter(X.clone()), X.to_sparse()]

TRANSFORMS = {
    "grad": lambda f: func.grad(f)(X),
    "vjp": lambda f: func.vjp(f, X),
    "jvp": lambda f: func.jvp(f, (X,), (X,)),
    "vmap": lambda f: func.vmap(f, in_dims=1)(X),
    "functionalize": lambda f: func.functionalize(f)(X),
    "vmap_of_grad": lambda f: func.vmap(func.grad(f))(X),
}


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


TRACERS = {
    "make_fx": lambda f: make_fx(f)(X).code,
    "make_fx_symbolic": lambda f: make_fx(f, tracing_mode="symbolic")(X).code,
    "make_fx_pre_dispatch": lambda f: make_fx(f, pre_dispatch=True)(X).code,
    "export": lambda f: torch.export.export(Calling(f), (X,), strict=False).graph_module.code,
    "aot": lambda f: (
        torch._functorch.aot_autograd.aot_export_module(
            Calling(lambda x: (f(x),)), (X,), trace_joint=False
        )[0].code
    ),
    "jit": lambda f: [
        node.kind() for node in torch.jit.trace(f, X, check_trace=False).graph.nodes()
    ],
}


def look(tensor):
    view = tv.view(tensor, trailer="full")
    view._repr_mimebundle_()
    return str(view)


def seen_in(run, observe):
    seen = []
    run(lambda x: seen.append(observe(x)) or x.sum())
    return seen[0]


@pytest.mark.parametrize(
    "run", [*TRANSFORMS.values(), *TRACERS.values()], ids=[*TRANSFORMS, *TRACERS]
)
def test_a_captured_tensor_reads_as_it_does_outside(run):
    assert seen_in(run, lambda _: list(map(look, CAPTURED))) == list(map(look, CAPTURED))


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("grad", ["wrapped in GradTrackingTensor (grad, level 1)"]),
        ("jvp", ["wrapped in GradTrackingTensor (jvp, level 1)"]),
        ("functionalize", ["wrapped in FunctionalTensor (functionalize, level 1)"]),
        (
            "vmap",
            [
                "wrapped in BatchedTensor (vmap, level 1, batch axis 1)",
                "this is the whole batch; the function sees shape (2,)",
            ],
        ),
        (
            "vmap_of_grad",
            [
                "wrapped in GradTrackingTensor (grad, level 2)",
                "wrapped in BatchedTensor (vmap, level 1, batch axis 0)",
                "this is the whole batch; the function sees shape (3,)",
            ],
        ),
    ],
)
def test_a_wrapped_tensor_shows_its_values_and_wrappers(name, notes):
    text = seen_in(TRANSFORMS[name], lambda x: str(tv.view(x, trailer="off")))
    assert text.splitlines() == [*repr(X).splitlines(), *notes]


def test_a_functionalized_tensor_shows_writes_through_its_views():
    def written(x):
        y = x.clone()
        y[0].add_(10)
        return str(tv.view(y))

    assert "[11., 12., 13.]" in seen_in(TRANSFORMS["functionalize"], written)


@pytest.mark.parametrize(
    "run",
    [
        lambda f: func.grad(func.functionalize(f))(X),
        lambda f: func.vmap(func.functionalize(f))(X),
        lambda f: func.functionalize(func.vmap(f))(X),
        lambda f: make_fx(func.functionalize(f))(X)(X * 5),
    ],
)
def test_looking_at_a_stale_view_does_not_cut_it_from_the_outer_transform(run):
    def program(observe):
        def through_a_view(x):
            y = x.clone()
            first = y[0]
            y.mul_(10)
            observe(first)
            return first.sum()

        return through_a_view

    assert torch.equal(run(program(look)), run(program(id)))


@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_looking_records_nothing(trace):
    def program(observe):
        def run(x):
            y = x.sin()
            for tensor in (x, y, *CAPTURED):
                observe(tensor)
            return y.cos()

        return run

    assert trace(program(look)) == trace(program(id))


def test_symbolic_sizes_are_shown_and_not_guarded():
    seen = []
    graph = make_fx(lambda x: seen.append(look(x)) or x + 1, tracing_mode="symbolic")(X)
    assert "size=(s" in seen[0]
    assert graph.shape_env.guards == []


@pytest.mark.parametrize("base", [TorchDispatchMode, TorchFunctionMode])
def test_modes_see_nothing(base):
    calls = []

    class Spy(base):
        def record(self, function, types, args=(), kwargs=None):
            calls.append(function)
            return function(*args, **(kwargs or {}))

        __torch_dispatch__ = __torch_function__ = record

    expected = list(map(look, CAPTURED))
    with Spy(), torch.autocast("cpu"):
        assert list(map(look, CAPTURED)) == expected
        assert calls == []
        X + 1
    assert len(calls) == 1


def test_a_dual_tensor_can_be_read_by_a_modes_own_handler():
    seen = []

    class Logger(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append([look(dual), look(X)])
            return function(*args, **(kwargs or {}))

    with forward_ad.dual_level():
        dual = forward_ad.make_dual(X.clone(), X * 2)
        expected = [look(dual), look(X)]
        with Logger():
            X + 1
    assert "tangent" in expected[0]
    assert seen == [expected]


def test_a_default_device_does_not_matter():
    expected = list(map(look, CAPTURED))
    with torch.device("meta"):
        assert list(map(look, CAPTURED)) == expected
