"""`tv.view(exception)` names the module that raised, and the tensors that it met."""

import gc
import weakref

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv


def shown(function, *args):
    try:
        function(*args)
    except Exception as error:  # noqa: BLE001
        return tv.view(error)
    raise AssertionError("it did not raise")


def rows(view):
    return [" ".join(line.split()) for line in repr(view).split("\n")]


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fc = nn.Linear(width, 8)

    def forward(self, x):
        doubled = x * 2
        return self.fc(doubled)


def network():
    return nn.Sequential(nn.ModuleDict({"a": Block(8)}).a, nn.Sequential(Block(4)))


def test_the_module_its_line_and_the_tensors_of_both_frames():
    lines = rows(shown(network(), torch.ones(2, 8)))
    assert lines[0].startswith("RuntimeError in layer 1.0.fc (Linear): mat1 and mat2")
    for line in (
        "> return F.linear(input, self.weight, self.bias)",
        "self.weight (8, 4) float32 cpu",
        "input (2, 8) float32 cpu",
        "> return self.fc(doubled)",
        "doubled (2, 8) float32 cpu",
    ):
        assert line in lines


def test_devices_dtypes_and_tensors_inside_a_batch():
    def step(batch):
        return batch["<x>"] @ batch["y"]

    view = shown(step, {"<x>": torch.ones(2, 3, device="meta"), "y": np.ones(2, "int8")})
    assert {"batch['<x>'] (2, 3) float32 meta", "batch.y (2,) int8 cpu"} <= set(rows(view))
    assert "<x>" not in view._repr_html_()


def test_an_exception_that_was_raised_from_another():
    def wrapped(x):
        try:
            network()(x)
        except RuntimeError as error:
            raise ValueError("the step failed") from error

    headline = rows(shown(wrapped, torch.ones(2, 8)))[0]
    assert headline == "ValueError in layer 1.0.fc (Linear): the step failed"


def test_no_frame_is_kept_alive():
    x = torch.ones(2, 8)
    view, reference = shown(network(), x), weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None and "input (2, 8) float32 cpu" in rows(view)


def test_deep_recursion_is_bounded():
    def descend(x):
        return descend(x)

    lines = rows(shown(descend, np.ones(2)))
    assert len(lines) < 40 and any(line.endswith("frames left out") for line in lines)


@pytest.mark.jax_graphs
def test_a_flax_model():
    from flax import nnx

    layers = [nnx.Linear(3, 4, rngs=nnx.Rngs(0)) for _ in range(2)]
    lines = rows(shown(nnx.Sequential(*layers), jnp.ones((2, 3))))
    assert lines[0].startswith("TypeError in layers.1 (Linear): dot_general")


def test_an_exception_that_was_never_raised():
    assert rows(tv.view(KeyError("k")))[0] == "KeyError: 'k'"


def test_print_leaves_an_exception_to_python(capsys):
    tv.print(ValueError("plain"))
    assert capsys.readouterr().out == "plain\n"


def test_a_module_whose_arguments_do_not_fit():
    model = nn.Sequential(nn.ReLU(), nn.Bilinear(2, 2, 2))
    assert rows(shown(model, torch.ones(2)))[0].startswith("TypeError in layer 1 (Bilinear):")


def test_a_long_statement_keeps_its_rows():
    def convolve(x):
        return torch.conv1d(
            x,  # a comment
            x,
            None,
            1,
            0,
            1,
        )

    text = repr(shown(convolve, torch.ones(2)))
    assert "  > return torch.conv1d(\n  >     x,  # a comment\n  >     x,\n  >     None,\n" in text


def test_a_long_message_keeps_its_cause_at_the_end():
    error = RuntimeError("in a worker\n" + "\ta frame\n" * 40 + "the cause")
    lines = repr(tv.view(error)).split("\n")
    assert len(lines) < 20 and {"    a frame", "…", "the cause"} <= set(lines)
