"""`leaves` reaches what the table of a collection lists, under the same paths."""

import dataclasses
import random
import types
from collections import OrderedDict, UserDict, deque, namedtuple

import numpy as np
import pytest
import torch

from jupyter_tensorview.collections.leaves import NotVisited, items_of, leaves
from jupyter_tensorview.collections.tree import Leaf, Unvisited, flatten
from jupyter_tensorview.collections.walk import ALL_ENTRIES, walk

Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass
class Batch:
    first: object
    second: object


class Holder:
    def __init__(self, public, private):
        self.public, self._private = public, private

    def __getattr__(self, name):
        raise AssertionError(f"asked for {name}")


class Annotated(dict):
    def __init__(self, item, attribute):
        super().__init__(item=item)
        self.attribute = attribute


def module(inner, attribute):
    layer = torch.nn.GRU(1, 1)  # it keeps a second list of its weights
    layer.held = [inner, attribute]
    return layer


CONTAINERS = (
    *(Pair, Batch, Holder, Annotated, module),
    lambda *items: list(items),
    lambda *items: deque(items),
    lambda a, b: {"two words": a, 3: b},
    lambda a, b: OrderedDict(a=a, b=b),
    lambda a, b: UserDict(a=a, b=b),
    lambda a, b: types.SimpleNamespace(a=a, b=b),
    lambda a, b: [("named", np.ones(1)), ("pairs", np.ones(1))],
)


def nested(choose, depth):
    if not depth:
        return choose([np.ones(1), torch.ones(1), 0.5, "text", None])
    return choose(CONTAINERS)(nested(choose, depth - 1), nested(choose, choose(range(depth))))


@pytest.mark.parametrize("seed", range(40))
def test_both_walks_give_the_same_tensors_under_the_same_paths(seed):
    root = [nested(random.Random(seed).choice, 4)]
    listed = [(node.path, id(node.tensor)) for node in flatten(walk(root)) if type(node) is Leaf]
    assert [(path, id(tensor)) for path, tensor in leaves([("", root)])] == listed


def test_a_cycle_ends_and_a_tensor_that_is_held_twice_has_two_paths():
    x = np.ones(1)
    root = {"a": x, "b": [x]}
    root["b"].append(root)
    assert [path for path, _ in leaves([("root", root)])] == ["root.a", "root.b[0]"]


def test_the_end_of_the_budget_is_reported_to_whoever_asks():
    found = leaves([("x", [1.0] * 5)], lambda cls: cls in (float, NotVisited), most_visits=2)
    assert list(found) == [("x[0]", 1.0), ("x[1]", 1.0), ("x", NotVisited())]


def test_items_come_before_attributes():
    assert list(items_of(Annotated(1, 2))) == [("item", 1), ("attribute", 2)]


def test_a_walk_of_all_entries_leaves_out_nothing_of_a_mixture_of_experts():
    x = np.ones(1)
    root = {f"layers.{n}": {f"experts.{m}": {"w": x} for m in range(100)} for n in range(70)}
    kinds = [type(node) for node in flatten(walk(root, ALL_ENTRIES))]
    assert kinds == [Leaf] * 7000
    assert Unvisited in map(type, flatten(walk(root, 500)))
