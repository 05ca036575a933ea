"""An exception's display gives the shapes that clash, and the layer that made each."""

import jax.numpy as jnp
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .test_errors import rows, shown


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.ff = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 6))
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x + self.ff(x)


def test_a_residual_names_both_sides_and_the_line_that_probes_it(tmp_path):
    model, batch = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), Residual()), torch.ones(2, 5, 4)
    script = tmp_path / "script.py"
    script.write_text("loss = model(batch).sum()\n")
    variables = {"model": model, "batch": batch, "tv": tv}
    lines = rows(shown(lambda: exec(compile(script.read_text(), script, "exec"), variables)))
    assert lines[2:5] == [
        "x (2, 5, 8) from layer 0 (Linear), through ReLU",
        "self.ff(x) 6 on axis 2 from layer 2.ff.2 (Linear)",
        "A traceback does not hold self.ff(x): to see it, probe the call.",
    ]
    assert model[2].calls == 1
    assert lines[5] == "tv.probe(model, batch)"
    assert "float32{2,5,6}" in str(eval(lines[5], variables))


class Net(nn.Module):
    def __init__(self, flip=False):
        super().__init__()
        self.conv, self.other, self.fc = nn.Conv2d(1, 3, 3), nn.Conv2d(1, 3, 3), nn.Linear(50, 2)
        self.flip = flip

    def forward(self, image):
        x = torch.relu(self.conv(image))
        x = x.flatten(1)
        return self.fc(x)


def test_an_input_is_followed_back_through_the_callers_lines():
    lines = rows(shown(Net(), torch.ones(1, 1, 6, 6)))
    assert lines[2:4] == [
        "input (1, 48) from conv (Conv2d), through relu, flatten",
        "self.weight (2, 50)",
    ]
    assert not any("probe" in line for line in lines)


class Reshaping(Net):
    def forward(self, image):
        x = self.conv(image)
        x = x.view(x.size(0), -1)
        if self.flip:
            return self.fc(x)
        return x > image


@pytest.mark.parametrize(("flip", "name"), [(True, "input"), (False, "x")])
def test_a_size_does_not_hide_the_maker_and_a_comparison_has_operands(flip, name):
    lines = rows(shown(Reshaping(flip), torch.ones(1, 1, 6, 6)))
    assert f"{name} (1, 48) from conv (Conv2d), through view" in lines


class Branching(Net):
    def forward(self, image):
        x = self.conv(image)
        if self.flip:
            x = self.other(image)
        return self.fc(x)


class Looping(Net):
    def forward(self, image):
        x = self.conv(image)
        for _ in range(2):
            y = x @ torch.ones(4, 4)
            x = self.other(image)[..., :2]
        return y


@pytest.mark.parametrize("model", [Branching(flip=True), Looping()])
def test_no_layer_is_named_where_the_source_does_not_say_which(model):
    assert "from conv" not in repr(shown(model, torch.ones(1, 1, 6, 6)))


def test_jax_gives_the_whole_shape_in_its_message():
    def add(x):
        return x + x.T

    lines = rows(shown(add, jnp.ones((2, 3))))
    assert {"x (2, 3)", "x.T (3, 2)"} <= set(lines)


def test_an_error_with_no_tensor_operand_has_no_table():
    def divide(x):
        return x.shape[0] / (len(x) - 2)

    assert "The operands" not in repr(shown(divide, torch.ones(2)))
