"""Plain and jitted jax functions, and jaxprs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jupyter_tensorview as tv

from .lines import headline, named, source

pytestmark = pytest.mark.jax_graphs


def network(params, x):
    with jax.named_scope("encoder"), jax.named_scope("norm"):
        hidden = jax.nn.relu(x @ params["w"]) - params["shift"]
        hidden = jnp.log(hidden)
    return jnp.mean(hidden) + jnp.var(hidden)


def parameters(shift):
    return {"w": jnp.full((3, 2), 0.7), "shift": jnp.float32(shift)}


X = jnp.linspace(0.5, 1, 6).reshape(2, 3)
FORMS = [lambda f, *args: f, lambda f, *args: jax.jit(f), lambda f, *args: jax.make_jaxpr(f)(*args)]
forms = pytest.mark.parametrize("form", FORMS, ids=["plain", "jit", "jaxpr"])


@forms
def test_a_planted_fault(form):
    result = tv.probe(form(network, parameters(9), X), parameters(9), X)
    assert named(result.first_nan) == ("log", "encoder.norm", source(network, "jnp.log"))
    assert headline(result).endswith("its input has 4 negative values, the first at [0, 0]")
    assert "It reaches the output." in str(result)


@pytest.mark.parametrize("function", [network, jax.jit(network), jax.grad(network)])
def test_a_healthy_run_gives_the_very_same_output(function):
    result = tv.probe(function, parameters(0), X)
    assert headline(result) == "No NaN or inf"
    assert jax.tree.all(jax.tree.map(jnp.array_equal, result.output, function(parameters(0), X)))


@forms
def test_a_nan_argument(form):
    result = tv.probe(form(network, parameters(0), X), parameters(np.nan), X)
    assert result.first_nan.op == "argument params.shift"


def test_a_numpy_argument():
    assert tv.probe(lambda x: jnp.exp(x), np.array([1, np.nan])).first_nan.op == "argument x"


def decay(xs):
    def step(carry, x):
        carry = jax.lax.cond(x > 0, lambda: carry * x, lambda: carry - 100)
        return carry, jnp.sqrt(carry)

    last, roots = jax.lax.scan(step, 1.0, xs, reverse=True)
    return jax.lax.while_loop(lambda v: v < 50, lambda v: v + 40, last), roots


@forms
def test_control_flow(form):
    good, bad = jnp.array([2.0, 3.0]), jnp.array([-1.0, 3.0])
    result = tv.probe(form(decay, good), good)
    assert result.first_nan is None
    assert jax.tree.all(jax.tree.map(jnp.array_equal, tuple(result.output), decay(good)))
    assert named(tv.probe(form(decay, bad), bad).first_nan) == ("sqrt", "", source(decay, "sqrt"))


def test_pythons_control_flow_and_side_effects_run_once():
    calls = []

    @jax.jit
    def noisy(x):
        jax.debug.callback(calls.append, x)
        return x.sum()

    result = tv.probe(lambda x: jnp.log(x) if noisy(x) < 0 else x, -X)
    jax.effects_barrier()
    assert result.first_nan.op == "log" and len(calls) == 1


@forms
def test_a_mask_is_no_fault_until_it_covers_a_row(form):
    def attend(scores, keep):
        return jax.nn.softmax(jnp.where(keep, scores, -jnp.inf))

    keep = jnp.tri(2, 3, dtype=bool)
    result = tv.probe(form(attend, X, keep), X, keep)
    assert (result.first_nan, result.first_inf) == (None, None)
    result = tv.probe(form(attend, X, keep), X, jnp.tri(2, 3, -1, dtype=bool))
    assert result.first_nan.source == source(attend, "softmax")


@pytest.mark.parametrize("backward", [False, True])
def test_healthy_library_functions(backward):
    def mixed(x):
        return jax.nn.logsumexp(jnp.take(jax.nn.softplus(x), jnp.array([1, 2]))) + x.std()

    assert headline(tv.probe(jax.jit(mixed), X, backward=backward)).startswith("No NaN")


@forms
def test_the_gradient_of_sqrt_at_zero(form):
    def loss(x):
        root = jnp.sqrt(x)
        return jax.nn.relu(root + 1).sum()

    result = tv.probe(form(loss, X), X * 0, backward=True)
    assert named(result.first_inf) == ("sqrt", "", source(loss, "sqrt"))
    assert "the gradient of sqrt" in headline(result) and "the gradient of x." in str(result)


@pytest.mark.parametrize("function", [network, jax.jit(network)])
def test_a_shape_mismatch(function):
    result = tv.probe(function, parameters(0), jnp.ones((2, 4)))
    assert isinstance(result.error, TypeError)
    line = source(network, "x @").rpartition(":")[2]
    assert headline(result).startswith(f"TypeError: matmul at test_jax.py:{line}")
    assert "float32{2,4}, float32{3,2}" in str(result)


def test_no_trace_outlives_an_interrupt():
    def interrupted(x):
        raise KeyboardInterrupt

    before = jax._src.core.trace_ctx.trace
    with pytest.raises(KeyboardInterrupt):
        tv.probe(interrupted, X)
    assert jax._src.core.trace_ctx.trace == before


def test_a_jaxpr_counts_its_arguments():
    with pytest.raises(TypeError, match="takes 1 arrays, and was given 2"):
        tv.probe(jax.make_jaxpr(jnp.exp)(X), X, X)


@pytest.mark.needs(jax="0.7.2")
def test_refs_and_keys_raise_no_alarm():
    def stateful(x):
        jax.random.split(jax.random.key(0))
        return jax.new_ref(x)[...] * 2

    result = tv.probe(stateful, X)
    assert result.first_nan is None and jnp.array_equal(result.output, X * 2)
