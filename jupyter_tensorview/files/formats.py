"""Tells a file's format by its first bytes, and opens a file, an index of shards or a folder."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from .access import UnreadableFile, companion, damaged, needing
from .numpy import read_npy, read_npz
from .stored import FileContents, StoredTensor, natural_order

#: From a path and whether it is trusted to `FileContents`, or to the one object in the file.
Reader = Callable[[Path, bool], object]


# Each reader imports its library, so it is loaded when the first such file is opened.
def _read_safetensors(path: Path, trust: bool) -> object:
    with needing("safetensors", path):
        from .safetensors import read_safetensors

    return read_safetensors(path)


def _read_onnx(path: Path, trust: bool) -> object:
    with needing("onnx", path):
        from .onnx import read_onnx

    return read_onnx(path)


def _read_gguf(path: Path, trust: bool) -> object:
    with needing("gguf", path):
        from .gguf import read_gguf

    return read_gguf(path)


def _read_checkpoint(path: Path, trust: bool) -> object:
    with needing("torch", path):
        from .torch import read_checkpoint

    return read_checkpoint(path, trust)


def _read_torchscript(path: Path, trust: bool) -> object:
    with needing("torch", path):
        from .torch import read_torchscript

    return read_torchscript(path, trust)


def _read_exported(path: Path, trust: bool) -> object:
    with needing("torch", path):
        from .torch import read_exported

    return read_exported(path, trust)


_KNOWN = "safetensors, .npy, .npz, torch, ONNX and GGUF"
_SIGNATURES: tuple[tuple[bytes, Reader], ...] = (
    (rb"\x93NUMPY", read_npy),
    (rb"GGUF", _read_gguf),
    (rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46", _read_checkpoint),  # before torch 1.6
    (rb".{4}\0{4}\{", _read_safetensors),
    (rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]", _read_onnx),  # the first two protobuf fields
)
#: Files that people take for weights, and what to say of them.
_LOOKALIKES = (
    (rb"\Z", "it is empty"),
    (
        rb"(\xef\xbb\xbf)?version https://git-lfs",
        "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`",
    ),
    (rb"(?i)\s*<(!doctype|html)", "it is a web page, not the data; the download went wrong"),
    (rb"\x89HDF", f"it is HDF5, an unsupported format; the known ones are {_KNOWN}"),
    (rb"\x1f\x8b\x08", "it is compressed with gzip; unpack it first"),
)
#: With no signature to go by, these say which reader can best name the damage.
_SUFFIXES: dict[str, Reader] = {".safetensors": _read_safetensors, ".onnx": _read_onnx}
#: What a folder's checkpoint may be called, by preference.
_IN_FOLDERS = (
    r".*\.safetensors\.index\.json",
    r".*\.safetensors",
    r".*\.index\.json",
    r"(?!training_args|optimizer|scheduler|rng_state).*\.(pt|pth|bin|ckpt)",
    r".*\.(onnx|gguf|npz|npy|pt2)",
)
_SHARD = re.compile(r"(.*-)\d+(-of-(\d+)\.\w+)")
_LARGEST_INDEX = 2**27


def read_path(path: Path, trust: bool) -> object:
    if path.is_dir():
        return _read_folder(path, trust)
    if path.exists() and not path.is_file():
        raise UnreadableFile(path, "it is not a regular file")
    return _reader_of(path)(path, trust)


def _reader_of(path: Path) -> Reader:
    with path.open("rb") as stream:
        head = stream.read(64)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _archive_reader(path)
    for signature, reader in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return reader
    for signature, cause in _LOOKALIKES:
        if re.match(signature, head):
            raise UnreadableFile(path, cause)
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _read_index
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if re.match(rb"\x80[\x02-\x05]", head):
        raise UnreadableFile(path, f"it is a bare pickle, an unknown format; known are {_KNOWN}")
    raise UnreadableFile(path, f"unknown format; the known ones are {_KNOWN}")


def _archive_reader(path: Path) -> Reader:
    try:
        with ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged(path, "zip", error) from None
    if names & {"archive_format", "serialized_exported_program.json"}:
        return _read_exported
    if "data.pkl" in names:
        return _read_torchscript if "constants.pkl" in names else _read_checkpoint
    if not names or any(name.endswith(".npy") for name in names):
        return read_npz
    raise UnreadableFile(path, f"it is a zip archive of unknown format; known are {_KNOWN}")


def _read_folder(folder: Path, trust: bool) -> object:
    names = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    for pattern in _IN_FOLDERS:
        found = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
        shard = _SHARD.fullmatch(found[0]) if found else None
        if shard and all(name.startswith(shard[1]) and name.endswith(shard[2]) for name in found):
            if len(found) != int(shard[3]):
                raise UnreadableFile(folder, f"it has {len(found)} of {int(shard[3])} shards")
            return _merged({folder / name: () for name in found}, trust)
        if len(found) == 1:
            return read_path(folder / found[0], trust)
        if found:
            raise UnreadableFile(folder, f"it has several checkpoints; name one of {found}")
    raise UnreadableFile(folder, f"it holds no checkpoint; the known formats are {_KNOWN}")


def _read_index(path: Path, trust: bool) -> FileContents:
    if path.stat().st_size > _LARGEST_INDEX:
        raise UnreadableFile(path, "it is too large to be an index of shards")
    try:
        index = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(path, f"it is not valid JSON ({error})") from None
    weight_map = index.get("weight_map") if isinstance(index, dict) else None
    if not (
        weight_map
        and isinstance(weight_map, dict)
        and all(isinstance(name, str) for name in weight_map.values())
    ):
        raise UnreadableFile(path, 'it is not an index of shards: it has no "weight_map" of names')
    keys: dict[str, list[str]] = {}
    for key, name in weight_map.items():
        keys.setdefault(name, []).append(key)
    return _merged({companion(path, name): keys[name] for name in sorted(keys)}, trust)


def _merged(shards: dict[Path, Iterable[str]], trust: bool) -> FileContents:
    """The contents of all shards, each of which must hold the keys that are listed for it."""
    entries: dict[str, object] = {}
    metadata: dict[str, object] = {}
    for path, keys in shards.items():
        reader = _reader_of(path)
        shard = None if reader is _read_index else reader(path, trust)
        if not isinstance(shard, FileContents):
            raise UnreadableFile(path, "it is listed as a shard, but holds no tensors by name")
        listed = {key: shard.entries.get(key) for key in keys}
        if missing := [key for key, entry in listed.items() if entry is None]:
            raise UnreadableFile(path, f"it lacks {missing[0]!r}, which the index places in it")
        entries = {**shard.entries, **entries, **listed}
        metadata.update(shard.metadata)
    nbytes = sum(path.stat().st_size for path in shards)
    ordered = {
        key: entry._in_checkpoint_of(nbytes) if isinstance(entry, StoredTensor) else entry
        for key, entry in sorted(entries.items(), key=lambda item: natural_order(str(item[0])))
    }
    assert isinstance(shard, FileContents)
    return FileContents(shard.format_name, ordered, metadata)
