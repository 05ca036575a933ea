"""The headline blames what does harm, and gives a cause only where the values bear it out."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from benchmarks.measure import bundle_of

from .lines import findings, headline, line, named, source

NAN, INF = float("nan"), float("inf")
SIGNED = torch.tensor([-1.0, 0.0, 4.0])
LARGE = torch.tensor([300.0, 1.0]).half()
TORCH_AND_JAX = [torch, pytest.param(jnp, marks=pytest.mark.jax_graphs)]


def strip_of(result):
    return str(result).split("\n\n")[1].partition("\n")[0]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: torch.where(x > 0, x.log(), 0), SIGNED),
        (lambda x: torch.where(x > 0, x.abs().log().long() + 1, 0), SIGNED),
        (lambda x: x.log()[2:] * 2, SIGNED),
        (lambda x: x.log()[x > 0], SIGNED),
        (lambda x: x.sqrt().nan_to_num(), SIGNED),
        (lambda x: x.sqrt().nanmean(), SIGNED),
        (lambda x: x.sqrt().isnan().sum(), SIGNED),
        (lambda x: x.abs().log().clamp(min=-100), SIGNED),
        (lambda x: x.abs().log().softmax(0), SIGNED),
        (lambda x: 1 / (1 + x.exp()), LARGE),
        (lambda x: (x**3).tanh(), LARGE),
        (lambda x: torch.where(x > 9, x, x.exp().log1p()), LARGE),
    ],
)
def test_what_is_dropped_or_rightly_absorbed_is_no_culprit(function, x):
    result = tv.probe(lambda x: function(x * 1 * 1 * 1 * 1) * 1, x)
    assert result.culprit is None and (result.first_nan or result.first_inf)
    assert headline(result) == "No NaN or inf reaches the output"
    assert "\nHarmless " in findings(result) and "◀" not in str(result)
    assert not {"!", "∞"} & set(strip_of(result))


@pytest.mark.parametrize(
    ("function", "x", "op", "absorber"),
    [
        (lambda x: x * x.pow(2).mean().rsqrt(), LARGE, "pow", "rsqrt"),
        (lambda x: x / (x * x).sum(), LARGE, "mul", "div"),
        (lambda x: (x * x).clamp(max=6e4) + 1, LARGE, "mul", "clamp"),
        (lambda x: x.sqrt().argmax() + 1, SIGNED, "sqrt", "argmax"),
        (lambda x: x.sqrt().argmax().item(), SIGNED, "sqrt", "argmax"),
        (lambda x: torch.where(x.sqrt() > 1, x, 0), SIGNED, "sqrt", "gt"),
        (lambda x: x.abs().log().long(), SIGNED, "log", "_to_copy"),
    ],
)
def test_a_finite_output_that_is_wrong_has_a_culprit(function, x, op, absorber):
    result = tv.probe(function, x)
    assert result.culprit.op == op
    assert f"Then {absorber} at" in findings(result)


def test_a_harmless_nan_does_not_take_the_headline_from_a_harmful_inf():
    def both(x):
        return torch.where(x > 1, (x - 2).log(), x).exp().exp()

    result = tv.probe(both, LARGE)
    assert (result.culprit.op, result.first_nan.op) == ("exp", "log")
    assert headline(result).startswith("First inf: exp")


def test_a_mask_of_log_zero_does_not_hide_an_overflow():
    def attend(x):
        return (x + torch.tensor([1, 0]).log()).exp().sum()

    assert tv.probe(attend, torch.tensor([100.0, 1.0])).culprit.op == "exp"


def test_a_nan_is_blamed_on_the_overflow_that_it_is_made_from():
    def normalise(x):
        weights = x.exp()
        return weights / weights.sum()

    result = tv.probe(normalise, LARGE)
    assert named(result.culprit) == ("exp", "", source(normalise, "exp"))
    assert headline(result).endswith(f"the inf comes from exp at {line(normalise, 'exp')}")


def test_a_nan_weight_is_blamed_even_if_this_input_does_not_meet_it():
    embedding = nn.Embedding(3, 2)
    embedding.weight.data[2] = NAN
    result = tv.probe(embedding, torch.tensor([0]))
    assert result.culprit.op == "weight weight"
    assert "It does not reach the output." in findings(result)


def test_an_exception_is_the_culprit():
    result = tv.probe(nn.Sequential(nn.Linear(2, 2)), torch.ones(3))
    assert result.culprit.module == "0" and result.culprit.op in headline(result)


def test_a_call_that_returns_nothing_is_not_called_healthy():
    def train(x):
        str(x.log().sum().tolist())

    result = tv.probe(train, SIGNED)
    assert result.culprit.op == "log" and "is not known" in findings(result)
    assert (
        tv.probe(lambda x: torch.where(x > 0, x.log(), 0).sum().tolist() and None, SIGNED).culprit
        is None
    )


def test_a_nan_inside_a_gradient_formula_draws_no_red_bar():
    def spread(a):
        return (a[:, None] - a[None]).norm(dim=-1).mean()

    result = tv.probe(spread, torch.eye(3).requires_grad_(), backward=True)
    assert headline(result) == "No NaN or inf" and "!" not in strip_of(result)


def test_an_op_overflows_its_own_buffer():
    norm = nn.BatchNorm1d(2).half()
    result = tv.probe(norm, torch.tensor([[3000.0, 1.0], [-3000.0, 2.0]]).half())
    assert norm.running_var[0].isinf() and result.output.isfinite().all()
    assert result.culprit.op == result.first_inf.op == "batch_norm"
    assert "It is left in buffer running_var." in findings(result)


@pytest.mark.parametrize("how", [{}, {"foreach": True}])
def test_a_nan_that_ruins_the_weights(how):
    model = nn.Sequential(nn.Embedding(4, 2)).half()
    optimizer = torch.optim.Adam(model.parameters(), **how)  # its eps is 0 in float16

    def step(ids):
        loss = model(ids).sum()
        loss.backward()
        optimizer.step()
        return loss

    result = tv.probe(step, torch.tensor([1]))
    assert result.culprit.op.endswith("addcdiv_") and "0 / 0" in headline(result)
    assert "It is left in weight 0.weight." in findings(result)


class Remembering(nn.Module):
    def forward(self, x):
        self.last = x.log()
        self.mask = torch.full((2,), -INF)
        return x + 1


def test_what_a_call_stores_is_checked_like_what_it_returns():
    assert "It is left in buffer last." in findings(tv.probe(Remembering(), SIGNED))
    assert tv.probe(Remembering(), torch.ones(2)).culprit is None
    history = []
    result = tv.probe(lambda x: (history.append(x.sqrt()), x)[1], SIGNED)
    assert "It is left in history[0]." in findings(result)
    result = tv.probe(lambda x: x[:1].sqrt_().numel() * 1.0, SIGNED.clone())
    assert "It is left in argument x." in findings(result)


class Box:
    pass


def test_a_nan_in_a_plain_object_or_a_modules_list():
    def boxed(x):
        box = Box()
        box.itself, box.root = box, x.sqrt()
        return x, box

    assert "It is left in output[1].root." in findings(tv.probe(boxed, SIGNED))
    layer = nn.Identity()
    layer.seen = []
    layer.register_forward_hook(lambda module, args, y: module.seen.append(y.sqrt()))
    assert "It is left in seen[0]." in findings(tv.probe(layer, SIGNED))


@pytest.mark.jax_graphs
def test_a_jax_loop_names_its_iteration():
    def scanned(x):
        return jax.lax.scan(lambda carry, _: (carry - 1, jnp.sqrt(carry - 1)), x, length=9)[1]

    for result in (
        tv.probe(countdown, jnp.array(3.0), jnp.sqrt),
        tv.probe(scanned, jnp.array(3.0)),
    ):
        assert ", iteration 4 of 9;" in headline(result)


@pytest.mark.jax_graphs
def test_a_jax_call_that_stores_a_nan():
    def step(state, x):
        state["mean"] = jnp.log(x)
        return x

    result = tv.probe(step, {"mean": jnp.ones(2)}, -jnp.ones(2))
    assert result.culprit.op == "log" and "It is left in state.mean." in findings(result)


@pytest.mark.parametrize("then", [lambda y: y, torch.argmax, lambda y: y[1:].exp()])
def test_a_write_through_numpy(then):
    def run(x):
        y = x - 2
        y.numpy()[1] = np.nan
        return then(y)

    assert tv.probe(run, torch.ones(3)).culprit is not None


def test_a_write_through_numpy_to_a_weight():
    layer = nn.Linear(200, 200)
    alias = layer.weight.detach().numpy()

    def run(x):
        y = layer(x)
        alias[3, 4] = np.nan
        return y

    result = tv.probe(run, torch.ones(200))
    assert result.culprit.op == "weight layer.weight"
    assert "such as through numpy, gave it 1 NaN, at [3, 4]" in headline(result)


def test_a_custom_op_that_does_not_declare_its_write():
    with torch.library._scoped_library("undeclared", "DEF") as library:
        library.define("decay(Tensor x, Tensor total) -> Tensor")
        library.impl("decay", lambda x, total: (total.div_(0), x + 1)[1], "CPU")
        result = tv.probe(torch.ops.undeclared.decay.default, torch.ones(2), torch.zeros(2))
    assert result.culprit.op == "decay" and "It is left in argument" in findings(result)


@pytest.mark.parametrize("rows", [2, 10_000])
def test_a_write_through_a_view_is_followed(rows):
    def encode(x):
        pe = torch.zeros(rows, 4)
        pe[:, 0::2] = (x[:, :2] - 2).sqrt()
        return x + pe

    text = str(tv.probe(encode, torch.ones(rows, 4)))
    (update,) = (each for each in text.splitlines() if "after_writes" in each)
    assert update.startswith("zeros = after_writes(zeros, ")
    assert update.endswith(f"{2 * rows:,} NaN")


@pytest.mark.parametrize(
    ("function", "x", "y", "said", "unsaid"),
    [
        (torch.div, [INF, 1.0], [INF, 0.0], "has 1 inf", "0 / 0"),
        (torch.remainder, [1.0, 1.0], [0.0, 1.0], "its divisor has 1 zero", "0 / 0"),
        (torch.div, [1e30, 0.0], [1e-30, 1.0], "is as small as 1e-30", "zero"),
        (torch.pow, [0.0, 2.0], [-1.0, 1.0], "has 1 zero", "overflows"),
        (torch.pow, [1e30, 0.0], [2.0, 1.0], "overflows", "zero"),
        (lambda x, y: x.log1p(), [-1.0, 0.0], [], "up to an end of its domain", "zero"),
        (lambda x, y: x.acos(), [INF, 0.5], [], "has 1 inf", "domain"),
        (lambda x, y: x / 0, [1.0, 2.0], [], "its output has 2 inf", "overflows"),
    ],
)
def test_a_cause_is_checked_where_the_bad_value_is(function, x, y, said, unsaid):
    text = headline(tv.probe(function, torch.tensor(x), torch.tensor(y)))
    assert said in text and unsaid not in text


@pytest.mark.jax_graphs
@pytest.mark.parametrize("form", [lambda f: f, jax.jit])
def test_a_masked_nan_that_spoils_a_jax_gradient(form):
    function = form(lambda t: jnp.where(t > 0, jnp.sqrt(t), 0).sum())
    result = tv.probe(function, jnp.array([-1.0, 4.0]), backward=True)
    assert headline(result).endswith("its input has 1 negative value, at [0]")
    assert "It reaches the gradient of t." in findings(result)
    assert "infinite at 0" in headline(tv.probe(function, jnp.array([0.0, 4.0]), backward=True))


def test_a_device_error_names_the_devices():
    result = tv.probe(torch.add, torch.ones(2), torch.ones(2, device="meta"))
    assert "float32{2} on cpu, " in headline(result) and headline(result).endswith(" on meta")


def countdown(x, root):
    for _ in range(9):
        x = x - 1 - 0
        y = root(x)
    return y


def test_the_iteration_of_a_loop_is_named():
    assert ", iteration 4 of 9;" in headline(tv.probe(countdown, torch.tensor(3.0), torch.sqrt))

    def squares(x):
        for _ in range(9):
            x = x * x
        return x

    assert ", iteration 4 of 9;" in headline(tv.probe(squares, torch.tensor(2.0).half()))
    assert "iteration" not in headline(tv.probe(lambda x: x * x * x * x, LARGE / 10))


def test_an_error_in_a_loop_names_its_iteration():
    def walk(x):
        for position in range(9):
            x[position].exp()

    assert ", iteration 4;" in headline(tv.probe(walk, torch.ones(3)))


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Tracked(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return super().__torch_function__(func, types, args, kwargs)


def test_wrappers_of_torch_functions_are_not_the_source(monkeypatch):
    original, wrapped = torch.log, logged(torch.sqrt)
    monkeypatch.setattr(torch, "log", lambda x: original(x))

    def patched(x):
        return torch.log(x)

    def decorated(x):
        return wrapped(x)

    def overridden(x):
        return x.as_subclass(Tracked).rsqrt()

    for function in (patched, decorated, overridden):
        assert tv.probe(function, SIGNED).culprit.source == source(function, "return")


def test_a_helper_library_yields_to_its_caller():
    from opt_einsum import contract

    def outer(x):
        return contract("i,j->ij", x, x)

    assert tv.probe(outer, LARGE).culprit.source == source(outer, "contract")


def test_a_lone_surrogate_in_an_exception():
    def load(x):
        raise OSError("no such file: \udcff.pt")

    result = tv.probe(load, SIGNED)
    assert "\\udcff.pt" in str(result)
    json.dumps(bundle_of(result), ensure_ascii=False).encode()


@pytest.mark.parametrize("xp", TORCH_AND_JAX)
def test_an_overflow_that_is_clamped_far_below_the_limit_is_harmless(xp):
    result = tv.probe(lambda x: xp.clip(xp.exp(x), 0, 5), xp.asarray([200.0, 1.0]))
    assert result.culprit is None and result.first_inf.op == "exp"


def test_a_clamp_at_the_limit_only_hides_an_overflow():
    assert tv.probe(lambda x: (x * x).clamp(max=64000), LARGE).culprit.op == "mul"


@pytest.mark.parametrize("xp", TORCH_AND_JAX)
def test_where_blames_the_branch_that_it_selects(xp):
    result = tv.probe(lambda x: xp.where(x > 0, xp.log(x), xp.sqrt(x)), xp.asarray([-1.0, 2.0]))
    assert (result.culprit.op, result.first_nan.op) == ("sqrt", "log")


@pytest.mark.parametrize("xp", TORCH_AND_JAX)
def test_a_negative_base_is_not_called_a_steep_slope(xp):
    exponent = torch.tensor(2.0, requires_grad=True) if xp is torch else jnp.array(2.0)
    result = tv.probe(lambda e: (xp.asarray([-2.0, 0.0]) ** e).sum(), exponent, backward=True)
    assert result.culprit.op == "pow" and "at 0" not in headline(result)


def test_zero_times_a_literal_inf():
    result = tv.probe(lambda mask: (1 - mask) * -INF, torch.tensor([1.0, 0.0]))
    assert headline(result).endswith("0 × inf: its input has 1 zero, which gives 1 NaN, at [0]")
