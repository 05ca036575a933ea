"""`print` inside TorchScript, through tv.eager_print."""

import io

import pytest
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.compat.torch.lookup import MissingPrivateCall

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")


def show(x):
    print(x)
    return x


def text(*objects):
    file = io.StringIO()
    tv.print(*objects, file=file)
    return file.getvalue()


def test_values_and_trailer_while_the_original_prints_as_before(capfd):
    scripted = torch.jit.script(show)
    graph = str(scripted.graph)
    tv.eager_print(scripted)(torch.ones(2))
    assert capfd.readouterr().out == "tensor([1., 1.])\n[ CPUFloatType{2} ]\n"
    scripted(torch.ones(2))
    assert capfd.readouterr().out == " 1\n 1\n[ CPUFloatType{2} ]\n"
    assert str(scripted.graph) == graph


def test_big_integers_keep_their_digits_and_options_apply(capsys):
    printing = tv.eager_print(torch.jit.script(show))
    with tv.options(trailer="off"):
        printing(torch.tensor([2**62 + 1]))
    assert capsys.readouterr().out == "tensor([4611686018427387905])\n"


def test_loops_branches_and_callees_print_each_value_as_it_was_then(capsys):
    def steps(x, n: int = 3, label: str = "step"):
        for i in range(n):
            if i != 1:
                print(label, i, 1.0, None, [True], show(x))
            x.add_(1)
        print()
        return x

    steps_printing = tv.eager_print(torch.jit.script(steps))
    expected = "".join(
        text(x) + text("at", i, 1.0, None, [True], x)
        for i, x in ((0, torch.zeros(1)), (2, torch.full((1,), 2.0)))
    )
    for _ in range(4):  # the executor optimises after a few runs
        assert steps_printing(torch.zeros(1), label="at").item() == 3
        assert capsys.readouterr().out == expected + "\n"


def test_formatted_strings_change_only_where_they_are_just_printed(capsys):
    def report(x):
        print(f"x = {x}, sum {x.sum()}")
        print("x: " + str(x))
        return f"{x}"

    scripted = torch.jit.script(report)
    with tv.options(trailer="off"):
        returned = tv.eager_print(scripted)(torch.ones(2))
    assert capsys.readouterr().out == "x = tensor([1., 1.]), sum 2.0\nx: tensor([1., 1.])\n"
    assert returned == scripted(torch.ones(2))


def test_a_forked_call_prints_too(capsys):
    def overlap(x):
        return torch.jit.wait(torch.jit.fork(show, x))

    tv.eager_print(torch.jit.script(overlap))(torch.ones(2))
    assert capsys.readouterr().out == text(torch.ones(2))


class Inner(torch.nn.Module):
    def forward(self, x):
        print(x.detach())
        return x.tanh()


class Outer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([0.5, 2.0]))
        self.inner = Inner()
        self.calls = 0

    def forward(self, x, scale: float = 1.0):
        self.calls += 1
        return self.inner(x * self.weight).sum() * scale

    @torch.jit.export
    def peek(self):
        print(self.weight.detach())


def reloaded(module):
    file = io.BytesIO()
    torch.jit.save(module, file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("prepare", [lambda module: module, reloaded], ids=["scripted", "loaded"])
def test_a_module_keeps_its_results_gradients_and_state(prepare, capsys):
    scripted, plain = prepare(torch.jit.script(Outer())), Outer()
    printing = tv.eager_print(scripted)
    result = printing(torch.ones(2), scale=3.0)
    printing.peek()
    tv.eager_print(scripted.peek)()
    assert capsys.readouterr().out == text(torch.tensor([0.5, 2.0])) * 3

    expected = plain(torch.ones(2), 3.0)
    torch.autograd.backward([result, expected])
    assert torch.equal(result, expected)
    assert torch.equal(scripted.weight.grad, plain.weight.grad)
    assert (scripted.calls, printing.calls) == (1, 1)
    assert not printing.eval().training
    assert isinstance(scripted.forward, torch.ScriptMethod)


def test_a_traced_module_that_holds_a_scripted_one(capsys):
    traced = torch.jit.trace(torch.nn.Sequential(torch.jit.script(Inner())), torch.ones(1))
    capsys.readouterr()
    tv.eager_print(traced)(torch.ones(2))
    assert capsys.readouterr().out == text(torch.ones(2))


def test_errors_name_their_cause():
    with pytest.raises(TypeError, match=r"needs a result of torch\.jit\.script.*not a function"):
        tv.eager_print(show)
    printing = tv.eager_print(tv.eager_print(torch.jit.script(show)))
    with pytest.raises(TypeError, match=r"show\(\) is missing its argument 'x'"):
        printing()
    with pytest.raises(TypeError, match="unknown or repeated argument 'y'"):
        printing(torch.ones(1), y=1)


def test_without_its_private_call_only_this_feature_fails(monkeypatch):
    scripted = torch.jit.script(show)
    monkeypatch.delattr(torch._C, "_create_function_from_graph")
    with pytest.raises(MissingPrivateCall, match=r"tv\.eager_print needs .*_create_function"):
        tv.eager_print(scripted)
    assert text(torch.ones(1)) == "tensor([1.])\n[ CPUFloatType{1} ]\n"
