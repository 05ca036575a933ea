"""Runs a printed jaxpr beside jax's own evaluator."""

import textwrap

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

import jupyter_tensorview as tv


def f32(*values):
    return np.array(values, np.float32)


def i32(*values):
    return np.array(values, np.int32)


def assert_same_arrays(results, expected, rtol=0):
    assert type(results) is list
    for result, wanted in zip(results, expected, strict=True):
        assert isinstance(result, jax.Array)
        if jax.dtypes.issubdtype(result.dtype, jax.dtypes.prng_key):
            result, wanted = jax.random.key_data(result), jax.random.key_data(wanted)
        result, wanted = np.asarray(result), np.asarray(jax.numpy.asarray(wanted))
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if rtol:
            np.testing.assert_allclose(result, wanted, rtol=rtol, atol=rtol)
        else:
            assert repr(result.tolist()) == repr(wanted.tolist())


def printed(function, *calls, rtol=0, **options):
    """The source without its header, once it has agreed with the jaxpr on each call.

    `rtol` is for nested jaxprs, which XLA fuses, so that it may round them differently.
    """
    closed = jax.make_jaxpr(function)(*calls[0])
    program = tv.to_python(closed, trailer="off", **options)
    loaded = program.load()
    for arguments in map(jax.tree.leaves, calls):
        assert_same_arrays(loaded(*arguments), jaxpr_as_fun(closed)(*arguments), rtol)
    return "\n".join(text for name, text in program.segments.items() if name != "header")


def lines(text):
    return textwrap.dedent(text).lstrip("\n")
