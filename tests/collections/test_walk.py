import dataclasses
import gc
import subprocess
import sys
import types
import weakref
from collections import OrderedDict, UserDict, defaultdict, deque, namedtuple
from collections.abc import Mapping
from unittest import mock

import dask.array as da
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from transformers.modeling_outputs import BaseModelOutput

import jupyter_tensorview as tv
from jupyter_tensorview.collections.capture import snapshot_collection
from jupyter_tensorview.collections.snapshot import Gap, Row

from .tables import paths, table, values

X, Y = np.ones(2), np.zeros(3)
Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Batch:
    inputs: object
    token: str = dataclasses.field(default="secret", repr=False)


@dataclasses.dataclass(slots=True)
class Slotted:
    inputs: object
    later: object = dataclasses.field(init=False)


@jax.tree_util.register_pytree_with_keys_class
class Layer:
    def __init__(self, kernel):
        self.kernel = kernel

    def tree_flatten_with_keys(self):
        return [(jax.tree_util.GetAttrKey("kernel"), self.kernel)], None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


def reordered():
    ordered = OrderedDict(a=X, b=Y)
    ordered.move_to_end("a")
    return ordered


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: {"a": {"b": [X, (Y,)]}}, ["a.b[0]", "a.b[1][0]"]),
        (lambda: {0: X, "two words": Y, (1, 2): X}, ["[0]", "['two words']", "[(1, 2)]"]),
        (lambda: {"a.b": X, "a": {"b": Y}}, ["a.b", "a.b #2"]),
        (reordered, ["b", "a"]),
        (lambda: defaultdict(list, a=[X]), ["a[0]"]),
        (lambda: deque([X, Y]), ["[0]", "[1]"]),
        (lambda: Point(X, Y), ["x", "y"]),
        (lambda: Batch(X), ["inputs", "token"]),
        (lambda: Slotted(X), ["inputs"]),
        (lambda: types.SimpleNamespace(a=X), ["a"]),
        (lambda: types.MappingProxyType({"a": X}), ["a"]),
        (lambda: UserDict(a=X), ["a"]),
        (lambda: {"a": X}.items(), ["a"]),
        (lambda: OrderedDict(a=X).values(), ["[0]"]),
        (lambda: torch.max(torch.eye(2), 0), ["values", "indices"]),
        (lambda: np.linalg.eigh(np.eye(2)), ["eigenvalues", "eigenvectors"]),
        (lambda: BaseModelOutput(X, hidden_states=(Y,)), ["last_hidden_state", "hidden_states[0]"]),
        (lambda: {"dense": Layer(jnp.ones(2))}, ["dense.kernel"]),
        (lambda: jax.eval_shape(lambda: {"w": jnp.ones(2)}), ["w"]),
    ],
)
def test_paths(build, expected):
    assert paths(build()) == expected


def test_a_module_lists_parameters_and_buffers_under_their_state_dict_keys():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU(), torch.nn.BatchNorm1d(2))
    rows = table(model).lines
    assert [row.path for row in rows] == list(model.state_dict())
    assert [row.role for row in rows] == ["parameter"] * 4 + ["buffer"] * 3
    assert table(model).structure == repr(model)


def test_a_lazy_module_stays_uninitialized_and_no_hook_runs():
    model, calls = torch.nn.LazyLinear(4), []
    model.register_state_dict_pre_hook(lambda *_: calls.append("hook"))
    assert table(model).totals.unread == 2
    assert model.has_uninitialized_params()
    assert calls == []


class Loading(Mapping):
    def __getitem__(self, key):
        raise AssertionError("loaded")

    __iter__ = __len__ = __getitem__


class LoadingDict(dict):
    __getitem__ = __iter__ = __len__ = items = values = keys = Loading.__getitem__


class LoadingList(list):
    __getitem__ = __iter__ = __len__ = __reversed__ = Loading.__getitem__


class ClaimsEverything:
    def __getattribute__(self, name):
        raise AssertionError(f"asked for {name}")


def nested(depth, leaf):
    for _ in range(depth):
        leaf = [leaf, leaf]
    return leaf


@pytest.mark.parametrize(
    "build",
    [
        lambda: 3,
        list,
        lambda: [0] * 10**6,
        lambda: nested(200, 1),
        lambda: {"loss": np.float64(0.5)},
        lambda: [da.ones(3)],
        lambda: torch.nn.ReLU(),
        lambda: Batch,
        lambda: [mock.MagicMock(spec=np.ndarray)],
        lambda: types.MappingProxyType(Loading()),
        Loading,
        lambda: LoadingDict(a=1),
        lambda: LoadingList([1]),
        lambda: [ClaimsEverything()],
    ],
)
def test_what_holds_no_tensor_is_left_alone(build):
    assert snapshot_collection(build(), tv.Options()) is None


def test_a_generator_is_not_consumed():
    items = (array for array in [X])
    assert snapshot_collection(items, tv.Options()) is None
    assert values([X, items])["[1]"].startswith("<generator object")
    assert next(items) is X


def test_a_subclass_is_read_from_its_storage():
    assert paths(LoadingDict(a=LoadingList([X]))) == ["a[0]"]


def test_the_search_looks_at_a_bounded_number_of_containers():
    opened = []

    @jax.tree_util.register_pytree_node_class
    class Endless:
        def tree_flatten(self):
            opened.append(self)
            return (Endless(), Endless()), None

        tree_unflatten = Layer.tree_unflatten

    assert snapshot_collection(Endless(), tv.Options()) is None
    assert 10 < len(opened) < 500


def test_a_tensor_is_found_beside_or_inside_something_huge():
    huge = {number: [number] for number in range(20_000)}
    assert paths({"huge": huge, "deep": {"er": [X]}})[-1] == "deep.er[0]"
    assert table([{"a": {"b": X}}] * 1000).totals.tensors == 1000


def test_an_explicit_search_goes_further_and_takes_lazy_arrays():
    buried = [0] * 50_000 + [X] + [0] * 50_000
    assert snapshot_collection(buried, tv.Options()) is None
    found, _ = snapshot_collection(buried, tv.Options(), explicit=True)
    assert found.totals.unvisited > 0
    found, _ = snapshot_collection([da.ones(3)], tv.Options(), explicit=True)
    assert found.lines[0].unavailable == 'not computed; stats="exact" computes it'


def test_finding_nothing_imports_no_framework_and_no_renderer():
    code = (
        "import sys, jupyter_tensorview as tv\n"
        "from jupyter_tensorview.collections.capture import snapshot_collection\n"
        "assert snapshot_collection([{'a': object()}], tv.Options()) is None\n"
        "print([m for m in ('torch', 'jax', 'PIL', 'markupsafe', 'tqdm') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


class Unfinished:
    def __repr__(self):
        return self.never_set


def test_what_is_not_a_tensor_is_kept_as_short_text():
    beside = {
        "x": X,
        "step": 3,
        "lr": np.float32(0.5),
        "betas": {"b": (0.9,), "a": None},
        "ids": list(range(1000)),
        "text": "a" * 10**6,
        "broken": Unfinished(),
        "opaque": object(),
        "batch": Batch(X),
    }
    assert values(beside) == {
        "step": "3",
        "lr": "0.5",
        "betas": "{'b': (0.9,), 'a': None}",
        "ids": "list of 1,000 items: [0, 1, 2, 3, 4, 5, 6, 7…",
        "text": "'" + "a" * 98 + "…",
        "broken": "<Unfinished: repr raised AttributeError>",
        "opaque": "<object object>",
        "batch.token": "(kept out of the repr)",
    }


def test_a_cycle_is_marked_and_not_followed():
    outer = {"inner": [X]}
    outer["inner"] += [outer["inner"], outer]
    assert values(outer) == {
        "inner[1]": "cycle: back to inner",
        "inner[2]": "cycle: back to the whole collection",
    }


@pytest.mark.parametrize("depth", [40, 100])
def test_a_tree_that_cannot_be_listed_says_how_much_was_not_visited(depth, monkeypatch):
    monkeypatch.setattr("jupyter_tensorview.collections.capture.ENTRIES", 500)
    found = table([Y, nested(depth, X)])
    assert found.totals.unvisited > 0
    assert len(found.lines) <= 160
    assert any(isinstance(line, Gap) for line in found.lines)


@pytest.mark.parametrize(
    ("obj", "small"),
    [
        ((X, {"y": [Y], "n": 1}), True),
        ([X] * 9, False),
        ([X, list(range(100))], False),
        ([Point(X, Y)], False),
        (OrderedDict(x=X), False),
    ],
)
def test_is_small_builtin(obj, small):
    assert table(obj).is_small_builtin is small


def test_the_tensors_come_back_by_path_and_the_snapshot_keeps_none():
    weight = torch.nn.Parameter(torch.ones(3))
    found, tensors = snapshot_collection({"w": weight, "n": 1}, tv.Options())
    assert list(tensors) == ["w"] and tensors["w"] is weight
    alive = weakref.ref(weight)
    gc.disable()
    try:
        del weight, tensors
        assert alive() is None
    finally:
        gc.enable()
    assert isinstance(found.lines[0], Row)
