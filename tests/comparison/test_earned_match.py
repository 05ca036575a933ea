"""An unchanged copy matches, and any one change that a user could observe does not."""

import argparse
import collections
import copy
import dataclasses
import datetime
import enum
import functools
import pathlib
import random
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from torch import nn

import jupyter_tensorview as tv
from jupyter_tensorview.comparison.judge import judge
from jupyter_tensorview.comparison.stored import UnreadValue
from jupyter_tensorview.comparison.verdict import ItemVerdict, Verdict

from .test_norms import fact


def verdict(actual, expected, **tolerance):
    result = tv.compare(actual, expected, **tolerance)
    word = str(result).partition(":")[0].replace("shapes differ", "mismatch")
    assert bool(result) == (word == "match")
    return word


class Config:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class OtherConfig(Config):
    pass


class Slotted:
    __slots__ = ("_rate",)

    def __init__(self, rate):
        self._rate = rate


class EqualByName(Config):
    def __eq__(self, other):
        return self.name == other.name


@dataclasses.dataclass
class Record:
    first: object
    second: object = dataclasses.field(default=0, compare=False, repr=False)


class Boxes(torch.Tensor):
    @classmethod
    def of(cls, layout):
        boxes = torch.ones(1, 4).as_subclass(cls)
        boxes.layout_name = layout
        return boxes


Pair = collections.namedtuple("Pair", "first second")
Mode = enum.Enum("Mode", "TRAIN EVAL")


def scaling(factor):
    return lambda x: x * factor


def setting_of(module):
    return module.setting


def redefined(setting=0, constant=0, method=lambda self: 1):
    """A module of a class that is new each time, as when its cell is run again."""

    class Layer(nn.Module):
        factor, _offset = constant, method

        def forward(self, x):
            return x * self.factor + self._offset() + setting_of(self)

    layer = Layer()
    layer.setting = setting
    return layer


#: Each makes a value from 0, and one that differs from 1.
VALUES = {
    "int": lambda n: 2**40 + n,
    "huge int": lambda n: 2**127 + n,
    "tiny float": lambda n: [1e-8, 1e-15][n],
    "float against zero": lambda n: [0.0, 1e-9][n],
    "bool": bool,
    "string": lambda n: "a" * 500 + str(n),
    "bytes": lambda n: bytes([n]),
    "none": lambda n: [None, 0][n],
    "empty": lambda n: [{}, {"a": {}}][n],
    "key": lambda n: {(*range(50), n): 1},
    "mixed list": lambda n: [10**9 + n, 0.5],
    "length": lambda n: [1.0] * (3 + n),
    "set": lambda n: {"a", n},
    "enum": lambda n: list(Mode)[n],
    "path": lambda n: pathlib.Path(str(n)),
    "date": lambda n: datetime.date(2020, 1, 1 + n),
    "dtype": lambda n: [torch.float16, torch.bfloat16][n],
    "class": lambda n: [Config, OtherConfig][n](rate=1),
    "attribute": lambda n: Config(**{"ab"[n]: 1}),
    "private slot": Slotted,
    "what __eq__ ignores": lambda n: EqualByName(name="a", rate=n),
    "hidden field": lambda n: Record(1, n),
    "closure": scaling,
    "lambda": lambda n: [lambda x: x + 1, lambda x: x + 2][n],
    "partial": lambda n: functools.partial(max, n),
    "numpy generator": np.random.default_rng,
    "python generator": random.Random,
    "jax key": jax.random.key,
    "tiny tensor": lambda n: torch.tensor([1e-7, 2e-7]) * (1 - n),
    "ids": lambda n: np.array([2**60, 2**60 + n]),
    "nan": lambda n: jnp.array([1.0, [1.0, np.nan][n]]),
    "mask": lambda n: np.ma.masked_array([1, 2], [0, n]),
    "shape": lambda n: np.ones([(2,), (2, 1)][n]),
    "objects": lambda n: np.array([{"a": np.ones(2) + n}, None]),
    "distribution": lambda n: [torch.distributions.Normal, torch.distributions.Laplace][n](0, 1),
    "column": lambda n: pd.DataFrame(np.eye(2), columns=["a", "bc"[n]]),
    "attribute of a tensor": lambda n: Boxes.of(["xyxy", "xywh"][n]),
    "long key": lambda n: {"a" * 300 + str(n) + "a" * 300: 1},
    "layer": lambda n: nn.Softmax(dim=n),
    "read by a function": lambda n: redefined(setting=n),
    "class attribute": lambda n: redefined(constant=n),
    "private method": lambda n: redefined(method=[lambda self: 1, lambda self: 2][n]),
    "index": lambda n: pd.Index([1, 2 + n]),
    "name of an index": lambda n: pd.Index([1, 2], name="ab"[n]),
    "categories": lambda n: pd.Series(pd.Categorical(["a"], [["a", "b"], ["b", "a"]][n])),
    "unit of an axis": lambda n: xr.DataArray([1], [("x", [1], {"units": ["m", "km"][n]})]),
    "duration": lambda n: np.array([1], ["m8[s]", "i8"][n]),
}
WRAPPERS = [
    lambda value: {"w": np.ones(2), "x": value},
    lambda value: [np.ones(2), value],
    lambda value: Pair(value, "text"),
    lambda value: Record(np.ones(1), value),
    lambda value: Config(inner=value),
    lambda value: Config(_private=value, w=np.ones(1)),
    lambda value: collections.deque([value, None]),
]


@pytest.mark.parametrize("name", VALUES)
def test_a_change_is_seen_in_any_nest_of_containers(name):
    chance = random.Random(name)
    for depth in (1, 2, 4):
        wrappers = chance.choices(WRAPPERS, k=depth)
        original, twin, changed = (
            functools.reduce(lambda value, wrap: wrap(value), wrappers, VALUES[name](n))
            for n in (0, 0, 1)
        )
        assert verdict(twin, original) == "match"
        assert verdict(changed, original) == "mismatch"


@pytest.mark.parametrize("seed", range(12))
def test_any_one_value_of_a_tensor_counts_at_any_scale(seed):
    chance = np.random.default_rng(seed)
    shape = tuple(chance.integers(1, 30, chance.integers(1, 4)))
    dtype = [torch.float64, torch.float32, torch.bfloat16][seed % 3]
    expected = torch.tensor(chance.uniform(1, 2, shape) * 10.0 ** -chance.integers(20)).to(dtype)
    actual, index = expected.clone(), tuple(int(chance.integers(length)) for length in shape)
    assert tv.compare(actual, expected)
    actual[index] *= 1.1
    result = tv.compare(actual, expected)
    assert (bool(result), result.mismatched, result.worst_index) == (False, 1, index)


def frame():
    columns = {"id": [10**9, 10**9 + 1, 7], "price": [1.5, 2.5, 3.5]}
    return pd.DataFrame(columns, index=pd.Index(["a", "b", "c"], name="item"))


def field():
    coordinates = {"x": [10, 20], "y": [1, 2], "height": 2.0}
    return xr.DataArray(np.eye(2), coordinates, ("x", "y"), "wind", {"units": "m/s"})


def long_series():
    return pd.Series(np.ones(5000), index=np.arange(5000) * 2, name="loss")


@pytest.mark.parametrize(
    ("make", "change", "said"),
    [
        (frame, lambda x: x.rename(index={"b": "z"}), "the labels of axis 0: 'z' against 'b' at 1"),
        (frame, lambda x: x.set_axis(["price", "id"], axis=1), "in another order"),
        (frame, lambda x: x.rename_axis("sku"), "the axes are named ('sku', None) against"),
        (
            frame,
            lambda x: x.assign(id=x.id + np.array([1, 0, 0])),
            "the integers of column 'id' are not",
        ),
        (long_series, lambda x: x.rename({8000: 8001}), "8001 against 8000 at 4000"),
        (long_series, lambda x: x.rename(index=str), "'0' against 0 at 0"),
        (long_series, lambda x: x.rename("accuracy"), "the name is 'accuracy' against 'loss'"),
        (field, lambda x: x.T, "the axes are named ('y', 'x') against ('x', 'y')"),
        (field, lambda x: x.assign_coords(x=[10, 30]), "30 against 20 at 1"),
        (field, lambda x: x.assign_coords(height=10.0), "the coordinate 'height': 10.0 against"),
        (field, lambda x: x.assign_attrs(units="knots"), "the unit is 'knots' against 'm/s'"),
    ],
)
def test_labels_count(make, change, said):
    assert tv.compare(make(), make()) and tv.compare(make(), np.asarray(make()))
    for wrap in (lambda x: x, lambda x: {"a": x}):
        result = tv.compare(wrap(change(make())), wrap(make()))
        assert not result and result.mismatched and said in str(result)


def test_a_namespace_is_compared_by_its_attributes():
    one, other = (argparse.Namespace(rate=0.1, mode=mode) for mode in "ab")
    assert tv.compare(one, copy.copy(one)) and tv.compare(one, vars(one))
    assert verdict(one, other) == "mismatch"


def test_a_dataset_is_compared_by_its_arrays():
    dataset = field().to_dataset()
    assert tv.compare(dataset, dataset.copy(deep=True))
    assert verdict(dataset.assign_coords(x=[10, 30]), dataset) == "mismatch"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            collections.OrderedDict(
                fc=nn.Linear(3, 3), norm=nn.BatchNorm1d(3), act=nn.ReLU(), drop=nn.Dropout()
            )
        )
        self.register_buffer("table", torch.ones(3), persistent=False)
        self.config, self.shift = Config(scale=2), lambda x: x + 1
        self._gains, self.temperature = [1.0], 1.0
        self.origin, self.vocabulary = "here", ["a", "b"]

    def forward(self, x):
        return self.shift(self._scaled(self.layers(x))) * self.table

    def _scaled(self, x):
        return x * self.config.scale * self._gains[0]

    def sample(self, x):
        return self(x) / self.temperature

    def get_extra_state(self):
        return {"vocabulary": self.vocabulary}


def block():
    torch.manual_seed(0)
    return Block()


STATE_CHANGES = {
    "weight": lambda m: m.layers.fc.weight.data[1].neg_(),
    "buffer": lambda m: m.layers.norm.num_batches_tracked.add_(1),
    "no bias": lambda m: setattr(m.layers.fc, "bias", None),
    "extra state": lambda m: m.vocabulary.reverse(),
}
SETTING_CHANGES = {
    "class": lambda m: setattr(m.layers, "act", nn.GELU()),
    "one more layer": lambda m: m.layers.append(nn.Tanh()),
    "order": lambda m: m.layers.add_module("norm", m.layers._modules.pop("norm")),
    "eps": lambda m: setattr(m.layers.norm, "eps", 1.0001e-5),
    "mode": lambda m: m.eval(),
    "config": lambda m: setattr(m.config, "scale", 3),
    "private": lambda m: m._gains.insert(0, 2.0),
    "of another method": lambda m: setattr(m, "temperature", 0.5),
    "dtype": lambda m: setattr(m.config, "dtype", torch.float16),
    "function": lambda m: setattr(m, "shift", lambda x: x + 2),
    "unsaved buffer": lambda m: m.table.add_(1),
    "no unsaved buffer": lambda m: setattr(m, "table", None),
    "hook": lambda m: m.layers.fc.register_forward_hook(lambda module, args, output: -output),
}


@pytest.mark.parametrize("name", STATE_CHANGES | SETTING_CHANGES)
def test_a_changed_module_does_not_match(name):
    changed = block()
    (STATE_CHANGES | SETTING_CHANGES)[name](changed)
    assert verdict(changed, block()) == verdict(block(), changed) == "mismatch"
    assert bool(tv.compare(changed, block().state_dict())) == (name in SETTING_CHANGES)


def test_what_a_module_does_not_compute_with_is_no_difference():
    other = block()
    other.origin = "elsewhere"
    other.layers.fc.eval()
    assert tv.compare(other, block()) and tv.compare(other.bfloat16(), block())
    with tv.watch(other):
        assert tv.compare(other, block())


def renaming_its_keys():
    def hook(module, state, prefix, metadata):
        state["kernel"] = state.pop("weight")

    model = nn.Linear(3, 3)
    model.register_state_dict_post_hook(hook)
    return model


def quantized():
    model = nn.Sequential(nn.Linear(4, 4), nn.LSTM(4, 4))
    return torch.ao.quantization.quantize_dynamic(model)


def trained():
    model = nn.Linear(3, 3)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(3)).sum().backward()
    optimizer.step()
    return optimizer


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [Block, renaming_its_keys, quantized, trained])
def test_a_module_matches_its_own_state_dict_and_no_other(make):
    one, other = make(), make()
    assert tv.compare(one, copy.deepcopy(one.state_dict())) and tv.compare(one.state_dict(), one)
    assert verdict(one, other.state_dict()) == verdict(one, other) == "mismatch"


def test_the_static_part_of_a_pytree_counts():
    @jax.tree_util.register_pytree_node_class
    class Scaled(Config):
        def tree_flatten(self):
            return [self.values], self.scale

        @classmethod
        def tree_unflatten(cls, scale, children):
            return cls(values=children[0], scale=scale)

    one, twin, other = (Scaled(values=np.ones(2), scale=scale) for scale in (1, 1, 2))
    assert tv.compare(one, twin) and not tv.compare(one, other)


@pytest.mark.parametrize(
    "make",
    [object, threading.Lock, lambda: (n for n in [1]), lambda: torch.empty(2, device="meta")],
)
def test_what_cannot_be_compared_is_named_and_is_no_pass(make):
    actual, expected = ({"w": np.ones(2), "odd": Config(part=make())} for _ in range(2))
    assert verdict(actual, expected) == "incomplete"
    with pytest.raises(AssertionError, match=r"not compared +odd\.part: "):
        tv.assert_close(actual, expected)


def test_a_mapping_that_loads_its_items_is_compared_by_them(tmp_path):
    for name, value in (("a", 1.0), ("b", 1.0), ("c", 2.0)):
        np.savez(tmp_path / name, w=np.full(2, value))
    a, b, c = (np.load(tmp_path / f"{name}.npz") for name in "abc")
    with a, b, c:
        assert tv.compare(a, b) and tv.compare(c, a).mismatched == 2


def test_a_secret_field_is_compared_but_not_shown():
    result = tv.compare(Record(np.ones(1), "hunter2"), Record(np.ones(1), "hunter3"))
    assert not result and "hunter" not in str(result)


def test_a_value_that_was_not_read_is_known_by_its_fingerprint_alone():
    one, twin, other, blind = (UnreadValue("pickled", each) for each in ("a", "a", "b", None))
    assert judge(one, twin) and not judge(blind, blind)
    assert judge(one, other).verdict is judge(one, 5).verdict is Verdict.INCOMPLETE


def test_the_caller_judges_tensors_and_the_judge_all_else():
    def lenient(path, actual, expected):
        return ItemVerdict(path, Verdict.MATCH)

    actual = {"a": np.ones(2), "b": np.ones(2), "c": "x", "d": None}
    judged = judge(actual, {"a": np.zeros(2), "b": np.ones(3), "c": "y"}, lenient, "out")
    assert list(map(str, judged.different)) == [
        "out.b: shape (2,) against (3,)",
        "out.c: 'x' against 'y'",
        "out.d: only in actual",
    ]


def test_small_values_are_not_swallowed_and_the_report_says_how_to_get_torchs_verdict():
    moment = torch.rand(100, generator=torch.Generator().manual_seed(0)) * 1e-6
    for wrap in (lambda x: x, lambda x: {"v": x}):
        result = tv.compare(wrap(moment * 0), wrap(moment))
        assert not result and "atol=1e-5 gives torch's verdict" in fact(result, "small values")
        assert tv.compare(wrap(moment * 0), wrap(moment), atol=1e-5)
        assert fact(tv.compare(wrap(moment + 1), wrap(moment)), "small values") is None
    assert tv.compare(moment.bfloat16(), moment) and tv.compare(moment, 0)


def test_an_integer_equals_a_float_only_exactly():
    ids = torch.tensor([50257, 1001])
    assert tv.compare(ids.float(), ids) and tv.compare(ids.bfloat16(), ids, rtol=0.01)
    assert tv.compare(ids.bfloat16(), ids).mismatched == 2 == tv.compare(ids, ids + 1e-2).mismatched
    assert not tv.compare(ids[:1].bfloat16(), 50257)


@pytest.mark.parametrize("name", ["float8_e8m0fnu", "float4_e2m1fn", "float8_e5m2"])
def test_no_dtype_excuses_a_factor_of_two(name):
    one, two = (np.array([value], getattr(jnp, name, "f2")) for value in (1, 2))
    assert tv.compare(one, one.copy()) and not tv.compare(one, two) and not tv.compare(two, one)


def test_an_empty_tensor_equals_no_number():
    assert str(tv.compare(torch.ones(0, 3), 5)).startswith("shapes differ: actual is empty")


def test_a_match_by_tolerance_says_so():
    exact = {"a": torch.randn(9), "b": torch.randn(9), "step": 3}
    rounded = {**exact, "a": exact["a"].bfloat16()}
    assert str(tv.compare(exact, exact)).startswith("match: all 3 entries are identical\n")
    assert str(tv.compare(rounded, exact)).startswith("match: 1 of 3 entries changed, within tol")


def test_both_sides_of_a_mismatch_are_in_one_notation():
    assert fact(tv.compare(9e-5, 0.00011), "worst absolute error") == "2e-05: 9e-05 against 1.1e-04"
