"""A graph's text and HTML, and the snapshot behind them."""

import gc
import html
import json
import operator
import re
import weakref
from dataclasses import replace

import nbformat
import numpy as np
import pytest
import torch
from nbconvert import HTMLExporter
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.graphs import model
from jupyter_tensorview.graphs.model import Apply, Global, Op, Origin, Scope, Type, Value
from jupyter_tensorview.graphs.readers.registry import is_graph, read_graph, snapshot_graph

from .cases import vec
from .checks import quietly


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(2, 4, bias=False), nn.Linear(4, 2, bias=False)
        self.act = nn.Tanh()

    def forward(self, x):
        return x + self.down(self.act(self.up(x)))


def exported(depth):
    return torch.export.export(nn.Sequential(*(Block() for _ in range(depth))), (vec(1, 2),))


def stack(depth):
    """With its modules as mere scopes, as a jaxpr has them."""
    return tv.to_python(replace(read_graph(exported(depth)), unrolled=False))


@pytest.fixture(scope="module")
def deep():
    return stack(40)


def chain(length):
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    for _ in range(length):
        x = graph.call_function(operator.mul, (x, x))
    graph.output(x)
    return graph


def words_of(markup):
    return html.unescape(re.sub("<[^>]+>", "", markup))


def test_a_small_graph_is_shown_whole():
    offset = vec(1, float("nan"))
    with quietly():
        traced = torch.jit.trace(lambda x: x + offset, vec(0, 0), check_trace=False)
    assert str(tv.view(traced)) == (
        "# _lambda: TorchScript, 1 input float32{2}, 1 output float32{2}, 1 op\n"
        "# load() supplies CONSTANTS:\n"
        "#   c0  float32{2}\n"
        "\n"
        "def _lambda(x):  # x: float32{2}\n"
        "    return x + CONSTANTS.c0  # float32{2}\n"
        "\n"
        "# CONSTANTS.c0 = tensor([1., nan])\n"
        "#                [ CPUFloatType{2} ]"
    )
    assert "1 NaN" in words_of(tv.view(traced)._repr_html_())


def test_repeats_fold_into_one_line(deep):
    assert str(tv.view(deep)) == (
        "# Sequential: torch.export, 1 input float32{2}, 1 output float32{2}, 160 ops, "
        "640 parameters\n"
        "import torch\n"
        "import torch.nn.functional as F\n"
        "\n"
        "def forward(self, input):  # input: float32{2}\n"
        "    # ▸ 0…39: Block ×40, 160 statements → add float32{2}\n"
        "    return add\n"
        "\n"
        "# ▸ marks a fold: to_python(…).source has every statement"
    )


def test_the_first_repeat_is_open_where_there_is_room():
    text = str(tv.view(stack(20)))
    assert "# 0…19: Block ×20, 80 statements" in text
    assert "self[0].up.weight" in text
    assert "self[1].up.weight" not in text


def test_html_holds_every_statement_and_needs_no_trust(deep):
    markup = tv.view(deep)._repr_html_()
    assert all(row in words_of(markup) for row in tv.to_python(deep).source.splitlines())
    assert markup.count("<details") == 41
    assert not re.search(r"<style|<script|<svg|var\(--", markup)


def test_a_threshold_unfolds_the_text(deep):
    assert "self[39].down.weight" in str(tv.view(deep, threshold=1000))


def test_a_cut_counts_what_it_leaves_out():
    assert str(tv.view(chain(100), threshold=5)) == (
        "# Graph: torch.fx, 1 input, 1 output, 100 ops\n"
        "def forward(self, x):\n"
        "    mul = x * x\n"
        "    mul = mul * mul\n"
        "    mul = mul * mul\n"
        '    assert False, "96 statements left out"\n'
        "    return mul * mul\n"
        "\n"
        "# 96 statements left out: to_python(…).source has them all"
    )
    assert "101 statements left out" in words_of(tv.view(chain(100), threshold=0)._repr_html_())


def test_a_cut_program_raises_where_it_is_cut():
    shown = tv.view(chain(100), threshold=5)
    listing = "\n".join(map(words_of, re.findall("<pre.*?</pre>", shown._repr_html_(), re.DOTALL)))
    for text in (str(shown), listing):
        namespace = {}
        exec(text, namespace)
        with pytest.raises(AssertionError, match="96 statements left out"):
            namespace["forward"](None, 1)


def test_a_function_and_a_loop_say_how_many_modules_they_stand_for():
    text = str(tv.view(exported(40), trailer="off"))
    assert "# block: Block ×40, 5 statements\ndef block(self, x):" in text
    assert "    # 0…39: Block ×40, 2 statements → input\n    for layer in self:" in text
    assert "160 ops" in text


def test_repeats_are_cut_before_anything_else(deep):
    text = str(tv.view(deep, threshold=8))
    assert "Block ×40" in text
    assert "add = input + linear" in text
    assert "156 statements left out" in text


def test_statements_know_their_module_source_and_values():
    snapshot = snapshot_graph(stack(1), tv.get_options())
    (up,) = (s for s in snapshot.statements if "up.weight" in s.text)
    assert (up.scope, up.ops) == (Scope("0.up", "Linear"), ("aten.linear.default",))
    assert up.location.text == "return x + self.down(self.act(self.up(x)))"
    symbols = [snapshot.symbols[number] for number in (*up.defines, *up.uses)]
    assert [(symbol.name, symbol.type, symbol.kind) for symbol in symbols] == [
        ("linear", "float32{4}", "local"),
        ("input", "float32{2}", "input"),
        ("self[0].up.weight", "float32{4,2}", "weight"),
    ]


def test_a_view_keeps_no_weight_alive():
    module = torch.fx.symbolic_trace(nn.Linear(2, 2))
    weight, shown = weakref.ref(module.weight), tv.view(module)
    del module
    gc.collect()
    assert weight() is None
    assert "self.weight" in str(shown)


def test_controls_change_a_graph():
    panel = tv.controls(stack(1))
    panel.trailer.value = "off"
    assert "float32" not in str(panel.view)


def test_only_graphs_are_graphs():
    namesake = type("Graph", (), {})
    assert not any(map(is_graph, [nn.ReLU(), namesake(), torch.fx.Graph, None, "graph"]))


def shown(nodes, result=None):
    entry = model.Function("f", (), tuple(nodes), result)
    return tv.view(tv.to_python(model.Graph(entry, "test")), threshold=float("inf"))


def test_the_users_text_stays_text():
    text = "<img src=x>\x1b[31m\n'\"$"
    origin = Origin(text, (Scope(text, text),), model.Location(text, 1, text))
    ops = [Op((Value(text, Type(text, (text,))),), [text], origin) for _ in range(4)]
    view = shown([*ops, *(Op((), 0, Origin("other")) for _ in range(4))])
    assert "\x1b" not in str(view) + view._repr_html_()
    assert "<img" not in view._repr_html_()
    compile(str(view), "text", "exec")


def call(*args, hint="x", scope=()):
    origin = Origin(f"op{hint}", scope, model.Location(f"{hint}.py", 1, hint * 3))
    return Op((Value(hint, Type("f", (hint,))),), Apply(Global("f"), args), origin)


def scopes(n):
    return tuple(Scope(f"m{n // 4**k}." * 30, f"K{n // 4**k}" * 30) for k in (4, 3, 2, 1))


def table(seed):
    data = np.random.default_rng(seed).normal(size=(8, 8) if seed % 2 else (300, 300))
    return model.Constant(lambda: data, Type("float64", data.shape))


HUGE = {
    "many": lambda: [call() for _ in range(9000)],
    "wide": lambda: [call(*[Apply(Global("g"), ("",))] * 300) for _ in range(200)],
    "escaped": lambda: [call("<&>" * 100, "😀" * 100, hint=f"名{n}" * 20) for n in range(900)],
    "named": lambda: [call(hint=f"long_{n}_" * 20) for n in range(2000)],
    "folded": lambda: [call(hint=f"v{n}", scope=scopes(n)) for n in range(3000)],
    "functions": lambda: [call(model.Function(f"g{n}", (), (), n)) for n in range(2000)],
    "constants": lambda: (
        [call(table(n % 8), "<" * 50, hint=f"c{n}") for n in range(8)]
        + [call("<" * 50, hint=f"v{n}") for n in range(3000)]
    ),
}


@pytest.mark.parametrize("kind", HUGE)
def test_any_output_is_bounded(kind):
    bundle = shown(HUGE[kind]())._repr_mimebundle_()
    assert len(json.dumps(bundle).encode()) < 512_000
    assert "left out" in bundle["text/plain"]


def test_nbconvert_keeps_the_indentation():
    shown = tv.view(torch.export.export(nn.Tanh(), (vec(1, 2),)))._repr_html_()
    output = nbformat.v4.new_output("display_data", {"text/html": shown})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])
    exported, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    assert "# input: float32{2}\n    return" in words_of(shown)
    assert words_of(shown) in words_of(exported)


def test_code_keeps_its_lines_without_styles():
    program = tv.to_python(exported(3))
    bare = re.sub(' style="[^"]*"', "", program._repr_html_())
    blocks = "\n".join(map(words_of, re.findall("<pre>.*?</pre>", bare, re.DOTALL)))
    assert [*filter(None, blocks.splitlines())] == [*filter(None, program.source.splitlines())]
