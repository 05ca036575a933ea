"""Each format is written by its own library and read back."""

import codecs
import os
import subprocess
import sys
import tracemalloc

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch

import jupyter_tensorview as tv
from jupyter_tensorview.files import stored
from jupyter_tensorview.files.readers import numpy as npz

from ..extension.payloads import content_of
from .writers import WRITERS, weights, write_gguf, written

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::ResourceWarning")
INDICES = [1, np.s_[3:40:7, ::5], np.s_[-1, 33:], np.s_[..., 2], np.s_[::-1], np.s_[2:2], [4, 1]]


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_is_indexed_viewed_compared_and_summarized(tmp_path, name):
    arrays = weights()
    arrays["h.2.weight"][5, 6] = np.nan
    loaded = tv.load(written(tmp_path, name, arrays))
    assert loaded.keys() == arrays.keys()
    for key, array in arrays.items():
        assert (loaded[key].shape, loaded[key].dtype) == (array.shape, "float32")
        np.testing.assert_array_equal(loaded[key], array)
        assert tv.summarize(loaded[key]) == tv.summarize(array)
    for index in INDICES:
        np.testing.assert_array_equal(loaded["h.2.weight"][index], arrays["h.2.weight"][index])
    assert str(loaded) == str(tv.view(loaded))
    assert str(loaded).startswith(f"{name}: 3 tensors · 4,656 values")
    assert "h.2.weight: 1 NaN at [5, 6]" in str(loaded)
    assert content_of(tv.view(loaded)) and content_of(tv.view(loaded["h.2.weight"]))
    assert tv.compare(loaded, arrays)
    assert tv.compare(weights(), loaded).mismatched == 1


@pytest.mark.parametrize("name", WRITERS)
def test_any_name_will_do_and_nothing_is_written(tmp_path, name):
    path = written(tmp_path, name).rename(tmp_path / f"模型 é (1) {name.upper()}")
    before = {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")}
    assert tv.compare(tv.load(str(path)), weights())
    assert before == {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")}


def test_the_format_is_told_by_content(tmp_path):
    for name in ("a.safetensors", "a.pt", "a.onnx", "a.gguf", "a.npz"):
        assert tv.compare(tv.load(written(tmp_path, name).replace(tmp_path / "blob")), weights())


def test_every_safetensors_dtype(tmp_path):
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float64 float8_e4m3fn float8_e5m2"
    tensors = {name: torch.arange(6.0).to(getattr(torch, name)) for name in names.split()}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.empty(0, 3)}
    safetensors.torch.save_file(tensors, tmp_path / "a", metadata={"step": "7"})
    loaded = tv.load(tmp_path / "a")
    assert tv.compare(loaded, tensors, rtol=0, atol=0)
    assert [loaded[name].dtype for name in names.split()] == names.split()
    assert loaded.metadata == {"step": "7"}


def test_bfloat16_needs_neither_torch_nor_ml_dtypes(tmp_path):
    safetensors.torch.save_file({"w": torch.tensor([1.5, -3]).bfloat16()}, tmp_path / "a")
    program = (
        "import sys; sys.modules.update(torch=None, ml_dtypes=None, jax=None)\n"
        "import jupyter_tensorview as tv\n"
        "print(tv.load(sys.argv[1]))"
    )
    listing = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a"], text=True)
    assert "bfloat16" in listing and "1.5" in listing


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24).reshape(2, 3, 4).T,
        np.arange(5, dtype=">f2"),
        np.array(3.5),
        np.empty((0, 2)),
        np.array(["a", "béta"]),
        np.array(["2020-01-01"], "M8[D]"),
        np.array([(1, 2.5)], [("a", "i2"), ("β", "f4")]),
    ],
)
@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_numpy_layouts_and_dtypes(tmp_path, array, monkeypatch):
    monkeypatch.setattr(npz, "_CHUNK", 16)
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", x=array)
    np.savez_compressed(tmp_path / "b.npz", x=array)
    members = (tv.load(tmp_path / name)["x"] for name in ("a.npz", "b.npz"))
    for loaded in (tv.load(tmp_path / "a.npy"), *members):
        np.testing.assert_array_equal(np.asarray(loaded), array, strict=True)
        assert tv.compare(loaded, array) and str(tv.view(loaded))


def test_a_training_checkpoint_is_indexed_by_key_by_listed_path_and_by_prefix(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)).bfloat16()
    model[1].weight = model[0].weight
    state = {"model": model.state_dict(), "epoch": 3, "mask": torch.eye(3).to_sparse()}
    torch.save(state, tmp_path / "a.pt")
    loaded = tv.load(tmp_path / "a.pt")
    assert tv.compare(loaded, state) and loaded["epoch"] == 3
    assert loaded["model.0.bias"] is loaded["model"]["0.bias"] is loaded["model.0"]["bias"]
    assert "same as model.0.weight" in str(loaded)
    with pytest.raises(KeyError, match=r"no entry '1\.bias'; did you mean 'model\.1\.bias'"):
        loaded["1.bias"]


@pytest.mark.parametrize("name", ["F16", "BF16", "Q8_0", "Q4_0", "Q5_1"])
def test_gguf_is_dequantized_and_has_its_metadata(tmp_path, name):
    kind, weight = gguf.GGMLQuantizationType[name], weights()["h.2.weight"]
    write_gguf({"w": weight}, tmp_path / "a.gguf", kind)
    loaded = tv.load(tmp_path / "a.gguf")
    expected = gguf.quants.dequantize(gguf.quants.quantize(weight, kind), kind)
    for index in [..., *INDICES]:
        np.testing.assert_array_equal(loaded["w"][index], expected[index])
    fields = gguf.GGUFReader(tmp_path / "a.gguf").fields
    assert loaded.metadata == {k: v.contents() for k, v in fields.items() if k[:5] != "GGUF."}
    assert "llama.context_length" in str(loaded) and "2048" in str(loaded)


def test_an_onnx_file_shows_its_graph_too(tmp_path):
    loaded = tv.load(written(tmp_path, "external.onnx"))
    assert str(tv.to_python(loaded.graph)).count("Relu") == str(loaded).count("Relu") == 1


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace('"model-', r'".\\model-').encode(),
    ],
)
def test_an_index_as_windows_saves_it(tmp_path, encode):
    index = written(tmp_path, "shards") / "model.safetensors.index.json"
    index.write_bytes(encode(index.read_text()))
    assert list(tv.load(index)) == ["h.2.bias", "h.2.weight", "h.10.weight"]


def test_folders_without_an_index_and_in_the_hugging_face_cache(tmp_path):
    blobs, snapshot = written(tmp_path, "shards"), tmp_path / "snapshot"
    snapshot.mkdir()
    for blob in blobs.iterdir():
        (snapshot / blob.name).symlink_to(blob)
    assert tv.compare(tv.load(snapshot), weights())
    (snapshot / "model.safetensors.index.json").unlink()
    assert tv.compare(tv.load(snapshot), weights())
    (tmp_path / "one").mkdir()
    assert tv.compare(tv.load(written(tmp_path / "one", "a.safetensors").parent), weights())


@pytest.mark.parametrize("name", ["a.safetensors", "a.npz", "a.pt", "external.onnx", "a.gguf"])
def test_a_large_file_is_sampled_unless_asked_and_is_never_in_memory(tmp_path, name, monkeypatch):
    monkeypatch.setattr(stored, "READ_WHOLE", 2**20)
    weight = np.ones((4096, 4096), "f4")
    weight[1234, 567] = np.nan
    path = written(tmp_path, name, {"w": weight})
    str(tv.load(path))  # the imports
    tracemalloc.start()
    listing, exact = str(tv.load(path)), str(tv.view(tv.load(path), stats="exact"))
    same = tv.compare(tv.load(path), tv.load(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "sampled" in listing and "finite" not in listing
    assert "1 NaN at [1234, 567]" in exact and same
    assert peak < weight.nbytes / 2
    monkeypatch.undo()
    assert tv.summarize(tv.load(path)["w"]).nan_count == 1


@pytest.mark.parametrize("name", ["a.safetensors", "compressed.npz", "a.pt"])
def test_a_file_that_is_overwritten_is_not_read_again(tmp_path, name):
    loaded = tv.load(written(tmp_path, name))
    os.truncate(tmp_path / name, 10)
    assert "its file has changed" in str(loaded)
    assert not tv.compare(loaded, weights())
    with pytest.raises(ValueError, match="has changed since it was loaded"):
        np.asarray(loaded["h.2.bias"])


def test_a_checkpoint_is_summarized_as_a_whole(tmp_path):
    arrays = {"a": np.array([1.0, 3.0]), "b": np.array([[5.0, np.nan]]), "c": np.array(["x"])}
    summary = tv.summarize(tv.load(written(tmp_path, "a.npz", arrays)))
    assert (summary.min, summary.max, summary.mean, summary.exact) == (1, 5, 3, True)
    assert summary.nan_indices == (("b", (0, 1)),)


def test_a_torch_checkpoint_that_the_system_will_not_map(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("unable to mmap 43000000000 bytes from file: Cannot allocate memory")

    base = torch.arange(60.0).reshape(6, 10)
    state = {"base": base, "view": base[1:, ::3].T, "half": base.bfloat16(), "mask": base > 9}
    torch.save(state, tmp_path / "a.pt")
    monkeypatch.setattr(torch.UntypedStorage, "from_file", refuse)
    assert tv.compare(tv.load(tmp_path / "a.pt"), state, rtol=0, atol=0)


def test_a_pickled_module_does_not_change_with_its_file(tmp_path):
    layer, path = torch.nn.Linear(40, 40), tmp_path / "a.pt"
    torch.save({"model": layer}, path)
    loaded = tv.load(path, trust=True)
    with path.open("r+b") as file:  # not truncated, which would kill a process that maps it
        file.write(bytes(path.stat().st_size))
    assert torch.equal(loaded["model"].weight, layer.weight)


def test_a_torch_tensor_that_is_float8_or_has_a_lazy_sign(tmp_path):
    conjugate = torch.tensor([1 + 2j, 3 - 4j]).conj()
    negated = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
    narrow = torch.tensor([0.5, -3.0]).to(torch.float8_e4m3fn)
    torch.save({"conj": conjugate, "neg": negated, "narrow": narrow}, tmp_path / "a.pt")
    values = [np.asarray(each).tolist() for each in tv.load(tmp_path / "a.pt").values()]
    assert values == [[1 - 2j, 3 + 4j], [-2, 4], [0.5, -3]]
