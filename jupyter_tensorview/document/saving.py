"""Writes a file so that a failure or a slip in its name loses nothing."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class FileKind:
    #: With its article, as in "an HTML page".
    name: str
    #: Whether an existing file is of this kind, and so may be replaced.
    recognises: Callable[[Path], bool]


def _is_page(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(64)
    is_named_so = path.suffix.lower() in (".html", ".htm") and b"\0" not in head
    return is_named_so or head.lower().startswith(b"<!doctype html")


PAGE = FileKind("an HTML page", _is_page)


@contextmanager
def replacing(path: str | os.PathLike[str], kind: FileKind) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file in one step, once the block ends without an error.

    A symbolic link is written through, and the file keeps its permissions and owner.

    Raises:
        FileExistsError: The file holds something of another kind.
        OSError: The file cannot be written.
    """
    named = Path(path).expanduser()
    if named.exists() and not named.is_file():  # a pipe or a device, which holds nothing to lose
        with named.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(named))
    before = target.stat() if target.exists() else None
    if before and before.st_size and not kind.recognises(target):
        cause = f"It is not {kind.name}, so it is left alone"
        raise FileExistsError(errno.EEXIST, cause, str(named))
    if before and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(named))
    draft = target.with_name(f".tensorview-{os.urandom(8).hex()}")
    mode = stat.S_IMODE(before.st_mode) if before else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if before:
            with suppress(PermissionError, AttributeError):  # only root may, and Windows cannot
                os.chown(draft, before.st_uid, before.st_gid)
            draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(named)) from None
    finally:
        draft.unlink(missing_ok=True)
