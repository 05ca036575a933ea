"""A file is data: it runs no code, leads nowhere else, and gets a clear message if it is bad."""

import json
import os
import pickle
import struct
import sys
import zipfile

import numpy as np
import onnx
import pytest
import torch

import jupyter_tensorview as tv

from .writers import WRITERS, weights, write_safetensors, written

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 352824413\n"


def refusal(path, **how):
    with pytest.raises(ValueError) as raised:
        tv.load(path, **how)
    message = str(raised.value)
    assert "\n" not in message and path.name in message
    return message


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.pt", lambda obj, path: torch.save({"w": torch.ones(1), "x": obj}, path)),
        ("a.bin", lambda obj, path: torch.save(obj, path, _use_new_zipfile_serialization=False)),
        ("a.npy", lambda obj, path: np.save(path, np.array([obj]))),
        ("a.npz", lambda obj, path: np.savez(path, w=np.ones(1), x=np.array([obj]))),
    ],
)
def test_objects_are_unpickled_only_on_trust(tmp_path, name, save, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    marker = tmp_path / "ran"
    save(MakesFolder(marker), tmp_path / name)
    if name in ("a.pt", "a.npz"):
        assert "pickled" in str(tv.load(tmp_path / name))
    else:
        assert "trust=True" in refusal(tmp_path / name)
    with pytest.raises(TypeError, match="trust must be True or False"):
        tv.load(tmp_path / name, trust="no")
    assert not marker.exists()
    tv.load(tmp_path / name, trust=True)
    assert marker.exists()


@pytest.mark.filterwarnings("ignore")
def test_programs_need_trust(tmp_path):
    model, x = torch.nn.Linear(3, 2), torch.ones(3)
    torch.jit.trace(model, x).save(str(tmp_path / "script.pt"))
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "export.pt2")
    for name in ("script.pt", "export.pt2"):
        assert "trust=True" in refusal(tmp_path / name)
        loaded = tv.load(tmp_path / name, trust=True)
        assert tv.compare(loaded, model) and "linear(" in str(loaded)


@pytest.fixture(params=["../secret.safetensors", r"..\secret.safetensors", "absolute", "link"])
def way_out(request, tmp_path):
    """A name in `tmp_path / "model"` for a file outside it."""
    secret = tmp_path / "secret.safetensors"
    write_safetensors(weights(), secret)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "link").symlink_to(secret)
    return str(secret) if request.param == "absolute" else request.param


def test_an_index_leads_nowhere_outside_its_folder(tmp_path, way_out):
    index = tmp_path / "model" / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"h.2.bias": way_out}}))
    assert "outside its folder" in refusal(index)
    assert "outside its folder" in refusal(index.parent, trust=True)


def test_external_data_lies_nowhere_outside_its_folder(tmp_path, way_out):
    path = written(tmp_path / "model", "external.onnx")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = way_out
    path.write_bytes(model.SerializeToString())
    assert "outside its folder" in refusal(path)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.5, 0.99])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file(tmp_path, name, share):
    path = written(tmp_path, name)
    cut = sorted(tmp_path.glob("*.data")) or sorted(tmp_path.glob("*/*.safetensors")) or [path]
    os.truncate(cut[0], max(int(cut[0].stat().st_size * share), 20))
    assert "truncated" in refusal(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.safetensors", LFS_POINTER, "Git LFS pointer"),
        ("a.bin", LFS_POINTER.replace(b"\n", b"\r\n"), "Git LFS pointer"),
        ("a.onnx", b"", "it is empty"),
        ("a.pt", b"\n<!DOCTYPE html>", "web page"),
        ("a.txt", b"1, 2, 3", "unknown format"),
        ("a.pkl", pickle.dumps({"a": 1}), "bare pickle"),
        ("a.onnx", b"\x08\x07", "holds no graph"),
        ("config.json", b'{"n_layer": 6}', 'no "weight_map"'),
        ("a.index.json", b'{"weight_map": {"w": "b"', "not valid JSON (Expecting"),
        ("a.index.json", b'{"weight_map": {"w": "b.safetensors"}}', "which is missing"),
        ("a.index.json", b'{"weight_map": {"w": "a.index.json"}}', "holds no tensors by name"),
    ],
)
def test_what_is_not_a_checkpoint(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)


def safetensors_header(shape, end):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}}).encode()
    return struct.pack("<Q", len(header)) + header


def npy_header(shape):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header


def gguf_header(tensors, fields, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, fields) + rest + bytes(64)


def onnx_with_dims(dims):
    tensor = onnx.TensorProto(name="w", dims=dims, data_type=1, raw_data=bytes(4))
    return onnx.ModelProto(ir_version=8, graph={"initializer": [tensor]}).SerializeToString()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.safetensors", struct.pack("<Q", 2**62) + b"{}"),
        ("a.safetensors", safetensors_header([10**9, 10**9], 4 * 10**18)),
        ("a.safetensors", safetensors_header([10**9, 10**9], 4) + bytes(4)),
        ("a.npy", npy_header((10**8, 10**8))),
        ("a.npy", npy_header((0, 10**30))),
        ("a.npy", npy_header((-1,))),
        ("a.npz", npy_header((10**8, 10**8))),
        ("a.gguf", gguf_header(2**60, 0)),
        ("a.gguf", gguf_header(0, 1, struct.pack("<Q", 2**60))),
        ("a.gguf", gguf_header(0, 1, struct.pack("<Q1sIIQ", 1, b"k", 9, 0, 2**60))),
        ("a.gguf", gguf_header(1, 0, struct.pack("<Q1sIQQIQ", 1, b"w", 2, 2**25, 2**25, 2, 0))),
        ("a.onnx", onnx_with_dims([10**8, 10**8])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_that_claims_an_absurd_size(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    if name == "a.npz":
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("w.npy", content)
    assert "damaged" in refusal(tmp_path / name)


def test_folders_that_are_ambiguous_or_incomplete(tmp_path):
    assert "holds no checkpoint" in refusal(tmp_path)
    folder = written(tmp_path, "shards")
    write_safetensors({"other": np.ones(1)}, folder / "model-00002-of-00003.safetensors")
    assert "lacks 'h.2.bias'" in refusal(folder)
    (folder / "model.safetensors.index.json").unlink()
    (folder / "model-00002-of-00003.safetensors").unlink()
    assert "it has 2 of 3 shards" in refusal(folder)
    written(tmp_path, "a.safetensors").rename(tmp_path / "b.safetensors")
    written(tmp_path, "a.safetensors")
    assert "several checkpoints" in refusal(tmp_path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        tv.load(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("name", "library"),
    [("a.safetensors", "safetensors"), ("a.onnx", "onnx"), ("a.gguf", "gguf")],
)
def test_a_missing_library_is_named(tmp_path, name, library, monkeypatch):
    path = written(tmp_path, name)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"jupyter_tensorview.files.readers.{library}", raising=False)
    with pytest.raises(
        ImportError, match=rf"^cannot load .*{name}: it needs the {library} [^\n]*$"
    ):
        tv.load(path)


@pytest.mark.parametrize("name", [b"Relu", b"h.2.weight"])
def test_an_onnx_name_that_is_not_utf_8(tmp_path, name):
    path = written(tmp_path, "a.onnx")
    path.write_bytes(path.read_bytes().replace(name, b"\xff" + name[1:]))
    assert "is not UTF-8" in refusal(path)
