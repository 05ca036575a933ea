"""What a comparison asks of the tensors and collections that are in files."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from ..tensors.source import Source
from .verdict import ItemVerdict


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
        """An incomplete verdict for each part of the file that is not among the entries."""
        return ()

    def _differences_from(self, expected: FileObject) -> Iterable[ItemVerdict]:
        """The verdicts on what two files hold beside their entries: metadata, a graph."""
        return ()
