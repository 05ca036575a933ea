"""Runs a printed program beside its reference."""

import copy
import re
import warnings
from contextlib import contextmanager

import torch
from torch.utils import _pytree as pytree

import jupyter_tensorview as tv


@contextmanager
def quietly():
    """TorchScript warns that it is deprecated, and tracing warns about much else."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def described(structure):
    """TorchScript makes a class of its own for a named tuple, so its module is left out."""
    return re.sub(r"<class '[\w.]+\.", "", str(structure))


def assert_same(actual, expected):
    """The same structure, the same types and the same bits, NaN and signed zero included."""
    leaves, structure = pytree.tree_flatten(actual)
    expected_leaves, expected_structure = pytree.tree_flatten(expected)
    assert described(structure) == described(expected_structure)
    for leaf, wanted in zip(leaves, expected_leaves, strict=True):
        if isinstance(wanted, torch.Tensor):
            torch.testing.assert_close(leaf, wanted, rtol=0, atol=0, equal_nan=True)
        else:
            assert repr(leaf) == repr(wanted)


def outcome(function, arguments):
    """The result, or the error; and the arguments afterwards."""
    arguments = copy.deepcopy(arguments)
    torch.manual_seed(0)
    try:
        return function(*arguments), None, arguments
    except (torch.jit.Error, AssertionError, ValueError, RuntimeError, IndexError) as error:
        return None, error, arguments


def assert_agrees(graph, reference, calls, **options):
    """Returns the source, without trailers unless they are asked for."""
    program = tv.to_python(graph, **{"trailer": "off", **options})
    loaded = program.load()
    for arguments in calls:
        result, error, after = outcome(loaded, arguments)
        wanted, wanted_error, wanted_after = outcome(reference, arguments)
        assert (error is None) == (wanted_error is None), (error, wanted_error, program.source)
        assert_same((result, after), (wanted, wanted_after))
    return program.source


def body_of(source):
    """The last function, without the header."""
    return source.rpartition("\n\n\n")[2]
