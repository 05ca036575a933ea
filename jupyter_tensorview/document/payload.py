"""The JSON entry of a bundle: data only, described by the schemas in ``schema/``."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from .words import printable

Json = dict[str, Any]

#: Raised only by a change that a renderer of the version before would show wrongly.
VERSION = 1
_SURROGATE = re.compile("[\ud800-\udfff]")


def present(**properties: Any) -> Json:
    """An object without the properties that are ``None``, ``False`` or empty."""
    return {
        name: value
        for name, value in properties.items()
        if value or (value == 0 and value is not False)
    }


def without_surrogates(data: Json) -> Json:
    r"""The data with each lone surrogate spelled out. UTF-8, and so a notebook, cannot hold one.

    >>> without_surrogates({"error": ["no file \udc80"]})
    {'error': ['no file \\udc80']}
    """
    text = json.dumps(data, ensure_ascii=False)
    try:
        text.encode()
    except UnicodeEncodeError:
        return json.loads(_SURROGATE.sub(lambda found: rf"\\u{ord(found[0]):x}", text))
    return data


def phrase(text: str, tone: str = "", index: Sequence[int] | None = None) -> Json | str:
    """A piece of a line. The tones are "faint", "strong", "symbol", "nan" and "inf"."""
    marks = present(tone=tone.lower(), index=index and list(index))
    return {"text": printable(text), **marks} if marks and text else printable(text)
