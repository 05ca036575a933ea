"""Each primitive is written as a person would, and gives what the jaxpr gives."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, random

from .jaxpr_checks import f32, i32, printed

pytestmark = pytest.mark.jax_graphs

X = f32(3, -1, 2.5, 4, 0.5, -6).reshape(2, 3)
SQUARE = f32(4, 1, 1, 3).reshape(2, 2)
INDEX = i32(1, -2, 7)
CUBE = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
IMAGE = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)


def check(function, arguments, expected):
    """The printed code agrees with the jaxpr, and holds each expression, separated by "; "."""
    source = printed(function, arguments, linewidth=400)
    for expression in expected.split("; ") if expected else ():
        assert re.search(rf"[\[ ]{re.escape(expression)}[],\n]", source), source


# What is traced, and how it should read.
ON_A_MATRIX = [
    (lambda x: 1 - x / 3 * -x, "1.0 - x / 3.0 * -x"),
    (lambda x: (-2.0) ** x + x**2, "(-2.0) ** x + x ** 2"),
    (lambda x: (x > 0) & ~(x == 4), "(x > 0.0) & ~(x == 4.0)"),
    (lambda x: jnp.maximum(jnp.tanh(x), -jnp.inf), 'jnp.maximum(jnp.tanh(x), float("-inf"))'),
    (lambda x: x * -0.0, "x * -0.0"),
    (lambda x: x.astype(jnp.float16) * 65504 * 0.3, "x.astype(jnp.float16) * 65504.0 * 0.3"),
    (
        lambda x: (x.sum(), x.max(1), (x > 0).any(0)),
        "x.sum(); x.max(axis=1); (x > 0.0).any(axis=0)",
    ),
    (lambda x: x.argmin(1), "lax.argmin(x, 1, jnp.int32)"),
    (lambda x: (x[1], x[:, 1:], x[::-1]), "x[1]; x[:, 1:]; x[::-1]"),
    pytest.param(lambda x: x[0, ::2], "x[0, ::2]", marks=pytest.mark.needs(jax="0.9")),
    (lambda x: (x[:, None], x.reshape(6), x.T), "x[:, None]; x.reshape(6); x.T"),
    (lambda x: (x @ x.T, x @ x[0]), "x @ x.T; x @ x[0]"),
    (lambda x: jnp.einsum("ij,ik->jk", x, x), "jnp.tensordot(x, x, (0, 0))"),
    (
        lambda x: jnp.matmul(x, x.T, precision="highest"),
        "lax.dot_general(x, x.T, (((1,), (0,)), ((), ())), "
        "precision=(lax.Precision.HIGHEST, lax.Precision.HIGHEST))",
    ),
    (lambda x: jnp.concatenate([x, x], 1), "jnp.concatenate([x, x], 1)"),
    (lambda x: lax.pad(x, 0.0, ((1, 0, 1), (0, -1, 0))), None),
    (
        lambda x: (jnp.zeros(2), jnp.full(2, 7)),
        "jnp.zeros((2,), jnp.float32); jnp.full((2,), 7, jnp.int32)",
    ),
    (lambda x: jnp.arange(3), "jnp.arange(3, dtype=jnp.int32)"),
    (
        lambda x: (1.5, np.uint32(2**32 - 1), True),
        "jnp.float32(1.5); jnp.uint32(4294967295); jnp.bool(True)",
    ),
    (lambda x: jnp.where(x > 0, x, 0), "jnp.where(x > 0.0, x, 0)"),
    (lambda x: (jax.nn.relu(x), jnp.clip(x, max=1)), "jax.nn.relu(x); jnp.clip(x, max=1)"),
    (
        lambda x: (jnp.sort(x, axis=0), jnp.cumsum(x, 1)),
        "jnp.sort(x, axis=0); jnp.cumsum(x, axis=1)",
    ),
    (
        lambda x: (lax.round(x), lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)),
        "lax.round(x); jnp.rint(x)",
    ),
    (lambda x: lax.sort((x, -x), dimension=0), None),
    (lambda x: (lax.split(x, (3,), 1), lax.optimization_barrier(x), jnp.unstack(x[:1])), None),
    (lambda x: jnp.fft.fft(x * 1j).conj().astype(jnp.complex64), None),
    (lambda x: x.at[0].apply(jnp.sin), None),
    (lambda x: lax.approx_max_k(x, 1), None),
    pytest.param(lambda x: lax.scaled_dot(x, x.T), None, marks=pytest.mark.needs(jax="0.9")),
]


@pytest.mark.parametrize(("function", "expected"), ON_A_MATRIX, ids=lambda value: "")
def test_on_a_matrix(function, expected):
    check(function, (X,), expected)


ON_INTEGERS = [
    (
        lambda i: (lax.div(i, 2), lax.rem(i, 2)),
        "lax.div(i, jnp.int32(2)); lax.rem(i, jnp.int32(2))",
    ),
    (lambda i: (i // 2, i % 3), "i // 2; i % 3"),
    (
        lambda i: i.astype(jnp.uint32) + np.uint32(2**32 - 1),
        "i.astype(jnp.uint32) + jnp.uint32(4294967295)",
    ),
    (
        lambda i: lax.reduce_sum(i.astype(jnp.int8) * 100, (0,)),
        "lax.reduce_sum(i.astype(jnp.int8) * 100, (0,))",
    ),
    (lambda i: lax.select_n(i & 1, i, -i), "lax.select_n(i & 1, i, -i)"),
]


@pytest.mark.parametrize(("function", "expected"), ON_INTEGERS, ids=lambda value: "")
def test_on_integers(function, expected):
    check(function, (INDEX,), expected)


INDEXING = [
    (lambda x, i: x[i], "x[i]"),
    (lambda x, i: x.at[i].set(-x[i]), "x.at[i].set(-x[i])"),
    (lambda x, i: x[:, i], None),
    (lambda x, i: x.at[i].get(mode="fill", fill_value=9), None),
    (lambda x, i: x.at[:, i].max(0.0, mode="clip"), None),
]


@pytest.mark.parametrize("index", [INDEX, np.int32(-1), np.int32(5)], ids=repr)
@pytest.mark.parametrize(("function", "expected"), INDEXING, ids=lambda value: "")
def test_indexing_keeps_what_happens_out_of_bounds(function, expected, index):
    check(function, (X, index), expected)


@pytest.mark.parametrize("start", [-1, 9])
def test_a_dynamic_slice_counts_from_the_end_only_if_it_did(start):
    def windows(x, i):
        wrapped = lax.dynamic_slice(x, (0, i), (1, 2))
        return wrapped, lax.dynamic_slice(x, (0, i), (1, 2), allow_negative_indices=False)

    plain = "lax.dynamic_slice(x, (0, i), (1, 2)"
    check(windows, (X, np.int32(start)), f"{plain}); {plain}, allow_negative_indices=False)")


def test_batched_products():
    def products(a):
        return a @ a.transpose(0, 2, 1), jnp.einsum("bij,bik->bjk", a, a)

    general = "lax.dot_general(a, a, (((1,), (1,)), ((0,), (0,))))"
    check(products, (CUBE,), f"a @ a.transpose(0, 2, 1); {general}")


def test_convolution_and_pooling_with_their_gradient():
    def pooled(image, kernel):
        numbers = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(image, kernel, (1, 1), "SAME", dimension_numbers=numbers)
        return lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID").sum()

    source = printed(
        jax.value_and_grad(pooled, 1), (IMAGE, SQUARE.reshape(2, 2, 1, 1)), linewidth=400
    )
    assert 'dimension_numbers=("NHWC", "HWIO", "NHWC")' in source
    assert (
        'lax.reduce_window(y, float("-inf"), lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")'
        in source
    )


def test_factorisations_keep_the_order_of_their_results():
    def factors(a):
        singular = lax.linalg.svd(a), lax.linalg.svd(a, compute_uv=False)
        return singular, lax.linalg.eigh(a), lax.linalg.qr(a), lax.linalg.cholesky(a)

    assert ".bind" not in printed(factors, (SQUARE,))


def test_a_linear_solve_and_its_derivative():
    check(lambda a: jnp.linalg.solve(a, a[0]), (SQUARE,), "jnp.linalg.solve(a, a[0])")
    source = printed(jax.grad(lambda a: jnp.linalg.solve(a, a[0] + 1).sum()), (SQUARE,), rtol=1e-5)
    assert "triangular_solve" in source
    assert "CONSTANTS" not in source


def test_random_numbers_are_the_same_numbers():
    def draw(key):
        first, second = random.split(random.fold_in(key, 7))
        return random.uniform(first, (2,)), random.bits(second, (2,)), random.key(3, impl="rbg")

    source = printed(draw, (random.key(0),))
    assert "jax.random.split(jax.random.fold_in(key, 7))" in source
    assert "jax.random.uniform(first, shape=(2,))" in source
    assert 'jax.random.key(3, impl="rbg")' in source


def test_raw_keys_and_arrays_of_keys():
    printed(jax.vmap(random.split), (random.split(random.PRNGKey(0), 3),))


def test_a_custom_reduction_is_printed_as_a_function():
    def combine(a, b):
        return a + b + a * b

    source = printed(lambda i: lax.reduce(i, 0, combine, (0,)), (INDEX,))
    assert "return a + b + a * b" in source
    assert "lax.reduce(i, jnp.int32(0), combine, (0,))" in source


def test_a_users_function_with_a_library_name_is_not_taken_for_it():
    @jax.jit
    def relu(x):
        return jnp.minimum(x, 0)

    assert "jax.nn" not in printed(lambda x: relu(x), (X,))


def test_weak_types_do_not_change_a_library_call():
    def pick(x, scale):
        return jnp.where(
            x > 0, x.astype(jnp.bfloat16), jnp.sin(scale).astype(jnp.float32)
        ), jnp.where(x > 0, x.astype(jnp.bfloat16), scale)

    printed(pick, (X, 0.1))
