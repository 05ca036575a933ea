import math
import tracemalloc
import weakref
from collections import namedtuple

import dask.array as da
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch

import jupyter_tensorview as tv

NAN, INF = float("nan"), float("inf")
Output = namedtuple("Output", "logits loss")


def figures(actual, expected, **tolerance):
    result = tv.compare(actual, expected, **tolerance)
    return result.mismatched, result.max_abs_error, result.worst_index


def masked(values, mask):
    return np.ma.masked_array(values, mask)


@pytest.mark.parametrize(
    ("actual", "expected", "result"),
    [
        (np.array([1.0, 2.0]), torch.tensor([1.0, 2.0]), (0, 0, (0,))),
        (jnp.array([[1.0, 2.0]]), torch.tensor([[1.0, 2.5]], requires_grad=True), (1, 0.5, (0, 1))),
        (np.array([2**53 + 1]), np.array([2**53]), (1, 1, (0,))),
        (np.array([-(2**63)]), np.array([2**64 - 1], "u8"), (1, 2**64 + 2**63 - 1, (0,))),
        (np.array([2**64 - 2, 2**64 - 1], "u8"), np.zeros(2, "u8"), (2, 2**64 - 1, (1,))),
        (np.array([2**63 - 1]), np.array([2**63], "u8"), (1, 1, (0,))),
        (np.array([2**53 + 1]), np.array([2.0**53]), (1, 1, (0,))),
        (np.array([0], "u1"), np.array([255], "u1"), (1, 255, (0,))),
        (np.array([-128], "i1"), np.array([127], "i1"), (1, 255, (0,))),
        ([2**63 + 1, -1], [2**63, -1], (1, 1, (0,))),
        (np.array([6e4], "f2"), np.array([-6e4], "f2"), (1, 120_000, (0,))),
        (np.array([True, False]), torch.tensor([True, True]), (1, 1, (1,))),
        (np.array([1, 3 + 4j]), np.array([1.0, 0.0]), (1, 5, (1,))),
        (np.array([complex(0, NAN), 1]), np.array([0j, 1]), (1, 0, (1,))),
        ([INF, -INF, NAN, 1.0], [INF, -INF, NAN, 1.5], (1, 0.5, (3,))),
        ([0.0, INF], [9.0, -INF], (2, INF, (1,))),
        ([0.0, 1e308], [0.0, INF], (1, INF, (1,))),
        ([NAN, 1.0, 2.0], [0.0, NAN, 2.25], (3, 0.25, (2,))),
        ([NAN], [INF], (1, None, None)),
        ([-0.0], [0.0], (0, 0, (0,))),
        (masked([1, 99, NAN], [0, 1, 1]), masked([2, 0, 0], [0, 1, 1]), (1, 1, (0,))),
        (masked([1, 5], [1, 0]), np.array([1, 5]), (1, 0, (1,))),
        (np.array(2.0), torch.tensor(3.0), (1, 1, ())),
        (2, 2.5, (1, 0.5, ())),
        (torch.tensor([[0.0, 3.0]]), 0, (1, 3, (0, 1))),
        (np.empty((10**8, 0)), torch.empty(10**8, 0), (0, 0, None)),
        ([], np.array([]), (0, 0, None)),
        (torch.tensor([[1, 2], [3, 4]]), [[1, 2], (3, 6)], (1, 2, (1, 1))),
        (np.array([1, 256], ">i8"), np.array([1, 257], "<i2"), (1, 1, (1,))),
        (np.array([1, 2], ml_dtypes.bfloat16), jnp.array([1, 3], jnp.int4), (1, 1, (1,))),
        (torch.eye(2).to_sparse(), scipy.sparse.csr_array(np.ones((2, 2))), (2, 1, (0, 1))),
        (da.arange(4, chunks=2), np.array([0, 1, 2, 5]), (1, 2, (3,))),
        (np.array(["a", "b"]), ["a", "c"], (1, None, None)),
        (np.array(["a"]), np.array([1]), (1, None, None)),
        (np.array(["NaT", "2020"], "M8[D]"), np.array(["NaT", "2020"], "M8[s]"), (0, 0, None)),
        (np.array([(1, NAN)], "i2,f4"), np.array([(1, NAN)], "i2,f4"), (0, 0, None)),
        (np.broadcast_to(1.0, (10**6, 10**6)), 3, (10**12, 2, (0, 0))),
        (np.ones((2, 3)), np.ones((3, 2)), (6, None, None)),
        (np.ones(3), np.array(1.0), (3, None, None)),
        (np.empty((0, 2)), np.empty((0, 3)), (1, None, None)),
        (torch.empty(4, device="meta"), np.ones(4), (4, None, None)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_figures(actual, expected, result):
    assert figures(actual, expected) == result
    shown = tv.compare(actual, expected)
    assert str(shown) and shown._repr_html_()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_default_tolerance_agrees_with_torch(dtype):
    generator = torch.Generator().manual_seed(0)
    expected = torch.randn(500, generator=generator, dtype=torch.float64) * 100
    actual = (expected * (1 + torch.logspace(-9, -1, 500))).to(dtype)
    rtol, atol = torch.testing._comparison.default_tolerances(dtype)
    close = torch.isclose(actual.double(), expected, rtol=rtol, atol=atol)
    assert 0 < tv.compare(actual, expected).mismatched == (~close).sum() < 500


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_rounding_to_a_dtype_is_within_its_tolerance_on_either_side(dtype):
    exact = torch.linspace(0.1, 50, 999)
    assert tv.compare(exact.to(dtype), exact).mismatched == 0
    assert tv.compare(exact, exact.to(dtype)).mismatched == 0
    assert tv.compare(exact.to(dtype), exact, rtol=1e-4).mismatched > 0


@pytest.mark.parametrize("seed", range(6))
def test_many_blocks_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    expected = random.normal(size=(3, 200, 250))
    actual = (expected + random.normal(size=expected.shape) * 1e-3).astype(
        "f4", order="CF"[seed % 2]
    )
    for side in (actual, expected):
        side.flat[random.integers(side.size, size=seed)] = NAN
    error = np.abs(actual - expected)
    close = np.isclose(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
    worst = np.unravel_index(np.nanargmax(error), error.shape)
    found = figures(torch.from_numpy(actual), expected, rtol=1e-3, atol=1e-4)
    assert found == ((~close).sum(), np.nanmax(error), worst)


def test_memory_does_not_grow_with_the_tensors():
    actual, expected = np.ones((2000, 2000), "f2"), np.ones((2000, 2000), "i1").T
    tv.compare(actual[:9], expected[:9])
    tracemalloc.start()
    tv.compare(actual, expected)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < actual.size * 2


def test_the_result_is_a_view_with_few_attributes_and_keeps_no_tensor():
    actual = torch.ones(3)
    result, alive = tv.compare({"a": actual}, {"a": torch.zeros(3)}), weakref.ref(actual)
    del actual
    assert alive() is None
    assert isinstance(result, tv.View)
    public = [name for name in dir(result) if not name.startswith("_")]
    assert public == ["max_abs_error", "mismatched", "relative_error", "save", "worst_index"]


@pytest.mark.parametrize(
    ("actual", "expected", "result"),
    [
        ({"a": np.ones(2), "b": [1, 5]}, {"b": np.array([1, 2]), "a": [1, 1]}, (1, 3, ("b", (1,)))),
        (Output(np.ones(2), 0.5), {"logits": jnp.ones(2), "loss": 1}, (1, 0.5, ("loss", ()))),
        ([np.ones(2), np.ones(1)], ([1, 1], [3]), (1, 2, ("[1]", (0,)))),
        ({"a": [np.ones(1), np.ones(1)]}, {"a": [[1], [2]]}, (1, 1, ("a[1]", (0,)))),
        ({"a": {"b": np.array(1.0)}}, {"a": {"b": 2.0}}, (1, 1, ("a.b", ()))),
        ({"a": {"b": np.ones(1)}}, {"a.b": np.ones(1)}, (0, 0, ("a.b", (0,)))),
        ({"a": np.ones(2)}, {"b": np.ones(3)}, (5, None, None)),
        ({"a": np.ones(2)}, {"a": None}, (2, None, None)),
        ({"mode": "train", "n": None}, {"mode": "eval", "n": None}, (1, None, None)),
        ({"dtype": torch.float16}, {"dtype": torch.float32}, (1, None, None)),
        ({"cache": object()}, {"cache": object()}, (0, 0, None)),
        ({"a": range(3)}, {"a": np.arange(3)}, (0, 0, ("a", (0,)))),
        ({"a": range(10**30)}, {"a": range(10**30)}, (0, 0, None)),
        ({}, {}, (0, 0, None)),
    ],
)
def test_collections(actual, expected, result):
    assert figures(actual, expected) == result
    shown = tv.compare(actual, expected)
    assert str(shown) and shown._repr_html_()


def test_a_module_compares_with_its_state_dict():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    saved = {key: value.clone() for key, value in model.state_dict().items()}
    saved["1.running_var"][1] += 2
    assert figures(model, saved) == (1, 2, ("1.running_var", (1,)))


def test_cycles_compare():
    actual, expected = [np.ones(1)], [np.zeros(1)]
    actual.append(actual)
    expected.append(expected)
    assert figures(actual, expected) == (1, 1, ("[0]", (0,)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tv.compare("a", np.ones(1)), TypeError, "cannot compare str with ndarray"),
        (lambda: tv.compare({"a": 1}, np.ones(1)), TypeError, "two collections"),
        (lambda: tv.compare([[1], [2, 3]], np.ones(1)), TypeError, "rectangular"),
        (lambda: tv.compare(1, 1, rtol=-1), ValueError, "rtol must be"),
        (lambda: tv.compare(1, 1, atol=math.nan), ValueError, "atol must be"),
        (lambda: tv.compare(1, 1, atol="1e-3"), ValueError, "atol must be"),
        (lambda: tv.compare(10**400, 1), ValueError, "integers are limited"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
