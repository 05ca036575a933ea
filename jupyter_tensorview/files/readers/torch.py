"""Reads what torch.save writes, in place: its tensors stay in the file, and no code runs."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

from ...comparison.stored import UnreadValue
from ..access import TRUST_ADVICE, ByteRange, DataFile, UnreadableFile, needing
from ..contents import FileContents, unique_names, unread_bytes
from ..stored import StoredTensor
from .archives import member_bytes, member_checksum, opened_archive, other_member
from .pickles import Finisher, InertUnpickler
from .torch_tensors import FORMAT, Storage, TensorBuilder, item_size, storage_dtype

_ZIP_SIGNATURE = b"PK\x03\x04"
#: The members in which torch keeps its own notes.
_BOOKKEEPING = ("byteorder", "version", ".format_version", ".storage_alignment", ".data/")
#: The format from before torch 1.6 starts with a magic number, a version and the system's sizes.
_LEGACY_PREAMBLE = 3
#: Each of its storages follows its length.
_LEGACY_LENGTH = 8


def read_checkpoint(path: Path, trust: bool) -> object:
    whole = DataFile.at(path).whole()
    loaded, unread, beside = read_saved(whole)
    if unread and trust:
        with needing("torch", path):
            import torch

        trusted = torch.load(str(path), weights_only=False, map_location="cpu", mmap=_is_zip(whole))
        loaded = _completed(loaded, trusted, {}, {})
    if isinstance(loaded, UnreadValue):
        raise UnreadableFile(path, f"it holds {loaded.reason}, which can run code. {TRUST_ADVICE}")
    if beside:
        entries = loaded if type(loaded) is dict else {"data": loaded}
        loaded = unique_names([*entries.items(), *beside])
    return FileContents(FORMAT, loaded) if isinstance(loaded, dict) else loaded


def read_saved(part: ByteRange) -> tuple[Any, bool, list[tuple[str, UnreadValue]]]:
    """What one call of torch.save wrote, whether any of it is unread, and what lies beside it."""
    builder = TensorBuilder(part.file.path)
    finisher = Finisher(builder.constant)
    found, beside = (_read_zip if _is_zip(part) else _read_legacy)(part, builder)
    return finisher.finish(found), bool(finisher.unread), beside


def _is_zip(part: ByteRange) -> bool:
    return ByteRange(part.file, part.offset, len(_ZIP_SIGNATURE)).read() == _ZIP_SIGNATURE


class _TorchUnpickler(InertUnpickler):
    """`locate` gives a storage from its key, dtype and number of values."""

    def __init__(
        self, stream: IO[bytes], built: Any, locate: Callable[[str, str, int], object]
    ) -> None:
        super().__init__(stream, built)
        self._locate = cache(locate)

    def persistent_load(self, reference: Any) -> object:
        if reference[0] == "module":  # the old format keeps the source of a module's class
            return reference[1]
        _, storage_class, key, _, count, *view = reference
        if any(view):
            raise ValueError("it has a view of a storage, which torch 0.4 was the last to write")
        return self._locate(key, storage_dtype(storage_class), count)


def _read_zip(part: ByteRange, builder: TensorBuilder) -> tuple[Any, list[Any]]:
    with opened_archive(part) as archive:
        files = (info for info in archive.infolist() if not info.is_dir())
        members = unique_names((info.filename.split("/", 1)[-1], info) for info in files)
        program = _member(part, archive, members.pop("data.pkl"))
        if "byteorder" in members and _member(part, archive, members["byteorder"]) != b"little":
            raise UnreadableFile(part.file.path, "it is big-endian, which is not read")
    used = set()

    def locate(key: str, dtype: str, count: int) -> Storage:
        used.add(name := f"data/{key}")
        info = members[name]
        if info.compress_type:
            raise UnreadableFile(part.file.path, "it was zipped again; save it with torch.save")
        stored = member_bytes(part, info)
        # torch writes 0 where it was told to compute no checksums.
        return Storage(stored, dtype, member_checksum(stored, info) if info.CRC else None)

    found = _TorchUnpickler(BytesIO(program), builder.functions(), locate).load()
    others = (name for name in members if name not in used and not name.startswith(_BOOKKEEPING))
    return found, [(name, other_member(part, members[name])) for name in others]


def _member(part: ByteRange, archive: ZipFile, info: ZipInfo) -> bytes:
    return archive.read(info) if info.CRC else member_bytes(part, info).read()


def _read_legacy(part: ByteRange, builder: TensorBuilder) -> tuple[Any, list[Any]]:
    """The storages follow the pickle, so a first pass finds where each of them lies."""
    sizes: dict[str, int] = {}
    places: dict[str, ByteRange] = {}
    with part.open() as stream:
        for _ in range(_LEGACY_PREAMBLE):
            InertUnpickler(stream, {}).load()
        start = stream.tell()
        _TorchUnpickler(
            stream, {}, lambda key, dtype, count: sizes.setdefault(key, count * item_size(dtype))
        ).load()
        keys, end = InertUnpickler(stream, {}).load(), stream.tell()
        for key in keys:
            places[key] = ByteRange(part.file, part.offset + end + _LEGACY_LENGTH, sizes[key])
            end += _LEGACY_LENGTH + sizes[key]
        if end > part.length:
            raise EOFError("the data ends early")
        stream.seek(start)
        found = _TorchUnpickler(
            stream, builder.functions(), lambda key, dtype, _: Storage(places[key], dtype, None)
        ).load()
    rest = ByteRange(part.file, part.offset + end, part.length - end)
    return found, [("appended", unread_bytes(rest))] if rest.length else []


def _completed(stored: Any, loaded: Any, seen: dict[int, Any], copies: dict[int, Any]) -> Any:
    """The containers and tensors that were read in place, with all else as torch has loaded it.

    That is copied out of torch's memory map, since touching the map after the file was overwritten
    would kill the process. `copies` is the memo of `deepcopy`.
    """
    complete = partial(_completed, seen=seen, copies=copies)
    if isinstance(stored, StoredTensor):
        return stored
    if type(stored) in (list, tuple):
        return type(stored)(map(complete, stored, loaded))
    if type(stored) is not dict:
        return deepcopy(loaded, copies)
    if id(stored) not in seen:
        seen[id(stored)] = {}
        values = map(complete, stored.values(), loaded.values())
        seen[id(stored)].update(zip(loaded, values, strict=True))
    return seen[id(stored)]
