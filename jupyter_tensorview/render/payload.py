"""The JSON entry of a bundle: data only, described by the schemas in ``schema/``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .words import printable

Json = dict[str, Any]

#: Raised only by a change that a renderer of the version before would show wrongly.
VERSION = 1


def present(**properties: Any) -> Json:
    """An object without the properties that are ``None``, ``False`` or empty."""
    return {
        name: value
        for name, value in properties.items()
        if value is not False and value not in (None, "", (), [], {})
    }


def phrase(text: str, tone: str = "", index: Sequence[int] | None = None) -> Json | str:
    """A piece of a line. The tones are "faint", "strong", "nan" and "inf"."""
    marks = present(tone=tone.lower(), index=index and list(index))
    return {"text": printable(text), **marks} if marks and text else printable(text)
