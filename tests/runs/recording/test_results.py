"""A run holds all that the caller gets: the output, the gradients and the changed state."""

import copy
import dataclasses
import enum
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.runs.facts import ModuleFacts, Precision
from jupyter_tensorview.runs.results import KeptContainer, KeptTensor, NotKept, items_in

X = torch.linspace(-1, 1, 6).reshape(2, 3)


class Cache:
    pass


@pytest.fixture(params=["recorded", "loaded"])
def kept(request, tmp_path):
    def record(*args, **kwargs):
        run = tv.record(*args, **kwargs)
        assert run.error is None
        if request.param == "loaded":
            run.save(tmp_path / "run.safetensors")
            run = tv.load(tmp_path / "run.safetensors")
        return run._kept

    return record


def arrays(run, named):
    return {name: run.array(value).tolist() for name, value in named}


def test_the_whole_output(kept):
    def function(x):
        cache = Cache()
        cache.keys, cache.dtype, cache.kind = [x + 1], x.dtype, Cache
        mode = enum.Enum("Mode", "FAST").FAST
        return {"y": x * 2, "n": [3, None, "a", 0.5, 1j, mode, []], 7: cache, "rest": iter([1])}

    run = kept(function, X)
    items = dict(items_in(run.result, "output"))
    tensors = {path: run.array(x.value) for path, x in items.items() if isinstance(x, KeptTensor)}
    assert np.array_equal(tensors["output.y"], X * 2)
    assert np.array_equal(tensors["output[7].keys[0]"], X + 1)
    assert {path: item for path, item in items.items() if path not in tensors} == {
        "output.n[0]": 3,
        "output.n[1]": None,
        "output.n[2]": "a",
        "output.n[3]": 0.5,
        "output.n[4]": 1j,
        "output.n[5]": "Mode.FAST",
        "output.n[6]": KeptContainer("list", ()),
        "output[7].kind": "<Cache>",
        "output.rest": NotKept("list_iterator", "its contents cannot be read"),
    }
    assert [path for path, _ in run.returned()] == [".y", ".n[3]", ".n[4]"]


def test_a_gradient_is_the_total_that_the_caller_finds(kept):
    layer = nn.Linear(3, 1, bias=False)

    def step(x):
        for row in x:
            layer(row).sum().backward()
        layer.weight.grad /= 2

    run = kept(step, X)
    assert arrays(run, run.gradients) == {"layer.weight": layer.weight.grad.tolist()}
    assert not run.changes and not run.changed_values


def test_all_that_a_training_step_changes(kept):
    model = nn.Sequential(nn.Linear(3, 2, bias=False), nn.BatchNorm1d(2, affine=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
    losses, seen = [1.0], np.zeros(2)

    def step(x):
        model(x.mul_(2)).exp().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        optimizer.param_groups[0]["lr"] = 0.25
        losses.append(2.0)
        seen[1] = 1
        return x

    run = kept(step, X.clone())
    momentum = optimizer.state[model[0].weight]["momentum_buffer"]
    assert arrays(run, run.changes) == {
        "weight 0.weight": model[0].weight.tolist(),
        "buffer 1.running_mean": model[1].running_mean.tolist(),
        "buffer 1.running_var": model[1].running_var.tolist(),
        "buffer 1.num_batches_tracked": 1,
        "argument x": (X * 2).tolist(),
        "optimizer.state[0].momentum_buffer": momentum.tolist(),
        "seen": [0, 1],
    }
    assert dict(run.changed_values) == {
        "losses[-1]": 2.0,
        "optimizer.param_groups[0].lr": 0.25,
        "0.weight.grad": None,
    }


def swapped_by_numpy(state):
    array = state["x"].numpy()
    array[0, 1], array[1, 1] = array[1, 1], array[0, 1]


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (swapped_by_numpy, "argument state.x"),
        (lambda state: state["x"].t_(), "argument state.x"),
        (lambda state: state["seen"].add(1), "state.seen"),
        (lambda state: state["text"].append(1), "state.text"),
        (lambda state: state["log"].append(1), "state.log[-1]"),
        (lambda state: state.update(new=[]), "state.new"),
    ],
)
def test_a_quiet_change(change, path):
    def function(state):
        change(state)

    run = tv.record(function, {"x": X.clone(), "seen": set(), "text": bytearray(), "log": []})._kept
    assert [name for name, _ in (*run.changes, *run.changed_values)] == [path]


def test_a_mask_is_part_of_the_output(kept):
    run = kept(lambda: np.ma.array([1, 2], mask=[False, True]))
    assert arrays(run, run.outputs) == {".data": [1, 2], ".mask": [False, True]}


def test_what_is_only_read_is_no_change(kept):
    data, table = torch.randn(8, 3), np.ones(3, np.float32)
    rows = {"first": data[:2]}
    run = kept(lambda: data[:2] * torch.from_numpy(table) + rows["first"])
    assert not (run.changes or run.changed_values or run.gradients)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_model_that_the_call_makes_is_not_the_callers(dtype):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    run = tv.record(lambda x: copy.deepcopy(model).to(dtype)(x.to(dtype)), X)
    assert run.error is None and not run._kept.changes


def test_state_that_is_swapped_removed_or_behind_a_helper(kept):
    state, total = {"a": X, "b": -X, "old": X}, torch.zeros(())

    def count():
        total.add_(1)

    def function():
        state["a"], state["b"] = state["b"], state["a"]
        del state["old"]
        count()

    run = kept(function)
    assert [*arrays(run, run.changes).values()] == [(-X).tolist(), X.tolist(), 1]
    assert list(run.changed_values) == [("state.old", None)]


def test_plain_numpy_is_recorded_by_its_results(kept):
    run = kept(lambda x, out: np.exp(x, out=out).sum(), np.zeros(2), np.zeros(2))
    assert (run.sees_ops, run.framework, run.ops) == (False, "numpy", [])
    assert arrays(run, run.outputs + run.changes) == {"": 2, "argument out": [1, 1]}


def test_numpy_needs_no_framework():
    script = (
        "import sys, numpy as np, jupyter_tensorview as tv; run = tv.record(np.exp, np.zeros(1));"
        "assert run['output'] == 1 and not {'torch', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_modules_modes_and_precision(kept):
    model = nn.Sequential(nn.Linear(3, 3), nn.Dropout().eval(), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    with torch.autocast("cpu", torch.bfloat16):
        run = kept(model, X)
    assert run.module_facts[""] == ModuleFacts("Sequential", 15, True)
    assert run.module_facts["1"] == ModuleFacts("Dropout", 0, False)
    assert [call.scope.path for call in run.module_calls] == ["0", "1", "2"]
    assert run.precision == Precision(("cpu",), "bfloat16")


def test_a_star_stands_for_one_part_of_a_path():
    block = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    model = nn.Sequential(block, copy.deepcopy(block))
    run = tv.record(lambda batch: model(batch["x"]), {"x": X})
    assert list(run["*.1"]) == ["0.1", "1.1"] and torch.equal(run["*.1"]["0.1"], block(X))
    assert list(run["0.*/tanh"]) == ["0.1/tanh"] and "*.1" in run and "*.7" not in run
    assert torch.equal(run["batch.x"], run["batch['x']"])
    with pytest.raises(KeyError, match=r"no value '\*\.7'"):
        run["*.7"]


@pytest.mark.parametrize("library", ["torch", pytest.param("jax", marks=pytest.mark.jax_graphs)])
def test_a_nan_in_an_arguments_attribute(library):
    batch = Cache()
    batch.x = {"torch": torch.tensor, "jax": jnp.array}[library]([1.0, np.nan])
    assert tv.probe(lambda batch: batch.x * 2, batch).culprit.op == "argument batch.x"


def test_a_module_whose_attributes_hide_its_methods():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(3, 3)
            self.modules = self.children = self.parameters = [nn.Linear(3, 1)]

        def forward(self, x):
            return self.modules[0](self.fc(x))

    model = Model()
    assert torch.equal(tv.record(model, X)["output"], model(X))


def test_a_librarys_line_comes_with_the_users(tmp_path):
    file = tmp_path / "site-packages" / "layers.py"
    source = "class Log(nn.Module):\n    def forward(self, x):\n        return x.log()"
    namespace = {"nn": nn, "__name__": "layers"}
    exec(compile(source, str(file), "exec"), namespace)
    layer = namespace["Log"]()
    (op,) = tv.record(lambda x: layer(x), X)._kept.ops
    assert dataclasses.astuple(op.site.location)[:2] == (str(file), 3)
    assert op.site.caller.file == __file__ and "layer(x)" in op.site.caller.text
