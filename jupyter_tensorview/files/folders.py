"""Opens a checkpoint's folder: chooses its weights, adds its subfolders, and names the rest."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from .access import UnknownFormat, UnreadableFile
from .contents import FileContents, LeftOut, LeftOutRole, natural_order, unique_names
from .formats import DISTRIBUTED, KNOWN, ORBAX, has_known_format, read_file, refuse_unread_format
from .shards import SHARD, is_index, read_index, read_numbered
from .stored import mark_if_large

#: The suffixes of files of tensors, the most preferred first. The last are not read.
_SUFFIXES = (
    r"safetensors",
    r"(bin|pt|pth|ckpt)(\.tar)?",
    r"msgpack|onnx|gguf|npz|npy|pt2",
    r"h5|hdf5|keras|tflite|ot|pb|pkl|pickle|distcp",
)
_WEIGHTS = re.compile(
    rf"(?P<stem>.+?)\.({'|'.join(f'(?P<tier{n}>{s})' for n, s in enumerate(_SUFFIXES))})"
    r"(?P<index>\.index(?P<variant>\.\w+)?\.json)?",
    re.IGNORECASE,
)
#: What libraries call a model's weights, in the order in which they look for them.
_MODEL_STEMS = (
    *("model", "pytorch_model", "diffusion_pytorch_model", "flax_model", "diffusion_flax_model"),
    *("tf_model", "rust_model", "openvino_model", "consolidated"),
)
_ADAPTER_STEM = "adapter_model"
#: Another precision of the same weights: ``model.fp16``, ``model_quantized``.
_VARIANT = re.compile(r"[._](b?fp?\d+|u?int\d|q\w+|bnb4|O\d|non_ema)\w*$")
#: What transformers' Trainer, accelerate and DeepSpeed leave beside the weights.
_TRAINING = re.compile(
    r"(optimizer|scheduler|scaler|sampler|rng_state|random_states|training_args|dl_state_dict"
    r"|custom_checkpoint)(_\d+)?|(checkpoint-|global_step)\d+"
)
#: More than any checkpoint has. Past it the folder is someone's home, or has a loop of links.
_MOST_FOLDERS = 2000


def read_path(path: Path, trust: bool) -> object:
    """`FileContents`, or the one object that a file holds."""
    if path.is_dir():
        found = _read_folder(path, trust, count(), is_top=True)
        if found is None:
            raise UnreadableFile(path, f"it holds no checkpoint; {KNOWN}")
    elif path.exists() and (path.suffix == ".distcp" or path.name == ".metadata"):
        found = _read_distributed(path.parent, trust)
    else:
        found = read_index(path, trust) if is_index(path) else read_file(path, trust)
        if isinstance(found, FileContents) and not found.companions:
            found = replace(found, left_out=_other_shards(path))
    mark_if_large(found.entries if isinstance(found, FileContents) else found)
    return found


def _other_shards(path: Path) -> dict[str, LeftOut]:
    """One shard is opened by itself, as it was asked for, and says that it is not the whole."""
    shard = SHARD.fullmatch(path.name)
    beside = filter(None, map(SHARD.fullmatch, sorted(os.listdir(path.parent)))) if shard else ()
    names = (each[0] for each in beside if shard and each.group(1, 3, 4) == shard.group(1, 3, 4))
    return {name: LeftOut(path.with_name(name), "copy") for name in names if name != path.name}


def _read_folder(folder: Path, trust: bool, visits: Iterator[int], *, is_top: bool) -> object:
    """``None`` if there are no tensors in it."""
    if next(visits) > _MOST_FOLDERS:
        cause = f"over {_MOST_FOLDERS:,} folders were searched; name the checkpoint's own"
        raise UnreadableFile(folder, cause)
    paths = sorted(folder.iterdir(), key=lambda path: natural_order(path.name))
    names = {path.name for path in paths}
    if "_METADATA" in names:
        return ORBAX(folder, trust)
    if _is_distributed(paths):
        own: object = _read_distributed(folder, trust)
    elif "metadata" in names and (folder.parent / "_CHECKPOINT_METADATA").exists():
        return json.loads((folder / "metadata").read_bytes())  # an item of Orbax that is JSON
    else:
        own = _read_own(folder, paths, trust, is_top=is_top)
    files = [path for path in paths if _is_weights(path)]
    inner = [path for path in paths if path.is_dir() and not path.name.startswith(".")]
    unread = [path for path in inner if own is not None and _TRAINING.fullmatch(path.name)]
    if own is None:
        refuse_unread_format(folder, names)
    below = {}
    for path in (path for path in inner if path not in unread):
        try:
            if (found := _read_folder(path, trust, visits, is_top=False)) is not None:
                below[path.name] = found
        except UnknownFormat:
            unread.append(path)
    if own is None and is_top and not any(map(_has_entries, below.values())):
        # Opened by itself, any of these says why it is not read.
        refused = [*files, *unread, *(folder / name for name in below)]
        return read_path(refused[0], trust) if refused else None
    if "_CHECKPOINT_METADATA" in names and list(below) == ["default"]:
        return below["default"]  # what Orbax's manager calls the only item
    chosen = getattr(own, "companions", ())
    left = [path for path in (*files, *unread) if path.absolute() not in chosen]
    return _joined(folder, own, below, left) if own is not None or below or left else None


def _is_weights(path: Path) -> bool:
    if path.name.startswith(".") or path.is_dir() or "tfevents" in path.name:
        return False
    return bool(_WEIGHTS.fullmatch(path.name)) or has_known_format(path)


def _is_distributed(paths: Sequence[Path]) -> bool:
    return any(p.suffix == ".distcp" or (p.name == ".metadata" and p.is_file()) for p in paths)


def _has_entries(found: object) -> bool:
    return not isinstance(found, FileContents) or bool(found.entries)


def _read_distributed(folder: Path, trust: bool) -> object:
    if not (folder / ".metadata").is_file():
        cause = "it is a distributed checkpoint, and its file .metadata is missing"
        raise UnreadableFile(folder, cause)
    return DISTRIBUTED(folder, trust)


def _read_own(folder: Path, paths: Sequence[Path], trust: bool, *, is_top: bool) -> object:
    """The checkpoint among the files of a folder, with those files as its companions."""
    groups: dict[tuple[Any, ...], list[str]] = {}
    for path in filter(_is_weights, paths):
        if rank := _rank(path.name):
            shard = SHARD.fullmatch(path.name)
            group = (shard[1], shard[3], shard[4]) if shard else (path.name,)
            groups.setdefault((rank, *group), []).append(path.name)
    if not groups:
        return None
    best = min(rank for rank, *_ in groups)
    rivals = [names for (rank, *_), names in groups.items() if rank == best]
    if len(rivals) > 1:
        if not is_top:
            return None
        firsts = [names[0] for names in rivals]
        raise UnreadableFile(folder, f"it has several checkpoints; name one of {firsts}")
    names, path = rivals[0], folder / rivals[0][0]
    if is_index(path):
        found: object = read_index(path, trust)
    elif SHARD.fullmatch(path.name) and path.suffix != ".gguf":
        found = read_numbered(folder, names, trust)
    else:
        found = read_file(path, trust)
    if not isinstance(found, FileContents):
        found = FileContents("", {path.name: found})
    return replace(found, companions=found.companions | {path.absolute()})


def _stem(name: str) -> str:
    shard = SHARD.fullmatch(name)
    parts = _WEIGHTS.fullmatch(shard[1] + shard[4] if shard else name)
    stem = parts["stem"] + (parts["variant"] or "") if parts else name
    return stem.removesuffix(".safetensors")


def _rank(name: str) -> tuple[int, ...] | None:
    """The lowest is the folder's checkpoint. As in transformers, one file beats an index."""
    parts, stem = _WEIGHTS.fullmatch(name), _stem(name)
    if parts is None:  # known by its content alone
        return 2, 0
    tier = next(n for n in range(len(_SUFFIXES)) if parts[f"tier{n}"])
    if tier == len(_SUFFIXES) - 1 or _TRAINING.fullmatch(stem) or stem == "openvino_model":
        return None
    base = _VARIANT.sub("", stem)
    is_known = base in (*_MODEL_STEMS, _ADAPTER_STEM)
    form = 1 if parts["index"] else 2 if SHARD.fullmatch(name) else 0
    if not is_known:
        return 1, tier, not parts["index"]
    return 0, base == _ADAPTER_STEM, base != stem, tier, form, base == "consolidated"


def _joined(folder: Path, own: Any, below: dict[str, object], left: Sequence[Path]) -> object:
    top: FileContents = own or FileContents("", {})
    stems = {_stem(path.name) for path in top.companions}
    left_out = {path.name: LeftOut(path.absolute(), _role(path, stems)) for path in left}
    entries, graphs, metadata = [*top.entries.items()], dict(top.graphs), dict(top.metadata)
    formats, defining = [top.format_name], set(top.defining)
    for name, found in below.items():
        if not isinstance(found, FileContents):
            entries.append((name, found))
            continue
        if found.entries:
            entries.append((name, dict(found.entries)))
        formats.append(found.format_name)
        graphs |= {f"{name}/{key}".rstrip("/"): graph for key, graph in found.graphs.items()}
        metadata |= {f"{name}/{key}": value for key, value in found.metadata.items()}
        defining |= {f"{name}/{key}" for key in found.defining}
        left_out |= {f"{name}/{key}": each for key, each in found.left_out.items()}
    if not top.format_name and len(entries) == 1 and top.entries and not left_out:
        return entries[0][1]  # a file that holds one tensor
    format_name = next(filter(None, formats), "")
    return FileContents(
        format_name, unique_names(entries), metadata, graphs, frozenset(defining), left_out
    )


def _role(path: Path, chosen_stems: set[str]) -> LeftOutRole:
    stem = _stem(path.name)
    if _TRAINING.fullmatch(stem):
        return "training"
    bases = {_VARIANT.sub("", each) for each in chosen_stems}
    if bases & set(_MODEL_STEMS):
        bases |= set(_MODEL_STEMS)
    return "copy" if _VARIANT.sub("", stem) in bases else "other"
