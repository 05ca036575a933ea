"""Writes each value of an excerpt as its framework would."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ...document.words import printable_lines
from ..metadata import kind_of, widened
from ..source import Array
from ..style import PrintStyle
from .decimals import decimals

MASKED = "--"


def padded_cells(values: Array, dialect: str, style: PrintStyle) -> tuple[list[str], int]:
    """One string for each value, padded as in a repr, and the width that a line counts each as."""
    write = _torch_cells if dialect == "torch" else _numpy_cells
    if not isinstance(values, np.ma.MaskedArray):
        return write(values.ravel(), style)
    hidden = np.ma.getmaskarray(values).ravel()
    cells, width = write(values.data.ravel()[~hidden], style)
    width = max(width, len(MASKED))
    shown = iter(cells)
    return [(MASKED if masked else next(shown)).rjust(width) for masked in hidden], width


def _torch_cells(values: Array, style: PrintStyle) -> tuple[list[str], int]:
    if values.dtype.kind == "f":
        return _torch_floats(values, style)
    if values.dtype.kind == "c":
        reals, real_width = _torch_floats(values.real, style)
        imaginaries, imaginary_width = _torch_floats(values.imag, style)
        signed = (text if text[0] == "-" else "+" + text for text in map(str.lstrip, imaginaries))
        cells = [f"{real}{imaginary}j" for real, imaginary in zip(reals, signed, strict=True)]
        return cells, real_width + imaginary_width + 1
    cells = list(map(str, values.tolist()))
    width = max(map(len, cells), default=1)
    return [cell.rjust(width) for cell in cells], width


def _torch_floats(values: Array, style: PrintStyle) -> tuple[list[str], int]:
    """torch picks one notation and one width for all, from the finite values other than zero."""
    with np.errstate(all="ignore"):
        numbers = values.astype(np.float64)
        nonzero = numbers[np.isfinite(numbers) & (numbers != 0)]
        whole = bool((nonzero == np.ceil(nonzero)).all())
    # The longest is among the nearest to zero and the farthest from it, on either side.
    sides = nonzero[nonzero < 0], nonzero[nonzero > 0]
    ends = [float(end) for side in sides if side.size for end in (side.min(), side.max())]
    scientific = style.sci_mode if ends else False
    if scientific is None:
        least, most = min(map(abs, ends)), max(map(abs, ends))
        scientific = most / least > 1000 or most > 1e8 or least < 1e-4
    if whole and not scientific:
        # "#" keeps the point of a whole number, and adds none to nan or inf.
        width = max((len(f"{end:#.0f}") for end in ends), default=1)
        return [f"{number:#{width}.0f}" for number in numbers.tolist()], width
    notation = "e" if scientific else "f"
    width = max(len(f"{end:.{style.precision}{notation}}") for end in ends)
    return decimals(numbers, width, style.precision, notation), width


def numpy_arguments(style: PrintStyle) -> dict[str, Any]:
    """The arguments of `np.array2string` that follow from the style."""
    return {"precision": style.precision, "suppress_small": style.sci_mode is False or None}


def numpy_writes(values: Array, style: PrintStyle) -> bool:
    """Whether `np.array2string` can write these values in this style."""
    return not (style.sci_mode and kind_of(values.dtype) in ("float", "complex"))


def _numpy_cells(values: Array, style: PrintStyle) -> tuple[list[str], int]:
    if not numpy_writes(values, style):
        return _torch_cells(widened(values), style)
    if values.dtype.kind == "O":
        cells = [printable_lines(repr(cell)).replace("\n", " ") for cell in values]
    else:
        written = np.array2string(
            values,
            separator="\0",
            threshold=sys.maxsize,
            max_line_width=sys.maxsize,
            **numpy_arguments(style),
        )
        cells = written[1:-1].split("\0") if values.size else []
    return cells, max(map(len, cells), default=1)
