"""Writes each format with its own library."""

import json

import gguf
import numpy as np
import onnx
import safetensors.numpy
import torch


def weights(seed=0):
    random = np.random.default_rng(seed)
    shapes = {"h.2.weight": (48, 64), "h.2.bias": (48,), "h.10.weight": (3, 16, 32)}
    return {name: random.normal(size=shape).astype("f4") for name, shape in shapes.items()}


def write_safetensors(arrays, path):
    safetensors.numpy.save_file(arrays, path)


def write_shards(arrays, folder):
    folder.mkdir()
    names = {
        key: f"model-{n:05}-of-{len(arrays):05}.safetensors" for n, key in enumerate(arrays, 1)
    }
    for key, name in names.items():
        write_safetensors({key: arrays[key]}, folder / name)
    index = json.dumps({"metadata": {"total_size": 0}, "weight_map": names}, indent=2)
    (folder / "model.safetensors.index.json").write_text(index)


def write_npz(arrays, path, save=np.savez):
    with path.open("wb") as stream:
        save(stream, **arrays)


def write_compressed_npz(arrays, path):
    write_npz(arrays, path, np.savez_compressed)


def write_torch(arrays, path, **how):
    torch.save({key: torch.from_numpy(array) for key, array in arrays.items()}, path, **how)


def write_legacy_torch(arrays, path):
    write_torch(arrays, path, _use_new_zipfile_serialization=False)


def onnx_model(arrays, op="Relu"):
    helper = onnx.helper
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"])], "main", [x], [y], tensors)
    return helper.make_model(graph)


def write_onnx(arrays, path):
    onnx.save(onnx_model(arrays), path)


def write_external_onnx(arrays, path):
    location = f"{path.name}.data"
    how = {"save_as_external_data": True, "location": location, "size_threshold": 0}
    onnx.save(onnx_model(arrays), str(path), **how)


def write_gguf(arrays, path, quantization=None):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_token_list([f"token {n}" for n in range(50)])
    for name, array in arrays.items():
        data = array if quantization is None else gguf.quants.quantize(array, quantization)
        writer.add_tensor(name, data, raw_dtype=quantization)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


#: By the name of the file to write.
WRITERS = {
    "a.safetensors": write_safetensors,
    "shards": write_shards,
    "a.npz": write_npz,
    "compressed.npz": write_compressed_npz,
    "a.pt": write_torch,
    "legacy.bin": write_legacy_torch,
    "a.onnx": write_onnx,
    "external.onnx": write_external_onnx,
    "a.gguf": write_gguf,
}


def written(folder, name, arrays=None):
    WRITERS[name](weights() if arrays is None else arrays, folder / name)
    return folder / name
