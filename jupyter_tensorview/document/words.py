"""Small phrases that every kind of display writes the same way."""

from __future__ import annotations

from collections.abc import Iterable


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def printable(text: str) -> str:
    """The user's text with control characters spelled out, so that it cannot steer a terminal."""
    # A no-break space is harmless, and our own phrases use it.
    if text.isprintable() or text.replace("\xa0", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """``1 value``, ``1,024 values``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_bytes(count: int) -> str:
    """``48 B``, ``6.29 MB``: decimal units, three digits."""
    size = float(count)
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def format_index(index: Iterable[object]) -> str:
    """``[5, 7, 61, 90]``, ready to paste after the tensor's name."""
    return f"[{', '.join(map(str, index))}]"


def format_shape(shape: tuple[int | str, ...] | None) -> str:
    """``(3,)``, ``(s0, 768)``, or ``(?)`` for a tensor with no shape yet."""
    if shape is None:
        return "(?)"
    return f"({shape[0]},)" if len(shape) == 1 else f"({', '.join(map(str, shape))})"
