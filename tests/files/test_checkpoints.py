"""Each layout that the usual libraries write is opened whole, or refused with what is missing."""

import argparse
import collections
import json
import mmap
import os
import weakref
import zipfile

import gguf
import numpy as np
import onnx
import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file

import jupyter_tensorview as tv

from .test_refusals import MakesFolder, refusal
from .writers import onnx_model

pytestmark = pytest.mark.filterwarnings("ignore")


def weights(changed=False):
    generator = torch.Generator().manual_seed(0)
    tensors = {f"{name}.weight": torch.randn(32, 32, generator=generator) for name in "abc"}
    tensors["c.weight"][3, 4] += changed
    return tensors


def arrays(changed=False):
    return {key: tensor.numpy() for key, tensor in weights(changed).items()}


def write_shards(folder, tensors, first=1, index=True):
    last = first + len(tensors) - 1
    names = {key: f"model-{n:05}-of-{last:05}.safetensors" for n, key in enumerate(tensors, first)}
    for key, name in names.items():
        save_file({key: tensors[key]}, folder / name)
    if index:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    return list(names.values())


def write_gguf(path, tensors, fill=lambda writer: None, raw_dtype=None, **how):
    writer = gguf.GGUFWriter(path, "llama", **how)
    fill(writer)
    for name, array in tensors.items():
        writer.add_tensor(name, array, raw_dtype=raw_dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def distributed(folder, changed):
    dcp.save({"model": weights(changed), "lr": [0.1]}, checkpoint_id=folder)


def one_distributed_file(folder, changed):
    distributed(folder, changed)
    return folder / "__0_0.distcp"


def split_gguf(folder, changed):
    write_gguf(folder / "m.gguf", arrays(changed), split_max_tensors=1)


def middle_of_a_split_gguf(folder, changed):
    split_gguf(folder, changed)
    return folder / "m-00002-of-00003.gguf"


def subfolder(folder, changed):
    *body, head = weights(changed).items()
    (folder / "2_Dense").mkdir()
    save_file(dict(body), folder / "model.safetensors")
    save_file(dict([head]), folder / "2_Dense/model.safetensors")


def pipeline(folder, changed):
    for name, tensors in (("unet", weights()), ("vae", weights(changed))):
        (folder / name).mkdir()
        save_file(tensors, folder / name / "diffusion_pytorch_model.safetensors")
        save_file(weights(), folder / name / "diffusion_pytorch_model.fp16.safetensors")


def graph_in_a_subfolder(folder, changed):
    (folder / "unet").mkdir()
    model = onnx_model(arrays(), "Tanh" if changed else "Relu")
    onnx.save(model, str(folder / "unet/model.onnx"), save_as_external_data=True, location="w.pb")


def stale_index(folder, changed):
    write_shards(folder, weights())
    save_file(weights(changed), folder / "model.safetensors")


def shards_from_0(folder, changed):
    write_shards(folder, weights(changed), first=0, index=False)


def key_in_two_shards(folder, changed):
    first, *_ = write_shards(folder, weights())
    save_file({k: weights(changed)[k] for k in ("a.weight", "c.weight")}, folder / first)


def trainer(folder, changed):
    save_file(weights(), folder / "model.safetensors")
    torch.save({"state": weights(changed)}, folder / "optimizer.pt")
    torch.save({"numpy": np.random.RandomState(0).get_state()}, folder / "rng_state.pth")
    torch.save({"scale": 65536.0}, folder / "scaler.pt")
    torch.save(MakesFolder(folder / "ran"), folder / "training_args.bin")


def second_file(folder, changed):
    save_file(weights(), folder / "model.safetensors")
    save_file(weights(changed), folder / "value_head.safetensors")


def second_file_with_no_suffix(folder, changed):
    torch.save(weights(), folder / "model.pt")
    torch.save(weights(changed), folder / "ema_5")


def hub_cache(folder, changed):
    snapshot, blobs = folder / "models--a--b/snapshots/0", folder / "blobs"
    snapshot.mkdir(parents=True)
    for n, name in enumerate(write_shards(snapshot, weights(changed))):
        (blobs / f"0{n}").mkdir(parents=True)
        blob = (snapshot / name).rename(blobs / f"0{n}/abc")
        (snapshot / name).symlink_to(os.path.relpath(blob, snapshot))
    (blobs / ".huggingface-shared-blobs").touch()
    return snapshot


def numpy_values(folder, changed):
    extra = {"best": np.float64(0.9), "args": argparse.Namespace(lr=0.1)}
    torch.save({"model": arrays(changed), **extra}, folder / "last.pth.tar")


def pickled_module(folder, changed):
    layer = torch.nn.Linear(32, 32, bias=False)
    layer.weight.data = weights(changed)["c.weight"]
    torch.save({"ema": layer, "w": torch.ones(2)}, folder / "a.pt")


def npz_with_a_config(folder, changed):
    np.savez(folder / "m.npz", config={"width": 32}, **arrays(changed))


def npz_with_another_config(folder, changed):
    np.savez_compressed(folder / "m.npz", config={"width": 32 + changed}, **arrays())


def other_member(folder, changed):
    torch.save(weights(), folder / "a.pt")
    with zipfile.ZipFile(folder / "a.pt", "a") as archive:
        archive.writestr("a/notes.txt", "ab"[changed])


def repeated_member(folder, changed):
    with zipfile.ZipFile(folder / "a.npz", "w") as archive:
        for array in (arrays(changed)["c.weight"], np.ones(2)):
            with archive.open("w.npy", "w") as member:
                np.save(member, array)


def appended_arrays(folder, changed):
    with (folder / "a.npy").open("wb") as stream:
        for array in arrays(changed).values():
            np.save(stream, array)
    return folder / "a.npy"


def packed_bytes(changed, count):
    packed = np.arange(count).astype("u1").reshape(2, -1)
    packed[1, 4] += changed
    return packed


def float4(folder, changed):
    header = {"w": {"dtype": "F4", "shape": [2, 16], "data_offsets": [0, 16]}}
    text = json.dumps(header).encode()
    data = len(text).to_bytes(8, "little") + text + packed_bytes(changed, 16).tobytes()
    (folder / "m.safetensors").write_bytes(data)


def undecodable_gguf(folder, changed):
    kind = gguf.GGMLQuantizationType.Q8_K
    tensor = packed_bytes(changed, 2 * gguf.GGML_QUANT_SIZES[kind][1])
    write_gguf(folder / "m.gguf", {"w": tensor}, raw_dtype=kind)


def gguf_definition(folder, changed):
    def fill(writer):
        writer.add_token_list(["b", "a"] if changed else ["a", "b"])
        writer.add_description(str(folder))

    write_gguf(folder / "m.gguf", arrays(), fill)


def external_constant_in_a_function(folder, changed):
    helper, value = onnx.helper, arrays(changed)["c.weight"][3, 3:5]
    nodes = [
        helper.make_node("Constant", [], ["k"], value=onnx.numpy_helper.from_array(value)),
        helper.make_node("Add", ["x", "k"], ["y"]),
    ]
    model = onnx_model({}, "Shift")
    model.functions.append(helper.make_function("my", "Shift", "x", "y", nodes, model.opset_import))
    model.graph.node[0].domain = "my"
    model.opset_import.append(helper.make_opsetid("my", 1))
    how = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, str(folder / "m.onnx"), location="data", **how)


LAYOUTS = [
    *(distributed, one_distributed_file, split_gguf, middle_of_a_split_gguf, subfolder, pipeline),
    *(graph_in_a_subfolder, stale_index, shards_from_0, key_in_two_shards, trainer, second_file),
    *(hub_cache, numpy_values, pickled_module, npz_with_a_config, npz_with_another_config),
    *(other_member, repeated_member, appended_arrays, float4, undecodable_gguf, gguf_definition),
    *(external_constant_in_a_function, second_file_with_no_suffix),
]


def opened(folder, write, changed=False):
    folder.mkdir(exist_ok=True)
    return tv.load(write(folder, changed) or folder)


def assert_matches_only_its_twin(tmp_path, write):
    base, twin, changed = (opened(tmp_path / name, write, name == "c") for name in "abc")
    tv.assert_close(twin, base)
    assert not tv.compare(changed, base) and not tv.compare(base, changed)
    assert str(base) and base._repr_html_()
    assert not [*tmp_path.glob("*/ran")]


@pytest.mark.parametrize("write", LAYOUTS, ids=lambda write: write.__name__)
def test_a_layout_matches_its_twin_and_no_changed_copy(tmp_path, write):
    assert_matches_only_its_twin(tmp_path, write)


@pytest.mark.parametrize(
    "write", [middle_of_a_split_gguf, stale_index, shards_from_0, trainer, hub_cache]
)
def test_a_layout_matches_the_weights_that_were_saved(tmp_path, write):
    tv.assert_close(opened(tmp_path, write, changed=True), weights(write is not trainer))


def test_a_subfolder_is_listed_under_its_name(tmp_path):
    loaded = opened(tmp_path, subfolder)
    np.testing.assert_array_equal(loaded["2_Dense.c.weight"], arrays()["c.weight"])


def test_a_subfolder_in_another_format_is_left_out(tmp_path):
    for name in ("coreml/weights/weight.bin", "store/zarr.json"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("other")
    assert "left out: store, coreml/weights" in str(opened(tmp_path, subfolder))


def test_one_shard_opens_alone_and_names_the_others(tmp_path):
    write_shards(tmp_path, weights())
    first, *others = sorted(tmp_path.glob("*.safetensors"))
    same = tv.compare(tv.load(first), tv.load(first))
    assert same and len(tv.load(first)) == 1
    for shown in (tv.load(first), same):
        assert "left out" in str(shown) and all(each.name in str(shown) for each in others)


def test_a_listing_holds_one_tensors_map_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("jupyter_tensorview.files.stored.READ_WHOLE", 0)
    dcp.save({f"w{n}": torch.ones(1024, 1024) for n in range(3)}, checkpoint_id=tmp_path)
    loaded, real, maps, alive = tv.load(tmp_path), mmap.mmap, weakref.WeakSet(), []

    def counted(*args, **kwargs):
        maps.add(made := real(*args, **kwargs))
        alive.append(len(maps))
        return made

    monkeypatch.setattr(mmap, "mmap", counted)
    assert "sampled" in str(loaded)
    assert 3 <= len(alive) <= 6 and max(alive) == 1 and not maps


def test_files_that_are_left_out_are_named(tmp_path):
    names = "optimizer.pt, rng_state.pth, scaler.pt, training_args.bin"
    assert f"left out: {names}" in str(opened(tmp_path / "a", trainer))
    result = tv.compare(opened(tmp_path / "b", second_file), weights())
    assert not result and "value_head.safetensors" in str(result)
    whole = opened(tmp_path / "c", trainer)
    (tmp_path / "a/optimizer.pt").unlink()
    result = tv.compare(tv.load(tmp_path / "a"), whole)
    assert not result and "optimizer.pt" in str(result)


@pytest.mark.parametrize(
    ("write", "lost"),
    [
        (split_gguf, "m-00003-of-00003.gguf"),
        (shards_from_0, "model-00002-of-00002.safetensors"),
        (distributed, ".metadata"),
        (distributed, "__0_0.distcp"),
    ],
)
def test_a_missing_part_is_named(tmp_path, write, lost):
    write(tmp_path, False)
    (tmp_path / lost).unlink()
    assert lost in refusal(tmp_path)


def test_a_link_into_blobs_needs_the_marker_of_the_cache(tmp_path):
    snapshot = hub_cache(tmp_path, False)
    (tmp_path / "blobs/.huggingface-shared-blobs").unlink()
    assert "outside its folder" in refusal(snapshot)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("is_zip", [True, False])
def test_what_a_torch_checkpoint_holds_opens_without_trust(tmp_path, protocol, is_zip):
    base = torch.arange(60.0).reshape(6, 10)
    scales, zeros = torch.linspace(0.5, 1, 6), torch.arange(6)
    state = {
        "view": base[1:, ::3].T,
        "weight": torch.nn.Parameter(base.bfloat16()),
        "conj": torch.complex(base, base).conj(),
        "float8": base.to(torch.float8_e5m2) if is_zip else None,
        "csr": base.to_sparse_csr(),
        "quantized": torch.quantize_per_channel(base, scales, zeros, 0, torch.qint8),
        "empty": base[:0],
        "numpy": [np.float32(2), np.ones((2, 3)).T, np.array(["a"]), np.zeros(0), np.dtype("i2")],
        "args": argparse.Namespace(dtype=torch.float16, size=base.shape, on=torch.device("cpu")),
        "plain": (b"\xff", {1}, 2j, collections.Counter([3]), collections.defaultdict(list, a=[1])),
    }
    how = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
    torch.save(state, tmp_path / "a", **how)
    loaded = tv.load(tmp_path / "a")
    tv.assert_close(loaded, state)
    assert loaded["args"] == state["args"] and loaded["plain"] == state["plain"]


def test_an_object_that_is_not_read_is_named_and_matches_no_live_one(tmp_path):
    loaded = opened(tmp_path, pickled_module)
    assert "a pickled torch.nn.modules.linear.Linear" in str(loaded)
    trusted = tv.load(tmp_path, trust=True)
    assert isinstance(trusted["ema"], torch.nn.Linear) and not tv.compare(loaded, trusted)


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="lists the maps of Linux")
def test_a_torch_file_does_not_stay_mapped(tmp_path):
    torch.save(weights(), tmp_path / "a.pt")
    loaded = tv.load(tmp_path / "a.pt")
    assert "all finite" in str(loaded)
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()


def test_a_tensor_in_several_chunks(tmp_path):
    from torch.distributed.checkpoint import metadata, planner

    whole = torch.arange(70.0).reshape(7, 10)
    boxes = [(slice(*r), slice(*c)) for r in ((0, 3), (3, 7)) for c in ((0, 6), (6, 10))]

    class Quarters(dcp.DefaultSavePlanner):
        def create_local_plan(self):
            properties = metadata.TensorProperties.create_from_tensor(whole)
            items = []
            for box in boxes:
                start = torch.Size(part.start for part in box)
                chunk = metadata.ChunkStorageMetadata(start, whole[box].shape)
                data = planner.TensorWriteData(chunk, properties, whole.shape)
                index = metadata.MetadataIndex("w", start)
                items.append(
                    planner.WriteItem(index, planner.WriteItemType.SHARD, tensor_data=data)
                )
            return planner.SavePlan(items, planner_data={})

        def resolve_data(self, item):
            return next(whole[b] for b in boxes if (b[0].start, b[1].start) == item.index.offset)

    dcp.save({"w": whole}, checkpoint_id=tmp_path, planner=Quarters())
    loaded = tv.load(tmp_path)["w"]
    for index in (..., np.s_[1::2, 2::3], np.s_[5, 7:], np.s_[2:2], np.s_[:2, :2]):
        np.testing.assert_array_equal(loaded[index], whole[index])


@pytest.mark.parametrize("name", ["a.npz", "a.pt"])
def test_a_checksum_is_checked_when_the_data_is_read_whole(tmp_path, name):
    path, values = tmp_path / name, np.arange(50_000.0)
    np.savez(path, w=values) if name == "a.npz" else torch.save({"w": torch.tensor(values)}, path)
    data = bytearray(path.read_bytes())
    data[20_000] ^= 16
    path.write_bytes(data)
    with pytest.raises(ValueError, match="fails its checksum"):
        np.asarray(tv.load(path)["w"])
    listing = str(tv.load(path))
    assert "fails its checksum" in listing and "finite" not in listing


def test_a_file_of_50_mb_is_read_whole(tmp_path):
    tensors = {f"w{n}": torch.ones(2500, 1000) for n in range(5)}
    tensors["w3"][1234, 567] = torch.nan
    save_file(tensors, tmp_path / "a.safetensors")
    assert "w3: 1 NaN at [1234, 567]" in str(tv.load(tmp_path))


def test_a_small_file_that_was_overwritten_says_so(tmp_path):
    save_file({"w": torch.ones(3)}, tmp_path / "a")
    loaded = tv.load(tmp_path / "a")
    save_file({"w": torch.ones(4)}, tmp_path / "a")
    assert "its file has changed" in loaded._repr_html_()


def test_int4_has_its_true_size(tmp_path):
    model = onnx_model({})
    tensor = onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [100], bytes(50), raw=True)
    model.graph.initializer.append(tensor)
    onnx.save(model, tmp_path / "a.onnx")
    assert "100 values · 50 B" in str(tv.load(tmp_path / "a.onnx"))


def test_a_format_that_is_known_and_not_read_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.keras", "w") as archive:
        archive.writestr("model.weights.h5", "")
    (tmp_path / "a.tflite").write_bytes(b"\x1c\0\0\0TFL3")
    (tmp_path / "store").mkdir()
    (tmp_path / "store/zarr.json").write_text("{}")
    write_gguf(tmp_path / "a.gguf", arrays(), endianess=gguf.GGUFEndian.BIG)
    names = {"a.keras": "Keras", "a.tflite": "TFLite", "store": "zarr", "a.gguf": "big-endian"}
    for name, said in names.items():
        assert said in refusal(tmp_path / name)


def test_two_onnx_files_differ_if_their_graphs_do(tmp_path):
    for op in ("Relu", "Tanh"):
        model = onnx_model(arrays(), op)
        model.producer_name = op
        onnx.save(model, tmp_path / f"{op}.onnx")
    relu, tanh = (tv.load(tmp_path / f"{op}.onnx") for op in ("Relu", "Tanh"))
    result = tv.compare(relu, tanh)
    assert tv.compare(relu, relu) and result.mismatched == 1
    assert "differ in 1 statement" in str(result) and "Tanh(" in str(result)
    assert "metadata differs: producer" in str(result)
