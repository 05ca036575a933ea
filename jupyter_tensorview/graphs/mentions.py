"""Finds the variables, weights and constants in the text of a printed statement."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from ..document.code import STRING
from .printer import TABLE

_TOKEN = re.compile(rf"{STRING}|#.*|((\w+)(?:\.\w+|\[\d+\])*)(=(?!=))?|\.\w+")
_LAST_STEP = re.compile(r"(?:\.\w+|\[\d+\])$")

Item = TypeVar("Item")


def linked(text: str, uses: Mapping[str, Item], targets: Mapping[str, Item]) -> list[str | Item]:
    """The text in pieces, with what each name stands for in its place.

    >>> linked("x = f(x, x=1)", {"x": 0}, {"x": 1})
    [1, ' = f(', 0, ', x=1)']
    """
    mentions = list(_mentions(text, lambda name: name in uses or name in targets))
    # In `x = f(x)` the target is the first x; in `with f(x) as x:` it is the last.
    order, unseen = mentions[::-1] if text.lstrip().startswith("with ") else mentions, {**targets}
    items = {at: unseen.pop(name) if name in unseen else uses.get(name) for at, name in order}
    pieces: list[str | Item] = []
    position = 0
    for at, name in mentions:
        if (item := items[at]) is not None:
            pieces += [text[position:at], item]
            position = at + len(name)
    return [piece for piece in (*pieces, text[position:]) if piece != ""]


def _mentions(text: str, is_known: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    """Where the names stand, outside strings, comments and the keywords of calls."""
    is_signature = text.lstrip().startswith("def ")
    for token in _TOKEN.finditer(text, text.find("(") + 1 if is_signature else 0):
        path, root, keyword = token.groups()
        if root in ("self", TABLE):  # it may go on to a method of the weight: self.weight.t
            while not is_known(path) and (step := _LAST_STEP.search(path)):
                path = path[: step.start()]
        name = path if is_known(path) else root
        if is_known(name) and (is_signature or not keyword):
            yield token.start(), name
