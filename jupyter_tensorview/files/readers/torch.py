"""Reads what torch.save, torch.jit.save and torch.export.save write."""

from __future__ import annotations

import pickle
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
import torch

from ..compat.torch.checkpoints import file_offset, gives_file_offsets
from ..tensors.readers.registry import source_of
from ..tensors.source import Array, Block, Source
from .access import TRUST_ADVICE, DataFile, UnreadableFile, damaged
from .stored import FileContents, StoredTensor, describe_stored, raw_tensor

_FORMAT = "torch"
_PLAIN_DTYPE = re.compile(r"bool|bfloat16|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
_REFUSED_GLOBAL = re.compile(r"GLOBAL (\S+)")


def read_checkpoint(path: Path, trust: bool) -> object:
    file = DataFile.at(path)
    loaded = _loaded(path, _FORMAT, partial(_load_checkpoint, path, trust))
    try:
        contents = _with_stored_tensors(loaded, file, {}, {})
    except RecursionError:
        raise UnreadableFile(path, "its containers nest too deeply") from None
    return FileContents(_FORMAT, contents) if isinstance(contents, dict) else contents


def _load_checkpoint(path: Path, trust: bool) -> object:
    load = partial(torch.load, str(path), weights_only=not trust)
    try:
        return load(map_location="cpu", mmap=is_zipfile(path))
    except RuntimeError as error:
        # torch maps the file as writable, which a system may refuse if it is larger than memory.
        if "unable to mmap" not in str(error):
            raise
    if not gives_file_offsets():
        raise UnreadableFile(path, "it is larger than memory, and opening it needs a newer torch")
    return load(map_location="meta")


def read_torchscript(path: Path, trust: bool) -> FileContents:
    _require_trust(path, "a TorchScript archive", trust)
    load = partial(torch.jit.load, str(path), map_location="cpu")
    module = _loaded(path, "TorchScript", load)
    return FileContents("TorchScript", module.state_dict(), graph=module)


def read_exported(path: Path, trust: bool) -> FileContents:
    _require_trust(path, "a torch.export archive", trust)
    with path.open("rb") as stream:  # given a path, torch insists on the suffix .pt2
        program = _loaded(path, "torch.export", partial(torch.export.load, stream))
    return FileContents("torch.export", {**program.state_dict, **program.constants}, graph=program)


def _require_trust(path: Path, what: str, trust: bool) -> None:
    if not trust:
        raise UnreadableFile(path, f"it is {what}, and loading one can run code. {TRUST_ADVICE}")


def _loaded(path: Path, format_name: str, load: Callable[[], Any]) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about torch's own deprecations and pickle protocols
            return load()
    except UnreadableFile:
        raise
    except (ImportError, AttributeError) as error:
        raise UnreadableFile(path, f"it holds a class that cannot be found ({error})") from None
    except Exception as error:  # noqa: BLE001 - unpickling damaged bytes raises almost anything
        if not (isinstance(error, pickle.UnpicklingError) and "weights_only" in str(error)):
            raise damaged(path, format_name, error) from None
        refused = _REFUSED_GLOBAL.search(str(error))
        what = f"a pickled {refused[1]}" if refused else "pickled data other than tensors"
        raise UnreadableFile(path, f"it holds {what}, which can run code. {TRUST_ADVICE}") from None


def _with_stored_tensors(
    value: Any, file: DataFile, seen: dict[int, Any], copies: dict[int, Any]
) -> Any:
    """The same built-in containers, with their tensors marked as lying in the file.

    Any other object, such as a module, is copied out of torch's memory map: touching that after the
    file was overwritten would kill the process. `copies` is the memo of `deepcopy`.
    """
    if id(value) in seen:
        return seen[id(value)]
    convert = partial(_with_stored_tensors, file=file, seen=seen, copies=copies)
    if isinstance(value, torch.Tensor):
        seen[id(value)] = _stored(value, file)
    elif type(value) in (dict, OrderedDict):
        seen[id(value)] = {}
        seen[id(value)].update((key, convert(item)) for key, item in value.items())
    elif type(value) in (list, tuple):
        seen[id(value)] = type(value)(map(convert, value))
    else:
        return deepcopy(value, copies)
    return seen[id(value)]


def _stored(tensor: Any, file: DataFile) -> object:
    offset, dtype = file_offset(tensor), str(tensor.dtype).removeprefix("torch.")
    if offset is not None and _PLAIN_DTYPE.fullmatch(dtype):
        shape, steps = tuple(tensor.shape), tensor.stride()
        stored = raw_tensor(file, _FORMAT, "a tensor", offset, shape, dtype, steps)
        return replace(stored, _identity=(file.path, offset, shape, steps, dtype))
    source = source_of(tensor)
    if source is None or source.unavailable:
        return tensor
    if source.packed() is not None:
        return tensor.clone()  # out of the memory map, which must not be touched unchecked
    own = source.metadata
    metadata = describe_stored(_FORMAT, own.dtype, own.kind, source.shape, own.nbytes)
    return StoredTensor(file, metadata, partial(_copy, source), source.strides, source.identity())


def _copy(source: Source, block: Block) -> Array:
    return np.array(source.read(block))
