"""Two checkpoints are ranked by relative change, and weights pair across renames and transposes."""

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch

import jupyter_tensorview as tv

from ..comparison.test_norms import fact
from .writers import weights, written


def headline(result):
    return str(result).splitlines()[0]


def against_weights(tmp_path, arrays):
    return tv.compare(tv.load(written(tmp_path, "a.safetensors", arrays)), weights())


def test_entries_are_ranked_by_relative_change(tmp_path):
    base = {"a": np.full(4, 100.0), "b": np.ones(4), "c": np.full(4, 0.01), "d": np.ones(4)}
    tuned = {**base, "a": base["a"] + 1, "c": base["c"] + 0.005, "d": base["d"] + 0.1}
    result = tv.compare(
        *(tv.load(written(tmp_path, *each)) for each in (("a.npz", tuned), ("a.pt", base)))
    )
    rows = [line.split() for line in str(result).splitlines()[-4:]]
    assert [(row[0], row[5]) for row in rows[:3]] == [("c", "0.5"), ("d", "0.1"), ("a", "0.01")]


def test_renamed_and_transposed_weights_pair_and_say_so(tmp_path):
    first, bias, last = weights().values()
    result = against_weights(tmp_path, {"x": first.T.copy(), "y": bias, "h.10.weight": last})
    assert headline(result) == "match: all 3 entries are identical (2 renamed, 1 transposed)"
    assert "x ↔ h.2.weight" in str(result)


def test_a_renamed_weight_that_also_changed_is_paired_and_differs(tmp_path):
    first, bias, last = weights().values()
    first = first.T.astype("f2", order="C")
    first[0, 1] = np.nan
    result = against_weights(tmp_path, {"x": first, "y": bias * 1.01, "z": last})
    assert headline(result).startswith("mismatch: 2 of 3 entries differ (3 renamed")
    assert result.mismatched == 1 + 48


def test_a_prefix_pairs_by_name_whatever_the_values(tmp_path):
    result = against_weights(tmp_path, {f"module.{k}": v for k, v in weights(seed=1).items()})
    assert headline(result).startswith("mismatch: 3 of 3 entries differ (3 renamed")


def test_unrelated_weights_stay_unpaired(tmp_path):
    result = against_weights(tmp_path, {f"w{n}": v for n, v in enumerate(weights(seed=1).values())})
    assert "3 entries are only in actual and 3 entries are only in expected" in headline(result)


def test_a_missing_weight_is_not_excused_by_an_equal_one(tmp_path):
    loaded = tv.load(written(tmp_path, "a.safetensors", {"a": np.zeros(4)}))
    assert fact(tv.compare(loaded, {"a": np.zeros(4), "b": np.zeros(4)}), "only in expected") == "b"


def test_a_square_weight_that_keeps_its_name_must_keep_its_layout(tmp_path):
    square = weights()["h.2.weight"][:, :48]
    loaded = tv.load(written(tmp_path, "a.npz", {"w": square.T}))
    result = tv.compare(loaded, {"w": square})
    assert not result and fact(result, "pattern") == "in w, actual is the transpose of expected"


def test_a_tied_weight_that_the_file_stores_once(tmp_path):
    model = torch.nn.Sequential(torch.nn.Embedding(9, 4), torch.nn.Linear(4, 9))
    model[1].weight = model[0].weight
    safetensors.torch.save_model(model, tmp_path / "a.safetensors")
    assert tv.compare(model.state_dict(), tv.load(tmp_path / "a.safetensors"))


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_export_matches_its_model_until_a_weight_changes(tmp_path):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.Linear(8, 8)]
    model = torch.nn.Sequential(*layers, torch.nn.LayerNorm(8), torch.nn.Linear(8, 5)).eval()
    torch.onnx.export(model, (torch.ones(1, 3, 8),), str(tmp_path / "a.onnx"), dynamo=False)
    loaded = tv.load(tmp_path / "a.onnx")
    assert (
        headline(tv.compare(loaded, model))
        == "match: all 10 entries are identical (3 renamed, 3 transposed, 2 stored once)"
    )
    model[4].weight.data[4, 1] += 1
    result = tv.compare(model, loaded)
    assert (result.mismatched, result.worst_index) == (1, ("4.weight", (4, 1)))


def test_a_tensor_in_a_file_is_no_collection(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3))
    tensor = tv.load(tmp_path / "x.npy")
    assert [name for name in dir(tensor) if name[0] != "_"] == ["dtype", "shape"]
    with pytest.raises(TypeError, match="cannot compare StoredTensor with dict"):
        tv.compare(tensor, {"a": [1]})


def export(path, names, tensors):
    """A chain of additions, each of which reads the tensor of that name."""
    nodes = [
        onnx.helper.make_node("Add", [f"x{n}", name], [f"x{n + 1}"]) for n, name in enumerate(names)
    ]
    ends = ([onnx.helper.make_tensor_value_info(f"x{n}", 1, [4])] for n in (0, len(names)))
    stored = [
        onnx.numpy_helper.from_array(each.astype("f4"), name) for name, each in tensors.items()
    ]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", *ends, stored)), path)
    return tv.load(path)


def test_anonymous_weights_pair_by_value_but_not_between_two_exports(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 4)).astype("f4")
    first, again, swapped = (
        export(tmp_path / f"{n}.onnx", names, dict(zip(names, values, strict=True)))
        for n, (names, values) in enumerate(
            [
                (["val_1", "val_2"], (a, b)),
                (["val_9", "val_10"], (a, b)),
                (["val_1", "val_2"], (b, a)),
            ]
        )
    )
    assert tv.compare(first, {"fc2": b, "fc1": a}) and tv.compare(again, first)
    assert not tv.compare(swapped, first) and not tv.compare(swapped, again)


def test_an_export_stands_for_equal_weights_only_as_often_as_it_reads_one(tmp_path):
    model = {"a.bias": np.zeros(4), "b.bias": np.zeros(4)}
    stored = {"a.bias": np.zeros(4)}
    assert tv.compare(export(tmp_path / "twice.onnx", ["a.bias"] * 2, stored), model)
    assert not tv.compare(export(tmp_path / "once.onnx", ["a.bias"], stored), model)


def test_a_format_that_keeps_tied_weights_must_have_both(tmp_path):
    tied = dict.fromkeys("ab", torch.randn(4))
    torch.save(tied, tmp_path / "both.pt")
    torch.save({"a": tied["a"]}, tmp_path / "one.pt")
    both = tv.load(tmp_path / "both.pt")
    assert not tv.compare(tv.load(tmp_path / "one.pt"), both)
    assert not tv.compare({"a": tied["a"]}, both)
