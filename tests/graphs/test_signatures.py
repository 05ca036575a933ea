"""A module's function has the module's own parameters and results, or says that it does not."""

import inspect
import itertools
import linecache
import random
import sys

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

X, Y = torch.linspace(0, 1, 12).view(3, 4), torch.linspace(2, -1, 12).view(3, 4)
NOTE = "is ours, not the module's"


class Cross(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x, memory):
        return (self.k(memory) @ self.q(x).T).softmax(-1) @ memory


class Cell(nn.Module):
    def forward(self, x, h, c):
        c = c * h.sigmoid() + x
        h = c.tanh()
        return h, c


class Rotate(nn.Module):
    def forward(self, x, angles):
        cos, sin = angles
        return x * cos + x.flip(0) * sin


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.dec, self.cross, self.cell, self.rotate = nn.Linear(4, 4), Cross(), Cell(), Rotate()

    def forward(self, x, y):
        dec = self.dec(y)
        z = self.cross(dec, x)
        h, c = self.cell(z, x, c=y)
        return self.rotate(h, (c.cos(), c.sin()))


def exported(model):
    return torch.export.export(model, (X, Y), strict=False)


def functions_of(program):
    namespace = {}
    exec(program.source, namespace)
    return namespace


@pytest.mark.parametrize("capture", [exported, lambda model: torch.jit.trace(model, (X, Y))])
def test_a_function_is_called_as_its_module_is(capture):
    model = Net()
    program = tv.to_python(capture(model), trailer="off")
    functions = functions_of(program)
    assert program.segments["cross"].startswith("def cross(self, x, memory):")
    assert torch.equal(functions["cross"](model.cross, X, memory=Y), model.cross(X, Y))
    assert all(map(torch.equal, functions["cell"](X, Y, X + Y), model.cell(X, Y, X + Y)))
    assert NOTE not in program.segments["cross"] + program.segments["cell"]
    assert torch.equal(program.load()(X, Y), model(X, Y))


def test_the_parts_of_a_tuple_take_no_parameters_name():
    rotate = tv.to_python(exported(Net()), trailer="off").segments["rotate"]
    assert rotate.startswith("def rotate(x, cos, sin):") and NOTE in rotate


def test_with_no_source_the_names_and_the_order_are_marked_as_ours():
    program = tv.to_python(torch.fx.symbolic_trace(Net()))
    assert program.segments["cross"].startswith("def cross(self, x_in, dec_in):")
    assert f"# The order of the arguments and results {NOTE}." in program.segments["cell"]


def random_model(seed):
    """The caller's variables have the names of the callee's parameters, in another order."""
    generator = random.Random(seed)

    def shuffled(items):
        return generator.sample(list(items), len(items))

    a, b, c = shuffled("abc")
    bodies = [
        [f"p = {a}.sin() - {b}.cos()", f"q = p * {c}"],
        [f"kept = {a}", f"{a} = {b}.exp()", f"p = {a} - kept", f"q = (\n p\n / {c}.exp())"],
        [f"p, q = {a}.sin() - {c}, {b}.tanh() * {a}"],
    ]
    passed = [generator.choice([name, f"{name} * 2", f"{name}.exp()"]) for name in shuffled("abc")]
    if generator.random() < 0.5:
        passed[1:] = shuffled([f"b={passed[1]}", f"c={passed[2]}"])
    body = [*generator.choice(bodies), f"return {', '.join(shuffled('pq'))}"]
    source = "\n".join(
        [
            "class Inner(nn.Module):\n  def forward(self, a, b, c):",
            *(f"    {line}" for line in body),
            "class Outer(nn.Module):\n  def forward(self, a, b):\n    c = a + b",
            f"    p, q = self.inner({', '.join(passed)})\n    return p - 2 * q\n",
        ]
    )
    file, namespace = f"<random model {seed}>", {"nn": nn}
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), namespace)
    model = namespace["Outer"]()
    model.inner = namespace["Inner"]()
    return model


def test_a_name_of_the_modules_is_never_another_argument():
    values, whole = dict(zip("abc", (X, Y, X * Y), strict=True)), 0
    for seed in range(20):
        model = random_model(seed)
        program = tv.to_python(torch.jit.trace(model, (X, Y), check_trace=False))
        inner, expected = functions_of(program)["inner"], model.inner(**values)
        names = [*inspect.signature(inner).parameters]
        if NOTE not in program.segments["inner"]:
            assert names == ["a", "b", "c"]
            assert all(map(torch.equal, inner(**values), expected))
            whole += 1
        orders = [
            order
            for order in itertools.permutations("abc")
            if all(
                name == given or name not in values
                for name, given in zip(names, order, strict=True)
            )
        ]
        results = (inner(*map(values.get, order))[0] for order in orders)
        assert any(torch.equal(result, each) for result in results for each in expected), seed
    assert whole >= 15


@pytest.mark.needs(torch="2.8")
def test_an_onnx_program_displays_and_compares_as_its_model():
    program = torch.onnx.export(Net().eval(), (X, Y), dynamo=True, verbose=False)
    assert repr(tv.view(program)) == repr(tv.view(program.model_proto))
    assert "def cross(self, x, memory):" in tv.to_python(program, trailer="off").source
    changed = program.model_proto
    assert tv.compare(program, changed)
    changed.graph.node[-1].op_type = "Sub"
    assert not tv.compare(program, changed)


def test_an_old_jax_is_refused_before_the_reader_is_imported(monkeypatch):
    import jax

    jaxpr = jax.make_jaxpr(lambda x: x + 1)(1.0)
    monkeypatch.setattr(jax, "__version_info__", (0, 5, 3))
    monkeypatch.setitem(sys.modules, "jupyter_tensorview.graphs.readers.jaxpr.graph", None)
    with pytest.raises(RuntimeError, match=r"printing a jaxpr needs jax 0\.7"):
        tv.to_python(jaxpr)


class Crossing(nn.Module):
    """All its ops come from one line, so its stacks part only in its layers."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Rotating(), Rotating()])

    def forward(self, context, state):
        for layer in self.layers:
            state = layer(state, context)
        return state


class Rotating(nn.Module):
    def forward(self, x, memory):
        y = memory.cos()
        return x * y


def test_a_stack_of_layers_does_not_take_its_layers_parameters():
    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.stack = Crossing()

        def forward(self, a, b):
            return self.stack(a, b) + 1

    source = tv.to_python(exported(Outer()), trailer="off").source
    assert "def crossing(context, state):" in source and "def rotating(x, memory):" in source


class Join(nn.Module):
    def forward(self, x, skip):
        return torch.cat([skip, x.sin()], 1)


class Up(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(4, 4)

    def forward(self, x, skip):
        return torch.cat([skip, self.up(x)], 1)


@pytest.mark.parametrize("kind", [Join, Up])
def test_a_value_that_has_lost_its_variable_is_not_taken_for_it(kind):
    class Skipping(nn.Module):
        def __init__(self):
            super().__init__()
            self.up = kind()

        def forward(self, x, y):
            x = x * y
            skips = [x]
            x = x.exp()
            return self.up(x, skips.pop())

    model = Skipping()
    function = functions_of(tv.to_python(exported(model)))[kind.__name__.lower()]
    receiver = [model.up] if kind is Up else []
    assert torch.equal(function(*receiver, skip=Y, x=X), model.up(X, Y))


def test_modules_that_swap_their_arguments_by_a_flag_claim_no_names():
    class Gate(nn.Module):
        def __init__(self, flip):
            super().__init__()
            self.flip = flip

        def forward(self, x, memory):
            if self.flip:
                x, memory = memory, x
            return x.sin() - memory

    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.plain, self.flipped = Gate(False), Gate(True)

        def forward(self, a, b):
            return self.plain(a, b) * self.flipped(a, b)

    program = tv.to_python(exported(Both()))
    assert NOTE in program.segments["gate"]
    assert {"x", "memory"}.isdisjoint(inspect.signature(functions_of(program)["gate"]).parameters)


def test_a_stored_line_names_a_parameter_when_its_file_is_gone():
    source = "class Wave(nn.Module):\n  def forward(self, phase):\n    return phase.sin() * 2\n"
    file, namespace = "<a file that is gone>", {"nn": nn}
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), namespace)
    graph = torch.export.export(nn.Sequential(namespace["Wave"]()), (X,), strict=False)
    del linecache.cache[file]
    assert tv.to_python(graph).segments["wave"].startswith("def wave(phase):")
