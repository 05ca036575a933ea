"""What every reader needs: its errors, its library, and read-only access to a file's bytes."""

from __future__ import annotations

import io
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ..document.words import printable, shortened

CHANGED = "its file has changed since it was loaded; load it again"
TRUST_ADVICE = "If you trust it, pass trust=True"
_PIECE = 2**22


class UnreadableFile(ValueError):
    """A file cannot be opened. The message is one line, with the file's name and the cause."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        path, cause = self.args
        return printable(f"cannot load {path}: {shortened(' '.join(cause.split()), 500)}")


class UnknownFormat(UnreadableFile):
    """A file or folder is not damaged, but of a format that is not read."""


class _MissingLibrary(ImportError):
    """The library that reads a format is not installed."""


@contextmanager
def reporting_damage(path: Path, format_name: str) -> Iterator[None]:
    """Around the parsing of a file. On damaged bytes, a format's library raises almost anything."""
    try:
        yield
    except (UnreadableFile, _MissingLibrary):
        raise
    except RecursionError:
        raise UnreadableFile(path, "its containers nest too deeply") from None
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        if isinstance(error, ImportError) or "Can't get attribute" in str(error):
            raise UnreadableFile(path, f"it holds a class that cannot be found ({error})") from None
        detail = shortened(str(error).strip().partition("\n")[0], 160) or type(error).__name__
        cause = f"this {format_name} file is truncated or damaged ({detail})"
        raise UnreadableFile(path, cause) from None


def require_bytes(path: Path, what: str, needed: int, present: int) -> None:
    """Refuses a size that a header claims, before anything of that size is allocated."""
    if needed > present:
        claimed = f"{needed:,}" if needed < 2**100 else "more than 2**100"
        raise UnreadableFile(
            path,
            f"it is truncated or its header is damaged: {what} needs {claimed} bytes, "
            f"and there are {present:,}",
        )


@contextmanager
def needing(name: str, path: Path) -> Iterator[None]:
    """Around the import of a format's own library, which is an optional dependency."""
    try:
        yield
    except ImportError:
        message = f"cannot load {path}: it needs the {name} package (pip install {name})"
        raise _MissingLibrary(printable(message), name=name) from None


def companion(path: Path, name: str) -> Path:
    """The file that an index or a model names, provided that it lies in the same folder."""
    folder = path.parent
    written = Path(name.replace("\\", "/"))
    outside = UnreadableFile(path, f"it refers to {name!r}, which is outside its folder")
    if written.is_absolute() or ".." in written.parts or "\0" in name:
        raise outside
    target = Path(os.path.realpath(folder / written))
    is_inside = any(map(target.is_relative_to, _folders_of(folder.resolve())))
    # A folder of links may stand for the one where the index itself really is.
    if not (is_inside or target.parent == path.resolve().parent):
        raise outside
    if not target.is_file():
        raise UnreadableFile(path, f"it refers to {name!r}, which is missing")
    return folder / written


def _folders_of(folder: Path) -> Iterator[Path]:
    """The folder, and the stores of blobs that it links to if it is in the Hugging Face cache."""
    yield folder
    for repository in (each.parent for each in folder.parents if each.name == "snapshots"):
        yield repository / "blobs"
        if (repository.parent / "blobs" / ".huggingface-shared-blobs").exists():
            yield (repository.parent / "blobs").resolve()


@dataclass(frozen=True)
class DataFile:
    """A file as it was when it was loaded. It is open only during a read.

    Training overwrites checkpoints, and a lasting memory map of a file that has been truncated
    would kill the process when it is next touched.
    """

    path: Path
    size: int
    #: The inode and the time of the last write.
    stamp: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> DataFile:
        status = path.stat()
        return cls(path.absolute(), status.st_size, (status.st_ino, status.st_mtime_ns))

    def has_changed(self) -> bool:
        try:
            return DataFile.at(self.path) != self
        except OSError:
            return True

    def require_unchanged(self) -> None:
        if self.has_changed():
            raise UnreadableFile(self.path, "it has changed since it was loaded; load it again")

    def whole(self) -> ByteRange:
        return ByteRange(self, 0, self.size)

    def mapped(self) -> mmap.mmap:
        """A read-only map, which is shared while it is in use, and then goes away."""
        self.require_unchanged()
        mapping = _mappings.get(self)
        if mapping is None:
            with self.path.open("rb") as file:
                mapping = _mappings[self] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return mapping


_mappings: WeakValueDictionary[DataFile, mmap.mmap] = WeakValueDictionary()


@dataclass(frozen=True)
class ByteRange:
    """A part of a file."""

    file: DataFile
    offset: int
    length: int

    def pieces(self) -> Iterator[bytes]:
        """Its bytes, a few megabytes at a time."""
        end = self.offset + self.length
        for start in range(self.offset, end, _PIECE):
            yield ByteRange(self.file, start, min(_PIECE, end - start)).read()

    def read(self) -> bytes:
        self.file.require_unchanged()
        with self.file.path.open("rb") as stream:
            stream.seek(self.offset)
            return stream.read(self.length)

    def open(self) -> io.BufferedReader:
        """A stream that sees this part alone."""
        return io.BufferedReader(_Window(self))


class _Window(io.RawIOBase):
    def __init__(self, part: ByteRange) -> None:
        self._part, self._stream, self._position = part, part.file.path.open("rb"), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max((0, self._position, self._part.length)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._part.offset + self._position)
        left = max(self._part.length - self._position, 0)
        count = self._stream.readinto(memoryview(buffer)[:left])
        self._position += count
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()
