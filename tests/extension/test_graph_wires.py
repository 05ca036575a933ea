"""The diagram's wires, as the extension's own code finds them, are the graph's def-use edges."""

import json
import random
import re
import subprocess
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.graphs import model
from jupyter_tensorview.graphs.model import Apply, Global, Op, Origin, Scope, Value

from ..graphs.checks import quietly
from .payloads import content_of

SCRIPT = Path(__file__).parents[2] / "labextension/lib/test/graph-wires.js"


def diagrams_of(*graphs):
    payloads = json.dumps([content_of(tv.to_python(graph)) for graph in graphs])
    run = subprocess.run(
        ["node", SCRIPT], input=payloads, capture_output=True, text=True, check=True
    )
    return json.loads(run.stdout)


def named_wires(diagram):
    return {tuple(diagram["boxes"][end]["title"] for end in wire) for wire in diagram["wires"]}


def random_graph(seed):
    """Ops with names of their own, in nested modules, and the edges between them."""
    draw = random.Random(seed)
    names = {Value(name): name for name in ("a", "b", "c")}
    parameters = tuple(map(model.Parameter, names))
    body, edges, scope = [], set(), ()
    for number in range(draw.randint(2, 14)):
        scope = scope[: draw.choice([0, 1, 2, 2, 2])]
        if len(scope) < 2 and draw.random() < 0.5:
            scope += (Scope(".".join([*(s.path for s in scope), f"m{number}"]), f"Kind{number}"),)
        # With names this long, a line has no more ops than the title of its box lists.
        operands = draw.choices([*names][-4:], k=draw.randint(1, 2))
        outputs = tuple(Value(named=draw.random() < 0.5) for _ in range(draw.choice([1, 1, 1, 2])))
        call = Apply(Global(f"some_function_{number}"), tuple(operands))
        body.append(Op(outputs, call, Origin(f"op{number}", scope)))
        edges |= {(names[operand], f"op{number}") for operand in operands}
        names |= dict.fromkeys(outputs, f"op{number}")
    results = draw.choices([*names][-5:], k=draw.randint(2, 4))
    keyed = draw.random() < 0.3
    result = {f"k{n}": value for n, value in enumerate(results)} if keyed else tuple(results)
    labels = [f'return["k{n}"]' if keyed else f"return[{n}]" for n in range(len(results))]
    edges |= {(names[value], label) for value, label in zip(results, labels, strict=True)}
    entry = model.Function("forward", parameters, tuple(body), result)
    return model.Graph(entry, "test", unrolled=True), edges


def drawn_edges(diagram):
    """Between the boxes that compute, through the inputs and outputs of the calls between them."""
    boxes, wires = diagram["boxes"], diagram["wires"]
    real = {n for n, box in enumerate(boxes) if box["role"] == "op" or box["top"]}

    def sources(box):
        return {s for a, b in wires if b == box for s in ({a} if a in real else sources(a))}

    return {(source, box) for box in real for source in sources(box)}


def test_wires_are_the_def_use_edges():
    graphs, expected = zip(*map(random_graph, range(150)), strict=True)
    calls = merged = 0
    for diagram, edges in zip(diagrams_of(*graphs), expected, strict=True):
        boxes = diagram["boxes"]
        names = [re.split(" › |, ", box["title"]) for box in boxes]
        box_of = {
            name: n
            for n, box in enumerate(boxes)
            for name in names[n]
            if box["role"] == "op" or box["top"]
        }
        between = {(a, b) for a, b in edges if box_of[a] != box_of[b]}
        assert drawn_edges(diagram) == {(box_of[a], box_of[b]) for a, b in between}
        # Only a box's last op has a result that leaves it, and every other op feeds one beside it.
        assert all(names[box_of[a]][-1] == a for a, _ in between)
        assert {a for a, _ in edges - between} == {name for ops in names for name in ops[:-1]}
        calls += sum(box["role"] == "call" for box in boxes)
        merged += len(edges - between)
    assert calls > 100
    assert merged > 30


class Results(nn.Module):
    def forward(self, logits, x, t):
        return logits, F.softmax(x, -1), t.exp() * t.sin()


def rotate(acc, h, n: int):
    for _ in range(n):
        acc, h = h, acc.tanh()
    return acc, h.mean()


def test_each_result_has_its_own_wire():
    with quietly():
        exported = torch.export.export(Results(), tuple(torch.ones(2) for _ in range(3)))
        results, loop = map(named_wires, diagrams_of(exported, torch.jit.script(rotate)))
    assert results == {
        ("logits", "return[0]"),
        ("x", "softmax"),
        ("softmax", "return[1]"),
        ("t", "exp, sin › mul"),
        ("exp, sin › mul", "return[2]"),
    }
    assert {wire for wire in loop if wire[1] == "mean"} == {("tanh", "mean")}
    assert {wire for wire in loop if wire[1] == "return[0]"} == {("acc = h", "return[0]")}


class Inner(nn.Module):
    def forward(self, x, y):
        return x.relu(), y.sum()


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, a, b):
        high, total = self.inner(a, b)
        return high.exp() + total


def test_a_scripted_submodule_opens():
    with quietly():
        (diagram,) = diagrams_of(torch.jit.script(Outer()))
    assert {"role": "call", "title": "inner", "note": "Inner", "top": True} in diagram["boxes"]
    assert {("a", "x"), ("x", "relu"), ("b", "y"), ("y", "sum")} < named_wires(diagram)


def test_a_leaf_module_is_drawn_with_its_class():
    layers = nn.Sequential(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1), nn.ReLU())
    (diagram,) = diagrams_of(torch.fx.symbolic_trace(layers))
    ops = [(box["title"], box["note"]) for box in diagram["boxes"] if box["role"] == "op"]
    assert ops == [("Conv2d", "0"), ("BatchNorm2d", "1"), ("ReLU", "2")]
