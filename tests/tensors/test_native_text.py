"""With nothing added, our text is the framework's own repr, byte for byte."""

from contextlib import contextmanager

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import jupyter_tensorview as tv

EXAMPLES = settings(max_examples=300, derandomize=True, deadline=None, database=None)
SPECIALS = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e8, 1e8 + 8, 1e-4, 9.9e-5, 1000.0, 1001.0, 0.5]
COMMON = ["float32", "float64", "float16", "complex64", "complex128", "int64", "int32", "int8"]
COMMON += ["uint8", "bool"]
# Older releases pad a forced notation to the width of the one that they would have chosen.
_TORCH_SCI_MODE = {"sci_mode": st.booleans()} if torch.__version__ >= "2.9" else {}


def bare(tensor, **options):
    return str(tv.view(tensor, trailer="off", stats="off", **options))


@st.composite
def arrays(draw, dtypes=COMMON):
    rank = draw(st.integers(0, 4))
    longest = [0, 60, 24, 9, 5][rank]
    shape = [draw(st.sampled_from([0, 1, *range(1, longest + 1)])) for _ in range(rank)]
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    dtype = np.dtype(draw(st.sampled_from(dtypes)))

    def numbers():
        scale = 10.0 ** draw(st.sampled_from([0, 0, 1, 2, 3, -2, -5, 7, 9, 30, -30]))
        low = draw(st.sampled_from([-1, 0, 0.5]))
        values = np.asarray(random.uniform(low, 1, shape) * scale)
        values = np.asarray(values.round(draw(st.sampled_from([0, 1, 3, 40]))))
        specials = draw(st.lists(st.sampled_from(SPECIALS), max_size=3))
        if specials:
            rare = random.random(shape) < draw(st.sampled_from([0.1, 1]))
            values = np.where(rare, random.choice(specials, shape), values)
        return values

    values = numbers().astype(complex if dtype.kind == "c" else float)
    if dtype.kind == "c":
        values.imag = numbers()
    with np.errstate(all="ignore"):
        return values.astype(dtype)


def print_options(**more):
    known = {
        "precision": st.integers(0, 10),
        "threshold": st.sampled_from([0, 5, 30, 1000]),
        "edgeitems": st.integers(0, 4),
        "linewidth": st.integers(10, 140),
    }
    return st.fixed_dictionaries({}, optional={**known, **more})


@contextmanager
def torch_printoptions(**options):
    torch.set_printoptions(**options)
    try:
        yield
    finally:
        torch.set_printoptions(profile="default")


@EXAMPLES
@given(
    arrays(),
    print_options(**_TORCH_SCI_MODE),
    st.sampled_from(["plain", "bfloat16", "leaf", "result", "parameter", "transposed"]),
)
def test_torch(array, options, form):
    tensor = torch.from_numpy(array)
    if form == "transposed":
        tensor = tensor.permute(tuple(reversed(range(tensor.ndim))))
    elif tensor.is_floating_point():
        tensor = {
            "plain": lambda: tensor,
            "bfloat16": tensor.bfloat16,
            "leaf": tensor.requires_grad_,
            "result": lambda: tensor.requires_grad_() * 1,
            "parameter": lambda: torch.nn.Parameter(tensor),
        }[form]()
    with torch_printoptions(**options):
        expected = repr(tensor)
        assert bare(tensor) == expected
    assert bare(tensor, **options) == expected


@EXAMPLES
@given(
    arrays([*COMMON, ">f4", "uint64", "longdouble", "U8", "S4", "m8[s]", "object"]),
    print_options(),
    st.fixed_dictionaries(
        {},
        optional={
            "suppress": st.booleans(),
            "sign": st.sampled_from("-+ "),
            "floatmode": st.sampled_from(["fixed", "unique", "maxprec", "maxprec_equal"]),
            "nanstr": st.just("NaN"),
            "legacy": st.sampled_from(["1.21", "1.25"][: 1 + (np.__version__ >= "2")]),
            "formatter": st.just({"float_kind": "{:.1f}".format}),
        },
    ),
)
def test_numpy(array, options, numpys_own):
    assume(array.ndim or options.get("threshold") != 0)  # numpy's own repr can fail there
    with np.printoptions(**numpys_own):
        with np.printoptions(**options, formatter=numpys_own.get("formatter")):
            expected = repr(array)
            assert bare(array) == expected
        assert bare(array, **options) == expected


@settings(EXAMPLES, max_examples=80)
@given(
    arrays(["float32", "float16", "int32", "bool", "complex64", ml_dtypes.bfloat16]),
    print_options(),
)
def test_jax(array, options):
    array = jnp.asarray(array)
    with np.printoptions(**options):
        assert bare(array) == repr(array)


class Tagged(torch.Tensor):
    pass


class Weight(torch.nn.Parameter):
    pass


class Plain(np.ndarray):
    pass


@pytest.mark.parametrize(
    "build",
    [
        lambda: jnp.asarray(2.0),
        lambda: torch.ones(40, 40).as_subclass(Tagged),
        lambda: torch.nn.Parameter(torch.ones(2, 2).as_subclass(Tagged)),
        lambda: Weight(torch.ones(2, 2)),
        lambda: torch.tensor([1 + 2j, 3 - 4j]).conj(),
        lambda: torch.tensor([1 + 2j, 3 - 4j]).conj().imag,
        lambda: torch.tensor([0.5, 1, 2]).to(torch.float8_e4m3fn),
        lambda: torch.tensor([2**64 - 1, 0], dtype=torch.uint64),
        lambda: torch.arange(6.0).view(2, 3).to_mkldnn(),
        lambda: np.ones((40, 40)).view(Plain),
        lambda: np.array([1.5, 2], ml_dtypes.bfloat16),
        lambda: np.array(["2021-03-04", "NaT"], "M8[D]"),
        lambda: np.array([(1, (0.5, 2.0))], [("id", "i2"), ("xy", "f4", 2)]),
        lambda: np.array([("a", 1.5), ("b", 22.25)], [("name", "U200"), ("x", "f8")]),
        lambda: np.arange(3, dtype=np.longlong),
        lambda: np.array([np.eye(2), np.ones(3)], object),
        lambda: np.array([[1, 2], None, {"a": 1}], object),
        pytest.param(
            lambda: np.array(["a", "bc"], np.dtypes.StringDType()),
            marks=pytest.mark.needs(numpy="2.0"),
        ),
    ],
)
def test_other_ordinary_tensors(build):
    tensor = build()
    assert bare(tensor) == repr(tensor)


def test_the_default_dtype_decides_the_suffix():
    torch.set_default_dtype(torch.float64)
    try:
        for dtype in (torch.float32, torch.float64, torch.complex64, torch.complex128):
            assert bare(torch.ones(2, dtype=dtype)) == repr(torch.ones(2, dtype=dtype))
    finally:
        torch.set_default_dtype(torch.float32)


def test_notation_can_be_chosen_for_numpy_too():
    array = np.array([1e-6, 1.5])
    assert bare(array, sci_mode=True, precision=2) == "array([1.00e-06, 1.50e+00])"
    assert bare(array, sci_mode=False) == "array([0.000001, 1.5     ])"


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool, torch.complex64])
def test_with_no_digits_to_tell_the_dtype_it_is_named(dtype):
    tensor = torch.empty(2, dtype=dtype, device="meta")
    assert bare(tensor).splitlines()[0] == repr(tensor)


def test_a_view_keeps_the_notation_that_numpy_was_set_to():
    with np.printoptions(suppress=True):
        view = tv.view(np.array([1e-6, 1.5]), trailer="off")
    assert str(view) == "array([0.000001, 1.5     ])"
