"""Tells a file's format by its first bytes, and reads it with that format's reader."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from .access import UnknownFormat, UnreadableFile, needing, reporting_damage


@dataclass(frozen=True)
class FormatReader:
    """A function in ``readers/``. It is imported, with its library, when it is first called."""

    format_name: str
    module: str
    function: str
    library: str = "numpy"

    def __call__(self, path: Path, trust: bool) -> object:
        """Gives `FileContents`, or the one object that the file holds."""
        with needing(self.library, path):
            module = import_module(f".readers.{self.module}", __package__)
        with reporting_damage(path, self.format_name), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about torch's own deprecations and pickle protocols
            return getattr(module, self.function)(path, trust)


_SAFETENSORS = FormatReader("safetensors", "safetensors", "read_safetensors", "safetensors")
_ONNX = FormatReader("ONNX", "onnx", "read_onnx", "onnx")
_TORCH = FormatReader("torch", "torch", "read_checkpoint")
_FLAX = FormatReader("msgpack", "flax", "read_flax", "flax")
DISTRIBUTED = FormatReader("torch.distributed", "torch_distributed", "read_distributed")
ORBAX = FormatReader("Orbax", "orbax", "read_orbax", "tensorstore")

KNOWN = "the formats that are read are safetensors, .npy, .npz, torch, ONNX, GGUF, flax and Orbax"
_SIGNATURES = (
    (rb"\x93NUMPY", FormatReader("numpy", "numpy", "read_npy")),
    (rb"GGUF", FormatReader("GGUF", "gguf", "read_gguf", "gguf")),
    (rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46", _TORCH),  # before torch 1.6
    (rb".{4}\0{4}\{", _SAFETENSORS),
    (rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]", _ONNX),  # the first two protobuf fields
    (rb"([\x81-\x8f]|\xde..)([\xa1-\xbf]|\xd9.)[ -~]", _FLAX),  # a map whose first key is text
)
#: Files that people take for weights, and what to say of them.
_LOOKALIKES = (
    (rb"\Z", "it is empty"),
    (
        rb"(\xef\xbb\xbf)?version https://git-lfs",
        "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`",
    ),
    (rb"(?i)\s*<(!doctype|html)", "it is a web page, not the data; the download went wrong"),
    (rb"\x1f\x8b\x08", "it is compressed with gzip; unpack it first"),
    (rb"\x89HDF", f"it is HDF5, as Keras writes, which is not read; {KNOWN}"),
    (rb".{4}TFL3", f"it is a TFLite model, which is not read; {KNOWN}"),
    (rb"FUGG", "it is big-endian GGUF, which is not read"),
    (rb"lmgg|fmgg|tjgg", f"it is GGML, from before GGUF, which is not read; {KNOWN}"),
    (rb"\x80[\x02-\x05](?!.{2}\0{4}\{)", f"it is a bare pickle, an unknown format; {KNOWN}"),
)
#: The files by which an archive or a folder of a format that is not read is known.
_MARKERS = {
    "model.weights.h5": "a Keras model",
    "saved_model.pb": "a TensorFlow SavedModel",
    **dict.fromkeys((".zarray", ".zgroup", "zarr.json"), "a zarr store"),
}
#: With no signature to go by, these say which reader can best name the damage.
_SUFFIXES = {".safetensors": _SAFETENSORS, ".onnx": _ONNX, ".msgpack": _FLAX}


def read_file(path: Path, trust: bool) -> object:
    if path.exists() and not path.is_file():
        raise UnreadableFile(path, "it is not a regular file")
    return _reader_of(path)(path, trust)


def has_known_format(path: Path) -> bool:
    try:
        return path.is_file() and bool(_reader_of(path))
    except (UnreadableFile, OSError):
        return False


def refuse_unread_format(path: Path, names: set[str]) -> None:
    """Raises if these are the files of an archive or a folder in a format that we know of."""
    for marker in names & _MARKERS.keys():
        raise UnknownFormat(path, f"it is {_MARKERS[marker]}, which is not read; {KNOWN}")


def _reader_of(path: Path) -> FormatReader:
    with path.open("rb") as stream:
        head = stream.read(64)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _archive_reader(path)
    for signature, reader in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return reader
    for signature, cause in _LOOKALIKES:
        if re.match(signature, head, re.DOTALL):
            raise UnreadableFile(path, cause)
    if path.suffix.lower() in _SUFFIXES:
        return _SUFFIXES[path.suffix.lower()]
    raise UnknownFormat(path, f"unknown format; {KNOWN}")


def _archive_reader(path: Path) -> FormatReader:
    with reporting_damage(path, "zip"), ZipFile(path) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    if names & {"archive_format", "serialized_exported_program.json"}:
        return FormatReader("torch.export", "torch_programs", "read_exported", "torch")
    if {"data.pkl", "constants.pkl"} <= names:
        return FormatReader("TorchScript", "torch_programs", "read_torchscript", "torch")
    if "data.pkl" in names:
        return _TORCH
    if not names or any(name.endswith(".npy") for name in names):
        return FormatReader("npz", "numpy", "read_npz")
    refuse_unread_format(path, names)
    raise UnknownFormat(path, f"it is a zip archive of unknown format; {KNOWN}")
