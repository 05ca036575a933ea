"""TorchScript, fx and export graphs are blamed at the lines that they were made from."""

import subprocess
import sys

import pytest
import torch
from torch import nn

import jupyter_tensorview as tv

from .lines import headline, named, source

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")


class Block(nn.Module):
    def __init__(self, shift):
        super().__init__()
        self.fc, self.shift = nn.Linear(2, 2), shift

    def forward(self, x):
        y = self.fc(x).tanh() + self.shift
        return y.log()


class Net(nn.Module):
    def __init__(self, shift):
        super().__init__()
        self.down = nn.ModuleList([Block(9.0)])
        self.up = nn.ModuleList([Block(shift)])

    def forward(self, x):
        for block in self.down:
            x = block(x)
        for block in self.up:
            x = block(x)
        return x.sum()


def traced_with_lines(model):
    tracer = torch.fx.Tracer()
    tracer.record_stack_traces = True
    return torch.fx.GraphModule(model, tracer.trace(model))


X = torch.ones(1, 2)
KINDS = {
    "script": torch.jit.script,
    "method": lambda model: torch.jit.script(model).forward,
    "trace": lambda model: torch.jit.trace(model, X, check_trace=False),
    "fx": traced_with_lines,
    "fx graph": lambda model: traced_with_lines(model).graph,
    "export": lambda model: torch.export.export(model, (X,)),
    "compile": lambda model: torch.compile(model, backend="eager"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_fault_and_a_healthy_run(kind):
    result = tv.probe(KINDS[kind](Net(-9.0)), X)
    assert named(result.first_nan) == ("log", "up.0", source(Block, "y.log"))
    healthy = Net(9.0)
    result = tv.probe(KINDS[kind](healthy), X, backward=True)
    assert headline(result) == "No NaN or inf" and torch.equal(result.output, healthy(X))


@pytest.mark.parametrize("kind", ["script", "method", "fx", "export"])
def test_a_nan_weight(kind):
    model = Net(9.0)
    model.up[0].fc.bias.data[0] = float("nan")
    culprit = tv.probe(KINDS[kind](model), X).first_nan
    assert (culprit.op, culprit.module) == ("weight up.0.fc.bias", "up.0.fc")


def test_torchscript_keeps_its_control_flow_state_and_messages():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.calls = 0

        def forward(self, x, rounds: int = 3):
            self.calls += 1
            for _ in range(rounds):
                if x.sum() < 0:
                    x = x.sqrt()
                x = x - 1
            return x @ torch.ones(2)

    scripted = torch.jit.script(Counter())
    assert tv.probe(scripted, X, rounds=2).first_nan is None
    assert named(tv.probe(scripted, X).first_nan) == ("sqrt", "", source(Counter, "sqrt"))
    assert scripted.calls == 2
    failed = tv.probe(scripted, torch.ones(3))
    assert "inconsistent tensor size" in str(failed.error)
    assert "RuntimeError: dot at test_torch_graphs.py" in headline(failed)


def test_the_branch_of_a_cond_that_runs():
    class Choice(nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, torch.exp, lambda x: x.log(), (x,))

    for program in (Choice(), torch.export.export(Choice(), (X,))):
        assert tv.probe(program, X).first_nan is None
        assert tv.probe(program, -X).first_nan.op == "log"


def test_a_compiled_function_still_compiles_afterwards():
    graphs = []

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def wave(x):
        return x.sin().log()

    assert tv.probe(wave, -X).first_nan.op == "log" and len(graphs) == 1
    wave(X)
    assert len(graphs) == 1


def test_a_probe_does_not_import_the_compiler():
    script = (
        "import sys, torch, jupyter_tensorview as tv; tv.probe(torch.log, torch.ones(1)); "
        "assert not {'torch._dynamo', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
