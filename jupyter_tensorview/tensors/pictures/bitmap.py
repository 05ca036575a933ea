"""Pixels as an ``<img>`` that carries its own data."""

from __future__ import annotations

import io
from typing import Any

from markupsafe import Markup

from ...document.bitmap import data_uri
from ...document.markup import tag
from ..source import Array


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


def image_tag(
    encoded: bytes,
    width: int,
    height: int,
    alt: str,
    *,
    style: str = "display:block",
    share: float = 1,
) -> Markup:
    """An image that is squeezed across to at most this `share` of its container."""
    size = f"width:{width}px;height:{height}px;max-width:{100 * share:.4g}%"
    sized = f"{style};{size};margin:0;image-rendering:pixelated"
    return tag("img", src=data_uri(encoded), alt=alt, width=width, height=height, style=sized)


def _saved(image: Any, form: str, **settings: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, form, **settings)
    return buffer.getvalue()
