"""Small PNG files, and the addresses that carry them."""

from __future__ import annotations

import base64
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PNG, _INDEXED_COLOUR, _FROM_ABOVE = b"\x89PNG\r\n\x1a\n", 3, 2


def indexed_png(
    codes: NDArray[Any], palette: NDArray[Any], *, noisy: bool = False, columnar: bool = False
) -> bytes:
    """`codes` index a palette of RGBA bytes. `noisy` skips the slow search for repeats.

    A `columnar` picture, such as a curve, is stored as the changes from each row to the next.
    Written here because Pillow takes longer to set up for a small image than this takes in all.
    """
    height, width = codes.shape
    rows = np.zeros((height, width + 1), np.uint8)  # each starts with its filter, 0 for none
    rows[:, 1:] = codes
    if columnar:
        rows[1:, 1:], rows[1:, 0] = np.diff(rows[:, 1:], axis=0), _FROM_ABOVE
    palette = palette[: int(codes.max()) + 1]
    packer = zlib.compressobj(strategy=zlib.Z_RLE if noisy else zlib.Z_DEFAULT_STRATEGY)
    chunks = [
        b"IHDR" + struct.pack(">II5B", width, height, 8, _INDEXED_COLOUR, 0, 0, 0),
        b"PLTE" + palette[:, :3].tobytes(),
        b"tRNS" + palette[:, 3].tobytes(),
        b"IDAT" + packer.compress(rows.tobytes()) + packer.flush(),
        b"IEND",
    ]
    return _PNG + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def data_uri(encoded: bytes) -> str:
    kind = "png" if encoded.startswith(_PNG) else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(encoded).decode()}"
