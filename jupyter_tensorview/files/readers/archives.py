"""Where the members of a zip archive lie, which both torch's files and .npz files are."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from zipfile import ZipFile, ZipInfo

from ...comparison.stored import UnreadValue
from ..access import ByteRange, UnreadableFile, require_bytes
from ..contents import unread_value
from ..stored import Checksum

#: A member's local header: 30 bytes, which end in the lengths of its name and its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_PIECE = 2**22


@contextmanager
def opened_archive(part: ByteRange) -> Iterator[ZipFile]:
    with part.open() as stream, ZipFile(stream) as archive:
        # zipfile would read the last of several archives, and pass over the others.
        if min((info.header_offset for info in archive.infolist()), default=0):
            cause = "it holds several archives, one after another; save each in its own file"
            raise UnreadableFile(part.file.path, cause)
        yield archive


def member_bytes(archive: ByteRange, info: ZipInfo) -> ByteRange:
    """As they are stored, which may be compressed."""
    file, start = archive.file, archive.offset + info.header_offset
    header = ByteRange(file, start, _LOCAL_HEADER.size).read()
    start += len(header) + sum(_LOCAL_HEADER.unpack(header))
    require_bytes(file.path, repr(info.filename), start + info.compress_size, file.size)
    return ByteRange(file, start, info.compress_size)


def member_pieces(stored: ByteRange, info: ZipInfo) -> Iterator[bytes]:
    """The bytes of a member, inflated if need be."""
    if not info.compress_type:
        yield from stored.pieces()
        return
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for piece in stored.pieces():
        yield inflater.decompress(piece, _PIECE)
        while inflater.unconsumed_tail:
            yield inflater.decompress(inflater.unconsumed_tail, _PIECE)
    yield inflater.flush()


def other_member(part: ByteRange, info: ZipInfo) -> UnreadValue:
    pieces = partial(member_pieces, member_bytes(part, info), info)
    return unread_value(f"{info.file_size:,} bytes that are not an array", pieces)


def member_checksum(stored: ByteRange, info: ZipInfo) -> Checksum:
    return Checksum(f"the member {info.filename!r}", partial(_has_its_crc, stored, info))


def _has_its_crc(stored: ByteRange, info: ZipInfo) -> bool:
    crc = 0
    try:
        for piece in member_pieces(stored, info):
            crc = zlib.crc32(piece, crc)
    except zlib.error:
        return False
    return crc == info.CRC
