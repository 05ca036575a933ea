"""TorchScript: its builtins, its classes and the forms in which a graph can arrive."""

import enum
import io
import math
from typing import Any, NamedTuple

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import jupyter_tensorview as tv

from .cases import scaled, vec
from .checks import assert_agrees, body_of, quietly

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def reloaded(compiled):
    saved = io.BytesIO()
    torch.jit.save(compiled, saved)
    saved.seek(0)
    return torch.jit.load(saved)


def source_of(program, *calls):
    """Checks the program as it was scripted, and as it comes back from a file."""
    compiled = torch.jit.script(program)
    assert_agrees(reloaded(compiled), reloaded(compiled), calls)
    return assert_agrees(compiled, compiled, calls)


def test_loops_get_their_iterables_back():
    def total(xs: list[int], ys: list[float], n: int):
        t = 0.0
        for i, x in enumerate(xs):
            t += i * x
        for x, y in zip(xs, ys):  # noqa: B905
            t += x * y
        for k in range(2, n):
            if t > 9:
                break
            t += k
        while n > 0:
            n -= 2
        return t, n

    assert source_of(total, ([1, -2, 3], [1.0, 2.0], 9), ([], [], 0)) == (
        "def total(xs: list[int], ys: list[float], n: int):\n"
        "    t = 0.0\n"
        "    for i, x in enumerate(xs):\n"
        "        t += i * x\n"
        "    for x, y in zip(xs, ys):\n"
        "        t += x * y\n"
        "    for k in range(2, n):\n"
        "        if t > 9:\n"
        "            break\n"
        "        t += k\n"
        "    while n > 0:\n"
        "        n -= 2\n"
        "    return t, n\n"
    )


def test_a_list_that_grows_is_measured_once():
    def double(xs: list[int]):
        alias = xs
        for x in xs:
            alias.append(x)
        return xs

    assert "for i in range(len(xs)):" in source_of(double, ([1, 2],))


def test_nested_arguments_are_copied_as_torchscript_copies_them():
    def grow(rows: list[list[int]], table: dict[str, list[int]]):
        rows[0].append(1)
        table["a"] += [2]
        del rows[1]
        return rows, table

    source_of(grow, ([[0], [5]], {"a": [1]}))


@pytest.mark.parametrize("a", [1.0, -0.5, 0.0, 2.5e20, math.nan])
def test_scalars_mean_what_they_mean_in_torchscript(a):
    def scalars(a: float, b: float, n: int):
        quotients = a / b, n / 0, a // 0.1, a % -0.3
        return quotients, max(a, b), min(a, b), round(a), n**-1, str(a), f"{a} {n}", str([a])

    compiled = torch.jit.script(scalars)
    assert_agrees(compiled, compiled, [(a, 0.0, 2), (a, -3.0, -5)])


def test_dtypes_and_sizes_take_the_form_that_their_users_need():
    def convert(x, wide: bool):
        chosen = torch.float64 if wide else x.dtype
        same = torch.zeros(x.size(), dtype=x.dtype)
        return x.to(chosen), same, x.dtype == torch.float32, x.dtype, x.shape, x.split(1)

    source = source_of(convert, (vec(1, 2), True), (vec(1, 2).half(), False))
    assert "dtype=x.dtype" in source
    assert "x.dtype == torch.float32" in source


class Counter:
    def __init__(self, count: int):
        self.count = count

    def bump(self, by: int):
        self.count += by

    def __enter__(self):
        self.count += 100
        return self.count

    def __exit__(self, kind: Any, error: Any, trace: Any):
        self.count -= 1


class Span(NamedTuple):
    start: int
    ends: tuple[int, int]


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


def test_classes_named_tuples_and_enums():
    def count(n: int, colour: Colour):
        counter = Counter(n)
        counter.bump(2)
        with counter as inside:
            n += inside
        return Span(colour.value, (counter.count, n)), colour == Colour.RED

    assert body_of(source_of(count, (1, Colour.RED), (2, Colour.GREEN))) == (
        "def count(n: int, colour):\n"
        "    counter = Counter(n)\n"
        "    counter.bump(2)\n"
        "    with counter as inside:\n"
        "        n += inside\n"
        "    return Span(colour.value, (counter.count, n)), colour == CONSTANTS.c0\n"
    )


@torch.jit.ignore
def in_python(x):
    return x + 1


def test_an_ignored_function_is_called_as_it_is():
    compiled = torch.jit.script(calls_python)
    assert "#   c0  function in_python" in assert_agrees(compiled, compiled, [(vec(1),)])


def calls_python(x):
    return in_python(x) * 2


def test_a_function_is_not_mistaken_for_its_namesake():
    torch.jit._state._python_cu.define("def namesake(x, k: int):\n    return x * k\n")
    unit = torch.jit.CompilationUnit(
        "def namesake(x, k: int):\n    return x - k\ndef f(x):\n    return namesake(x, 3)\n"
    )
    assert_agrees(unit.f, unit.f, [(vec(5),)])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        layers = (nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2)) for _ in range(2))
        self.blocks = nn.ModuleList(layers)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return F.softmax(x, dim=-1)


IMAGE = [(torch.arange(8.0).view(2, 2, 2),)]


def test_like_submodules_share_a_class():
    source = source_of(Net().eval(), *IMAGE)
    assert source.count("class BatchNorm1d") == 1
    assert "x = self.blocks[1][1].forward(conv1d_1)" in source


def test_a_trace_has_its_modules_before_and_after_saving():
    with quietly():
        traced = torch.jit.trace(Net().eval(), IMAGE[0])
    source = assert_agrees(traced, traced, IMAGE)
    assert "F.conv1d(x, self[0].weight, self[0].bias)" in source
    for other in (reloaded(traced), traced.forward):
        assert list(tv.to_python(other).segments) == ["header", "block_forward", "forward"]
        assert_agrees(other, traced, IMAGE)


def test_a_frozen_module_has_its_weights_as_constants():
    frozen = torch.jit.freeze(torch.jit.script(nn.Linear(2, 2).eval()))
    assert "F.linear(input, CONSTANTS.c0, CONSTANTS.c1)" in assert_agrees(frozen, frozen, IMAGE)


def test_a_bare_graph_runs_unless_it_needs_weights():
    assert tv.to_python(torch.jit.script(scaled).graph).load()(vec(2), k=3) == 6
    program = tv.to_python(torch.jit.script(nn.Linear(2, 2)).graph)
    assert "F.linear(input, self.weight, self.bias)" in program.source
    with pytest.raises(RuntimeError, match=r"aten::linear cannot run: .* self\.weight"):
        program.load()(vec(1, 2))


def test_an_unknown_op_displays_and_is_named_when_run():
    graph = torch._C.parse_ir("graph(%x : Tensor):\n  %y : Tensor = acme::fuse(%x)\n  return (%y)")
    assert "return acme_fuse(x)" in str(tv.view(graph))
    with pytest.raises(NotImplementedError, match="acme::fuse"):
        tv.to_python(graph).load()(vec(1))


with quietly():

    @torch.jit.interface
    class Stage(nn.Module):
        def forward(self, input: torch.Tensor) -> torch.Tensor:
            pass


class Switch(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([nn.ReLU(), nn.Tanh()])

    def forward(self, x, index: int):
        stage: Stage = self.stages[index]
        return stage.forward(x)


def test_a_submodule_chosen_at_run_time():
    compiled = torch.jit.script(Switch())
    assert_agrees(compiled, compiled, [(vec(-1, 2), 0), (vec(-1, 2), 1)])
