"""Pixels as an ``<img>`` that carries its own data."""

from __future__ import annotations

import base64
import io
import struct
import zlib
from typing import Any

import numpy as np
from markupsafe import Markup

from ...document.markup import tag
from ..source import Array

_PNG, _INDEXED_COLOUR = b"\x89PNG\r\n\x1a\n", 3
#: Undoes the margin and the shrinking that notebooks give to images.
_PLAIN = "margin:0;max-width:none"


def indexed_png(codes: Array, palette: Array, *, noisy: bool = False) -> bytes:
    """`codes` index a palette of RGBA bytes. `noisy` skips the slow search for repeats.

    Written here because Pillow takes longer to set up for a small image than this takes in all.
    """
    height, width = codes.shape
    rows = np.zeros((height, width + 1), np.uint8)  # each starts with its filter, 0 for none
    rows[:, 1:] = codes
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


def image_bytes(size: int) -> int:
    """The room for the bitmap of an image. A huge one is pooled so smooth that it needs less."""
    return 14_000 if size < 2**26 else 8_000


def photograph(pixels: Array, room: int) -> bytes:
    """Rows of RGBA bytes: as a PNG if that fits in `room` bytes, otherwise as a JPEG."""
    from PIL import Image

    image = Image.fromarray(pixels)
    lossless = _saved(image, "PNG", compress_level=3)
    if len(lossless) <= room:
        return lossless
    grey = Image.new("RGBA", image.size, (128, 128, 128, 255))
    opaque = Image.alpha_composite(grey, image).convert("RGB")
    for quality in (88, 70, 45, 25):
        lossy = _saved(opaque, "JPEG", quality=quality, optimize=True)
        if len(lossy) <= room:
            break
    return lossy


def data_uri(encoded: bytes) -> str:
    kind = "png" if encoded.startswith(_PNG) else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(encoded).decode()}"


def image_tag(
    encoded: bytes, width: int, height: int, alt: str, *, style: str = "display:block"
) -> Markup:
    sized = f"{style};width:{width}px;height:{height}px;{_PLAIN};image-rendering:pixelated"
    return tag("img", src=data_uri(encoded), alt=alt, width=width, height=height, style=sized)


def _saved(image: Any, form: str, **settings: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, form, **settings)
    return buffer.getvalue()
