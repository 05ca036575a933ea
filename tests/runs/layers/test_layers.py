"""A run shows as the tree of its modules, and `.layers` has their figures."""

import gc
import time

import jax
import jax.numpy as jnp
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.notebook.requests import answer
from jupyter_tensorview.tensors.live.handles import listening
from jupyter_tensorview.view import PAYLOAD_TYPE


class Block(nn.Module):
    def __init__(self, fused=False):
        super().__init__()
        self.fc, self.act, self.fused = nn.Linear(4, 4), nn.ReLU(), fused

    def forward(self, x):
        y = self.act(self.fc(x))
        if self.fused:
            return F.scaled_dot_product_attention(*[y[None, None]] * 3)[0, 0]
        return x + (y @ y.T).softmax(-1) @ y


class Model(nn.Module):
    def __init__(self, depth=3, fused=False):
        super().__init__()
        self.embed, self.head = nn.Embedding(10, 4), nn.Linear(4, 10, bias=False)
        self.h = nn.ModuleList(Block(fused) for _ in range(depth))
        self.head.weight = self.embed.weight
        for parameter in self.parameters():
            nn.init.constant_(parameter, 0.5)

    def forward(self, ids):
        x = self.embed(ids)
        for block in self.h:
            x = block(x)
        return self.head(x)


IDS = torch.arange(2)


def rows(shown):
    return [" ".join(line.split()) for line in str(shown).splitlines()]


def test_a_healthy_run_opens_as_its_layers_with_repeats_folded():
    assert rows(tv.probe(Model(), IDS))[:12] == [
        "No NaN or inf",
        "",
        "Model: 100 parameters, 544 FLOPs · torch, 27 ops",
        "layer class output params FLOPs bytes min … max",
        "ids input int64{2} 16 B 0 … 1",
        "embed ▸ Embedding float32{2,4} 40 32 B all 0.5",
        "h.0–2 Block ×3 float32{2,4} 60 384 96 B 2 … 20 h.2 peaks 10× h.0",
        "fc ▸ Linear ×3 float32{2,4} 60 192 96 B 1.5 … 13.5",
        "act ▸ ReLU ×3 float32{2,4} 96 B 1.5 … 13.5",
        "own ops ▸ mm, softmax, add, permute 192",
        "head ▸ Linear float32{2,10} 40 160 80 B all 40",
        "output float32{2,10} 80 B all 40",
    ]


def test_the_tree_opens_at_a_culprit_and_nowhere_else():
    model = Model(depth=6)
    model.h[3].fc.bias.data[0] = torch.nan
    lines = rows(tv.probe(model, IDS))
    assert [line.split(" Block")[0] for line in lines if " Block" in line] == [
        "h.0–2 ▸",
        "h.3",
        "h.4–5 ▸",
    ]
    assert any("self.h[3].fc.bias" in line and "◀ First NaN" in line for line in lines)


def test_a_threshold_unfolds_every_op():
    text = str(tv.view(tv.probe(Model(), IDS), threshold=1000))
    assert text.count("= torch.addmm(") == 3 and "self.h[2].fc.weight" in text


@pytest.mark.parametrize("how", ["probe", "record", "load", "meta"])
def test_the_figures_of_each_module(how, tmp_path):
    with torch.device("meta" if how == "meta" else "cpu"):
        result = (tv.probe if how == "probe" else tv.record)(Model(), torch.arange(2))
    if how == "load":
        result.save(tmp_path / "run.safetensors")
        result = tv.load(tmp_path / "run.safetensors")
    layers = result.layers
    assert list(layers)[:5] == ["", "embed", "h.0", "h.0.fc", "h.0.act"] and len(layers) == 12
    figures = {path: (x.shape, x.parameters, x.flops, x.bytes) for path, x in layers.items()}
    assert figures[""] == ((2, 10), 100, 544, 80)
    assert figures["h.1"] == ((2, 4), 20, 128, 32)
    assert figures["head"] == ((2, 10), 40, 160, 80)
    assert 0 < layers["h.1.fc"].seconds < layers["h.1"].seconds < layers[""].seconds
    with pytest.raises(KeyError, match=r"did you mean 'h\.1\.fc'"):
        layers["h.1.fcc"]


def test_a_module_that_runs_twice_or_runs_no_op():
    shared = nn.Linear(3, 3)
    layers = tv.probe(nn.Sequential(shared, nn.Identity(), shared), torch.ones(3)).layers
    assert (layers["0"].calls, layers["0"].flops, layers["0"].parameters) == (2, 36, 12)
    assert layers["1"].shape == (3,)


def test_a_module_that_calls_itself_counts_once():
    class Recursive(nn.Linear):
        def forward(self, x, depth=3):
            return self(super().forward(x), depth - 1) if depth else x

    result = tv.probe(nn.Sequential(Recursive(2, 2)), torch.ones(2))
    assert (result.layers["0"].calls, result.layers["0"].flops) == (4, 24)
    assert str(result).count("Recursive") == 1


def test_time_is_only_in_the_table_of_layers():
    class Waits(nn.Module):
        def forward(self, x):
            time.sleep(0.05)
            return x

    model = nn.Sequential(nn.Tanh(), Waits())
    first, second = (tv.probe(model, torch.ones(2)) for _ in range(2))
    assert first.layers["1"].seconds >= 0.05 and " ms" in str(first.layers)
    assert first._repr_mimebundle_() == second._repr_mimebundle_()


@pytest.mark.jax_graphs
def test_jax_scopes_are_layers_and_the_first_argument_holds_the_parameters():
    def network(params, batch):
        with jax.named_scope("dense"):
            return batch["x"] @ params["w"]

    layers = tv.probe(network, {"w": jnp.ones((3, 5))}, {"x": jnp.ones((2, 3))}).layers
    assert (layers["dense"].shape, layers["dense"].parameters) == ((2, 5), 15)


@pytest.mark.jax_graphs
def test_the_data_is_listed_before_a_tree_of_weights_and_statistics_are_no_parameters():
    def apply(variables, *args):
        return sum(jax.tree.leaves(variables)) + args[0]

    params = {name: jnp.ones(3) for name in "abcde"}
    result = tv.probe(apply, {"params": params, "batch_stats": {"mean": jnp.ones(3)}}, jnp.ones(3))
    assert result.layers[""].parameters == 15
    assert rows(result)[4].startswith("args[0] float32{3}")


@pytest.mark.jax_graphs
def test_the_modules_of_flax_nnx_are_layers():
    from flax import nnx

    class Net(nnx.Module):
        def __init__(self):
            rngs = nnx.Rngs(0)
            self.body = nnx.Sequential(*(nnx.Linear(4, 4, rngs=rngs) for _ in range(2)))
            self.head = nnx.Linear(4, 3, rngs=rngs)

        def __call__(self, x):
            y = self.head(self.body(x))
            return jnp.einsum("bi,bi->", y, y)

    net, other, x = Net(), Net(), jnp.ones((2, 4))
    result = tv.probe(net, x)
    assert {path: (each.parameters, each.flops) for path, each in result.layers.items()} == {
        "": (55, 188),
        "body": (40, 128),
        "body.layers.0": (20, 64),
        "body.layers.1": (20, 64),
        "head": (15, 48),
    }
    assert rows(result)[6].startswith("layers.0–1 ▸ Linear ×2 float32{2,4} 40 128")
    assert tv.probe(lambda net, x: net(x), net, x, backward=True).layers["head"].flops == 3 * 48
    assert {"net.head", "other.head"} <= set(tv.probe(lambda: net(x) - other(x)).layers)
    assert tv.probe(nnx.grad(lambda net: net(x)), net).layers["head"].shape == (2, 3)


def test_a_modules_own_product_is_listed_where_it_ran():
    class Attention(Block):
        def forward(self, x):
            return self.act(self.fc(x) @ x.T) + 1

    lines = rows(tv.probe(Attention(), torch.ones(2, 4)))
    assert [line.partition(" ▸")[0] for line in lines[5:8]] == ["fc", "own ops", "act"]


@pytest.fixture
def ask():
    was_set = listening.is_set()
    listening.set()

    def asker(result):
        token = result._repr_mimebundle_()[1][PAYLOAD_TYPE]["token"]
        return lambda ask, key, **more: answer({"ask": ask, "token": token, "key": key, **more})

    yield asker
    if not was_set:
        listening.clear()


def test_the_kernel_finds_and_opens_any_op_of_a_deep_model(ask):
    run = tv.record(Model(depth=80), IDS)
    request = ask(run)
    (row,) = request("part", "search", text="h.57/softmax")["result"]["rows"]["entries"]
    assert row["code"] == 'run["h.57/softmax"]'
    assert request("tensor", row["key"])["result"]["shape"] == [2, 2]
    (block, *_) = request("part", "search", text="h.57 Block")["result"]["rows"]["entries"]
    assert "softmax_57 = " in str(request("part", block["fetch"]))
    for key in ("9999", "0:1", "-1", "search "):
        assert "no such part" in request("part", key)["error"]
    del run
    gc.collect()
    assert "Keep it in a variable" in request("part", "0")["error"]


def test_the_kernel_gives_the_repeats_of_a_large_run_and_a_threshold_saves_them(ask):
    def line_of_repeats(shown):
        blocks = shown._repr_mimebundle_()[0][PAYLOAD_TYPE]["content"]["blocks"]
        entries = next(block for block in blocks if block["type"] == "rows")["table"]["entries"]
        return next(row for row in entries if row["cells"][0] == "h.0–29")["children"][-1]

    result = tv.probe(Model(depth=30), IDS)
    found = ask(result)("part", line_of_repeats(result)["fetch"])["result"]["rows"]["entries"]
    assert [row["cells"][0] for row in found] == [f"h.{n}" for n in range(30)]
    assert "each of" not in str(result) + result._repr_html_()
    assert "saved" in line_of_repeats(tv.view(result, threshold=100))


def test_every_op_of_a_long_loop_is_reached_page_by_page(ask):
    def count(x):
        for _ in range(500):
            x = x + 1
        return x

    result = tv.probe(count, torch.zeros(1))
    request, names = ask(result), []

    def read(entries):
        for row in entries:
            if "fetch" in row:
                read(request("part", row["fetch"])["result"]["rows"]["entries"])
            elif " = " in str(row["cells"][0]) and "#" not in str(row["cells"][0]):
                names.append(row["cells"][0].partition(" = ")[0])

    blocks = result._repr_mimebundle_()[0][PAYLOAD_TYPE]["content"]["blocks"]
    read(next(block for block in blocks if block["type"] == "rows")["table"]["entries"])
    assert names == ["add", *(f"add_{n}" for n in range(1, 500))]


def test_fused_attention_says_how_to_get_its_weights(ask):
    run = tv.record(Model(fused=True), IDS)
    assert "weights are not computed" in str(run) and 'attn_implementation="eager"' in str(run)
    assert "not computed" in str(ask(run)("part", "search", text="softmax"))
    with pytest.raises(KeyError, match="not computed"):
        run["h.0/softmax"]
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        run = tv.record(Model(fused=True), IDS)
    assert run["h.0/softmax"].shape == (1, 1, 2, 2) and "not computed" not in str(run)
