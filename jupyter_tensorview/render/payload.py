"""The JSON entry of a bundle: data only, described by the schemas in ``schema/``."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from .words import printable

Json = dict[str, Any]
Line = list[Json | str]

#: Raised only by a change that a renderer of the version before would show wrongly.
VERSION = 1
_INDEX = re.compile(r"(\[(?:0|[1-9][0-9]{0,14})(?:, (?:0|[1-9][0-9]{0,14}))*\])")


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


def spaced(*pieces: Json | str | None, separator: str = " ") -> Line:
    """The pieces that are not empty, with a separator between them."""
    return [each for piece in pieces if piece for each in (separator, piece)][1:]


def linked(text: str) -> Line:
    """Text of our own, with each index in it one that the user can go to."""
    return [
        phrase(piece, index=json.loads(piece)) if at % 2 else phrase(piece)
        for at, piece in enumerate(_INDEX.split(text))
        if piece
    ]
