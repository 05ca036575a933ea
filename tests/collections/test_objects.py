"""What people hold besides lists and dicts, and what may be claimed of it."""

import array
import dataclasses
import threading
import warnings

import matplotlib.figure
import numpy as np
import onnx
import pytest
import scipy.stats
import torch
import transformers
from torch import nn

import jupyter_tensorview as tv

from .tables import paths, table, values

NAN = float("nan")


def cached(key):
    cache = transformers.DynamicCache()
    cache.update(torch.full((1, 2, 3, 4), key), torch.zeros(1, 2, 3, 4), 0)
    return {"logits": torch.ones(3), "cache": cache}


def test_a_nan_in_a_cache_object():
    assert "24 NaN" in str(tv.view(cached(NAN)))
    assert "all finite" in str(tv.view(cached(1.0)))
    assert tv.compare(cached(1.0), cached(2.0)).mismatched == 24


class Holder:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    @property
    def loaded(self):
        raise AssertionError("a property ran")

    def __getattr__(self, name):
        raise AssertionError(f"asked for {name}")


class Slots:
    __slots__ = ("never_set", "x")

    def __init__(self, x):
        self.x = x


@dataclasses.dataclass
class Derived:
    x: object

    def __post_init__(self):
        self.doubled = self.x * 2


class Annotated(dict):
    pass


def annotated(x):
    batch = Annotated(ids=np.ones(2))
    batch.mask = x
    return batch


def looped(x):
    node = Holder(x=x)
    node.parent = node
    return node


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: Holder(x=x, step=3, _count=1), ["x", "step"]),
        (lambda x: Holder(_store=Holder(_mapping={"x": x})), ["_store._mapping.x"]),
        (Slots, ["x"]),
        (Derived, ["x", "doubled"]),
        (annotated, ["ids", "mask"]),
        (looped, ["x", "parent"]),
        (lambda x: torch.distributions.Normal(x, 1.0), ["loc", "scale"]),
        (lambda x: list(nn.Linear(2, 2).named_parameters()), ["weight", "bias"]),
        (lambda x: [onnx.numpy_helper.from_array(x.numpy())], ["[0]"]),
    ],
)
def test_paths(build, expected):
    assert paths(build(torch.ones(2))) == expected


def test_an_optimizer_has_the_paths_of_its_state_dict():
    model = nn.Linear(2, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model.bias.grad = torch.tensor([1.0, NAN])
    optimizer.step()
    found = table(optimizer)
    assert set(paths(optimizer.state_dict())) - {"param_groups"} == {
        path for path in paths(optimizer) if path.startswith("state")
    }
    assert "state.bias.exp_avg" in [row.path for row in found.problems]
    assert found.structure == repr(optimizer)


def test_a_modules_plain_tensor_is_listed_once_and_marked():
    model = nn.GRU(2, 2, bias=False)  # it keeps a second list of its weights
    model.mask = torch.tensor([NAN])
    assert paths(model) == [*model.state_dict(), "mask"]
    assert "1 NaN, not in state_dict" in str(tv.view(model))


def test_a_figure_is_not_opened_and_not_vouched_for():
    figure = matplotlib.figure.Figure()
    (line,) = figure.subplots().plot([1.0, NAN])
    shown = {"x": np.ones(2), "figure": figure, "line": line}
    assert paths(shown) == list(shown)
    assert "2 entries not searched in full" in str(tv.view(shown))


@pytest.mark.parametrize(
    ("beside", "claims"),
    [
        (torch.float16, True),
        (torch.device("cpu"), True),
        (np.dtype("f4"), True),
        ({"a", "b"}, True),
        (threading.Lock(), True),
        (len, True),
        ((x for x in [NAN]), False),
        ({NAN}, False),
        (memoryview(np.array([NAN])), False),
        ({"nested": [iter([NAN])]}, False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_finite_is_claimed_only_beside_what_can_hold_no_numbers(beside, claims):
    assert ("finite" in str(tv.view([np.ones(2), beside]))) is claims


def test_an_inner_objects_other_attributes_are_compared_but_not_listed():
    def shown(token):
        return {"client": Holder(x=np.ones(2), token=token, best=NAN)}

    assert values(shown("secret")) == {"client.best": "nan"}
    assert values(shown("secret")["client"]) == {"token": "'secret'", "best": "nan"}
    assert tv.compare(shown("one"), shown("two")).mismatched > 0


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ([0.9] * 11 + [NAN], "! log: 1 NaN at [11]"),
        ([np.float32(1), np.float32("-inf")], "! log: 1 inf at [1]"),
        ({"val": [{"loss": NAN}, {"loss": NAN}]}, "! log: 2 NaN at val[0].loss, val[1].loss"),
        (Slots(NAN), "! log: 1 NaN at x"),
        ([1.0] * 10**6 + [NAN], "! log: ≥1 NaN at [1000000]"),
    ],
    ids=range(5),
)
def test_a_nan_among_python_numbers_is_located(log, said):
    assert str(tv.view({"log": log, "w": np.ones(2)})).split("\n")[1] == said


@pytest.mark.parametrize("planted", [NAN, np.array([NAN])], ids=["float", "tensor"])
def test_exact_finds_a_nan_among_ten_thousand_records(planted):
    records = [{"step": step, "eval": {"loss": 1.0}} for step in range(10_000)]
    records[5000]["eval"]["loss"] = planted
    shown = {"w": np.ones(2), "records": records}
    assert "finite" not in str(tv.view(shown))
    assert "[5000].eval.loss" in str(tv.view(shown, stats="exact")).split("\n")[1]


def test_both_ends_of_too_many_records_are_listed(monkeypatch):
    monkeypatch.setattr("jupyter_tensorview.collections.capture.ENTRIES", 500)
    records = [{"step": step, "m": {"a": {"x": np.ones(2)}}} for step in range(10_000)]
    records[-1]["m"]["a"]["x"][1] = NAN
    assert [row.path for row in table({"r": records}).problems] == ["r[9999].m.a.x"]


def test_the_fields_of_an_array_of_records_are_scanned():
    records = np.zeros(10_000, [("id", "i8"), ("loss", "f4")])
    records["loss"][5000] = NAN
    assert "! r['loss']: 1 NaN at [5000]" in str(tv.view({"r": records}))
    assert table({"r": records}).totals.nbytes == records.nbytes


def quantized(*layers):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.ao.quantization.quantize_dynamic(nn.Sequential(*layers), {nn.Linear, nn.LSTM})


def test_packed_weights_are_listed_with_their_real_bytes():
    found = table(quantized(nn.Linear(256, 256)), explicit=False)
    assert [(row.path, row.metadata.shape, row.metadata.nbytes) for row in found.lines] == [
        ("0._packed_params.weight", (256, 256), 256 * 256),
        ("0._packed_params.bias", (256,), 256 * 4),
    ]
    shapes = [row.metadata.shape for row in table(quantized(nn.LSTM(4, 8))).lines]
    assert (32, 4) in shapes and (32, 8) in shapes


class Int8Weight(torch.Tensor):
    def __new__(cls, codes, scale):
        return torch.Tensor._make_wrapper_subclass(cls, codes.shape, dtype=torch.float32)

    def __init__(self, codes, scale):
        self.codes, self.scale = codes, scale

    @classmethod
    def __torch_dispatch__(cls, *call, **keywords):
        raise AssertionError("the subclass's code ran")


def test_a_wrapper_subclass_lists_what_stores_it():
    weight = Int8Weight(torch.ones(40, 40, dtype=torch.int8), torch.full((40,), NAN))
    found = table({"w": weight})
    assert [row.path for row in found.lines] == ["w", "w.codes", "w.scale"]
    assert (found.totals.tensors, found.totals.elements, found.totals.nbytes) == (1, 1600, 1760)
    assert [row.path for row in found.problems] == ["w.scale"]


def test_an_objects_markers_are_no_alarm():
    shown = {"x": np.ones(2), "prior": scipy.stats.norm(), "state": Slots(float("inf"))}
    assert table(shown).problems == ()


def test_a_sequence_written_in_c_is_opened():
    weight = onnx.numpy_helper.from_array(np.array([1, NAN]), "w")
    graph = onnx.helper.make_graph([], "g", [], [], [weight])
    found = table({"weights": graph.initializer, "log": array.array("f", [NAN])})
    assert [row.path for row in found.problems] == ["weights[0]", "log"]


def test_an_attribute_of_a_list_is_read():
    class Batch(list):
        pass

    batch = Batch([1])
    batch.mask = torch.tensor([NAN])
    assert "! batch.mask: 1 NaN" in str(tv.view({"w": torch.ones(2), "batch": batch}))


def test_a_named_tuple_keeps_its_further_fields():
    result = scipy.stats.ttest_ind(np.eye(4, 2), np.eye(4, 2) * 2)
    assert paths(result) == ["statistic", "pvalue", "df"]


def test_state_that_is_kept_in_c_is_not_called_finite():
    weight = onnx.numpy_helper.from_array(np.array([NAN]), "w")
    graph = onnx.helper.make_graph([], "g", [], [], [weight])
    assert "not searched in full" in str(tv.view({"w": torch.ones(2), "graph": graph}))


def test_an_attribute_named_like_the_array_api_makes_no_tensor():
    class Reference:
        __array_namespace__ = property(lambda self: None)

    assert paths({"w": torch.ones(2), "ref": Reference()}) == ["w", "ref"]


def test_a_marker_in_the_inner_part_of_an_object_is_no_alarm():
    """A scipy distribution has ``badvalue=nan``."""
    assert not table({"prior": scipy.stats.norm(np.zeros(2), 1)}).problems


def test_a_container_that_grows_while_it_is_read():
    class Appends:
        def __repr__(self):
            log[len(log)] = 0
            return "appends"

    log = {"w": np.ones(2), "other": Appends()}
    assert "appends" in tv.view(log)._repr_html_()
