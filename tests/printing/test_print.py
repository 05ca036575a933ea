"""tv.print, in ordinary code and inside a compiled function."""

import dataclasses
import gc
import io
import weakref

import numpy as np
import pytest
import torch

import jupyter_tensorview as tv


def text(*objects, **options):
    file = io.StringIO()
    tv.print(*objects, file=file, **options)
    return file.getvalue()


def test_other_objects_print_as_they_always_do():
    assert text("x", 0, None, [], np.ones(1), trailer="off") == "x 0 None [] array([1.])\n"


def test_a_bad_option_is_refused_even_with_no_tensor():
    with pytest.raises(TypeError, match="unknown option 'precison'"):
        tv.print("x", precison=2)


# Inductor's pipeline drops dead code and reorders in the same passes as aot_eager does.
@pytest.mark.parametrize("backend", ["eager", "aot_eager_decomp_partition"])
def test_each_call_prints_its_own_values_in_order(backend, compile_counted, capsys):
    def step(x):
        y = x / 3
        tv.print("before", y.detach(), precision=2)
        y.add_(1)
        tv.print("between")
        tv.print(y.detach(), x.shape[0])
        return (y * y).sum()

    compiled = compile_counted(step, backend, dynamic=True)
    for size in (2, 3, 5):
        x, same = (torch.arange(float(size), requires_grad=True) for _ in range(2))
        result, printed = compiled(x), capsys.readouterr().out
        expected = step(same)
        assert printed == capsys.readouterr().out
        torch.autograd.backward([result, expected])
        assert torch.equal(result, expected)
        assert torch.equal(x.grad, same.grad)
    assert compiled.count.frame_count == 1


def test_it_adds_no_guard_on_arguments(guards_on_arguments):
    def plain(x, spare):
        return x * 2

    def printing(x, spare):
        tv.print(x)
        return x * 2

    arguments = torch.ones(2), 3
    assert guards_on_arguments(printing, *arguments) == guards_on_arguments(plain, *arguments)


@dataclasses.dataclass
class Output:
    logits: torch.Tensor


def test_collections_f_strings_modules_and_a_file(compile_counted):
    file, layer, x = io.StringIO(), torch.nn.Linear(2, 1), torch.ones(2)

    def report(x):
        tv.print({"a": [x + 1]}, Output(x), f"sum {x.sum():.1f}", np.ones(1), layer, file=file)
        return x * 2

    compile_counted(report, "aot_eager")(x)
    assert file.getvalue() == text({"a": [x + 1]}, {"logits": x}, "sum 2.0", np.ones(1), layer)


def test_under_vmap_and_grad_it_prints_the_whole_batch(compile_counted, capsys):
    def loss(row):
        tv.print(row)
        return (row * row).sum()

    x = torch.arange(6.0).view(2, 3)
    gradient = compile_counted(lambda x: torch.vmap(torch.func.grad(loss), 1)(x), "aot_eager")(x)
    assert torch.equal(gradient, 2 * x.T)
    assert capsys.readouterr().out == text(x.T)


def test_it_warns_where_torch_may_drop_it(compile_counted):
    def branch(x):
        tv.print(x)
        return x + 1

    compiled = compile_counted(lambda x: torch.cond(x.sum() > 0, branch, torch.neg, (x,)))
    with pytest.warns(UserWarning, match="inside the body of a cond"):
        compiled(torch.ones(1))


def test_code_that_the_compiler_gave_up_on_does_not_compile_ours(compile_counted, capsys):
    def given_up(x):
        for size in range(1, 12):
            torch._dynamo.graph_break()
            tv.print(x.new_ones((1,) * size).flatten(), str(size), trailer="off")

    compiled = compile_counted(given_up, fullgraph=False)
    compiled(torch.ones(1))
    assert capsys.readouterr().out == "".join(f"tensor([1.]) {size}\n" for size in range(1, 12))
    assert compiled.count.frame_count <= 1


def test_an_exported_graph_records_nothing(capsys):
    class Model(torch.nn.Module):
        def forward(self, x):
            tv.print(x)
            return x + 1

    program = torch.export.export(Model(), (torch.ones(2),), strict=True)
    assert "tensorview" not in str(program.graph)
    assert capsys.readouterr().out.startswith("FakeTensor(..., size=(2,))")


def test_no_printed_tensor_is_kept_alive(compile_counted):
    compiled = compile_counted(lambda x: tv.print(x) or x + 1)
    compiled(torch.ones(2))
    x = torch.ones(2)
    compiled(x)
    handle = weakref.ref(x)
    del x
    gc.collect()
    assert handle() is None
