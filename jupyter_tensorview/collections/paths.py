"""The one spelling of a path into a container: ``batch.enc.x[1]``."""

from __future__ import annotations

import re

from .short_repr import brief

_NAME = re.compile(r"[\w./:~-]+")


def joined_path(parent: str, key: object) -> str:
    """The path of an item. A key that is a plain name follows a dot, and any other is in brackets.

    >>> joined_path("batch", "ids"), joined_path("batch", 1), joined_path("batch", "a b")
    ('batch.ids', 'batch[1]', "batch['a b']")
    """
    text = str.__str__(key) if issubclass(type(key), str) else None
    if text is not None and _NAME.fullmatch(text):
        return f"{parent}.{text}" if parent else text
    return f"{parent}[{brief(key) if text is None else repr(text)}]"
