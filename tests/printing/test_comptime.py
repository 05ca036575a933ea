"""Locals and the value stack at compile time."""

import collections
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv

Pair = collections.namedtuple("Pair", "first second")


def test_locals_print_once_and_cause_no_graph_break(compile_counted, capsys):
    def double(x):
        y = x * 2
        tv.comptime.print_locals()
        return y + 1

    compiled = compile_counted(double)
    for _ in range(2):
        assert compiled(torch.ones(2)).tolist() == [3, 3]
    out = capsys.readouterr().out
    assert out == "x = FakeTensor(..., size=(2,))\ny = FakeTensor(..., size=(2,))\n"
    assert compiled.count.frame_count == 1


def test_symbolic_sizes_containers_and_constants_are_readable(compile_counted, capsys):
    def mixed(x, layer):
        rows = x.shape[0]
        items = [layer(x), 1, "a\n", (2.5, None)]
        table = {"shape": x.shape, "pair": Pair(rows * 2, x.long())}
        many = list(range(20))
        kind, grid = torch.float16, np.ones(3)

        def captured():
            return rows

        tv.comptime.print_locals()
        return items[0] * captured(), table, many, kind, grid

    compiled = compile_counted(mixed, dynamic=True)
    layer = torch.nn.Linear(2, 2)
    for rows in (3, 5, 2000):
        compiled(torch.ones(rows, 2), layer)
    assert compiled.count.frame_count == 1
    assert sorted(re.sub(r"\bs\d+", "s0", capsys.readouterr().out).splitlines()) == [
        "captured = <function captured>",
        "grid = array(..., shape=(3,), dtype=float64)",
        "items = [FakeTensor(..., size=(s0, 2), grad_fn=<AddmmBackward0>), 1, 'a\\n', (2.5, None)]",
        "kind = torch.float16",
        "layer = <Linear>",
        "many = [0, 1, 2, 3, 4, 5, 6, 7, ... 12 more]",
        "rows = s0",
        "table = {'shape': torch.Size([s0, 2]), "
        "'pair': Pair(first=2*s0, second=FakeTensor(..., size=(s0, 2), dtype=torch.int64))}",
        "x = FakeTensor(..., size=(s0, 2))",
    ]


class Loud:
    def __repr__(self):
        raise AssertionError("the user's code ran at compile time")


def test_values_that_the_function_does_not_use_stay_unguarded(
    compile_counted, guards_on_arguments, capsys
):
    def plain(x, spare, number, items, loud):
        return x + items[0]

    def looking(x, spare, number, items, loud):
        y = x + items[0]
        tv.comptime.print_locals()
        tv.comptime.print_stack()
        return y

    first = (torch.ones(2), torch.ones(3), 1, [torch.ones(2), "a"], Loud())
    compiled = compile_counted(looking)
    compiled(*first)
    compiled(torch.ones(2), torch.ones(4, 4).long(), "text", [torch.ones(2), 7], None)
    assert compiled.count.frame_count == 1
    assert capsys.readouterr().out.splitlines()[1:5] == [
        "spare = FakeTensor(..., size=(3,))",
        "number = 1",
        "items = [FakeTensor(..., size=(2,)), 'a']",
        "loud = <Loud>",
    ]
    assert guards_on_arguments(looking, *first) == guards_on_arguments(plain, *first)


def test_the_stack_holds_the_operands_that_wait_in_every_caller(compile_counted, capsys):
    def inner(x):
        return 3 * (tv.comptime.print_stack() or x)

    compile_counted(lambda x: x + inner(x))(torch.ones(2))
    assert capsys.readouterr().out == "- FakeTensor(..., size=(2,))\n- 3\n"


def test_a_graph_break_later_on_does_not_print_twice(compile_counted, capsys):
    def broken(x):
        for _ in range(2):
            x = x + 1
            tv.comptime.print_stack()
        torch._dynamo.graph_break()
        y = x * 2
        tv.comptime.print_locals()
        return y

    compile_counted(broken, fullgraph=False)(torch.ones(2))
    assert capsys.readouterr().out.splitlines() == [
        *["- <RangeIterator>" if torch.__version__ >= "2.9" else "- <ListIterator>"] * 2,
        "x = FakeTensor(..., size=(2,))",
        "y = FakeTensor(..., size=(2,))",
    ]


def test_outside_compilation_nothing_is_printed(capsys):
    tv.comptime.print_locals()
    tv.comptime.print_stack()
    assert capsys.readouterr().out == ""


def test_a_notebook_gets_a_table_in_which_strings_stay_text(compile_counted, monkeypatch):
    def tagged(x, label):
        y = x * 2
        tv.comptime.print_locals()
        return y

    bundles = []
    stream = type("OutStream", (), {"__module__": "ipykernel.iostream"})()
    display = SimpleNamespace(display=lambda bundle, raw: bundles.append(bundle))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        patch.setitem(sys.modules, "IPython.display", display)
        compile_counted(tagged, dynamic=True)(torch.ones(2), "<script>")
    ((plain, html),) = (bundle.values() for bundle in bundles)
    assert "label = '<script>'" in plain
    assert "<script>" not in html
    for part in (
        "locals of tagged",
        "<table",
        "&lt;script&gt;",
        "not read yet",
        'title="symbolic"',
    ):
        assert part in html


def test_without_its_private_call_only_this_feature_fails(compile_counted, monkeypatch):
    from torch._dynamo.comptime import ComptimeContext

    monkeypatch.delattr(ComptimeContext, "_i_will_not_complain_if_bc_breaks_InstructionTranslator")
    with pytest.raises(RuntimeError, match=r"printing under torch\.compile needs torch\._dynamo"):
        compile_counted(lambda x: tv.comptime.print_locals() or x + 1)(torch.ones(1))
    assert str(tv.view(torch.ones(1))).startswith("tensor([1.])")
