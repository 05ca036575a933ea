"""``tv.load``."""

from __future__ import annotations

import os
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..collections.tree import Leaf, Node, Other, flatten
from ..collections.walk import ALL_ENTRIES, walk
from ..comparison.stored import FileObject
from ..options import Options
from ..view import Capture, Displayable

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..comparison.tolerance import GivenTolerance
    from ..comparison.verdict import ItemVerdict
    from ..files.contents import FileContents

_RUN_METADATA = "tensorview.run"


class Checkpoint(Displayable, FileObject, dict[Any, Any]):
    """The entries of a file, by key. Its tensors stay in the file until they are read.

    Any path that its table lists is a key too, and so is a dotted prefix such as ``"h.0"``.

    Attributes:
        metadata: What the file says of itself, as a dict.
        graph: The program of an ONNX, TorchScript or torch.export file; otherwise ``None``.
    """

    def __init__(self, path: Path, contents: FileContents) -> None:
        super().__init__(contents.entries)
        self._path, self._found, self._is_folder = path, contents, path.is_dir()
        self.metadata, self.graph = dict(contents.metadata), contents.graphs.get("")

    def __missing__(self, key: object) -> object:
        return listed_entry(dict(self), key, self._path)

    def _capture(self, options: Options) -> Capture[Any]:
        from ..files.display import lay_out_file, snapshot_file

        snapshot, tensors = snapshot_file(self._path, self._contents(), options)
        return Capture(snapshot, lay_out_file, tensors)

    def _contents(self) -> FileContents:
        return replace(self._found, entries=dict(self), metadata=self.metadata)

    def _origin(self) -> tuple[str, str]:
        return str(self._path), self._found.format_name

    def _unread_parts(self) -> Iterable[ItemVerdict]:
        from ..files.diff import unread_parts

        return unread_parts(self._found)

    def _differences_from(
        self, expected: FileObject, given: GivenTolerance
    ) -> Iterable[ItemVerdict]:
        from ..files.diff import differences

        if not isinstance(expected, Checkpoint):
            return self._unread_parts()
        are_folders = self._is_folder and expected._is_folder
        return differences(self._contents(), expected._contents(), given, are_folders)


def listed_entry(contents: object, key: object, file: Path) -> object:
    """What a file's table lists at this path, or a dict of all that it lists under it."""
    tree = walk(contents, ALL_ENTRIES)
    listed = {node.path: _value(node) for node in flatten(tree)} if tree else {}
    if key in listed:
        return listed[str(key)]
    under = {
        path.removeprefix(f"{key}").removeprefix("."): value
        for path, value in listed.items()
        if path.startswith((f"{key}.", f"{key}["))
    }
    if under:
        return under
    close = [path for path in listed if path.endswith((f".{key}", f"[{key}]"))][:3]
    close = close or get_close_matches(str(key), listed)
    advice = f"; did you mean {' or '.join(map(repr, close))}?" if close else ""
    raise KeyError(f"{file} has no entry {key!r}{advice}")


def _value(node: Node) -> object:
    return (
        node.tensor if isinstance(node, Leaf) else node.value if isinstance(node, Other) else None
    )


def load(path: str | os.PathLike[str], trust: bool = False) -> Any:
    """Opens a file of tensors, reading no more than its header until values are asked for.

    Args:
        path: A safetensors, .npy, .npz, torch, ONNX, GGUF or flax file; an index of shards; a
            checkpoint's folder, Orbax's and torch's distributed ones among them; or a saved run.
            The format is told by content, not by suffix.
        trust: Whether the file may run code, which TorchScript and torch.export archives need.
            Without it, a pickled object of an unknown class is named and not read.

    Returns:
        Something that `view`, `compare` and `summarize` take: a `Checkpoint`, which is a dict of
        the file's entries; the tensor itself if the file holds only one; or a recorded run.

    Raises:
        FileNotFoundError: There is no such path.
        ImportError: The format's library is not installed.
        ValueError: The file is damaged, incomplete, of an unknown format, or needs ``trust=True``.
    """
    from ..files.contents import FileContents
    from ..files.folders import read_path

    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"load needs a path, not a {type(path).__name__}")
    if not isinstance(trust, bool):  # "no" is true
        raise TypeError(f"trust must be True or False, not {trust!r:.80}")
    opened = Path(os.path.expanduser(os.fsdecode(path)))
    contents = read_path(opened, trust)
    if not isinstance(contents, FileContents):
        return contents
    if _RUN_METADATA in contents.metadata:
        from .saved_run import load_run

        return load_run(contents, opened)
    return Checkpoint(opened, contents)
