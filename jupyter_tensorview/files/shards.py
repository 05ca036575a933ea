"""Reads a checkpoint that is split into several files, with or without an index."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .access import UnreadableFile, companion
from .contents import FileContents, natural_order, unique_names
from .formats import read_file

#: ``model-00001-of-00003.safetensors``: what comes before, the number, the total and the suffix.
SHARD = re.compile(r"(.*?)[-_.](\d+)-of-(\d+)(\.\w+)")
_LARGEST_INDEX = 2**27


def is_index(path: Path) -> bool:
    """A link into a cache keeps its name, so the name is enough to go by."""
    return path.suffix.lower() == ".json"


def read_index(path: Path, trust: bool) -> FileContents:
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
    shards: dict[Path, list[str]] = {}
    for name in sorted(keys):
        shards.setdefault(companion(path, name), []).extend(keys[name])
    return _merged(shards, trust)


def read_numbered(folder: Path, names: Sequence[str], trust: bool) -> FileContents:
    """Shards that have no index. The last is the one whose number is the total."""
    parts = [shard for name in names if (shard := SHARD.fullmatch(name))]
    numbers, last = {int(shard[2]) for shard in parts}, int(parts[0][3])
    first = min(*numbers, 1)
    missing = next((n for n in range(first, last + 1) if n not in numbers), None)
    if missing is not None or max(numbers) > last:
        cause = f"it has {len(numbers)} of {last + 1 - first} shards"
        if missing is not None:
            before, after = names[0][: parts[0].start(2)], names[0][parts[0].end(2) :]
            cause += f": {before}{missing:0{len(parts[0][2])}}{after} is missing"
        if (first, missing) == (0, last):
            cause += ", unless the total counts shard 0, which only an index can tell"
        raise UnreadableFile(folder, cause)
    return _merged({folder / name: () for name in names}, trust)


def _merged(shards: Mapping[Path, Iterable[str]], trust: bool) -> FileContents:
    """The contents of all shards, each of which must hold the keys that are listed for it."""
    listed: list[tuple[str, object]] = []
    others: list[tuple[str, object]] = []
    metadata: dict[str, object] = {}
    for path, keys in shards.items():
        shard = None if is_index(path) else read_file(path, trust)
        if not isinstance(shard, FileContents):
            raise UnreadableFile(path, "it is listed as a shard, but holds no tensors by name")
        entries = dict(shard.entries)
        for key in keys:
            if key not in entries:
                raise UnreadableFile(path, f"it lacks {key!r}, which the index places in it")
            listed.append((key, entries.pop(key)))
        others += entries.items()
        metadata.update(shard.metadata)
    # Of a key that is in two shards, the one that the index names comes first, and keeps its name.
    ordered = sorted([*listed, *others], key=lambda item: natural_order(str(item[0])))
    assert isinstance(shard, FileContents)
    files = frozenset(path.absolute() for path in shards)
    return FileContents(shard.format_name, unique_names(ordered), metadata, companions=files)
