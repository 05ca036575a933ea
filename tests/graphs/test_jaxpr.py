"""Whole jaxprs: control flow, calls, effects and the printed text."""

from pkgutil import resolve_name

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.extend.core import Primitive

import jupyter_tensorview as tv
from jupyter_tensorview.compat.jax.graphs import setting_path
from jupyter_tensorview.graphs.readers.jaxpr.graph import read_graph

from .jaxpr_checks import assert_same_arrays, f32, i32, lines, printed

pytestmark = pytest.mark.jax_graphs

ROWS = f32(1, 2, 3, 4, 5, 6).reshape(3, 2)


def test_a_while_loop_rotates_its_carries_in_parallel():
    def rotate(a, b, c, n, step):
        def body(s):
            return s[0] + step, s[2], s[3], s[1]

        return lax.while_loop(lambda s: s[0] < n, body, (np.int32(0), a, b, c))

    calls = [(f32(1), f32(2), f32(3), np.int32(n), np.int32(2)) for n in (0, 1, 4)]
    assert printed(rotate, *calls) == lines(
        """
        def rotate(a, b, c, n, step):
            a, b, c, n, step = map(jnp.asarray, (a, b, c, n, step))
            s_0 = jnp.int32(0)
            while s_0 < n:
                s_0 = s_0 + step
                a, b, c = b, c, a
            return [s_0, a, b, c]
        """
    )


def test_scans_reversed_without_inputs_and_of_length_zero():
    def scans(a, b, xs):
        (p, q), ys = lax.scan(lambda c, x: ((c[1] + x, c[0]), c[0] * a), (a, b), xs, reverse=True)
        r, _ = lax.scan(lambda c, _: (c * 2, None), p, None, length=3)
        _, empty = lax.scan(lambda c, x: (c, x + c), q, xs[:0])
        return r, q, ys, empty

    assert printed(scans, (f32(1, 2), f32(3, 4), ROWS)) == lines(
        """
        def scans(a, b, xs):
            a, b, xs = map(jnp.asarray, (a, b, xs))
            ys = []
            p = a
            q = b
            for x in xs[::-1]:
                ys.append(p * a)
                p, q = q + x, p
            ys = jnp.stack(ys[::-1])
            r = p
            for _ in range(3):
                r = r * 2.0
            empty = []
            for x in xs[:0]:
                empty.append(x + q)
            empty = jnp.zeros((0, 2), jnp.float32)
            return [r, q, ys, empty]
        """
    )


def test_parameters_typed_literals_and_a_constant():
    table = f32(0.1, np.nan, -np.inf)

    def mixed(m, index):
        small = index.astype(jnp.uint8) + np.uint8(255)
        half = m.astype(jnp.bfloat16) * 0.1
        return m.at[index].add(table), m[index] @ m.T, small, half, lax.top_k(m, 2)[1]

    assert printed(mixed, (f32(3, 1, 2, 4, 6, 5).reshape(2, 3), i32(1, 1)), linewidth=88) == lines(
        """
        def mixed(m, index):
            m, index = map(jnp.asarray, (m, index))
            small = index.astype(jnp.uint8) + 255
            half = m.astype(jnp.bfloat16) * 0.1
            _, top_k = lax.top_k(m, 2)
            return [
                m.at[index].add(jnp.broadcast_to(CONSTANTS.c0, (2, 3))), m[index] @ m.T, small,
                half, top_k
            ]
        """
    )


@pytest.mark.needs(jax="0.10")
def test_an_mlp_with_its_gradient():
    def loss(params, x, y):
        hidden = jax.nn.relu(x @ params["w1"] + params["b1"])
        error = hidden @ params["w2"] - y
        return jnp.mean(error**2)

    normal = np.random.default_rng(0).normal
    params = {"w1": normal(size=(3, 4)), "b1": normal(size=4), "w2": normal(size=4)}
    arguments = jax.tree.map(np.float32, (params, normal(size=(5, 3)), normal(size=5)))
    assert printed(jax.value_and_grad(loss), arguments) == lines(
        """
        def loss(params_b1, params_w1, params_w2, x, y):
            params_b1, params_w1, params_w2, x, y = map(
                jnp.asarray, (params_b1, params_w1, params_w2, x, y)
            )
            add = x @ params_w1 + params_b1[None]
            hidden = jax.nn.relu(add)
            error = hidden @ params_w2 - y
            mul = jnp.broadcast_to(jnp.float32(1.0) / 5.0, (5,)) * (2.0 * error)
            dot = jnp.tensordot(mul, params_w2, 0)
            where = jnp.where(add > 0.0, dot, jnp.zeros((5, 4), jnp.float32))
            return [
                (error ** 2).sum() / 5.0, where.sum(axis=0).reshape(1, 4).sum(axis=0),
                jnp.tensordot(where, x, (0, 0)).T, mul @ hidden
            ]
        """
    )


def test_cond_and_switch():
    def choose(x, n):
        y = lax.cond(n > 0, jnp.sin, lambda v: v * n, x)
        return lax.switch(n, [jnp.abs, jnp.negative, lambda v: v + x], y)

    assert printed(choose, *[(f32(-1, 2), np.int32(n)) for n in (-3, 0, 1, 2, 9)]) == lines(
        """
        def choose(x, n):
            x, n = map(jnp.asarray, (x, n))
            if n > 0:
                y = jnp.sin(x)
            else:
                y = x * n.astype(jnp.float32)
            clamp = lax.clamp(jnp.int32(0), n, jnp.int32(2))
            if clamp == 0:
                result = jnp.abs(y)
            elif clamp == 1:
                result = -y
            else:
                result = y + x
            return [result]
        """
    )


def test_jitted_functions_print_once_and_keep_their_names():
    @jax.jit
    def halve(x):
        return x * 0.5, x

    @jax.custom_vjp
    def clipped(x):
        return x + 1

    clipped.defvjp(lambda x: (x + 1, None), lambda _, g: (g,))

    def twice(x):
        return jax.checkpoint(jnp.sin)(clipped(halve(halve(x)[0])[0]))

    assert printed(twice, (f32(1, 2),)) == lines(
        """
        def halve(x):
            return x * 0.5, x

        def clipped(x):
            return x + 1.0

        def twice(x):
            x = jnp.asarray(x)
            halve_, _ = halve(x)
            halve_, _ = halve(halve_)
            return [jnp.sin(clipped(halve_))]
        """
    )


def test_under_vmap_each_element_leaves_a_loop_in_its_own_time():
    def grow(n, x):
        return lax.while_loop(lambda s: s[0] < 4, lambda s: (s[0] + 1, s[1] * 2), (n, x))

    assert ".any():" in printed(jax.vmap(grow), (i32(0, 3, 9), ROWS))


@pytest.mark.needs(jax="0.7.2")
def test_a_fori_loop_that_updates_by_index():
    def cumulate(x):
        return lax.fori_loop(1, 3, lambda i, a: a.at[i].add(a[i - 1]), x)

    assert printed(cumulate, (ROWS,)) == lines(
        """
        def cumulate(x):
            x = jnp.asarray(x)
            i = jnp.int32(1)
            for _ in range(2):
                i, x = i + 1, x.at[i].add(x[i - 1])
            return [x]
        """
    )


def test_the_gradient_of_a_cond_needs_no_private_names():
    gradient = jax.grad(lambda x: lax.cond(x > 0, jnp.sin, jnp.square, x))
    assert ".bind" not in printed(gradient, (np.float32(1),), (np.float32(-1),))


def test_the_gradient_of_a_rematerialised_scan():
    def rnn(w, xs):
        step = jax.checkpoint(lambda h, x: (jnp.tanh(h * w + x), h))
        return lax.scan(step, xs[0], xs)[0].sum()

    assert printed(jax.grad(rnn), (f32(0.5, -0.2), ROWS), rtol=1e-5).count("for ") == 2


def test_numpy_arguments_and_constants_follow_jax():
    table = np.array([250, 3], np.uint8)
    closed = jax.make_jaxpr(lambda x: (x / 0, lax.add(table, table), x))(f32(1))
    results = tv.to_python(closed).load()(np.array([1.0]))  # float64, which jax narrows
    assert_same_arrays(results, [f32(np.inf), np.array([244, 6], np.uint8), f32(1)])


def test_a_jaxpr_traced_with_x64_keeps_its_precision():
    with resolve_name(setting_path("enable_x64"))(True):
        closed = jax.make_jaxpr(lambda x: x * 0.1 + 2**40)(np.ones(1))
    (result,) = tv.to_python(closed).load()(np.ones(1))
    assert np.asarray(result).tolist() == [0.1 + 2**40]


def test_a_bare_jaxpr_takes_its_constants_first():
    closed = jax.make_jaxpr(lambda x: x - f32(1, 2))(f32(0, 0))
    constants = [] if closed.jaxpr is closed else closed.consts  # no jaxpr is bare from jax 0.11
    assert_same_arrays(tv.to_python(closed.jaxpr).load()(*constants, f32(5, 5)), [f32(4, 3)])


def test_symbolic_sizes_come_from_the_inputs():
    spec = jax.ShapeDtypeStruct(export.symbolic_shape("n, 2"), jnp.float32)
    closed = jax.make_jaxpr(lambda x: x.reshape(-1)[1:] / x.shape[0])(spec)
    program = tv.to_python(closed)
    assert "x.reshape(2 * x.shape[0])" in program.source
    assert "float32{n,2}" in program.source
    assert_same_arrays(program.load()(ROWS[:2]), [f32(1, 1.5, 2)])


@pytest.mark.needs(jax="0.8")
def test_reads_of_a_ref_stay_between_its_writes():
    def shuffle(x, i):
        ref = jax.new_ref(x)
        before = ref[0] * 2
        ref[i] = ref[2]
        jax.ref.addupdate(ref, (slice(1, None),), x[:2])
        return before + ref[0], jax.freeze(ref)

    assert printed(shuffle, (ROWS, np.int32(0))) == lines(
        """
        def shuffle(x, i):
            x, i = map(jnp.asarray, (x, i))
            ref = jax.new_ref(x)
            before = ref[0] * 2.0
            ref[i] = ref[2]
            part = x[:2]
            jax.ref.addupdate(ref, jnp.s_[1:], part)
            return [before + ref[0], jax.freeze(ref)]
        """
    )


@pytest.mark.needs(jax="0.7.2")
def test_debug_prints_and_callbacks_happen_when_run_and_not_when_printed(capsys):
    seen = []

    def noisy(x):
        jax.debug.print("x is {} and {half}", x, half=x / 2)
        jax.debug.callback(seen.append, x)
        return jax.pure_callback(np.negative, x, x)

    program = tv.to_python(jax.make_jaxpr(noisy)(f32(4)))
    assert 'jax.debug.print("x is {} and {half}", x, half=x / 2.0)' in program.source
    assert (seen, capsys.readouterr().out) == ([], "")
    assert_same_arrays(program.load()(f32(4)), [f32(-4)])
    jax.effects_barrier()
    assert (len(seen), capsys.readouterr().out) == (1, "x is [4.] and [2.]\n")


def test_shard_map_prints_its_body():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("i",))

    def total(x):
        return lax.psum(x * 2, "i")

    mapped = jax.shard_map(total, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P())
    assert "lax.psum(" in printed(mapped, (ROWS,))


def test_a_primitive_of_the_users_own_runs_or_fails_by_name():
    triple, ghost = Primitive("triple"), Primitive("ghost")
    triple.def_impl(lambda x, *, by: x * by)
    for primitive in (triple, ghost):
        primitive.def_abstract_eval(lambda x, **_: x)
    assert ".bind(x, by=3)" in printed(lambda x: triple.bind(x, by=3), (f32(1),))

    program = tv.to_python(jax.make_jaxpr(ghost.bind)(f32(1)))
    assert "ghost" in str(tv.view(program))
    with pytest.raises(NotImplementedError, match="ghost"):
        program.load()(f32(1))


def test_argument_names_that_the_code_needs_are_changed():
    def shadow(jnp, lax, map):
        return jax.numpy.sin(jnp) + jax.lax.rsqrt(lax) * map

    printed(shadow, (f32(1), f32(4), f32(3)))


def test_ops_know_their_named_scope_and_source_line():
    def model(x):
        with jax.named_scope("encoder"), jax.named_scope("gate"):
            return jnp.log(x)

    origin = read_graph(jax.make_jaxpr(model)(f32(1))).entry.body[-1].origin
    assert (origin.op, origin.scope[-1].path) == ("log", "encoder.gate")
    assert (origin.location.file, origin.location.text) == (__file__, "return jnp.log(x)")


def test_printing_inside_a_trace_adds_nothing_to_it():
    inner = jax.make_jaxpr(jax.nn.relu)(f32(1))

    def looking(x):
        assert "jax.nn.relu" in tv.to_python(inner).source
        return x

    assert jax.make_jaxpr(looking)(f32(1)).eqns == []
