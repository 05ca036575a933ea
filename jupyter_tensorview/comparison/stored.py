"""What a comparison asks of the tensors and collections that are in files."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..tensors.source import Source
from .verdict import ItemVerdict

if TYPE_CHECKING:
    from .tolerance import GivenTolerance


@dataclass(frozen=True)
class UnreadValue:
    """Stands for a value that was not read, and so is not compared."""

    reason: str
    #: Such as a hash of its stored bytes. Two values with one fingerprint are equal.
    fingerprint: Hashable = None

    def __repr__(self) -> str:
        return f"<not read: {self.reason}>"


class FileSource(Source):
    """A tensor in a file. Two of one dtype must be equal, unless a tolerance is given."""

    def as_bytes(self) -> Source | None:
        """Its stored bytes as a tensor of uint8, by which it is compared if it is unavailable."""
        return None


class FileObject:
    """The base class of what is loaded from a file: a dict of its entries, or its one tensor.

    The attributes of such an object are not compared. It speaks for the rest of its file itself.
    """

    def _origin(self) -> tuple[str, str]:
        """The name of the file, and that of its format, such as ``"ONNX"``."""
        raise NotImplementedError

    def _unread_parts(self) -> Iterable[ItemVerdict]:
        """An incomplete verdict for each part that is not an entry, against what is no file."""
        return ()

    def _differences_from(
        self, expected: FileObject, given: GivenTolerance
    ) -> Iterable[ItemVerdict]:
        """The verdicts on all that two files hold beside their entries: metadata, a graph."""
        return ()


def file_verdicts(
    both: Sequence[object], given: GivenTolerance, path: str = ""
) -> list[ItemVerdict]:
    """What those of two values that are files say of each other, or of themselves."""
    files = [value for value in both if isinstance(value, FileObject)]
    if not files:
        return []
    found = files[0]._differences_from(files[1], given) if files[1:] else files[0]._unread_parts()
    return [replace(each, path=f"{path}: {each.path}") if path else each for each in found]
