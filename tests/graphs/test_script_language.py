"""TorchScript's language where it looks like Python and is not: text, types and objects."""

import enum
from typing import Any

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .cases import vec
from .checks import assert_agrees, body_of
from .test_script import reloaded

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:Creating a tensor from an empty"
)

SIGNATURE = "def f(x, n: int, a: float, s: str, xs: List[int], d: Dict[str, int]):"
ARGUMENTS = (vec(1, 2), 3, 2.0, "{} {x}", [], {"p": 1, "q": 2})


def source_of(body):
    compiled = torch.jit.CompilationUnit(f"{SIGNATURE}\n  {body}\n").f
    compiled(*ARGUMENTS)
    return assert_agrees(compiled, compiled, [ARGUMENTS])


@pytest.mark.parametrize(
    "body",
    [
        'return "%d %s %f %e %% %s" % (n, a, a, a, [s]), "%s" % d, "%s" % a',
        'return str((s, a)), str((a,)), str([(n, s)]), "{}".format(d)',
        "return s.format(a)",
        "return torch.einsum(x, [0], x, [1], [0, 1])",
        "return d.popitem(), d",
        "return torch.tensor(xs)",
        "return torch.lgamma(a + 0.5)",
        "return torch.result_type(x, n) == x.dtype, torch.promote_types(x.dtype, x.long().dtype)",
        "return x.is_contiguous(memory_format=0)",
    ],
)
def test_builtins(body):
    source_of(body)


def test_plain_percent_formatting_stays_as_it_was_written():
    assert 'return "%d items" % len(d)' in source_of('return "%d items" % len(d)')


def test_a_variadic_op_with_no_spelling_is_named_when_run():
    graph = torch._C.parse_ir(
        "graph(%x : Tensor, %n : int):\n  %y : Tensor = prim::VarConcat(%x, %x, %n)\n  return (%y)"
    )
    with pytest.raises(NotImplementedError, match="prim::VarConcat"):
        tv.to_python(graph).load()(vec(1), 0)


def test_isinstance_looks_inside_containers():
    def classify(value: Any):
        return (
            torch.jit.isinstance(value, list[int]),
            torch.jit.isinstance(value, tuple[int, str]),
            torch.jit.isinstance(value, dict[str, list[float]]),
            isinstance(value, (int, float)),
            isinstance(value, list),
        )

    compiled = torch.jit.script(classify)
    values = [[1], ["a"], (1, "a"), (1, 2), {"a": [1.0]}, {"a": [1]}, 1, True, None]
    assert_agrees(compiled, compiled, [(value,) for value in values])


def test_a_dtype_argument_is_compared_as_a_dtype():
    def convert(x, dtype: torch.dtype):
        return x.to(dtype), x.dtype == dtype, dtype != torch.float64

    compiled = torch.jit.script(convert)
    assert_agrees(compiled, compiled, [(vec(1), torch.float32), (vec(1), torch.float64)])


class Box:
    def __init__(self, side: int):
        self.side = side

    def __lt__(self, other: "Box"):
        return self.side < other.side

    @property
    def girth(self):
        return self.side * 4

    @girth.setter
    def girth(self, girth: int):
        self.side = girth // 4


def test_objects_have_their_properties_and_their_order():
    def stack(n: int):
        boxes: list[Box] = []
        for side in range(n, 0, -1):
            for box in boxes:  # Before the first constructor call in the graph.
                box.girth = box.girth + 4
            boxes.append(Box(side))
        boxes.sort()
        return [box.side for box in boxes]

    compiled = torch.jit.script(stack)
    assert "box.girth = box.girth + 4" in body_of(assert_agrees(compiled, compiled, [(3,)]))
    assert "    @girth.setter\n    def girth(self, girth: int):" in str(tv.view(compiled))


def test_an_object_argument_is_copied_before_it_is_written_to():
    def grow(box: Box):
        box.side += 1
        return box.girth

    compiled, box = torch.jit.script(grow), Box(1)
    assert (compiled(box), tv.to_python(compiled).load()(box), box.side) == (8, 8, 1)


def side_of(n: int):
    return Box(n).side


def test_a_class_whose_methods_were_all_inlined():
    def twice(n: int):
        return side_of(n) * 2

    loaded = reloaded(torch.jit.script(twice))
    assert_agrees(loaded, loaded, [(3,)])


class Log(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = {"sizes": [0]}

    @property
    def count(self):
        return len(self.rows["sizes"])

    def forward(self, x):
        self.rows["sizes"].append(x.numel())
        return self.count


@pytest.mark.parametrize("finish", [lambda module: module, torch.jit.freeze])
def test_a_module_keeps_its_properties_and_its_lists(finish):
    printed, reference = (finish(torch.jit.script(Log().eval())) for _ in range(2))
    assert_agrees(printed, reference, [(vec(1),), (vec(1, 2),)])


class Mode(enum.Enum):
    FAST = "f"
    SLOW = "s"


class Machine(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode, self.box = Mode.SLOW, Box(2)

    def forward(self, measure: bool):
        names = [mode.name for mode in Mode]
        return self.mode == Mode.SLOW, self.mode.value, names, self.box.side if measure else 0


def test_a_loaded_module_whose_classes_were_never_imported(monkeypatch):
    loaded = reloaded(torch.jit.script(Machine()))
    monkeypatch.setattr(torch.jit._state, "_name_to_pyclass", {})
    assert_agrees(loaded, loaded, [(False,)])
    with pytest.raises(RuntimeError, match=r"no data for self\.box"):
        tv.to_python(loaded).load()(True)


def test_a_module_with_only_overloads_displays():
    text = str(tv.view(torch.jit.script(nn.LSTM(2, 2)), threshold=1000))
    assert "def forward__0(" in text
    assert "def forward__1(" in text
