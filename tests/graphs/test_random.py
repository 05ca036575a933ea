"""Random programs print as Python that agrees with them on every run."""

import random

import pytest
import torch

import jupyter_tensorview as tv

from .cases import vec
from .checks import assert_same, outcome, quietly
from .random_programs import ScriptWriter, SsaWriter, interpret


def script_arguments(seed):
    draw = random.Random(seed).randint
    x, y = vec(draw(-3, 3), 1), vec(2, draw(-3, 3))
    z = x if draw(0, 1) else vec(0, -1)
    numbers = [draw(-2, 5) for _ in range(3)]
    return x, y, z, *numbers, bool(draw(0, 1)), bool(draw(0, 1)), [draw(0, 4), 2], [1]


def check_script(seed):
    """Returns the number of runs on which the interpreter could serve as the oracle."""
    text = ScriptWriter(seed).source()
    with quietly():
        compiled = torch.jit.CompilationUnit(text).program
    program = tv.to_python(compiled, linewidth=60 + seed % 41)
    loaded, compared = program.load(), 0
    for run in range(4):
        arguments = script_arguments(seed * 4 + run)
        result, error, after = outcome(loaded, arguments)
        with torch.jit.optimized_execution(False):
            wanted, wanted_error, wanted_after = outcome(compiled, arguments)
        # The interpreter itself fails on rare permutations of loop carries.
        if wanted_error is None or "ValueError: stop" in str(wanted_error):
            assert (error is None) == (wanted_error is None), (text, program.source)
            assert_same((result, after), (wanted, wanted_after))
            compared += 1
    return compared


def check_ssa(seed):
    writer = SsaWriter(seed)
    graph = writer.graph()
    program = tv.to_python(graph, linewidth=40 + seed % 61)
    for arguments in [(1, 2, 3, True), (7, -2, 6, False), (3, 3, 1, True)]:
        runs = []
        for function in (program.load(), lambda *args: interpret(graph, args)):
            writer.log.clear()
            result, error, _ = outcome(function, arguments)
            runs.append((repr(result), repr(error), [*writer.log]))
        assert runs[0] == runs[1], program.source


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_scripted_programs(first):
    compared = sum(check_script(seed) for seed in range(first, first + 50))
    assert compared >= 190


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_raw_ssa(first):
    for seed in range(first, first + 250):
        check_ssa(seed)
