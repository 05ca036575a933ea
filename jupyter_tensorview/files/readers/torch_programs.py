"""Reads what torch.jit.save and torch.export.save write. Loading either can run code."""

from __future__ import annotations

from pathlib import Path

import torch

from ...comparison.stored import UnreadValue
from ..access import TRUST_ADVICE, DataFile, UnreadableFile
from ..contents import FileContents
from .archives import opened_archive, other_member


def read_torchscript(path: Path, trust: bool) -> FileContents:
    extra = _extra_files(path, "TorchScript", trust)
    module = torch.jit.load(str(path), map_location="cpu")
    return FileContents("TorchScript", {**module.state_dict(), **extra}, graphs={"": module})


def read_exported(path: Path, trust: bool) -> FileContents:
    extra = _extra_files(path, "torch.export", trust)
    # Given a path, torch insists on the suffix .pt2.
    with path.open("rb") as stream:
        program = torch.export.load(stream)
    entries = {**program.state_dict, **program.constants, **extra}
    return FileContents("torch.export", entries, graphs={"": program})


def _extra_files(path: Path, format_name: str, trust: bool) -> dict[str, UnreadValue]:
    """The user's own members of an archive that is trusted, and whose checksums hold."""
    if not trust:
        cause = f"it is a {format_name} archive, and loading one can run code. {TRUST_ADVICE}"
        raise UnreadableFile(path, cause)
    whole = DataFile.at(path).whole()
    with opened_archive(whole) as archive:
        members = archive.infolist()
        if all(info.CRC for info in members if info.file_size) and (name := archive.testzip()):
            raise UnreadableFile(path, f"it is damaged: the member {name!r} fails its checksum")
    return {
        f"extra/{info.filename.rpartition('/')[2]}": other_member(whole, info)
        for info in members
        if {"extra", "extra_files"} & set(info.filename.split("/")[-2:-1])
    }
