"""Faults planted in torch programs are named with their op, module and line."""

import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .lines import headline, named, source

NAN, INF = float("nan"), float("inf")


class Norm(nn.Module):
    def __init__(self, shift):
        super().__init__()
        self.shift = shift

    def forward(self, x):
        return x * torch.rsqrt(x.mean(-1, keepdim=True) + self.shift)


class Stack(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def test_the_headline_names_the_op_and_the_reason():
    result = tv.probe(Stack(Norm(1), Stack(Norm(-9)), Norm(1)), torch.ones(2, 9, 4))
    place = source(Norm, "rsqrt")
    assert named(result.first_nan) == ("rsqrt", "layers.1.layers.0", place)
    assert headline(result) == (
        f"First NaN: rsqrt in layers.1.layers.0 (Norm), "
        f"called at test_faults.py:{place.rpartition(':')[2]}; "
        "its input has 18 negative values, the first at [0, 0, 0]"
    )
    assert result.first_inf is None and result.error is None


@pytest.mark.parametrize(
    ("function", "flaw", "op", "reason"),
    [
        (lambda x: (x - 2).log(), "nan", "log", "2 negative values, the first at [0]"),
        (lambda x: x.log(), "inf", "log", "its input has 1 zero, which gives 1 -inf, at [0]"),
        (lambda x: x / x, "nan", "div", "0 / 0: its divisor has 1 zero"),
        (lambda x: (x + 1) / x, "inf", "div", "its divisor has 1 zero"),
        (lambda x: x.acos(), "nan", "acos", "runs from 0 to 3"),
        (lambda x: (x - 1) ** 0.5, "nan", "pow", "1 negative value, at [0]"),
        (lambda x: (x.half() * 4).exp(), "inf", "exp", "float16 overflows past 65504"),
        (lambda x: (x * 3e4).half(), "inf", "_to_copy", "its input reaches 90000"),
        (lambda x: (x.bfloat16() * 40).exp(), "inf", "exp", "bfloat16 overflows"),
        (lambda x: x[:0].mean(), "nan", "mean", "its input is empty"),
        (lambda x: x * NAN, "nan", "mul", "it was written as a literal"),
        (
            lambda x: x + torch.tensor([1, 2, 3, NAN]),
            "nan",
            "tensor",
            "it was in the given data",
        ),
        (lambda x: (x * 1j) / 0, "nan", "div", "4 NaN"),
    ],
)
def test_each_way_to_make_one(function, flaw, op, reason):
    result = tv.probe(function, torch.arange(4.0))
    assert getattr(result, f"first_{flaw}").op == op
    assert reason in str(result)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_fully_masked_row(mode):
    def attend(scores, keep):
        masked = scores.masked_fill(~keep, -INF)
        return masked.softmax(-1) @ torch.ones(3, 2)

    keep = torch.ones(3, 3, dtype=torch.bool).tril(-1)
    with mode():
        result = tv.probe(attend, torch.ones(3, 3), keep=keep)
    assert named(result.first_nan) == ("softmax", "", source(attend, "softmax"))
    assert named(result.first_inf) == ("masked_fill", "", source(attend, "masked_fill"))
    assert "a whole row of its input is masked with -inf" in headline(result)


def test_an_overflow_is_found_behind_a_mask():
    def attend(scores):
        masked = scores.masked_fill(torch.eye(2, dtype=torch.bool), -INF)
        weights = masked.exp()
        return weights / weights.sum()

    result = tv.probe(attend, torch.full((2, 2), 100.0))
    assert (result.first_inf.op, result.first_nan.op) == ("exp", "div")
    assert "The NaN above is made from it." in str(result)


def test_an_overflow_under_autocast():
    model = Stack(nn.Linear(4, 4), nn.LayerNorm(4))
    nn.init.constant_(model.layers[0].weight, 300)
    with torch.autocast("cpu", torch.float16):
        result = tv.probe(model, torch.full((2, 4), 300.0))
    assert named(result.first_inf)[:2] == ("addmm", "layers.0")
    assert named(result.first_nan)[:2] == ("layer_norm", "layers.1")


def test_an_in_place_op_shows_its_input_from_before():
    def shrink(x):
        y = x - 2
        y[1:].sqrt_()
        return y.clone()

    result = tv.probe(shrink, torch.arange(4.0))
    assert named(result.first_nan) == ("sqrt_", "", source(shrink, "sqrt_"))
    assert "tensor([-1.,  0.,  1.])" in str(result)
    assert "It reaches the output." in str(result)


def test_a_later_write_does_not_change_the_snapshot():
    def hide(x):
        y = x.log()
        x.zero_()
        return y.nan_to_num_()

    result = tv.probe(hide, torch.tensor([-3.0, 1.0]))
    assert result.first_nan.op == "log"
    assert "tensor([-3.,  1.])" in str(result) and "tensor([nan, 0.])" in str(result)
    assert "It does not reach the output." in str(result)


def test_ops_that_write_to_lists_and_to_out():
    parts = [torch.ones(2), -torch.ones(2)]
    assert tv.probe(torch._foreach_sqrt_, parts).first_nan.op == "_foreach_sqrt_"
    stale = torch.full((2,), NAN)
    assert tv.probe(torch.log, -torch.ones(2), out=stale).first_nan.op == "log"


def test_a_nan_weight_is_blamed_and_not_the_op_that_reads_it():
    model = Stack(nn.Linear(3, 3), nn.Linear(3, 2))
    model.layers[1].weight.data[0, 2] = NAN
    result = tv.probe(model, torch.ones(1, 3))
    place = source(Stack, "layer(x)")
    assert named(result.first_nan) == ("weight layers.1.weight", "layers.1", place)
    assert headline(result).endswith("it has 1 NaN, at [0, 2]")


def test_a_nan_buffer():
    model = Stack(nn.BatchNorm1d(2)).eval()
    model.layers[0].running_var[1] = NAN
    assert tv.probe(model, torch.ones(3, 2)).first_nan.op == "buffer layers.0.running_var"


def test_an_argument_is_named_by_the_way_to_it():
    def total(batch, *, scale):
        return batch["x"][1].t().contiguous() * scale

    good, bad = torch.ones(2, 3), torch.tensor([[1, NAN], [1, INF]])
    result = tv.probe(total, {"x": [good, bad]}, scale=torch.ones(()))
    assert named(result.first_nan) == ("argument batch.x[1]", "", source(total, "return"))
    assert result.first_inf.op == "argument batch.x[1]"
    assert headline(result).endswith("1 NaN, at [0, 1]")
    assert tv.probe(total, {"x": [good, good]}, scale=bad[0, 1]).first_nan.op == "argument scale"
    assert tv.probe(lambda x: x, bad).first_nan.op == "argument x"


def test_a_captured_tensor_goes_by_its_variable():
    table = torch.tensor([NAN])
    assert tv.probe(lambda x: x + table, torch.ones(1)).first_nan.op == "constant table"


def test_a_write_through_numpy_is_not_blamed_on_the_next_op():
    def spoil(x):
        y = x + 1
        y.numpy()[0] = np.nan
        return y.exp()

    assert tv.probe(spoil, torch.ones(2)).first_nan.op == "constant"


def test_a_harmless_nan_does_not_hide_the_one_in_the_output():
    def both(x):
        safe = torch.where(x > 0, x.log(), 0)
        return (safe - 1).sqrt()

    result = tv.probe(both, torch.tensor([-1.0, 1.0]))
    assert result.first_nan.op == "log"
    assert "Later NaN: sqrt" in str(result)


def test_a_nan_is_followed_into_a_python_number():
    result = tv.probe(lambda x: {"loss": x.log().sum().item()}, -torch.ones(2))
    assert result.first_nan.op == "log" and "It reaches the output." in str(result)


def test_only_the_branch_that_runs_is_recorded():
    def branch(x):
        return x.log() if x.sum() < 0 else x.exp()

    assert tv.probe(branch, -torch.ones(2)).first_nan.op == "log"
    assert "torch.log" not in str(tv.probe(branch, torch.ones(2)))


def test_layers_that_are_called_one_by_one_are_told_apart():
    class Holder:
        def __init__(self):
            self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)

    holder, stack = Holder(), nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))

    def in_turn(x):
        return stack[1](stack[0](x))

    def paths(function):
        return list(tv.probe(function, torch.ones(2)).layers)[1:]

    assert paths(lambda x: in_turn(x)) == ["0", "1"]
    assert paths(lambda x: holder.second(holder.first(x))) == ["holder.first", "holder.second"]
    assert paths(lambda x: nn.Linear(2, 2)(nn.Linear(2, 2)(x))) == ["Linear", "Linear_1"]


def test_modules_keep_their_paths_however_they_are_reached():
    model, x = Stack(nn.Identity(), Norm(-9)), torch.ones(2)
    hidden = iter([model])
    for function in (model, model.forward, lambda x: model(x), lambda x: next(hidden)(x)):
        assert tv.probe(function, x).first_nan.module == "layers.1"
    assert tv.probe(lambda net, x: net.layers[1](x), model, x).first_nan.module == "layers.1"
    other = Stack(Norm(1))
    assert tv.probe(lambda x: model(other(x)), x).first_nan.module == "model.layers.1"


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
def test_inside_transforms():
    assert tv.probe(torch.func.jacfwd(torch.sqrt), torch.zeros(1)).first_inf.op == "div"
    assert tv.probe(torch.vmap(torch.log), -torch.ones(2, 2)).first_nan.op == "log"


def test_a_shape_mismatch_shows_the_program_so_far():
    model = Stack(nn.Linear(4, 8), nn.ReLU(), nn.Linear(16, 2))
    result = tv.probe(model, torch.ones(3, 4))
    assert isinstance(result.error, RuntimeError) and result.output is None
    line = source(Stack, "layer(x)").rpartition(":")[2]
    assert headline(result) == (
        f"RuntimeError: linear (addmm) in layers.2 (Linear), called at test_faults.py:{line}; "
        "its inputs are relu float32{3,8} from layers.0 (Linear), "
        "self.layers[2].weight float32{2,16}, self.layers[2].bias float32{2}"
    )
    assert "layers.1 ▸  ReLU" in str(result) and "◀ RuntimeError" in str(result)
    assert "(3x8 and 16x2)" in result._repr_html_()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.t().reshape(4, 4), "reshape at"),
        (lambda x: x + x.t(), "x float32{2,3}, t float32{3,2}"),
        (lambda x: torch.cat([x, x.t()]), "cat at"),
        (lambda x: x[5], "IndexError: getitem at"),
        (nn.LayerNorm(5), "layer_norm at normalization.py"),
        (nn.BatchNorm2d(3), "ValueError: _check_input_dim at batchnorm.py"),
        (lambda x: x.item() / 0, "item"),
        (lambda x, y: x, "TypeError: raised"),
    ],
)
def test_errors_from_every_depth(function, expected):
    result = tv.probe(function, torch.ones(2, 3))
    assert result.error is not None and expected in headline(result)


def test_an_exception_of_the_users_own_keeps_the_nan_before_it():
    error = ValueError("loss is <nan>\x1b")

    def step(x):
        try:
            x.view(7)
        except RuntimeError:
            x = x.log()
        raise error

    result = tv.probe(step, -torch.ones(2))
    assert result.error is error and result.first_nan.op == "log"
    line = source(step, "raise error").rpartition(":")[2]
    assert headline(result).startswith(f"ValueError: raised at test_faults.py:{line}")
    assert "\x1b" not in str(result) and "<nan>" not in result._repr_html_()


def test_what_cannot_be_called_is_refused():
    with pytest.raises(TypeError, match="cannot probe a Tensor"):
        tv.probe(torch.ones(2))


def test_a_nan_made_out_of_sight_is_not_passed_off_as_a_constant():
    result = tv.probe(lambda x: x.numpy() * float("nan"), torch.ones(2))
    assert result.first_nan.op == "result of unrecorded code"
