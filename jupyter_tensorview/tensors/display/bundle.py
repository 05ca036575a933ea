"""Keeps the output of one tensor from holding its many digits three times over."""

from __future__ import annotations

import re

import numpy as np

from ...document.payload import Json
from ..pictures.planes import deflated
from ..source import Array
from .document import DigitsDocument, TensorDocument

#: With a shorter text, the third copy weighs little. With a longer one, the second weighs too much.
_LONG_TEXT, _LONGEST_TEXT = 9_500, 19_000
#: With rows this short, a repr is mostly brackets and indentation.
_SHORT_ROW = 4
#: At this precision, numpy's default, a float64 is saved with no more digits than are on show.
_FINE_PRECISION = 8
#: The renderer reads the text by the same pattern.
_FLOAT = re.compile(r"-?(?:\d+\.\d*(?:e[-+]\d+)?|nan|inf)")


def without_third_copy(document: TensorDocument, text: str, payload: Json) -> tuple[str, Json]:
    """The text and the payload to send beside HTML that has every digit.

    The text stays, and the payload holds only what that lacks. Where the text is very long,
    mostly brackets, or lacks too many digits, it is cut to its corners instead.
    """
    digits = document.rich().digits
    if len(text) < _LONG_TEXT or digits is None or digits.elided or not digits.axes:
        return text, payload
    content, reference = payload["content"], _reference_to_text(digits, text)
    is_heavy = digits.axes[-1].length <= _SHORT_ROW or len(text) > _LONGEST_TEXT
    is_rounded = digits.kind == "float" and reference is None
    if (is_heavy or is_rounded) and (abridged := document.abridged()):
        return "\n".join([abridged.literal, *abridged.lines]), payload
    if reference is None:
        return text, payload
    emptied = {**content["excerpt"]["digits"], "cells": ""}
    excerpt = {**content["excerpt"], "digits": emptied, "inText": reference}
    return text, {**payload, "content": {**content, "excerpt": excerpt}}


def _reference_to_text(digits: DigitsDocument, text: str) -> Json | None:
    values, cells = digits.real_values, digits.cells
    if values is None or _FLOAT.findall(text)[: len(cells)] != cells:
        return None
    if values.dtype.itemsize < np.dtype(np.float64).itemsize:
        return {"corrections": _corrections(values.ravel(), cells)}
    return {"rounded": True} if digits.style.precision >= _FINE_PRECISION else None


def _corrections(values: Array, cells: list[str]) -> str:
    """How far each float32's bits are from those of its text. Small ones deflate well."""
    with np.errstate(over="ignore"):
        written = np.array(list(map(float, cells))).astype(np.float32)
    steps = values.astype(np.float32).view(np.int32) - written.view(np.int32)
    steps[~np.isfinite(values)] = 0
    unsigned = (steps << 1) ^ (steps >> 31)
    return deflated(unsigned.astype("<i4").view(np.uint8).reshape(-1, 4).T)
