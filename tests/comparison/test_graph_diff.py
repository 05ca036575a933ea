"""`tv.compare` of two graphs counts the statements that differ, whatever they are called."""

import random
from collections import OrderedDict

import jax
import jax.numpy as jnp
import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import jupyter_tensorview as tv
from jupyter_tensorview.comparison.graphs.alignment import _longest_common
from tests.extension.payloads import content_of

X = torch.ones(2, 4)
CAPTURES = {
    "export": lambda model: torch.export.export(model, (X,), strict=False),
    "fx": torch.fx.symbolic_trace,
    "trace": lambda model: torch.jit.trace(model, X),
    "script": torch.jit.script,
}


@pytest.fixture(params=CAPTURES)
def capture(request):
    return CAPTURES[request.param]


def network(layers=4, odd=nn.ReLU, prefix="layer"):
    torch.manual_seed(0)
    blocks = (
        nn.Sequential(nn.Linear(4, 4), (odd if at == 2 else nn.ReLU)()) for at in range(layers)
    )
    return nn.Sequential(OrderedDict((f"{prefix}{at}", each) for at, each in enumerate(blocks)))


def test_renaming_is_no_change(capture):
    diff = tv.compare(capture(network(prefix="block")), capture(network()))
    assert diff and diff.mismatched == 0 and "8 weights unchanged" in repr(diff)


def test_one_changed_op_among_like_layers(capture):
    diff = tv.compare(capture(network(odd=nn.Tanh)), capture(network()))
    assert not diff and diff.mismatched == 1
    assert ", in layer2" in repr(diff).split("\n")[0] and "unchanged statements" in repr(diff)


def test_an_added_layer(capture):
    diff = tv.compare(capture(network(5)), capture(network()))
    assert diff.mismatched == 2 and "2 weights added" in repr(diff)


def test_changed_weights_are_counted(capture):
    tuned = network(prefix="block")
    tuned[1][0].weight.data[0, 0] += 1
    diff = tv.compare(capture(tuned), capture(network()))
    assert not diff and diff.mismatched == 0
    assert "1 of 8 weights changed" in repr(diff)
    assert "block1.0.weight  1 of 16 values, by up to 1 (was layer1.0.weight)" in repr(diff)
    assert content_of(diff)["blocks"][-1]["blocks"][0]["type"] == "rows"


@pytest.mark.parametrize("capture", [torch.jit.script, torch.fx.symbolic_trace])
def test_two_modules_count_statements_and_give_the_largest_change(capture):
    tuned = network()
    tuned[1][0].weight.data[0, :3] += torch.tensor([1, 2, 1])
    diff, plain = tv.compare(capture(tuned), capture(network())), tv.compare(tuned, network())
    assert not diff and diff.mismatched == 0 and plain.mismatched == 3
    assert (diff.max_abs_error, diff.worst_index) == (plain.max_abs_error, plain.worst_index)


def test_layers_that_change_places(capture):
    class Two(nn.Module):
        def __init__(self, swapped):
            super().__init__()
            torch.manual_seed(0)
            self.a, self.b, self.swapped = nn.Linear(4, 4), nn.Linear(4, 4), swapped

        __constants__ = ("swapped",)

        def forward(self, x):
            return self.a(self.b(x)) if self.swapped else self.b(self.a(x))

    assert not tv.compare(capture(Two(True)), capture(Two(False)))


def moved(x, y):
    second = y.cos()
    return x.sin() - second


def written_after(x, y):
    z = x.sin()
    x.add_(1)
    return z - y.cos()


def written_before(x, y):
    x.add_(1)
    return x.sin() - y.cos()


@pytest.mark.parametrize(
    ("actual", "mismatched"),
    [
        (lambda a, b: a.sin() - b.cos(), 0),
        (moved, 0),
        (lambda x, y: y.cos() - x.sin(), 1),
        (lambda x, y: x.sin() - x.cos(), 1),
        (lambda x, y: x.sin().abs() - y.cos(), 1),
        (lambda x, y: x.sin() + y.cos(), 1),
    ],
)
def test_dataflow_counts_and_order_does_not(actual, mismatched):
    def trace(function):
        return make_fx(function)(torch.ones(2), torch.ones(2))

    assert tv.compare(trace(actual), trace(lambda x, y: x.sin() - y.cos())).mismatched == mismatched


def test_order_counts_around_a_write():
    assert not tv.compare(*map(torch.fx.symbolic_trace, (written_after, written_before)))


@pytest.mark.jax_graphs
def test_a_constant_an_input_type_and_a_loop_body():
    def traced(table=(1.0, 2.0), size=2, step=jnp.sin):
        def function(x):
            return jax.lax.fori_loop(0, 3, lambda _, y: step(y), x[0] * jnp.array(table))

        return jax.make_jaxpr(function)(jnp.ones(size))

    changes = [{}, {"table": (1.0, 3.0)}, {"size": 3}, {"step": jnp.cos}]
    assert [tv.compare(traced(**each), traced()).mismatched for each in changes] == [0, 1, 1, 1]


def test_the_common_subsequence_is_a_longest_one():
    generator = random.Random(0)
    for _ in range(200):
        ours, theirs = (generator.choices("abc", k=generator.randrange(12)) for _ in range(2))
        lengths = [0] * (len(theirs) + 1)
        for letter in ours:
            above = lengths[:]
            for at, other in enumerate(theirs):
                lengths[at + 1] = (
                    above[at] + 1 if letter == other else max(lengths[at], above[at + 1])
                )
        pairs = _longest_common(ours, theirs)
        assert len(pairs) == lengths[-1] and all(ours[a] == theirs[b] for a, b in pairs)


def test_a_change_across_many_modules_is_named_by_their_parent():
    def model(*more):
        return CAPTURES["export"](nn.Sequential(OrderedDict(body=network(), **dict(more))))

    diff = tv.compare(model(("extra", network(odd=nn.Tanh))), model())
    assert " differ, in extra · " in repr(diff).split("\n")[0]
